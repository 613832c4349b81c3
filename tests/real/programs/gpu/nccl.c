/* A stand-in for libnccl.so.2. It moves no data, and its splits are non-blocking. */
#include "handle.h"

#define IN_PROGRESS 7

static ncclComm_t *pending_split;

int ncclCommInitRank(ncclComm_t *comm, int ranks, ncclUniqueId id, int rank)
{
	return handle_new(comm);
}

int ncclCommInitAll(ncclComm_t *comms, int count, const int *devices)
{
	for (int i = 0; i < count; i++)
		handle_new(&comms[i]);
	return 0;
}

int ncclCommSplit(ncclComm_t comm, int color, int key, ncclComm_t *child, void *config)
{
	*child = NULL;
	pending_split = child;
	return IN_PROGRESS;
}

int ncclCommGetAsyncError(ncclComm_t comm, int *error)
{
	if (pending_split)
		handle_new(pending_split);
	pending_split = NULL;
	*error = 0;
	return handle_use(comm);
}

int ncclAllReduce(const void *send, void *receive, size_t count, int type, int operation,
		  ncclComm_t comm, CUstream stream)
{
	return handle_use(comm) || cuStreamSynchronize(stream);
}

int ncclCommDestroy(ncclComm_t comm)
{
	return handle_use(comm) || handle_delete(comm);
}

int ncclCommAbort(ncclComm_t comm)
{
	return handle_delete(comm);
}
