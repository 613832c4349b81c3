/*
 * A stand-in for tritonserver: serves a mixed load, then one request for each model it is given.
 * As in the gRPC frontend, a call's state comes from a pool, and its release clears the context but
 * keeps the memory. A handler prints a line and raises the signal again.
 */
#include <pthread.h>
#include <semaphore.h>
#include <signal.h>
#include <stddef.h>
#include <unistd.h>

#include "abi.h"

#define STATES 4

struct context {
	long finished;
	pthread_mutex_t lock;
};

struct state {
	pthread_mutex_t step_lock;
	struct context *context;
	int calls;
};

static struct context connection = { 0, PTHREAD_MUTEX_INITIALIZER };
static struct state states[STATES];
static sem_t finished;

static void on_fatal_signal(int number)
{
	static const char line[] = "Signal received.\n";

	if (write(STDERR_FILENO, line, sizeof(line) - 1) > 0)
		signal(number, SIG_DFL);
	raise(number);
}

static void on_response(struct response *response, uint32_t flags, void *userp)
{
	struct state *state = userp;

	pthread_mutex_lock(&state->step_lock);
	if (response)
		TRITONSERVER_InferenceResponseDelete(response);
	if (flags & FINAL) {
		pthread_mutex_lock(&state->context->lock);
		state->context->finished++;
		pthread_mutex_unlock(&state->context->lock);
		if (--state->calls == 0)
			state->context = NULL;
		sem_post(&finished);
	}
	pthread_mutex_unlock(&state->step_lock);
}

static void on_release(struct request *request, uint32_t flags, void *userp)
{
	TRITONSERVER_InferenceRequestDelete(request);
}

/* Returns whether a final response will come. */
static int start_call(struct server *server, const char *model, struct state *state)
{
	struct request *request;

	pthread_mutex_lock(&state->step_lock);
	state->context = &connection;
	state->calls++;
	pthread_mutex_unlock(&state->step_lock);
	TRITONSERVER_InferenceRequestNew(&request, server, model, -1);
	TRITONSERVER_InferenceRequestSetReleaseCallback(request, on_release, NULL);
	TRITONSERVER_InferenceRequestSetResponseCallback(request, NULL, NULL, on_response, state);
	if (!TRITONSERVER_ServerInferAsync(server, request, NULL))
		return 1;
	TRITONSERVER_InferenceRequestDelete(request);
	return 0;
}

/* Requests in flight together share a state, as those of one stream do. */
static void serve_load(struct server *server)
{
	static const char *const models[] = { "plain",	 "decoupled", "ensemble/plain",
					      "failing", "timeout",   "plain" };

	for (int round = 0; round < 100; round++) {
		int pending = start_call(server, "unknown", &states[2]);

		for (size_t i = 0; i < sizeof(models) / sizeof(*models); i++)
			pending += start_call(server, models[i], &states[(round + i) % 2]);
		while (pending)
			pending -= sem_wait(&finished) == 0;
	}
}

int main(int argc, char **argv)
{
	struct server *server;

	signal(SIGSEGV, on_fatal_signal);
	sem_init(&finished, 0, 0);
	if (TRITONSERVER_ServerNew(&server, NULL))
		return 1;
	serve_load(server);
	for (int i = 1; i < argc; i++)
		if (start_call(server, argv[i], &states[0]))
			while (sem_wait(&finished))
				;
	return TRITONSERVER_ServerDelete(server) != NULL;
}
