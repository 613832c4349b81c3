/* A training loop on the stand-ins for CUDA and NCCL. Its argument chooses the bug, if any. */
#include <pthread.h>
#include <stdio.h>
#include <string.h>

#include "api.h"

#define NAMED __attribute__((noinline))

static NAMED void *watchdog(void *comm)
{
	ncclCommAbort(comm);
	return NULL;
}

static NAMED void drop_stream(CUstream stream)
{
	if (cuStreamDestroy_v2(stream))
		puts("cannot destroy the stream");
}

static void step(ncclComm_t comm, CUstream stream)
{
	CUevent done;

	cuLaunchKernel(NULL, 1, 1, 1, 1, 1, 1, 0, stream, NULL, NULL);
	ncclAllReduce(NULL, NULL, 0, 0, 0, comm, stream);
	cuEventCreate(&done, 0);
	cuEventRecord(done, stream);
	cuEventDestroy_v2(done);
}

/* The primary context and a split communicator appear where destroyed ones were. */
static void behave(void)
{
	CUcontext context;
	CUstream stream;
	ncclComm_t comms[2];
	ncclComm_t child;
	int error;

	cuCtxCreate_v2(&context, 0, 0);
	cuCtxDestroy_v2(context);
	cuDevicePrimaryCtxRetain(&context, 0);
	cuCtxSetCurrent(context);
	for (int round = 0; round < 20; round++) {
		cuStreamCreate(&stream, 0);
		ncclCommInitAll(comms, 2, NULL);
		step(comms[1], NULL);
		ncclCommDestroy(comms[1]);
		ncclCommSplit(comms[0], 0, 0, &child, NULL);
		ncclCommGetAsyncError(comms[0], &error);
		ncclCommGetAsyncError(child, &error);
		ncclCommDestroy(comms[0]);
		step(child, stream);
		ncclCommDestroy(child);
		drop_stream(stream);
	}
}

int main(int argc, char **argv)
{
	const char *bug = argc > 1 ? argv[1] : "";
	CUstream stream;
	ncclComm_t comm;
	pthread_t thread;

	behave();
	cuStreamCreate(&stream, 0);
	ncclCommInitRank(&comm, 1, (ncclUniqueId){ "" }, 0);
	step(comm, stream);
	if (strcmp(bug, "comm") == 0) {
		pthread_create(&thread, NULL, watchdog, comm);
		pthread_join(thread, NULL);
		step(comm, stream);
	}
	drop_stream(stream);
	if (strcmp(bug, "stream") == 0)
		cuStreamSynchronize(stream);
	if (strcmp(bug, "launch") == 0)
		step(comm, stream);
	return ncclCommDestroy(comm);
}
