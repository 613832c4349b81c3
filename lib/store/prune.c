/* Keeping the database within its age and size, in transactions short enough to share the lock. */
#include <sys/param.h>

#include "lib/base/vec.h"
#include "lib/store/spool.h"
#include "lib/store/tables.h"

#define REMOVALS_AT_ONCE 128
#define REMEMBERED_UUIDS 1000
/* Each of these bytes of the size limit pays for one remembered uuid, and one bare count. */
#define BYTES_FOR_A_MEMORY 2048

/* Conditions on the row `r`. Of two with one time, the lower id is the earlier. */
#define HAS_SIBLING(kind, order)                                                                   \
	"EXISTS (SELECT 1 FROM " kind "s s WHERE s.signature = r.signature AND "                   \
	"s.time_us " order "= r.time_us AND (s.time_us != r.time_us OR s.id " order " r.id))"
#define IS_BETWEEN(kind)                                                                           \
	"(r.signature IS NULL OR (" HAS_SIBLING(kind, "<") " AND " HAS_SIBLING(kind, ">") "))"
#define STILL_RECURS(kind)                                                                         \
	"EXISTS (SELECT 1 FROM " kind "s s WHERE s.signature = r.signature AND s.time_us >= ?1)"

#define FIND_EXPIRED(kind)                                                                         \
	"SELECT id FROM " kind "s r WHERE time_us < ?1 AND "                                       \
	"(" HAS_SIBLING(kind, "<") " OR NOT " STILL_RECURS(kind) ") ORDER BY time_us"
#define REMEMBER(kind)                                                                             \
	"INSERT OR REPLACE INTO pruned SELECT '" kind "', uuid, id FROM " kind "s WHERE id = ?"
#define REMOVE(kind) "DELETE FROM " kind "s WHERE id = ?"
#define FORGET_UUIDS(kind)                                                                         \
	"DELETE FROM pruned WHERE kind = '" kind "' AND id <= (SELECT id FROM pruned "             \
	"WHERE kind = '" kind "' ORDER BY id DESC LIMIT 1 OFFSET ?)"
#define FORGET_SIGNATURES(kind)                                                                    \
	"DELETE FROM signatures WHERE kind = '" kind "' AND signature IN ("                        \
	"SELECT signature FROM signatures r WHERE kind = '" kind "' AND NOT EXISTS "               \
	"(SELECT 1 FROM " kind "s s WHERE s.signature = r.signature) "                             \
	"ORDER BY last_us DESC LIMIT -1 OFFSET ?)"
#define IS_END(kind) "SELECT NOT " IS_BETWEEN(kind) " FROM " kind "s r WHERE uuid = ?"

/* Repeats go before a signature's first or latest, and those still to be exported after the rest.
 */
static const char by_expendability[] = "SELECT id, 0 AS violation, iif(" IS_BETWEEN(
	"incident") ", 0, 2) + "
		    "(id IN (SELECT incident_id FROM outbox)) AS worth, time_us FROM incidents r UNION ALL "
		    "SELECT id, 1, iif(" IS_BETWEEN(
			    "violation") ", 0, 2), time_us FROM violations r "
					 "ORDER BY worth, time_us, id";

struct candidate {
	int64_t id;
	bool violation;
	bool is_end; /* of its signature */
};

struct pruning {
	struct store *store;
	VEC(struct candidate) candidates;
	uint64_t max_bytes;
	uint64_t removed;
	struct error *error;
};

static uint64_t bytes_used(struct store *store)
{
	return (db_number(store, "PRAGMA page_count", "") -
		db_number(store, "PRAGMA freelist_count", "")) *
	       db_number(store, "PRAGMA page_size", "");
}

/* A uuid and a count outlive their report, but a host may have no end of either. */
static void forget_excess(struct pruning *pruning)
{
	struct store *store = pruning->store;
	int64_t kept = (int64_t)(pruning->max_bytes / BYTES_FOR_A_MEMORY);

	db_run(store, FORGET_UUIDS("incident"), "i", MIN(kept, REMEMBERED_UUIDS));
	db_run(store, FORGET_UUIDS("violation"), "i", MIN(kept, REMEMBERED_UUIDS));
	if (db_number(store, "SELECT count(*) FROM signatures", "") <= kept)
		return;
	db_run(store, FORGET_SIGNATURES("incident"), "i", kept);
	db_run(store, FORGET_SIGNATURES("violation"), "i", kept);
}

/* Going a tenth further than needed spares the next many calls the work, but is for repeats only.
 */
static bool fits(struct pruning *pruning, const struct candidate *next)
{
	uint64_t slack = next->is_end ? 0 : pruning->max_bytes / 10;

	return bytes_used(pruning->store) <= pruning->max_bytes - slack;
}

