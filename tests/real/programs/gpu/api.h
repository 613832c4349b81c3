/* The calls of cuda.h and nccl.h that the stand-ins have, with their real argument order. */
#pragma once

#include <stddef.h>

typedef struct handle *CUstream, *CUevent, *CUcontext, *ncclComm_t;

typedef struct {
	char internal[128];
} ncclUniqueId;

int cuDevicePrimaryCtxRetain(CUcontext *context, int device);
int cuCtxCreate_v2(CUcontext *context, unsigned int flags, int device);
int cuCtxSetCurrent(CUcontext context);
int cuCtxDestroy_v2(CUcontext context);
int cuStreamCreate(CUstream *stream, unsigned int flags);
int cuStreamSynchronize(CUstream stream);
int cuStreamDestroy_v2(CUstream stream);
int cuEventCreate(CUevent *event, unsigned int flags);
int cuEventRecord(CUevent event, CUstream stream);
int cuEventDestroy_v2(CUevent event);
int cuLaunchKernel(void *function, unsigned int grid_x, unsigned int grid_y, unsigned int grid_z,
		   unsigned int block_x, unsigned int block_y, unsigned int block_z,
		   unsigned int shared_bytes, CUstream stream, void **parameters, void **extra);

int ncclCommInitRank(ncclComm_t *comm, int ranks, ncclUniqueId id, int rank);
int ncclCommInitAll(ncclComm_t *comms, int count, const int *devices);
int ncclCommSplit(ncclComm_t comm, int color, int key, ncclComm_t *child, void *config);
int ncclCommGetAsyncError(ncclComm_t comm, int *error);
int ncclAllReduce(const void *send, void *receive, size_t count, int type, int operation,
		  ncclComm_t comm, CUstream stream);
int ncclCommDestroy(ncclComm_t comm);
int ncclCommAbort(ncclComm_t comm);
