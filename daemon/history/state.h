/* What a pool and a history are made of. Only this folder includes it. */
#pragma once

#include "daemon/history/gaps.h"
#include "daemon/history/threads.h"
#include "daemon/history/violations.h"
#include "lib/base/clock.h"

#define HISTORY_LATEST_PHASES 64
#define HISTORY_LATEST_DESTROYS 16
#define HISTORY_MAX_EXIT_HANDLERS 16384
#define UNCREATED_MEMORY_NS (60 * NS_PER_S)

/* A list, newest first, whose tail a forked child shares. */
struct registration {
	struct registration *earlier;
	uint32_t refs;
	uint32_t position; /* from 1 */
	uint32_t probe;
	uint32_t tid;
	uint64_t function;
	uint64_t pointer;
	uint64_t caller;
	uint64_t time_ns;
};

struct type_state {
	uint64_t destroyed;
	/* Lately destroyed with no create seen: a sign of a creator that has no probe. */
	uint64_t uncreated;
	uint64_t uncreated_ns;
};

struct history_pool {
	const struct catalog *catalog;
	struct history_limits limits;
	struct account account;
	struct account thread_account; /* of all histories */
	struct account registration_account;
	struct stacks stacks;
	struct history *histories;
	size_t history_count;
	struct history *victim; /* the largest, when last looked for */
	size_t victim_turns;
	uint64_t evicted_from_freed;
	uint64_t last_id;
	uint64_t now_ns;
};

struct history {
	struct objects objects; /* first, so that an ancestor's objects lead to its history */
	struct history_pool *pool;
	struct history *prev, *next;
	struct account account; /* all but its threads, and what histories share */
	struct log_context context;
	struct account thread_account;
	struct log_context thread_context;
	struct threads threads;
	struct violations violations;
	gap_vec gaps;
	VEC(struct type_state) types;
	struct event_log phases;
	struct event_log destroys;
	struct registration *registrations;
	uint64_t forked_ns;
	bool freed; /* it is kept only for its heirs to read */
};

static inline const struct probe *history_probe(const struct history *history, uint32_t probe)
{
	return &history->context.catalog->probes.items[probe];
}

static inline const struct object_type *history_type(const struct history *history, uint32_t type)
{
	return &history->context.catalog->types.items[type];
}

struct type_state *history_type_state(struct history *history, uint32_t type);
void history_register_exit_handler(struct history *history, const struct observation *observation);

/* Evicts until the pool is within its cap. No pointer to an object or a thread survives this. */
void history_pool_trim(struct history_pool *pool);
