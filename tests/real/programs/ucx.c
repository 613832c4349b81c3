/* Tagged messages from one UCX worker to itself. */
#include <ucp/api/ucp.h>

#include "scenario.h"

static void finish(ucp_worker_h worker, ucs_status_ptr_t request)
{
	CHECK(!UCS_PTR_IS_ERR(request));
	if (!request)
		return;
	while (ucp_request_check_status(request) == UCS_INPROGRESS)
		ucp_worker_progress(worker);
	ucp_request_free(request);
}

static FRAME ucp_ep_h connect_to_self(ucp_worker_h worker)
{
	ucp_ep_params_t params = { .field_mask = UCP_EP_PARAM_FIELD_REMOTE_ADDRESS };
	ucp_address_t *address;
	size_t size;
	ucp_ep_h ep;

	CHECK(ucp_worker_get_address(worker, &address, &size) == UCS_OK);
	params.address = address;
	CHECK(ucp_ep_create(worker, &params, &ep) == UCS_OK);
	ucp_worker_release_address(worker, address);
	return ep;
}

static FRAME void exchange(ucp_worker_h worker, ucp_ep_h ep)
{
	const ucp_request_param_t plain = { 0 };
	char received[8] = "";
	ucs_status_ptr_t receive = ucp_tag_recv_nbx(worker, received, 5, 7, UINT64_MAX, &plain);

	finish(worker, ucp_tag_send_nbx(ep, "ping", 5, 7, &plain));
	finish(worker, receive);
	CHECK(strcmp(received, "ping") == 0);
}

static FRAME void stop_worker(ucp_worker_h worker)
{
	ucp_worker_destroy(worker);
}

static FRAME void say_goodbye(ucp_ep_h ep)
{
	ucp_tag_send_nbx(ep, "bye", 4, 8, &(ucp_request_param_t){ 0 });
}

int main(int argc, char **argv)
{
	ucp_params_t params = { .field_mask = UCP_PARAM_FIELD_FEATURES,
				.features = UCP_FEATURE_TAG };
	ucp_context_h context;

	CHECK(ucp_init(&params, NULL, &context) == UCS_OK);
	for (int round = 0; round < 3; round++) {
		ucp_worker_h worker;

		CHECK(ucp_worker_create(context, &(ucp_worker_params_t){ 0 }, &worker) == UCS_OK);
		for (int i = 0; i < 5; i++) {
			ucp_ep_h ep = connect_to_self(worker);

			exchange(worker, ep);
			if (scenario_is(argv, "destroyed-worker")) {
				stop_worker(worker);
				say_goodbye(ep);
			}
			finish(worker, ucp_ep_close_nbx(ep, &(ucp_request_param_t){ 0 }));
		}
		stop_worker(worker);
	}
	ucp_cleanup(context);
	return 0;
}
