/* Usage: libfabric SCENARIO PROVIDER ADDRESS. Messages between two endpoints of one process. */
#include <rdma/fabric.h>
#include <rdma/fi_cm.h>
#include <rdma/fi_domain.h>
#include <rdma/fi_endpoint.h>
#include <rdma/fi_errno.h>
#include <rdma/fi_tagged.h>

#include "scenario.h"

struct network {
	struct fi_info *info;
	struct fid_fabric *fabric;
	struct fid_domain *domain;
	struct fid_av *av;
	struct fid_cq *cq;
	struct fid_ep *ep[2];
	fi_addr_t address[2];
};

struct peer {
	long bytes_received;
};

struct request {
	struct fi_context2 scratch;
	struct peer *peer; /* NULL until a message has arrived */
	char text[16];
};

static FRAME void open_endpoint(struct network *net, int side)
{
	char name[64];
	size_t size = sizeof(name);

	CHECK(fi_endpoint(net->domain, net->info, &net->ep[side], NULL) == 0);
	CHECK(fi_ep_bind(net->ep[side], &net->av->fid, 0) == 0);
	CHECK(fi_ep_bind(net->ep[side], &net->cq->fid, FI_TRANSMIT | FI_RECV) == 0);
	CHECK(fi_enable(net->ep[side]) == 0);
	CHECK(fi_getname(&net->ep[side]->fid, name, &size) == 0);
	CHECK(fi_av_insert(net->av, name, 1, &net->address[side], 0, NULL) == 1);
}

static void open_network(struct network *net, const char *provider, const char *address)
{
	struct fi_info *hints = fi_allocinfo();

	hints->caps = FI_MSG | FI_TAGGED;
	hints->mode = FI_CONTEXT | FI_CONTEXT2;
	hints->ep_attr->type = FI_EP_RDM;
	hints->domain_attr->mr_mode = FI_MR_VIRT_ADDR | FI_MR_ALLOCATED | FI_MR_PROV_KEY;
	hints->fabric_attr->prov_name = strdup(provider);
	CHECK(fi_getinfo(FI_VERSION(1, 9), address, NULL, FI_SOURCE, hints, &net->info) == 0);
	fi_freeinfo(hints);
	CHECK(fi_fabric(net->info->fabric_attr, &net->fabric, NULL) == 0);
	CHECK(fi_domain(net->fabric, net->info, &net->domain, NULL) == 0);
	CHECK(fi_av_open(net->domain, &(struct fi_av_attr){ .type = FI_AV_TABLE }, &net->av,
			 NULL) == 0);
	CHECK(fi_cq_open(net->domain, &(struct fi_cq_attr){ .format = FI_CQ_FORMAT_MSG }, &net->cq,
			 NULL) == 0);
	open_endpoint(net, 0);
	open_endpoint(net, 1);
}

static FRAME void on_failure(const struct fi_cq_err_entry *entry)
{
	struct request *request = entry->op_context;

	request->peer->bytes_received -= (long)entry->len;
}

static FRAME int progress(struct network *net)
{
	struct fi_cq_msg_entry entry;
	struct fi_cq_err_entry failure = { 0 };
	ssize_t count = fi_cq_read(net->cq, &entry, 1);

	if (count == -FI_EAVAIL && fi_cq_readerr(net->cq, &failure, 0) == 1)
		on_failure(&failure);
	return count == 1;
}

static FRAME void post_receive(struct network *net, struct request *request)
{
	CHECK(fi_trecv(net->ep[1], request->text, sizeof(request->text), NULL, FI_ADDR_UNSPEC, 7, 0,
		       request) == 0);
}

static FRAME void post_send(struct network *net, struct request *request)
{
	ssize_t status;

	while ((status = fi_tsend(net->ep[0], "ping", 5, NULL, net->address[1], 7, request)) ==
	       -FI_EAGAIN)
		progress(net);
	CHECK(status == 0);
}

static void exchange(struct network *net)
{
	struct request *requests = calloc(2, sizeof(*requests));

	post_receive(net, &requests[0]);
	post_send(net, &requests[1]);
	for (int done = 0; done < 2;)
		done += progress(net);
	CHECK(strcmp(requests[0].text, "ping") == 0);
	free(requests);
}

static FRAME void close_endpoint(struct network *net, int side)
{
	CHECK(fi_close(&net->ep[side]->fid) == 0);
}

static void cancel_a_receive(struct network *net)
{
	struct request *request = calloc(1, sizeof(*request));

	post_receive(net, request);
	CHECK(fi_cancel(&net->ep[1]->fid, request) == 0);
	for (int i = 0; i < 1000; i++)
		progress(net);
	free(request);
}

int main(int argc, char **argv)
{
	struct network net = { 0 };

	CHECK(argc == 4);
	open_network(&net, argv[2], argv[3]);
	exchange(&net);
	for (int i = 0; i < 20; i++)
		exchange(&net);
	if (scenario_is(argv, "cancelled-receive"))
		cancel_a_receive(&net);
	close_endpoint(&net, 0);
	if (scenario_is(argv, "closed-endpoint"))
		exchange(&net);
	close_endpoint(&net, 1);
	CHECK(fi_close(&net.cq->fid) == 0);
	CHECK(fi_close(&net.av->fid) == 0);
	CHECK(fi_close(&net.domain->fid) == 0);
	CHECK(fi_close(&net.fabric->fid) == 0);
	fi_freeinfo(net.info);
	return 0;
}
