/* Storing a report, and keeping its signature's count right however often it is stored. */
#include <errno.h>

#include "lib/base/text.h"
#include "lib/base/timestamp.h"
#include "lib/base/vec.h"
#include "lib/store/outbox.h"
#include "lib/store/tables.h"
#include "lib/store/totals.h"

#define FIND_ROW(kind) "SELECT id, signature, outcome FROM " kind "s WHERE uuid = ?"
#define WRITE_ROW(kind)                                                                            \
	"INSERT INTO " kind "s (id, " REPORT_COLUMNS ") "                                          \
	"VALUES (nullif(?, 0), ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?) "       \
	"ON CONFLICT (id) DO UPDATE SET (" REPORT_COLUMNS ") = "                                   \
	"(?2, ?3, ?4, ?5, ?6, ?7, ?8, ?9, ?10, ?11, ?12, ?13, ?14, ?15, ?16, ?17, ?18, ?19, ?20, ?21)"
#define WRITE_REPORT(kind) "INSERT OR REPLACE INTO " kind "_reports (id, report) VALUES (?, ?)"

/* A report, with what has been checked of it. */
struct entry {
	json_t *report;
	const char *uuid;
	const char *time;
	const char *outcome;
	const char *signature; /* may be NULL */
	const char *program;   /* may be NULL */
	int64_t time_us;
	bool violation;
};

static const char *get_text(const json_t *object, const char *key)
{
	return json_string_value(json_object_get(object, key));
}

static int read_entry(json_t *report, struct entry *entry, struct error *error)
{
	const char *exe = get_text(report, "exe");
	int64_t time_ns = 0;

	*entry = (struct entry){
		.report = report,
		.uuid = get_text(report, "uuid"),
		.time = get_text(report, "time"),
		.outcome = get_text(report, "outcome"),
		.signature = get_text(report, "signature"),
		.program = exe ? text_base_name(exe) : NULL,
	};
	if (!entry->uuid || !entry->uuid[0] || !entry->outcome ||
	    timestamp_parse(entry->time, &time_ns) < 0)
		return error_set(error, -EINVAL,
				 "a report needs a uuid, an outcome and an RFC 3339 time");
	entry->time_us = time_ns / 1000;
	entry->violation = strcmp(entry->outcome, "violation") == 0;
	return 0;
}

/* Leaves out the keys that reading fills in. */
static char *dump_report(json_t *report)
{
	json_auto_t *stored = json_copy(report);

	json_object_del(stored, "id");
	json_object_del(stored, "seen");
	json_object_del(stored, "count");
	return json_dumps(stored, JSON_COMPACT);
}

/* With `id` 0 it takes a new one. Returns the id. */
static int64_t write_rows(struct store *store, const struct entry *entry, int64_t id,
			  const char *text)
{
	const json_t *report = entry->report;
	const json_t *verdict = json_object_get(report, "verdict");

	db_run(store, FOR_KIND(entry->violation, WRITE_ROW), "ittijjjjjjtjjjjttjjjj", id,
	       entry->uuid, entry->time, entry->time_us, json_object_get(report, "host"),
	       json_object_get(report, "pid"), json_object_get(report, "ns_pid"),
	       json_object_get(report, "tid"), json_object_get(report, "comm"),
	       json_object_get(report, "exe"), entry->program, json_object_get(report, "unit"),
	       json_object_get(report, "container"), json_object_get(report, "signal"),
	       json_object_get(report, "fault_address"), entry->outcome, entry->signature,
	       json_object_get(verdict, "kind"), json_object_get(verdict, "confidence"),
	       json_object_get(verdict, "basis"), json_object_get(verdict, "summary"));
	if (!id)
		id = sqlite3_last_insert_rowid(store->db);
	db_run(store, FOR_KIND(entry->violation, WRITE_REPORT), "it", id, text);
	if (entry->violation)
		db_run(store, "UPDATE violations SET count = max(count, ?) WHERE id = ?", "ii",
		       (int64_t)json_integer_value(json_object_get(report, "count")), id);
	return id;
}

static void count_signature(struct store *store, const struct entry *entry)
{
	if (!entry->signature)
		return;
	db_run(store,
	       "INSERT INTO signatures VALUES (?1, ?2, 1, ?3, ?4, ?3, ?4, ?5, ?6) "
	       "ON CONFLICT (kind, signature) DO UPDATE SET count = count + 1, "
	       "first_time = iif(?4 < first_us, ?3, first_time), first_us = min(first_us, ?4), "
	       "last_time = iif(?4 > last_us, ?3, last_time), last_us = max(last_us, ?4)",
	       "tttitt", kind_name(entry->violation), entry->signature, entry->time, entry->time_us,
	       entry->program, get_text(json_object_get(entry->report, "verdict"), "kind"));
}

static void uncount_signature(struct store *store, bool violation, const char *signature)
{
	db_run(store, "UPDATE signatures SET count = count - 1 WHERE kind = ? AND signature = ?",
	       "tt", kind_name(violation), signature);
	db_run(store, "DELETE FROM signatures WHERE kind = ? AND signature = ? AND count < 1", "tt",
	       kind_name(violation), signature);
}

static int64_t add_new(struct store *store, const struct entry *entry, const char *text)
{
	int64_t id = write_rows(store, entry, 0, text);

	count_signature(store, entry);
	totals_add(store, entry->report);
	if (!entry->violation)
		outbox_add(store, id, false);
	return id;
}

static bool differs(const char *a, const char *b)
{
	return a && b ? strcmp(a, b) != 0 : a != b;
}

static int64_t replace(struct store *store, const struct entry *entry, sqlite3_stmt *old,
		       const char *text)
{
	CLEANUP(free) char *old_signature = xstrdup(db_text(old, 1));
	bool revised = differs(db_text(old, 2), entry->outcome);
	int64_t id = sqlite3_column_int64(old, 0);

	sqlite3_reset(old);
	write_rows(store, entry, id, text);
	if (differs(old_signature, entry->signature)) {
		uncount_signature(store, entry->violation, old_signature);
		count_signature(store, entry);
	}
	if (revised)
		outbox_add(store, id, true);
	return id;
}

static int64_t write_entry(struct store *store, const struct entry *entry, const char *text)
{
	sqlite3_stmt *old = db_query(store, FOR_KIND(entry->violation, FIND_ROW), "t", entry->uuid);

	if (db_next(store, old))
		return replace(store, entry, old, text);

	int64_t pruned_id = db_number(store, "SELECT id FROM pruned WHERE kind = ? AND uuid = ?",
				      "tt", kind_name(entry->violation), entry->uuid);

	return pruned_id ? pruned_id : add_new(store, entry, text);
}

int store_add(struct store *store, json_t *report, struct error *error)
{
	struct entry entry;
	int err = read_entry(report, &entry, error);

	if (err)
		return err;

	CLEANUP(free) char *text = dump_report(report);

	if (!text)
		return error_set(error, -EINVAL, "the report holds text that is not UTF-8");

	json_auto_t *stored = json_copy(report);

	db_begin_write(store);
	json_object_set_new(stored, "id", json_integer(write_entry(store, &entry, text)));
	tables_fill_in_seen(store, entry.violation, stored);
	err = db_end(store, error);
	if (!err)
		json_object_update(report, stored);
	return err;
}

int store_set_violation_count(struct store *store, const char *uuid, uint64_t count,
			      struct error *error)
{
	db_begin_write(store);
	db_run(store, "UPDATE violations SET count = ? WHERE uuid = ?", "it",
	       (int64_t)(count < INT64_MAX ? count : INT64_MAX), uuid);
	return db_end(store, error);
}
