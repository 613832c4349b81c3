/* A made-up library and a made-up process that calls it, for the history's tests. */
#pragma once

#include "daemon/history/history.h"

enum world_type {
	T_THING,
	T_GRAPH,
	T_COUNTED,
	T_SHARED,
	T_REQUEST,
	T_BLOCK,
	T_ORPHAN,
	T_COUNT
};

enum world_probe {
	P_NEW,
	P_NEW_WRAPPER,
	P_ADOPT,
	P_USE,
	P_OTHER_USE,
	P_FREE,
	P_TERM,
	P_SEND,
	P_FLUSH,
	P_GRAPH_NEW, /* a graph is deferred */
	P_GRAPH_USE,
	P_GRAPH_FREE,
	P_COUNTED_NEW, /* it has no destroy probe */
	P_COUNTED_USE,
	P_COUNTED_REF,
	P_COUNTED_UNREF,
	P_SHARED_NEW, /* counted, with a destroy probe */
	P_SHARED_USE,
	P_SHARED_UNREF,
	P_SHARED_FREE,
	P_POST,
	P_COMPLETE,
	P_MALLOC,
	P_BLOCK_FREE,
	P_ORPHAN_USE, /* it has no create probe */
	P_ORPHAN_FREE,
	P_EXIT,
	P_AT_EXIT,
	P_COUNT,
};

#define WORLD_STACK_TOP 0x7ffe0000
#define WORLD_MAIN_TID 1

struct world {
	struct catalog catalog;
	struct history_pool *pool;
	struct history *history; /* the one that world_call() and world_look() work on */
	uint64_t now_ns;
	uint64_t last_pc;
	struct snapshot *snapshot;
	uint32_t violations; /* serials returned so far */
};

/* One call. Whatever is left out gives a call from a new place in main(), with its stack. */
struct world_call {
	enum world_probe probe;
	uint64_t pointer;
	enum observation_moment moment;
	uint32_t tid;
	uint64_t pc;
	unsigned int depth;	    /* frames of unprobed functions between main() and the caller */
	const struct frame *inside; /* the probed call that it is made from */
	bool no_frames;
	struct observation extra; /* times, parent, queue, size, fields and the like */
};

struct world *world_new(uint32_t events_per_object, uint64_t max_bytes);
void world_free(struct world *world);

/* Returns the call's own frame. */
struct frame world_call(struct world *world, struct world_call call);
#define CALL(world, ...) world_call(world, (struct world_call){ .probe = __VA_ARGS__ })

/* Collects as for a crash of the main thread with this word in a register, by way of the codec. */
const struct record *world_look(struct world *world, uint64_t word);
const struct record *world_collect(struct world *world, struct snapshot *snapshot);

/* The newest such object of the last record, and what one of its events was; NULL if none. */
const struct object *world_object(const struct world *world, enum world_type type,
				  uint64_t pointer);
enum world_probe world_probe_of(const struct world *world, const struct event *event);

/* From xorshift64*, below `bound`. */
uint64_t world_random(uint64_t *seed, uint64_t bound);

/* cmocka's set-up and tear-down. */
int world_setup(void **state);
int world_teardown(void **state);
#define WORLD_TEST(test) cmocka_unit_test_setup_teardown(test, world_setup, world_teardown)
