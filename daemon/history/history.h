/*
 * What has happened to each object of each process, in bounded memory.
 *
 * A pool holds the histories of all processes under one cap. When it is full, the largest history
 * forgets the objects that have been idle longest, mostly destroyed ones, and says so with a gap.
 * Times are CLOCK_MONOTONIC. Observations must come in the order in which they were made. One
 * thread only.
 */
#pragma once

#include "lib/model/observation.h"
#include "lib/model/snapshot.h"

struct history_pool;
struct history;

struct history_limits {
	uint32_t events_per_object;
	uint64_t max_bytes;
};

struct history_usage {
	uint64_t bytes;
	uint64_t objects;
	uint64_t evicted;
};

/* The catalog must outlive the pool. It may grow meanwhile. */
struct history_pool *history_pool_new(const struct catalog *catalog, struct history_limits limits);
void history_pool_set_limits(struct history_pool *pool, struct history_limits limits);
struct history_usage history_pool_usage(const struct history_pool *pool);
void history_pool_free(struct history_pool *pool);

struct history *history_new(struct history_pool *pool);

/*
 * A child's history: the parent's as of now, with the calls of the forking thread. O(1). Gaps that
 * last in the parent end here in the child, except GAP_UNATTACHED. Either may be freed first.
 */
struct history *history_fork(struct history *parent, uint32_t parent_tid, uint32_t child_tid,
			     uint64_t time_ns);
void history_free(struct history *history);

/* Returns the serial of a violation that this process has not made before, or 0. */
uint32_t history_observe(struct history *history, const struct observation *observation);

void history_thread_ended(struct history *history, uint32_t tid);

/* A gap with no `to_ns` lasts until history_end_gap() for the same kind and probe. */
void history_add_gap(struct history *history, struct gap gap);
void history_end_gap(struct history *history, enum gap_kind kind, uint32_t probe, uint64_t time_ns);

/*
 * How often a violation has happened so far. It falls back to 0 if what follows clears the program:
 * a create that is read at its return may have used its new object, at an old address, before then.
 * So wait a moment before reporting one. If it recurs, history_observe() returns the serial again.
 */
uint64_t history_violation_count(const struct history *history, uint32_t serial);

struct history_usage history_usage(const struct history *history);

/*
 * Fills in snapshot->record. The snapshot's outcome, fault, threads and memory must be there
 * already: their words decide which objects are worth keeping.
 */
void history_collect(struct history *history, struct snapshot *snapshot);