static int remove_candidates(struct pruning *pruning, bool until_it_fits)
{
	struct store *store = pruning->store;
	bool done = false;

	for (size_t i = 0; !done && i < pruning->candidates.count;) {
		size_t end = MIN(i + REMOVALS_AT_ONCE, pruning->candidates.count);
		uint64_t removed = 0;

		db_begin_write(store);
		for (; i < end; i++) {
			const struct candidate *candidate = &pruning->candidates.items[i];

			done = until_it_fits && fits(pruning, candidate);
			if (done)
				break;
			db_run(store, FOR_KIND(candidate->violation, REMEMBER), "i", candidate->id);
			removed += db_run(store, FOR_KIND(candidate->violation, REMOVE), "i",
					  candidate->id);
		}
		forget_excess(pruning);

		int err = db_end(store, pruning->error);

		if (err)
			return err;
		pruning->removed += removed;
	}
	return 0;
}

static void find_expired(struct pruning *pruning, bool violations, int64_t cutoff_us)
{
	struct store *store = pruning->store;
	sqlite3_stmt *rows = db_query(store, FOR_KIND(violations, FIND_EXPIRED), "i", cutoff_us);

	while (db_next(store, rows))
		*vec_push(&pruning->candidates) = (struct candidate){
			.id = sqlite3_column_int64(rows, 0),
			.violation = violations,
		};
}

static int prune_by_age(struct pruning *pruning, int64_t cutoff_us)
{
	db_begin_read(pruning->store);
	find_expired(pruning, false, cutoff_us);
	find_expired(pruning, true, cutoff_us);

	int err = db_end(pruning->store, pruning->error);

	return err ? err : remove_candidates(pruning, false);
}

static int prune_by_size(struct pruning *pruning)
{
	struct store *store = pruning->store;

	pruning->candidates.count = 0;
	db_begin_read(store);
	if (bytes_used(store) > pruning->max_bytes) {
		sqlite3_stmt *rows = db_query(store, by_expendability, "");

		while (db_next(store, rows))
			*vec_push(&pruning->candidates) = (struct candidate){
				.id = sqlite3_column_int64(rows, 0),
				.violation = sqlite3_column_int(rows, 1),
				.is_end = sqlite3_column_int(rows, 2) >= 2,
			};
	}

	int err = db_end(store, pruning->error);

	return err ? err : remove_candidates(pruning, true);
}

/* In steps, since each page that moves passes through the log. */
static int shrink_file(struct store *store, struct error *error)
{
	int64_t before = INT64_MAX;
	int64_t free_pages;

	while ((free_pages = db_number(store, "PRAGMA freelist_count", "")) &&
	       free_pages < before) {
		before = free_pages;
		db_script(store, "PRAGMA incremental_vacuum(256)");
	}
	/* A reader of our own making is gone in a moment; for another, the next pruning will do. */
	if (!store->failure)
		sqlite3_wal_checkpoint_v2(store->db, NULL, SQLITE_CHECKPOINT_TRUNCATE, NULL, NULL);
	return db_end(store, error);
}

/* As after a pruning that was cut short, or a DELETE by hand. */
static bool has_excess_free_pages(struct store *store, uint64_t max_bytes)
{
	return db_number(store, "PRAGMA freelist_count", "") &&
	       (uint64_t)(db_number(store, "PRAGMA page_count", "") *
			  db_number(store, "PRAGMA page_size", "")) > max_bytes;
}

int store_prune(struct store *store, const struct retention *retention, int64_t now_us,
		uint64_t *removed, struct error *error)
{
	struct pruning pruning = { .store = store,
				   .max_bytes = retention->max_bytes,
				   .error = error };
	int err = prune_by_age(&pruning, now_us - (int64_t)(retention->max_age_ns / 1000));

	if (!err)
		err = prune_by_size(&pruning);
	vec_free(&pruning.candidates);
	if (!err && (pruning.removed || has_excess_free_pages(store, retention->max_bytes)))
		err = shrink_file(store, error);
	if (!err)
		err = db_end(store, error);
	if (!err && removed)
		*removed = pruning.removed;
	return err;
}

static bool is_first_or_latest(void *context, const char *uuid)
{
	struct store *store = context;

	db_begin_read(store);

	bool is_end = db_number(store, IS_END("incident"), "t", uuid) ||
		      db_number(store, IS_END("violation"), "t", uuid);

	return db_end(store, NULL) == 0 && is_end;
}

int store_prune_spool(struct store *store, int spool_fd, const struct retention *retention,
		      int64_t now_us, uint64_t *removed)
{
	return spool_prune_sparing(spool_fd, retention, now_us, is_first_or_latest, store, removed);
}
