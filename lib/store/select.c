/* Reading reports: first the ids that match, then the reports, a few to each short transaction. */
#include <sys/param.h>

#include "lib/base/text.h"
#include "lib/base/vec.h"
#include "lib/store/tables.h"

#define REPORTS_AT_ONCE 4
#define SUMMARIES_AT_ONCE 256
#define COMM_LENGTH "15" /* the kernel cuts longer names */

/* Each column is named for its key. Those from "kind" on belong to the verdict. */
#define SUMMARY_KEYS                                                                               \
	"id, uuid, time, host, pid, ns_pid, tid, comm, exe, unit, container, signal, "             \
	"fault_address, outcome, signature, verdict AS kind, confidence, basis, summary"
#define READ_SUMMARY(kind) "SELECT " SUMMARY_KEYS " FROM " kind "s WHERE id = ?"
#define READ_REPORT(kind) "SELECT report FROM " kind "_reports WHERE id = ?"

typedef VEC(int64_t) id_vec;

static json_t *column_json(sqlite3_stmt *row, int column)
{
	if (sqlite3_column_type(row, column) == SQLITE_NULL)
		return json_null();
	if (sqlite3_column_type(row, column) == SQLITE_INTEGER)
		return json_integer(sqlite3_column_int64(row, column));

	const char *bytes = db_text(row, column);
	CLEANUP(free) char *text = text_valid(bytes ? bytes : "");

	return json_string(text);
}

void tables_fill_in_seen(struct store *store, bool violation, json_t *report)
{
	json_t *time = json_object_get(report, "time");
	sqlite3_stmt *row = db_query(
		store,
		"SELECT count, first_time, last_time FROM signatures WHERE kind = ? AND signature = ?",
		"tj", kind_name(violation), json_object_get(report, "signature"));
	json_t *seen = db_next(store, row)
			       ? json_pack("{so so so}", "count", column_json(row, 0), "first",
					   column_json(row, 1), "last", column_json(row, 2))
			       : json_pack("{si sO? sO?}", "count", 1, "first", time, "last", time);

	json_object_set_new(report, "seen", seen);
}

/*
 * Only the conditions in use are in the text, so that SQLite picks the index that suits them. A
 * plus rules an index out: SQLite would walk all of time in the hope of meeting a pid early.
 */
static char *write_search(const struct store_filter *filter)
{
	const struct {
		bool used;
		const char *sql;
	} conditions[] = {
		{ filter->id != 0, "id = ?1" },
		{ filter->after_id != 0, "id > ?2" },
		{ filter->pid != 0, "(pid = ?3 OR ns_pid = ?3)" },
		{ filter->uuid != NULL, "uuid = lower(?4)" },
		{ filter->comm != NULL, "comm IN (?5, substr(?5, 1, " COMM_LENGTH "))" },
		{ filter->exe != NULL, "(program = ?6 OR exe IN (?6, ?7))" },
		{ filter->container != NULL, "instr(lower(container), lower(?8)) = 1" },
		{ filter->unit != NULL, "unit IN (?9, ?9 || '.service')" },
		{ filter->signature != NULL,
		  "signature BETWEEN lower(?10) AND lower(?10) || char(0x10ffff)" },
		{ filter->verdict != NULL, "verdict = ?11" },
		{ filter->has_since, filter->pid ? "+time_us >= ?12" : "time_us >= ?12" },
		{ filter->has_until, filter->pid ? "+time_us <= ?13" : "time_us <= ?13" },
	};
	sqlite3_str *sql = sqlite3_str_new(NULL);

	sqlite3_str_appendf(sql, "SELECT id FROM %ss WHERE true", kind_name(filter->violations));
	for (size_t i = 0; i < ARRAY_SIZE(conditions); i++)
		if (conditions[i].used)
			sqlite3_str_appendf(sql, " AND %s", conditions[i].sql);
	sqlite3_str_appendf(sql, " ORDER BY %s%s LIMIT ?14", filter->pid ? "+" : "",
			    filter->by_id ? "id" : "time_us DESC, id DESC");

	char *text = xstrdup(sqlite3_str_value(sql));

	sqlite3_free(sqlite3_str_finish(sql));
	return text;
}

static void reverse(id_vec *ids)
{
	for (size_t low = 0, high = ids->count; low + 1 < high; low++, high--) {
		int64_t id = ids->items[low];

		ids->items[low] = ids->items[high - 1];
		ids->items[high - 1] = id;
	}
}

