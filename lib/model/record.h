/*
 * What a history knows about a process, in the form a snapshot keeps. Times are CLOCK_MONOTONIC.
 * An index refers to an array of the same snapshot, and is NO_INDEX where there is nothing.
 */
#pragma once

#include "lib/model/catalog.h"

/* Return addresses, innermost first. The first is in the caller of the probed function. */
struct call_stack {
	VEC(uint64_t) pcs;
	bool truncated;
};

enum event_flag {
	EVENT_PENDING = 1 << 0, /* it holds only if the call succeeds, and no result was seen */
	EVENT_FAILED =
		1 << 1, /* the call failed and changed nothing, or the completion is an error */
	EVENT_NESTED = 1 << 2,	 /* made from inside the object's own destroy or latest transfer */
	EVENT_STALE = 1 << 3,	 /* the object was already destroyed, and the call is not nested */
	EVENT_INFERRED = 1 << 4, /* a destroy deduced from the last unref or the last child's end */
	EVENT_DEFERRED = 1 << 5, /* a destroy that was only requested: children kept it alive */
	EVENT_UNMATCHED = 1 << 6, /* a completion with no post outstanding */
	EVENT_INHERITED = 1 << 7, /* happened in an ancestor, before the fork */
};

#define EVENT_FLAG_COUNT 8

/* By bit number. */
extern const char *const event_flag_names[EVENT_FLAG_COUNT];

struct event {
	uint32_t probe;
	uint32_t flags;
	uint32_t tid;
	uint32_t stack;
	uint32_t object; /* NO_INDEX for a phase or a NULL handle */
	uint32_t within; /* destroy: the object of the probed call around it, such as its owner */
	uint64_t pointer;
	uint64_t first_ns; /* a run of like events is one event */
	uint64_t time_ns;  /* the latest of the run */
	uint64_t count;
	uint32_t known_fields; /* bit N: fields[N] could be read */
	uint64_t fields[PROBE_MAX_FIELDS];
};

typedef VEC(struct event) event_vec;

/* One generation of one address. */
struct object {
	uint32_t type;
	uint32_t generation; /* counts from 1 at each address */
	uint64_t pointer;
	uint64_t size; /* 0: unknown, so only the exact pointer matches */
	uint32_t parent;
	uint32_t queue;	      /* where it was last posted */
	uint64_t replaced_ns; /* when a newer object took the address; 0 if none has */
	bool refs_known;      /* the create and every ref and unref were seen */
	int64_t refs;	      /* at the destroy, if it was destroyed */
	uint32_t posts_outstanding;
	uint64_t dropped_events;
	event_vec events; /* oldest first */
	/* Indexes into `events`. These are never evicted. */
	uint32_t create;
	uint32_t destroy;  /* the one that ended its life: neither failed, deferred nor stale */
	uint32_t transfer; /* the latest that did not fail */
	uint32_t post;	   /* the latest that did not fail */
	uint32_t flush;	   /* the latest ROLE_FLUSH */
};

/* A probed call that was not seen to end. The thread's stack decides whether it is open. */
struct call {
	struct event event; /* count is 1 */
	uint64_t return_address;
	uint64_t return_sp;
};

struct thread_record {
	uint32_t tid;
	VEC(struct call) calls; /* outermost first; one call on several objects repeats */
	event_vec latest;	/* oldest first */
};

enum gap_kind {
	GAP_LATE,	/* the code could run before the probe was attached */
	GAP_LOST,	/* a ring was full, or a value could not be read */
	GAP_THROTTLED,	/* detached to keep the cost budget */
	GAP_UNATTACHED, /* the probe could not be placed at all */
	GAP_EVICTED,	/* objects were forgotten to keep the memory cap */
	GAP_CAPTURE,	/* part of the crash itself is missing: threads, memory or mappings */
	GAP_KIND_COUNT,
};

extern const char *const gap_kind_names[GAP_KIND_COUNT];

struct gap {
	enum gap_kind kind;
	uint32_t probe; /* NO_INDEX: no probe in particular */
	uint64_t from_ns;
	uint64_t to_ns; /* 0 while it lasts */
	uint64_t count; /* 0: unknown */
};

/* A use or second destroy of a destroyed object, whether or not it crashed. */
struct violation {
	uint32_t serial;    /* unique within the process */
	struct event event; /* the first, with how often it recurred and when it last did */
	struct event destroy;
	uint32_t type;
};

/* A function registered to run at exit, in the order of registration. */
struct exit_handler {
	uint64_t function;
	struct event event; /* `pointer` is the static it destroys, or NULL */
};

struct type_census {
	uint32_t type;
	uint64_t live;
	uint64_t destroyed;
};

struct record {
	struct catalog catalog;
	VEC(struct call_stack) stacks;
	VEC(struct object) objects; /* those that anything else in the snapshot may refer to */
	VEC(struct thread_record) threads;
	event_vec phases; /* the latest, oldest first; ROLE_AT_EXIT is in exit_handlers instead */
	event_vec latest_destroys;
	VEC(struct exit_handler) exit_handlers; /* only once exit has begun */
	VEC(struct gap) gaps;
	VEC(struct violation) violations;
	VEC(struct type_census) census;
};
