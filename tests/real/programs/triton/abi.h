/*
 * The part of Triton's C ABI that the stand-in has, with the argument order and ownership rules of
 * tritonserver.h and tritonbackend.h. Functions return NULL for success.
 */
#pragma once

#include <stdint.h>

#define FINAL 1
#define RELEASE_ALL 1

struct allocator;
struct error;
struct factory;
struct request;
struct response;
struct server;

typedef void response_fn(struct response *response, uint32_t flags, void *userp);
typedef void release_fn(struct request *request, uint32_t flags, void *userp);

struct error *TRITONSERVER_ErrorNew(int code, const char *message);
struct error *TRITONSERVER_ServerNew(struct server **server, void *options);
struct error *TRITONSERVER_ServerDelete(struct server *server);
struct error *TRITONSERVER_ServerInferAsync(struct server *server, struct request *request,
					    void *trace);
struct error *TRITONSERVER_InferenceRequestNew(struct request **request, struct server *server,
					       const char *model, int64_t version);
struct error *TRITONSERVER_InferenceRequestDelete(struct request *request);
struct error *TRITONSERVER_InferenceRequestSetReleaseCallback(struct request *request,
							      release_fn *callback, void *userp);
struct error *TRITONSERVER_InferenceRequestSetResponseCallback(struct request *request,
							       struct allocator *allocator,
							       void *allocator_userp,
							       response_fn *callback, void *userp);
struct error *TRITONSERVER_InferenceResponseError(struct response *response);
struct error *TRITONSERVER_InferenceResponseDelete(struct response *response);

struct error *TRITONBACKEND_RequestId(struct request *request, const char **id);
struct error *TRITONBACKEND_RequestRelease(struct request *request, uint32_t flags);
struct error *TRITONBACKEND_ResponseFactoryNew(struct factory **factory, struct request *request);
struct error *TRITONBACKEND_ResponseFactoryDelete(struct factory *factory);
struct error *TRITONBACKEND_ResponseFactorySendFlags(struct factory *factory, uint32_t flags);
struct error *TRITONBACKEND_ResponseNew(struct response **response, struct request *request);
struct error *TRITONBACKEND_ResponseNewFromFactory(struct response **response,
						   struct factory *factory);
struct error *TRITONBACKEND_ResponseSend(struct response *response, uint32_t flags,
					 struct error *error);

/* Each backend exports this. */
struct error *TRITONBACKEND_ModelInstanceExecute(void *instance, struct request **requests,
						 uint32_t count);
