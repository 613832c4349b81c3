/*
 * Each thread's latest events, and its calls that were not seen to end.
 *
 * Few calls have a probe on their exit. The rest are dropped when a later event on the thread shows
 * that their stack frame is gone, so a call that is still listed may well have ended.
 */
#pragma once

#include "daemon/history/history.h"
#include "daemon/history/objects.h"

#define THREAD_MAX_CALLS 128 /* one call may name 64 objects */
#define THREAD_LATEST_EVENTS 16

struct open_call {
	struct call_site site;
	uint64_t function;
	struct entry entry;
};

struct thread_state {
	struct table_node node; /* the key is the tid */
	struct thread_state *prev, *next;
	VEC(struct open_call) calls; /* oldest first */
	struct event_log latest;
	uint64_t latest_stale; /* the pointer of its latest stale call */
};

struct threads {
	const struct log_context *context;
	struct table table;
	struct thread_state *list; /* idle longest first */
	uint64_t forgot_ns;	   /* a call as late as this was dropped for lack of room */
};

/* How an observation's call stands to an earlier one. */
enum nesting {
	OUTSIDE,
	MAYBE_INSIDE, /* deeper in the stack, and no frames tell more */
	SAME_SITE,    /* a tail jump, unless an indirect call went to each in turn */
	INSIDE,
};

enum nesting call_nesting(struct call_site site, const struct observation *observation);

static inline bool same_site(struct call_site site, const struct observation *observation)
{
	return site.return_sp == observation->return_sp &&
	       site.return_address == observation->return_address;
}

struct thread_state *threads_get(struct threads *threads, uint32_t tid);
void threads_inherit(struct threads *child, uint32_t child_tid, const struct threads *parent,
		     uint32_t parent_tid);
void threads_remove(struct threads *threads, uint32_t tid);
bool threads_evict(struct threads *threads, uint64_t time_ns); /* false if there is none */
void threads_free(struct threads *threads);

/* Whether the call that `tid` began there and then is known to have ended. */
bool threads_call_ended(const struct threads *threads, uint32_t tid, struct call_site site,
			uint64_t time_ns);

/* Drops the calls that the observation proves over, but not those that await its result. */
void thread_drop_ended(struct threads *threads, struct thread_state *thread,
		       const struct observation *observation);
void thread_open_call(struct threads *threads, struct thread_state *thread,
		      const struct observation *observation, const struct entry *entry);
void thread_close_call(struct threads *threads, struct thread_state *thread, size_t index);
