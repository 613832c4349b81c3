/* A stand-in for libcuda.so.1. It drives no GPU. */
#include <stdint.h>

#include "handle.h"

#define LAST_BUILT_IN_STREAM 2

static int stream_use(CUstream stream)
{
	return (uintptr_t)stream <= LAST_BUILT_IN_STREAM ? 0 : handle_use(stream);
}

int cuDevicePrimaryCtxRetain(CUcontext *context, int device)
{
	static CUcontext primary;

	if (!primary)
		handle_new(&primary);
	*context = primary;
	return 0;
}

int cuCtxCreate_v2(CUcontext *context, unsigned int flags, int device)
{
	return handle_new(context);
}

int cuCtxSetCurrent(CUcontext context)
{
	return context ? handle_use(context) : 0;
}

int cuCtxDestroy_v2(CUcontext context)
{
	return handle_delete(context);
}

int cuStreamCreate(CUstream *stream, unsigned int flags)
{
	return flags > 1 ? 1 : handle_new(stream);
}

int cuStreamSynchronize(CUstream stream)
{
	return stream_use(stream);
}

int cuStreamDestroy_v2(CUstream stream)
{
	return handle_delete(stream);
}

int cuEventCreate(CUevent *event, unsigned int flags)
{
	return handle_new(event);
}

int cuEventRecord(CUevent event, CUstream stream)
{
	return handle_use(event) || stream_use(stream);
}

int cuEventDestroy_v2(CUevent event)
{
	return handle_delete(event);
}

int cuLaunchKernel(void *function, unsigned int grid_x, unsigned int grid_y, unsigned int grid_z,
		   unsigned int block_x, unsigned int block_y, unsigned int block_z,
		   unsigned int shared_bytes, CUstream stream, void **parameters, void **extra)
{
	return stream_use(stream);
}
