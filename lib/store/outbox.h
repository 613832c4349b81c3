/*
 * Which incidents each sink has still to be sent. An incident joins every sink's queue in the
 * transaction that stores it and leaves when the receiver has answered, so it is sent at least
 * once. Whatever leaves a queue undelivered is counted, by reason. A sink that no observer has
 * served for a week keeps its queue but gets nothing new, and after 90 days it is forgotten.
 */
#pragma once

#include "lib/store/store.h"

#define OUTBOX_SCHEMA                                                                              \
	"CREATE TABLE sinks (\n"                                                                   \
	"  name            TEXT PRIMARY KEY,\n"                                                    \
	"  outbox_limit    INTEGER NOT NULL,\n"                                                    \
	"  takes_revisions INTEGER NOT NULL,\n"                                                    \
	"  served_us       INTEGER NOT NULL,\n"                                                    \
	"  waiting         INTEGER NOT NULL DEFAULT 0,\n"                                          \
	"  delivered       INTEGER NOT NULL DEFAULT 0,\n"                                          \
	"  rejected        INTEGER NOT NULL DEFAULT 0,\n"                                          \
	"  overflowed      INTEGER NOT NULL DEFAULT 0,\n"                                          \
	"  pruned          INTEGER NOT NULL DEFAULT 0,\n"                                          \
	"  overflow_logged INTEGER NOT NULL DEFAULT 0,\n"                                          \
	"  last_overflowed INTEGER\n"                                                              \
	");\n"                                                                                     \
	"CREATE TABLE outbox (\n"                                                                  \
	"  position    INTEGER PRIMARY KEY AUTOINCREMENT,\n"                                       \
	"  sink        TEXT NOT NULL,\n"                                                           \
	"  incident_id INTEGER NOT NULL,\n"                                                        \
	"  UNIQUE (incident_id, sink)\n"                                                           \
	");\n"                                                                                     \
	"CREATE INDEX outbox_by_sink ON outbox (sink, position);\n"                                \
	"CREATE TRIGGER outbox_grew AFTER INSERT ON outbox BEGIN\n"                                \
	"  UPDATE sinks SET waiting = waiting + 1 WHERE name = new.sink;\n"                        \
	"END;\n"                                                                                   \
	"CREATE TRIGGER outbox_shrank AFTER DELETE ON outbox BEGIN\n"                              \
	"  UPDATE sinks SET waiting = waiting - 1 WHERE name = old.sink;\n"                        \
	"END;\n"

/* Inside store_add()'s transaction. `revised`: the incident was there, with another outcome. */
void outbox_add(struct store *store, int64_t incident_id, bool revised);

struct outbox_sink {
	const char *name;
	uint64_t limit; /* beyond it the oldest are dropped */
	bool takes_revisions;
	int64_t since_us; /* if the sink is new here, it gets the incidents from this time on */
};

/*
 * Registers the sink, or notes that it is still served; seldom writes. From then on this store's
 * commits may be lost in a power cut, so use it for nothing but the outbox.
 */
int outbox_serve(struct store *store, const struct outbox_sink *sink, int64_t now_us,
		 struct error *error);

struct outbox_item {
	int64_t position; /* 0: the queue is empty */
	int64_t incident_id;
};

int outbox_peek(struct store *store, const char *sink, struct outbox_item *item,
		struct error *error);

enum outbox_fate {
	OUTBOX_DELIVERED,
	OUTBOX_REJECTED,
	OUTBOX_POSTPONED, /* to the back of the queue */
};

int outbox_settle(struct store *store, const char *sink, const struct outbox_item *item,
		  enum outbox_fate fate, struct error *error);

/* Drops the items whose incidents have been pruned. */
int outbox_drop_pruned(struct store *store, const char *sink, uint64_t *count, struct error *error);

/* How many a full queue has dropped since the last call, and the last of them. */
int outbox_take_overflow(struct store *store, const char *sink, uint64_t *count, int64_t *last_id,
			 struct error *error);

struct outbox_counts {
	uint64_t waiting;
	uint64_t delivered;
	uint64_t rejected;
	uint64_t overflowed;
	uint64_t pruned;
};

/* Zeros for a sink that is not registered. */
int outbox_count(struct store *store, const char *sink, struct outbox_counts *counts,
		 struct error *error);
