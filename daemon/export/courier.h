/*
 * One sink's thread. It sends what the outbox holds, oldest first and one at a time, and backs off
 * from a receiver in trouble. It has the database open only while there is work.
 */
#pragma once

#include "daemon/export/sink.h"
#include "daemon/export/thread.h"

struct courier {
	/* Set before courier_start(); the pointers must outlive the thread. */
	const struct sink *sink;
	const struct sink_config *config;
	const char *db_path;
	uint64_t outbox_limit;

	struct thread thread;
	int64_t since_us;
	atomic_uint_fast64_t notices;	      /* calls to courier_notify() */
	atomic_uint_fast64_t notices_handled; /* as of the start of the last finished round */
	atomic_uint_fast64_t failures;	      /* tries that did not deliver */
	atomic_bool failing;		      /* the last one did not */
};

int courier_start(struct courier *courier, struct error *error);
void courier_notify(struct courier *courier);

/* Whether, since the last notice, it has sent all that it can for now. */
bool courier_caught_up(const struct courier *courier);
