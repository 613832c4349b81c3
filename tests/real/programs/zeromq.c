/* A request and reply pair of ZeroMQ sockets. */
#include <pthread.h>
#include <zmq.h>

#include "scenario.h"

#define ADDRESS "inproc://echo"

/* Ends as ZeroMQ's guide says: terminating the context fails the receive, and then it closes. */
static void *echo(void *socket)
{
	zmq_msg_t message;

	zmq_msg_init(&message);
	while (zmq_msg_recv(&message, socket, 0) >= 0)
		zmq_msg_send(&message, socket, 0);
	zmq_msg_close(&message);
	zmq_close(socket);
	return NULL;
}

static FRAME void *open_client(void *context)
{
	void *socket = zmq_socket(context, ZMQ_REQ);

	CHECK(zmq_connect(socket, ADDRESS) == 0);
	return socket;
}

static FRAME void ask(void *socket)
{
	char reply[4];

	CHECK(zmq_send(socket, "ping", 4, 0) == 4);
	CHECK(zmq_recv(socket, reply, sizeof(reply), 0) == 4);
}

static FRAME void hang_up(void *socket)
{
	zmq_close(socket);
}

static void converse(int ask_after_closing)
{
	void *context = zmq_ctx_new();
	void *server = zmq_socket(context, ZMQ_REP);
	void *client = NULL;
	pthread_t thread;

	CHECK(zmq_bind(server, ADDRESS) == 0);
	pthread_create(&thread, NULL, echo, server);
	for (int i = 0; i < 10; i++) {
		client = open_client(context);
		ask(client);
		hang_up(client);
	}
	zmq_ctx_term(context);
	pthread_join(thread, NULL);
	if (ask_after_closing)
		ask(client);
}

int main(int argc, char **argv)
{
	for (int round = 0; round < 5; round++)
		converse(scenario_is(argv, "closed-socket"));
	return 0;
}
