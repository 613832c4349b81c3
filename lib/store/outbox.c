#include "lib/store/outbox.h"

#include <sys/param.h>

#include "lib/base/vec.h"
#include "lib/store/db.h"

#define HOUR_US INT64_C(3600000000)
#define LAPSE_US (7 * 24 * HOUR_US)
#define FORGET_US (90 * 24 * HOUR_US)

static void trim(struct store *store, const char *sink)
{
	int64_t excess = db_number(
		store, "SELECT waiting - outbox_limit FROM sinks WHERE name = ?1", "t", sink);

	if (excess <= 0)
		return;

	int64_t last = db_number(
		store, "SELECT position FROM outbox WHERE sink = ?1 ORDER BY 1 LIMIT 1 OFFSET ?2",
		"ti", sink, excess - 1);

	db_run(store,
	       "UPDATE sinks SET overflowed = overflowed + ?2,"
	       " last_overflowed = (SELECT incident_id FROM outbox WHERE position = ?3)"
	       " WHERE name = ?1",
	       "tii", sink, excess, last);
	db_run(store, "DELETE FROM outbox WHERE sink = ?1 AND position <= ?2", "ti", sink, last);
}

/* A new position, so that the answer to a request now in flight does not settle this one. */
static void append(struct store *store, const char *sink, int64_t incident_id)
{
	db_run(store, "DELETE FROM outbox WHERE sink = ?1 AND incident_id = ?2", "ti", sink,
	       incident_id);
	db_run(store, "INSERT INTO outbox (sink, incident_id) VALUES (?1, ?2)", "ti", sink,
	       incident_id);
}

void outbox_add(struct store *store, int64_t incident_id, bool revised)
{
	sqlite3_stmt *rows =
		db_query(store,
			 "SELECT name FROM sinks WHERE (takes_revisions OR NOT ?1) AND"
			 " served_us + ?2 > (SELECT time_us FROM incidents WHERE id = ?3)",
			 "iii", (int64_t)revised, LAPSE_US, incident_id);
	string_vec sinks = { 0 };

	while (db_next(store, rows))
		string_vec_add(&sinks, db_text(rows, 0));
	vec_for_each(sink, &sinks) {
		append(store, *sink, incident_id);
		trim(store, *sink);
	}
	string_vec_free(&sinks);
}

static void forget_unserved(struct store *store, int64_t now_us)
{
	db_run(store,
	       "DELETE FROM outbox WHERE sink IN (SELECT name FROM sinks WHERE served_us < ?1)",
	       "i", now_us - FORGET_US);
	db_run(store, "DELETE FROM sinks WHERE served_us < ?1", "i", now_us - FORGET_US);
}

static void register_sink(struct store *store, const struct outbox_sink *sink, int64_t now_us)
{
	int64_t served_us =
		db_number(store, "SELECT served_us FROM sinks WHERE name = ?1", "t", sink->name);

	db_run(store,
	       "INSERT INTO sinks (name, outbox_limit, takes_revisions, served_us)"
	       " VALUES (?1, ?2, ?3, ?4) ON CONFLICT (name) DO UPDATE"
	       " SET outbox_limit = ?2, takes_revisions = ?3, served_us = ?4",
	       "tiii", sink->name, (int64_t)sink->limit, (int64_t)sink->takes_revisions, now_us);

	/* Those that outbox_add() passed over while the sink was unknown or had lapsed. */
	db_run(store,
	       "INSERT OR IGNORE INTO outbox (sink, incident_id)"
	       " SELECT ?1, id FROM incidents WHERE time_us >= ?2 ORDER BY time_us",
	       "ti", sink->name, MAX(sink->since_us, served_us + LAPSE_US));
	trim(store, sink->name);
	forget_unserved(store, now_us);
}

int outbox_serve(struct store *store, const struct outbox_sink *sink, int64_t now_us,
		 struct error *error)
{
	/* Capture must not queue behind our fsyncs, and a lost answer only means a second copy. */
	db_script(store, "PRAGMA synchronous = NORMAL");
	db_begin_read(store);

