/* A gRPC client and server in one process, over loopback. */
#include <grpc/grpc.h>
#include <grpc/grpc_security.h>

#include "scenario.h"

struct service {
	grpc_completion_queue *queue;
	grpc_server *server;
	grpc_channel *channel;
};

static gpr_timespec never(void)
{
	return gpr_inf_future(GPR_CLOCK_REALTIME);
}

static void await(struct service *service, int events)
{
	while (events--)
		CHECK(grpc_completion_queue_next(service->queue, never(), NULL).success);
}

static void start(struct service *service)
{
	grpc_server_credentials *open_door = grpc_insecure_server_credentials_create();
	grpc_channel_credentials *no_key = grpc_insecure_credentials_create();
	char target[32];

	service->queue = grpc_completion_queue_create_for_next(NULL);
	service->server = grpc_server_create(NULL, NULL);
	grpc_server_register_completion_queue(service->server, service->queue, NULL);
	snprintf(target, sizeof(target), "ipv4:127.0.0.1:%d",
		 grpc_server_add_http2_port(service->server, "127.0.0.1:0", open_door));
	grpc_server_start(service->server);

	grpc_arg direct = { GRPC_ARG_INTEGER, GRPC_ARG_ENABLE_HTTP_PROXY, { .integer = 0 } };

	service->channel = grpc_channel_create(target, no_key, &(grpc_channel_args){ 1, &direct });
	grpc_channel_credentials_release(no_key);
	grpc_server_credentials_release(open_door);
}

static FRAME void answer(struct service *service)
{
	grpc_call_details details;
	grpc_metadata_array metadata;
	grpc_call *call;
	int cancelled;
	grpc_op ops[] = {
		{ .op = GRPC_OP_SEND_INITIAL_METADATA },
		{ .op = GRPC_OP_SEND_STATUS_FROM_SERVER },
		{ .op = GRPC_OP_RECV_CLOSE_ON_SERVER, .data.recv_close_on_server = { &cancelled } },
	};

	grpc_call_details_init(&details);
	grpc_metadata_array_init(&metadata);
	CHECK(grpc_server_request_call(service->server, &call, &details, &metadata, service->queue,
				       service->queue, &details) == GRPC_CALL_OK);
	await(service, 1);
	CHECK(grpc_call_start_batch(call, ops, 3, ops, NULL) == GRPC_CALL_OK);
	await(service, 2); /* this batch and the client's */
	grpc_call_unref(call);
	grpc_call_details_destroy(&details);
	grpc_metadata_array_destroy(&metadata);
}

static FRAME grpc_call *ask(struct service *service)
{
	grpc_call *call = grpc_channel_create_call(
		service->channel, NULL, GRPC_PROPAGATE_DEFAULTS, service->queue,
		grpc_slice_from_static_string("/ping"), NULL, never(), NULL);
	grpc_metadata_array headers;
	grpc_metadata_array trailers;
	grpc_status_code status = GRPC_STATUS_UNKNOWN;
	grpc_slice details;
	grpc_op ops[] = {
		{ .op = GRPC_OP_SEND_INITIAL_METADATA },
		{ .op = GRPC_OP_SEND_CLOSE_FROM_CLIENT },
		{ .op = GRPC_OP_RECV_INITIAL_METADATA, .data.recv_initial_metadata = { &headers } },
		{ .op = GRPC_OP_RECV_STATUS_ON_CLIENT,
		  .data.recv_status_on_client = { &trailers, &status, &details } },
	};

	grpc_metadata_array_init(&trailers);
	grpc_metadata_array_init(&headers);
	CHECK(grpc_call_start_batch(call, ops, 4, ops, NULL) == GRPC_CALL_OK);
	answer(service);
	CHECK(status == GRPC_STATUS_OK);
	grpc_slice_unref(details);
	grpc_metadata_array_destroy(&trailers);
	grpc_metadata_array_destroy(&headers);
	return call;
}

static FRAME void forget(grpc_call *call)
{
	grpc_call_unref(call);
}

static FRAME void stop(struct service *service)
{
	grpc_channel_destroy(service->channel);
	grpc_server_shutdown_and_notify(service->server, service->queue, service);
	await(service, 1);
	grpc_server_destroy(service->server);
	grpc_completion_queue_shutdown(service->queue);
	while (grpc_completion_queue_next(service->queue, never(), NULL).type !=
	       GRPC_QUEUE_SHUTDOWN)
		;
	grpc_completion_queue_destroy(service->queue);
}

static FRAME void on_deadline(grpc_call *call)
{
	grpc_call_cancel(call, NULL);
}

int main(int argc, char **argv)
{
	struct service service;
	grpc_call *call = NULL;

	grpc_init();
	start(&service);
	for (int i = 0; i < (scenario_is(argv, "correct") ? 200 : 1); i++) {
		call = ask(&service);
		grpc_call_ref(call);
		forget(call);
		forget(call);
	}
	if (scenario_is(argv, "released-call"))
		on_deadline(call);
	stop(&service);
	grpc_shutdown();
	return 0;
}
