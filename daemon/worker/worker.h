/*
 * A child that parses foreign files for the daemon. It runs as nobody, can open nothing, and is
 * limited in time and memory: it is handed each file it needs. It starts with the first request and
 * again after a death, and keeps what it has parsed until it is retired. One thread at a time.
 */
#pragma once

#include <sys/types.h>

#include "daemon/worker/channel.h"
#include "lib/base/error.h"

#define WORKER_FLAG "--worker"

/* Zeroed is not running. */
struct worker {
	pid_t pid;
	int socket;
	uint64_t last_used_ns;
	struct error failure; /* of the last call that failed: "ran out of time" */
};

/* What the worker may have opened for it during one request. */
struct worker_access {
	int root_fd; /* debug files under the process's root; -1: none */
	int (*open_module)(void *context, size_t index); /* may be NULL */
	void *context;
};

/* -ECHILD if the worker could not start, died or overran; otherwise the reply's value. */
int worker_call(struct worker *worker, const struct message *request,
		const struct worker_access *access, uint64_t timeout_ns, struct message *reply);

/* Ends it, and so releases its memory and the tenants' files, if it has been idle for a while. */
void worker_retire_if_idle(struct worker *worker, uint64_t now_ns);
void worker_retire(struct worker *worker);

/* The child's side: `obsd --worker`, with the socket as its standard input. */
int worker_main(void);
