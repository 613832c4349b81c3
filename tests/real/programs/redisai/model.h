/* A stand-in for RedisAI as it was in April 2020: the same names, layout and counting. */
#pragma once

#include <stddef.h>

typedef struct RAI_Model {
	void *model; /* the graph */
	void *session;
	char options[64];
	long long refCount;
	void *data;
} RAI_Model;

typedef struct RAI_ModelRunCtx {
	size_t ctxtype;
	RAI_Model *model;
	long long result;
} RAI_ModelRunCtx;

typedef struct RAI_Error {
	int code;
} RAI_Error;

/* redisai.so */
RAI_Model *RAI_ModelCreate(void);
RAI_Model *RAI_ModelGetShallowCopy(RAI_Model *model);
void RAI_ModelFree(RAI_Model *model, RAI_Error *error);
RAI_ModelRunCtx *RAI_ModelRunCtxCreate(RAI_Model *model);
void RAI_ModelRunCtxFree(RAI_ModelRunCtx *context);
int RAI_ModelRun(RAI_ModelRunCtx *context, RAI_Error *error);

/* Where the test may hold the worker, so that a race which takes hours under load is certain. */
void preemption_point(const char *name);

/* redisai_tensorflow.so */
void RAI_ModelCreateTF(RAI_Model *model);
void RAI_ModelFreeTF(RAI_Model *model, RAI_Error *error);
int RAI_ModelRunTF(RAI_ModelRunCtx *context, RAI_Error *error);
