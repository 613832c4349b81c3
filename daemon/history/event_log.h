/*
 * The last few events of one object, one thread or one process. Zeroed is empty.
 *
 * Like events fold into one entry, even with others between them, so that several threads taking
 * turns wash nothing out; but one thread's uses of an object stay in order. A barrier is an event
 * that changes an object's state: nothing folds across one. A full log reuses its oldest entry that
 * is not pinned.
 *
 * Entries are allocated one by one. Arrays of differing lengths fragment the heap: they took the
 * process 30% beyond the cap when a workload changed its shape.
 */
#pragma once

#include "daemon/history/stacks.h"
#include "lib/model/record.h"

/* Names one generation, in a history and in its heirs. An id of 0 names none. */
struct object_ref {
	uint64_t pointer;
	uint64_t id;
};

/* Beyond enum event_flag. */
enum entry_flag {
	ENTRY_PUBLIC_FLAGS = 0xff,
	ENTRY_BARRIER = 1 << 8,
	ENTRY_ACCUSED = 1 << 9, /* it was counted as a violation */
};

enum pin {
	PIN_CREATE = 1 << 0,
	PIN_DESTROY = 1 << 1,
	PIN_REQUEST = 1 << 2, /* a deferred destroy */
	PIN_TRANSFER = 1 << 3,
	PIN_POST = 1 << 4,
	PIN_FLUSH = 1 << 5,
	PIN_EXIT = 1 << 6,
};

struct entry {
	struct entry *prev, *next;
	uint32_t probe;
	uint32_t tid;
	uint16_t flags;
	uint8_t pins;
	uint8_t known_fields;
	uint64_t caller;
	struct stack *stack; /* NULL: only the caller is known */
	struct object_ref object;
	uint64_t time_ns;
	uint64_t first_ns;
	uint64_t count;
	struct object_ref within;
	uint64_t fields[PROBE_MAX_FIELDS];
};

struct event_log {
	struct entry *first; /* in the order of their latest arrival */
	uint32_t count;
	uint64_t dropped;
};

/* The body may remove `item`. */
#define event_log_for_each(item, log)                                                              \
	for (struct entry * (item) = (log)->first, *item##_next;                                   \
	     (item) && (item##_next = (item)->next, true); (item) = item##_next)

/* What all the logs of one history share. */
struct log_context {
	const struct catalog *catalog;
	struct stacks *stacks;
	struct account *account;
};

/*
 * Copies the entry in, and takes its pins from older entries. A pending entry shares them with the
 * last settled one, since it may yet fail. The log exceeds `limit` only to keep pinned entries.
 */
void event_log_add(struct event_log *log, const struct log_context *context,
		   const struct entry *entry, uint32_t limit);

/* Gives a pending entry its result. */
void event_log_settle(struct event_log *log, const struct log_context *context, struct entry *entry,
		      bool succeeded);

/* The entry whose latest event is that one. */
struct entry *event_log_find(const struct event_log *log, const struct entry *event);

/* The latest entry with this pin. */
struct entry *event_log_pinned(const struct event_log *log, enum pin pin);

void event_log_remove(struct event_log *log, const struct log_context *context,
		      struct entry *entry);
void event_log_sort(struct event_log *log); /* by time, for events that arrived late */
struct event_log event_log_copy(const struct event_log *log, const struct log_context *context);
void event_log_free(struct event_log *log, const struct log_context *context);
