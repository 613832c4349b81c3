#include "lib/store/totals.h"

#include <string.h>

#include "lib/base/clock.h"
#include "lib/base/text.h"
#include "lib/store/db.h"

#define PROGRAM_LIMIT 100
#define NAME_LIMIT 64
#define OTHER_PROGRAMS "(other)"
#define QUIET_US (INT64_C(30) * 86400 * 1000000)

static const char *member(const json_t *object, const char *key)
{
	const char *text = json_string_value(json_object_get(object, key));

	return text ? text : "";
}

/* The executable's name, because a process often puts its pid or rank into its own. */
static char *program_name(const json_t *report)
{
	const char *name = text_base_name(member(report, "exe"));
	CLEANUP(free) char *cut = xstrndup(*name ? name : member(report, "comm"), NAME_LIMIT);

	return text_printable(*cut ? cut : OTHER_PROGRAMS);
}

static bool make_room(struct store *store, const char *program, int64_t now_us)
{
	if (db_number(store, "SELECT 1 FROM totals WHERE program = ?1", "t", program) ||
	    db_number(store, "SELECT count(DISTINCT program) FROM totals WHERE program != ?1", "t",
		      OTHER_PROGRAMS) < PROGRAM_LIMIT)
		return true;
	return db_run(store,
		      "DELETE FROM totals WHERE program = (SELECT program FROM totals"
		      " WHERE program != ?1 GROUP BY 1 HAVING max(last_us) < ?2"
		      " ORDER BY max(last_us) LIMIT 1)",
		      "ti", OTHER_PROGRAMS, now_us - QUIET_US) > 0;
}

void totals_add(struct store *store, const json_t *report)
{
	const char *outcome = member(report, "outcome");
	bool violation = strcmp(outcome, "violation") == 0;
	int64_t now_us = (int64_t)(realtime_ns() / NS_PER_US);
	CLEANUP(free) char *program = program_name(report);

	if (strcmp(outcome, "snapshot") == 0)
		return;
	db_run(store,
	       "INSERT INTO totals VALUES (?1, ?2, ?3, ?4, 1, ?5)"
	       " ON CONFLICT DO UPDATE SET count = count + 1, last_us = ?5",
	       "titti", make_room(store, program, now_us) ? program : OTHER_PROGRAMS,
	       (int64_t)violation, member(json_object_get(report, "verdict"), "kind"),
	       violation ? "" : member(report, "signal"), now_us);
}

int totals_each(struct store *store, bool violations,
		void (*visit)(void *context, const struct total *total), void *context,
		struct error *error)
{
	db_begin_read(store);

	sqlite3_stmt *rows = db_query(
		store,
		"SELECT program, verdict, signal, count, last_us FROM totals WHERE violation = ?1",
		"i", (int64_t)violations);

	while (db_next(store, rows))
		visit(context, &(struct total){ .program = db_text(rows, 0),
						.verdict = db_text(rows, 1),
						.signal = db_text(rows, 2),
						.count = sqlite3_column_int64(rows, 3),
						.last_us = sqlite3_column_int64(rows, 4) });
	return db_end(store, error);
}
