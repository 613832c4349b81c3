/* A stand-in backend. The model's name says how it behaves. */
#include <stdio.h>
#include <string.h>

#include "abi.h"

static void stream(struct request *request)
{
	struct factory *factory;
	struct response *response;

	TRITONBACKEND_ResponseFactoryNew(&factory, request);
	TRITONBACKEND_RequestRelease(request, RELEASE_ALL);
	for (int i = 0; i < 3; i++) {
		TRITONBACKEND_ResponseNewFromFactory(&response, factory);
		TRITONBACKEND_ResponseSend(response, 0, NULL);
	}
	TRITONBACKEND_ResponseFactorySendFlags(factory, FINAL);
	TRITONBACKEND_ResponseFactoryDelete(factory);
}

static void answer(struct request *request, const char *model)
{
	struct error *error = strcmp(model, "failing") ? NULL : TRITONSERVER_ErrorNew(0, "failed");
	struct response *response;

	TRITONBACKEND_ResponseNew(&response, request);
	TRITONBACKEND_ResponseSend(response, FINAL, error);
	TRITONBACKEND_RequestRelease(request, RELEASE_ALL);
	if (strcmp(model, "logs-late") == 0) {
		TRITONBACKEND_RequestId(request, &model);
		printf("finished %s\n", model);
	}
}

struct error *TRITONBACKEND_ModelInstanceExecute(void *instance, struct request **requests,
						 uint32_t count)
{
	for (uint32_t i = 0; i < count; i++) {
		const char *model;

		TRITONBACKEND_RequestId(requests[i], &model);
		if (strcmp(model, "decoupled") == 0)
			stream(requests[i]);
		else
			answer(requests[i], model);
	}
	return NULL;
}
