/*
 * Two connected queue pairs on one RDMA device, driven as libfabric's verbs provider drove them
 * before 1.10: a send's cookie is wrapped in a context of the provider's own, a receive's is the
 * caller's, and the opcode of a completion is trusted to say which it is.
 */
#include <infiniband/verbs.h>

#include "../../real/programs/scenario.h"

#define PORT 1
#define GID_INDEX 1
#define BATCH 3

struct endpoint {
	struct ibv_qp *qp;
	long send_credits;
};

struct send_context {
	struct endpoint *ep;
};

struct receive_request {
	void *scratch[4];
	char text[16];
};

struct device {
	struct ibv_context *context;
	struct ibv_pd *pd;
	struct ibv_cq *cq;
	struct ibv_mr *mr;
	struct receive_request *requests;
	struct endpoint ep[2];
	int trusts_opcode;
};

static FRAME void open_endpoint(struct device *device, struct endpoint *ep)
{
	struct ibv_qp_init_attr attr = { .send_cq = device->cq,
					 .recv_cq = device->cq,
					 .cap = { 8, 8, 1, 1, 16 },
					 .qp_type = IBV_QPT_RC };

	ep->qp = ibv_create_qp(device->pd, &attr);
	CHECK(ep->qp);
}

static void connect_to(struct ibv_qp *qp, const struct ibv_qp *peer)
{
	struct ibv_qp_attr attr = {
		.qp_state = IBV_QPS_INIT,
		.port_num = PORT,
		.path_mtu = IBV_MTU_1024,
		.dest_qp_num = peer->qp_num,
		.timeout = 20,
		.retry_cnt = 7,
		.rnr_retry = 7,
		.ah_attr = { .is_global = 1,
			     .port_num = PORT,
			     .grh = { .sgid_index = GID_INDEX, .hop_limit = 1 } },
	};

	CHECK(ibv_query_gid(qp->context, PORT, GID_INDEX, &attr.ah_attr.grh.dgid) == 0);
	CHECK(ibv_modify_qp(qp, &attr,
			    IBV_QP_STATE | IBV_QP_PKEY_INDEX | IBV_QP_PORT | IBV_QP_ACCESS_FLAGS) ==
	      0);
	attr.qp_state = IBV_QPS_RTR;
	CHECK(ibv_modify_qp(qp, &attr,
			    IBV_QP_STATE | IBV_QP_AV | IBV_QP_PATH_MTU | IBV_QP_DEST_QPN |
				    IBV_QP_RQ_PSN | IBV_QP_MAX_DEST_RD_ATOMIC |
				    IBV_QP_MIN_RNR_TIMER) == 0);
	attr.qp_state = IBV_QPS_RTS;
	CHECK(ibv_modify_qp(qp, &attr,
			    IBV_QP_STATE | IBV_QP_TIMEOUT | IBV_QP_RETRY_CNT | IBV_QP_RNR_RETRY |
				    IBV_QP_SQ_PSN | IBV_QP_MAX_QP_RD_ATOMIC) == 0);
}

static void open_device(struct device *device)
{
	struct ibv_device **list = ibv_get_device_list(NULL);

	CHECK(list && list[0]);
	device->context = ibv_open_device(list[0]);
	ibv_free_device_list(list);
	device->pd = ibv_alloc_pd(device->context);
	device->cq = ibv_create_cq(device->context, 32, NULL, NULL, 0);
	device->requests = calloc(BATCH, sizeof(*device->requests));
	device->mr = ibv_reg_mr(device->pd, device->requests, BATCH * sizeof(*device->requests),
				IBV_ACCESS_LOCAL_WRITE);
	open_endpoint(device, &device->ep[0]);
	open_endpoint(device, &device->ep[1]);
	connect_to(device->ep[0].qp, device->ep[1].qp);
	connect_to(device->ep[1].qp, device->ep[0].qp);
}

static FRAME void post_receives(struct device *device, struct endpoint *ep)
{
	struct ibv_recv_wr list[BATCH];
	struct ibv_sge buffers[BATCH];
	struct ibv_recv_wr *refused;

	for (int i = 0; i < BATCH; i++) {
		struct receive_request *request = &device->requests[i];

		buffers[i] = (struct ibv_sge){ (uintptr_t)request->text, sizeof(request->text),
					       device->mr->lkey };
		list[i] =
			(struct ibv_recv_wr){ (uintptr_t)request,
					      i + 1 < BATCH ? &list[i + 1] : NULL, &buffers[i], 1 };
	}
	CHECK(ibv_post_recv(ep->qp, list, &refused) == 0);
}

static FRAME void post_send(struct endpoint *ep)
{
	struct send_context *context = malloc(sizeof(*context));
	struct ibv_sge buffer = { (uintptr_t) "ping", 5, 0 };
	struct ibv_send_wr send = { (uintptr_t)context,
				    NULL,
				    &buffer,
				    1,
				    IBV_WR_SEND,
				    IBV_SEND_SIGNALED | IBV_SEND_INLINE };
	struct ibv_send_wr *refused;

	context->ep = ep;
	ep->send_credits--;
	CHECK(ibv_post_send(ep->qp, &send, &refused) == 0);
}

static FRAME int poll_one(struct device *device)
{
	struct ibv_wc wc;
	int count = ibv_poll_cq(device->cq, 1, &wc);

	if (count > 0 && (wc.status == IBV_WC_SUCCESS || device->trusts_opcode) &&
	    !(wc.opcode & IBV_WC_RECV)) {
		struct send_context *context = (struct send_context *)(uintptr_t)wc.wr_id;

		context->ep->send_credits++;
		free(context);
	}
	return count;
}

static void drain(struct device *device, int completions)
{
	while (completions > 0)
		completions -= poll_one(device);
}

static FRAME void shut_down(struct endpoint *ep)
{
	CHECK(ibv_modify_qp(ep->qp, &(struct ibv_qp_attr){ .qp_state = IBV_QPS_ERR },
			    IBV_QP_STATE) == 0);
}

static FRAME void close_endpoint(struct endpoint *ep)
{
	CHECK(ibv_destroy_qp(ep->qp) == 0);
}

static void work(struct device *device, char **argv)
{
	post_receives(device, &device->ep[1]);
	for (int i = 0; i < BATCH; i++)
		post_send(&device->ep[0]);
	drain(device, 2 * BATCH);
	CHECK(ibv_destroy_cq(device->cq) != 0); /* busy */
	for (int i = 0; i < 100; i++)
		CHECK(poll_one(device) == 0);

	post_receives(device, &device->ep[1]);
	shut_down(&device->ep[1]);
	drain(device, BATCH);
	close_endpoint(&device->ep[0]);
	if (scenario_is(argv, "destroyed-qp"))
		post_send(&device->ep[0]);
	close_endpoint(&device->ep[1]);
}

int main(int argc, char **argv)
{
	for (int round = 0; round < 2; round++) {
		struct device device = { .trusts_opcode = scenario_is(argv, "flushed-receive") };

		open_device(&device);
		work(&device, argv);
		CHECK(ibv_dereg_mr(device.mr) == 0);
		CHECK(ibv_destroy_cq(device.cq) == 0);
		CHECK(ibv_dealloc_pd(device.pd) == 0);
		CHECK(ibv_close_device(device.context) == 0);
		free(device.requests);
	}
	return 0;
}
