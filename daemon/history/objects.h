/*
 * The objects of one process, by address. An address may be several types at once, and keeps a few
 * generations of each. It is the unit of eviction and of inheritance.
 *
 * A forked child starts with no address of its own and reads through to its parent. Whoever is
 * about to change an address first gives a copy to each heir that still reads it.
 */
#pragma once

#include "daemon/history/event_log.h"

#define GENERATIONS_KEPT 3	   /* of one type at one address */
#define GENERATIONS_KEPT_PARENTS 6 /* if their children live */

/* A call is named by where it returns to: see struct frame. */
struct call_site {
	uint64_t return_address;
	uint64_t return_sp;
};

struct generation {
	struct generation *older; /* of any type, at the same address */
	uint64_t id;
	uint32_t type;
	uint32_t number;
	uint64_t size;
	uint64_t born_ns; /* its create, or else its first event */
	uint64_t ended_ns;
	uint64_t replaced_ns;
	struct call_site ended_by;
	uint64_t stale_sp; /* the return_sp of the latest stale call */
	struct object_ref parent;
	struct object_ref queue;
	int32_t refs;
	uint32_t children; /* that were not seen to end */
	uint32_t posts_outstanding;
	bool created : 1;
	bool refs_unsure : 1;
	bool requested : 1; /* a destroy waits for its children */
	bool ended : 1;
	bool ended_by_count : 1;
	bool ended_twice : 1;
	bool counted_as_child : 1;
	bool completed : 1;
	struct event_log log;
};

struct place {
	struct table_node node; /* the key is the address */
	struct generation *newest;
	struct place *prev, *next;
	uint32_t forks; /* how many its owner had made when it last changed */
	bool alive;	/* which list it is on */
};

struct objects {
	const struct log_context *context;
	struct table places;
	struct place *alive; /* idle longest first */
	struct place *dead;
	size_t dead_count;
	uint64_t count;
	struct gap evicted; /* its count is 0 until something is */
	uint32_t forks;
	uint32_t birth; /* which of the parent's forks made it, from 1 */
	struct objects *parent;
	struct objects *heirs; /* oldest first */
	struct objects *prev, *next;
};

/* For reading: the place may be an ancestor's. NULL if nothing is known. */
struct place *objects_find(const struct objects *objects, uint64_t address);
struct generation *objects_resolve(const struct objects *objects, struct object_ref ref);

/* For changing. objects_close() must follow, with at least one generation in the place. */
struct place *objects_open(struct objects *objects, uint64_t address);
void objects_close(struct objects *objects, struct place *place);

/* The newest generation of the type, from `from` on. */
static inline struct generation *generation_of_type(struct generation *from, uint32_t type)
{
	while (from && from->type != type)
		from = from->older;
	return from;
}

struct generation *generation_with_id(const struct place *place, uint64_t id);

/* Replaces the newest of its type, which stays valid. */
struct generation *objects_add(struct objects *objects, struct place *place, uint32_t type,
			       uint64_t id, uint64_t time_ns);

/* Visits each place that objects_find() would return. */
void objects_visit(const struct objects *objects, void (*visit)(struct place *, void *),
		   void *data);

/* Forgets one place. Returns false if there is none. */
bool objects_evict(struct objects *objects, uint64_t time_ns);

/* What was evicted here or in an ancestor. */
struct gap objects_evicted(const struct objects *objects);

void objects_fork(struct objects *child, struct objects *parent);

/* There may be one heir left, which takes over whatever it still reads. */
void objects_free(struct objects *objects);