static int find_ids(struct store *store, const struct store_filter *filter, id_vec *ids,
		    struct error *error)
{
	CLEANUP(free) char *sql = write_search(filter);
	/* The kernel gave the real path, where a person may type ./server or /bin/python3. */
	CLEANUP(free)
	char *real_exe =
		filter->exe && strchr(filter->exe, '/') ? realpath(filter->exe, NULL) : NULL;
	int64_t limit = filter->limit && filter->limit < INT64_MAX ? (int64_t)filter->limit : -1;

	db_begin_read(store);

	sqlite3_stmt *rows = db_query(store, sql, "iiittttttttiii", filter->id, filter->after_id,
				      filter->pid, filter->uuid, filter->comm, filter->exe,
				      real_exe, filter->container, filter->unit, filter->signature,
				      filter->verdict, filter->since_us, filter->until_us, limit);

	while (db_next(store, rows))
		*vec_push(ids) = sqlite3_column_int64(rows, 0);
	if (filter->oldest_first && !filter->by_id)
		reverse(ids);
	return db_end(store, error);
}

static json_t *read_summary(struct store *store, bool violation, int64_t id)
{
	sqlite3_stmt *row = db_query(store, FOR_KIND(violation, READ_SUMMARY), "i", id);

	if (!db_next(store, row))
		return NULL;

	json_t *summary = json_object();
	json_t *into = summary;

	for (int i = 0; i < sqlite3_column_count(row); i++) {
		const char *key = sqlite3_column_name(row, i);

		if (strcmp(key, "kind") == 0) {
			into = json_object();
			json_object_set_new(summary, "verdict", into);
		}
		json_object_set_new(into, key, column_json(row, i));
	}
	return summary;
}

static json_t *read_whole(struct store *store, bool violation, int64_t id)
{
	sqlite3_stmt *row = db_query(store, FOR_KIND(violation, READ_REPORT), "i", id);
	json_auto_t *stored =
		db_next(store, row) ? json_loads(db_text(row, 0), JSON_ALLOW_NUL, NULL) : NULL;

	if (json_is_object(stored)) {
		json_t *report = json_pack("{sI}", "id", (json_int_t)id);

		json_object_update_missing(report, stored);
		return report;
	}

	/* One spoilt report must not hide the others, nor what its columns still say. */
	json_t *summary = read_summary(store, violation, id);

	json_object_set_new(
		json_object_get(summary, "verdict"), "notes",
		json_pack("[s]", "The rest of this report is damaged in the database."));
	return summary;
}

/* NULL if it has been pruned since its id was found. */
static json_t *read_one(struct store *store, const struct store_filter *filter, int64_t id)
{
	json_t *report =
		(filter->summary ? read_summary : read_whole)(store, filter->violations, id);

	if (!report)
		return NULL;
	tables_fill_in_seen(store, filter->violations, report);
	if (filter->violations)
		json_object_set_new(
			report, "count",
			json_integer(db_number(store, "SELECT count FROM violations WHERE id = ?",
					       "i", id)));
	return report;
}

int store_each(struct store *store, const struct store_filter *filter,
	       int (*visit)(void *context, json_t *report), void *context, struct error *error)
{
	size_t at_once = filter->summary ? SUMMARIES_AT_ONCE : REPORTS_AT_ONCE;
	id_vec ids = { 0 };
	int result = find_ids(store, filter, &ids, error);

	for (size_t first = 0; !result && first < ids.count; first += at_once) {
		json_auto_t *reports = json_array();

		db_begin_read(store);
		for (size_t i = first; i < MIN(first + at_once, ids.count); i++)
			json_array_append_new(reports, read_one(store, filter, ids.items[i]));
		result = db_end(store, error);
		for (size_t i = 0; !result && i < json_array_size(reports); i++)
			result = visit(context, json_array_get(reports, i));
	}
	vec_free(&ids);
	return result;
}

int store_last_id(struct store *store, bool violations, int64_t *id, struct error *error)
{
	db_begin_read(store);

	int64_t last = db_number(store, "SELECT seq FROM sqlite_sequence WHERE name = ? || 's'",
				 "t", kind_name(violations));
	int err = db_end(store, error);

	if (!err)
		*id = last;
	return err;
}
