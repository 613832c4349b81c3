/*
 * A stand-in for libtritonserver.so. Like the real core it runs backends on a thread of its own,
 * calls back from inside a send, and makes some requests and responses without going through its
 * own ABI. A model named "ensemble/STEP" runs two requests for STEP and answers once for both.
 */
#include <pthread.h>
#include <stdbool.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "abi.h"

struct error {
	const char *message;
};

struct factory {
	response_fn *callback;
	void *userp;
};

struct response {
	struct factory destination;
	struct error *error;
};

struct request {
	const char **model;
	struct factory destination;
	release_fn *release;
	const char *name;
};

struct server {
	int queue[2];
	pthread_t backend;
};

struct ensemble {
	struct request *request;
	int steps_left;
};

/* Every object takes the block freed last, so that a missed create would surely be noticed. */
union block {
	struct request request;
	struct {
		char cleared[sizeof(struct request)];
		union block *next;
	};
};

static pthread_mutex_t pool_lock = PTHREAD_MUTEX_INITIALIZER;
static union block *pool;

static void *block_new(void)
{
	pthread_mutex_lock(&pool_lock);

	union block *block = pool ? pool : calloc(1, sizeof(*block));

	pool = block->next;
	pthread_mutex_unlock(&pool_lock);
	return block;
}

static struct error *block_delete(void *object)
{
	union block *block = memset(object, 0, sizeof(*block));

	pthread_mutex_lock(&pool_lock);
	block->next = pool;
	pool = block;
	pthread_mutex_unlock(&pool_lock);
	return NULL;
}

static struct request *request_new(const char *model)
{
	struct request *request = block_new();

	request->name = model;
	request->model = &request->name;
	return request;
}

static struct response *response_new(const struct factory *destination)
{
	struct response *response = block_new();

	response->destination = *destination;
	return response;
}

static __attribute__((noinline)) struct error *respond(struct response *response, uint32_t flags,
						       struct error *error)
{
	response->error = error;
	response->destination.callback(response, flags, response->destination.userp);
	return NULL;
}

/* The bug: each step that fails sends the ensemble's final response, even if another already has.
 */
static void step_responded(struct response *response, uint32_t flags, void *userp)
{
	struct ensemble *ensemble = userp;
	struct error *error = TRITONSERVER_InferenceResponseError(response);
	bool last = --ensemble->steps_left == 0;

	TRITONSERVER_InferenceResponseDelete(response);
	if (last || error)
		respond(response_new(&ensemble->request->destination), flags, error);
	if (last)
		ensemble->request->release(ensemble->request, RELEASE_ALL, NULL);
}

static void step_released(struct request *request, uint32_t flags, void *userp)
{
	TRITONSERVER_InferenceRequestDelete(request);
}

static void run_ensemble(struct request *request, const char *step_model)
{
	struct ensemble ensemble = { request, 2 };
	struct request *steps[2];

	for (int i = 0; i < 2; i++) {
		steps[i] = request_new(step_model);
		steps[i]->destination = (struct factory){ step_responded, &ensemble };
		steps[i]->release = step_released;
	}
	TRITONBACKEND_ModelInstanceExecute(NULL, steps, 2);
}

static void *schedule(void *argument)
{
	struct server *server = argument;
	struct request *request;

	while (read(server->queue[0], &request, sizeof(request)) == sizeof(request)) {
		if (strncmp(request->name, "ensemble/", 9) == 0) {
			run_ensemble(request, request->name + 9);
		} else if (strcmp(request->name, "timeout") == 0) {
			respond(response_new(&request->destination), FINAL,
				TRITONSERVER_ErrorNew(0, "timed out in the queue"));
			request->release(request, RELEASE_ALL, NULL);
		} else {
			TRITONBACKEND_ModelInstanceExecute(NULL, &request, 1);
		}
	}
	return NULL;
}

struct error *TRITONSERVER_ErrorNew(int code, const char *message)
{
	struct error *error = malloc(sizeof(*error));

	error->message = message;
	return error;
}

struct error *TRITONSERVER_ServerNew(struct server **server, void *options)
{
	*server = calloc(1, sizeof(**server));
	if (pipe((*server)->queue) || pthread_create(&(*server)->backend, NULL, schedule, *server))
		return TRITONSERVER_ErrorNew(0, "cannot start");
	return NULL;
}

struct error *TRITONSERVER_ServerDelete(struct server *server)
{
	close(server->queue[1]);
	pthread_join(server->backend, NULL);
	free(server);
	return NULL;
}

struct error *TRITONSERVER_ServerInferAsync(struct server *server, struct request *request,
					    void *trace)
{
	if (strcmp(request->name, "unknown") == 0 ||
	    write(server->queue[1], &request, sizeof(request)) != sizeof(request))
		return TRITONSERVER_ErrorNew(0, "refused");
	return NULL;
}

struct error *TRITONSERVER_InferenceRequestNew(struct request **request, struct server *server,
					       const char *model, int64_t version)
{
	*request = request_new(model);
	return NULL;
}

struct error *TRITONSERVER_InferenceRequestDelete(struct request *request)
{
	return block_delete(request);
}

struct error *TRITONSERVER_InferenceRequestSetReleaseCallback(struct request *request,
							      release_fn *callback, void *userp)
{
	request->release = callback;
	return NULL;
}

struct error *TRITONSERVER_InferenceRequestSetResponseCallback(struct request *request,
							       struct allocator *allocator,
							       void *allocator_userp,
							       response_fn *callback, void *userp)
{
	request->destination = (struct factory){ callback, userp };
	return NULL;
}

struct error *TRITONSERVER_InferenceResponseError(struct response *response)
{
	return response->error;
}

struct error *TRITONSERVER_InferenceResponseDelete(struct response *response)
{
	return block_delete(response);
}

struct error *TRITONBACKEND_RequestId(struct request *request, const char **id)
{
	*id = *request->model;
	return NULL;
}

struct error *TRITONBACKEND_RequestRelease(struct request *request, uint32_t flags)
{
	request->release(request, flags, NULL);
	return NULL;
}

struct error *TRITONBACKEND_ResponseFactoryNew(struct factory **factory, struct request *request)
{
	*factory = block_new();
	**factory = request->destination;
	return NULL;
}

struct error *TRITONBACKEND_ResponseFactoryDelete(struct factory *factory)
{
	return block_delete(factory);
}

struct error *TRITONBACKEND_ResponseFactorySendFlags(struct factory *factory, uint32_t flags)
{
	factory->callback(NULL, flags, factory->userp);
	return NULL;
}

struct error *TRITONBACKEND_ResponseNew(struct response **response, struct request *request)
{
	*response = response_new(&request->destination);
	return NULL;
}

struct error *TRITONBACKEND_ResponseNewFromFactory(struct response **response,
						   struct factory *factory)
{
	*response = response_new(factory);
	return NULL;
}

struct error *TRITONBACKEND_ResponseSend(struct response *response, uint32_t flags,
					 struct error *error)
{
	respond(response, flags, error);
	return NULL;
}