	int64_t current = db_number(store,
				    "SELECT 1 FROM sinks WHERE name = ?1 AND outbox_limit = ?2"
				    " AND takes_revisions = ?3 AND abs(served_us - ?4) < ?5",
				    "tiiii", sink->name, (int64_t)sink->limit,
				    (int64_t)sink->takes_revisions, now_us, HOUR_US);
	int err = db_end(store, error);

	if (err || current)
		return err;
	db_begin_write(store);
	register_sink(store, sink, now_us);
	return db_end(store, error);
}

int outbox_peek(struct store *store, const char *sink, struct outbox_item *item,
		struct error *error)
{
	struct outbox_item first = { 0 };

	db_begin_read(store);

	sqlite3_stmt *row = db_query(
		store,
		"SELECT position, incident_id FROM outbox WHERE sink = ?1 ORDER BY 1 LIMIT 1", "t",
		sink);

	if (db_next(store, row))
		first = (struct outbox_item){ sqlite3_column_int64(row, 0),
					      sqlite3_column_int64(row, 1) };

	int err = db_end(store, error);

	if (!err)
		*item = first;
	return err;
}

int outbox_settle(struct store *store, const char *sink, const struct outbox_item *item,
		  enum outbox_fate fate, struct error *error)
{
	db_begin_write(store);

	/* While it was being sent, the item may have overflowed or been revised. */
	bool there = db_run(store, "DELETE FROM outbox WHERE position = ?1", "i", item->position);

	if (there && fate == OUTBOX_POSTPONED)
		append(store, sink, item->incident_id);
	else if (there)
		db_run(store,
		       "UPDATE sinks SET delivered = delivered + ?2, rejected = rejected + NOT ?2"
		       " WHERE name = ?1",
		       "ti", sink, (int64_t)(fate == OUTBOX_DELIVERED));
	return db_end(store, error);
}

int outbox_drop_pruned(struct store *store, const char *sink, uint64_t *count, struct error *error)
{
	db_begin_write(store);

	int64_t gone = db_run(store,
			      "DELETE FROM outbox WHERE sink = ?1 AND NOT EXISTS"
			      " (SELECT 1 FROM incidents WHERE id = incident_id)",
			      "t", sink);

	db_run(store, "UPDATE sinks SET pruned = pruned + ?2 WHERE name = ?1", "ti", sink, gone);

	int err = db_end(store, error);

	if (!err)
		*count = gone;
	return err;
}

int outbox_take_overflow(struct store *store, const char *sink, uint64_t *count, int64_t *last_id,
			 struct error *error)
{
	int64_t fresh = 0;
	int64_t last = 0;

	db_begin_read(store);

	sqlite3_stmt *row = db_query(
		store,
		"SELECT overflowed - overflow_logged, last_overflowed FROM sinks WHERE name = ?1",
		"t", sink);

	if (db_next(store, row)) {
		fresh = sqlite3_column_int64(row, 0);
		last = sqlite3_column_int64(row, 1);
	}

	int err = db_end(store, error);

	if (!err && fresh) {
		db_begin_write(store);
		db_run(store,
		       "UPDATE sinks SET overflow_logged = overflow_logged + ?2 WHERE name = ?1",
		       "ti", sink, fresh);
		err = db_end(store, error);
	}
	if (err)
		return err;
	*count = fresh;
	*last_id = last;
	return 0;
}

int outbox_count(struct store *store, const char *sink, struct outbox_counts *counts,
		 struct error *error)
{
	struct outbox_counts found = { 0 };

	db_begin_read(store);

	sqlite3_stmt *row = db_query(
		store,
		"SELECT waiting, delivered, rejected, overflowed, pruned FROM sinks WHERE name = ?1",
		"t", sink);

	if (db_next(store, row))
		found = (struct outbox_counts){
			.waiting = sqlite3_column_int64(row, 0),
			.delivered = sqlite3_column_int64(row, 1),
			.rejected = sqlite3_column_int64(row, 2),
			.overflowed = sqlite3_column_int64(row, 3),
			.pruned = sqlite3_column_int64(row, 4),
		};

	int err = db_end(store, error);

	if (!err)
		*counts = found;
	return err;
}
