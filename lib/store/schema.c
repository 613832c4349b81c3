#include "lib/store/schema.h"

#include <errno.h>
#include <inttypes.h>

#include "lib/base/embed.h"
#include "lib/store/outbox.h"
#include "lib/store/totals.h"

EMBED_TEXT(schema_1_sql, "lib/store/schema_1.sql");

/* In order of version. A released step never changes: add another, with the next version. */
static const struct step {
	int64_t version;
	const char *sql;
} steps[] = {
	{ 1, schema_1_sql },
	{ 1, OUTBOX_SCHEMA },
	{ 1, TOTALS_SCHEMA },
};

int64_t schema_current_version(void)
{
	return steps[ARRAY_SIZE(steps) - 1].version;
}

static int64_t read_version(struct store *store)
{
	int64_t application = db_number(store, "PRAGMA application_id", "");
	int64_t version = db_number(store, "PRAGMA user_version", "");
	bool ours = application == SCHEMA_APPLICATION_ID && version > 0;

	if (store->failure)
		return 0;
	/* Before the tables are read, which a newer SQLite may have written. */
	if (ours && version > schema_current_version()) {
		store->failure = error_set(&store->reason, -EPROTO,
					   "%s was written by a newer obsd (schema version %" PRId64
					   "; this one knows %" PRId64
					   "): upgrade obsd, or name another file with --db",
					   store->path, version, schema_current_version());
		return version;
	}

	int64_t tables = db_number(store, "SELECT count(*) FROM sqlite_master", "");

	if (!ours && (application || version || tables))
		store->failure = error_set(
			&store->reason, -EPROTO,
			"%s is another program's SQLite database, or a newer obsd's, and was left alone: name another file with --db",
			store->path);
	return version;
}

int schema_check(struct store *store, int64_t *version, struct error *error)
{
	db_begin_read(store);

	int64_t found = read_version(store);
	int err = db_end(store, error);

	if (!err)
		*version = found;
	return err;
}

int schema_upgrade(struct store *store, struct error *error)
{
	CLEANUP(free)
	char *stamp = xasprintf("PRAGMA application_id = %d; PRAGMA user_version = %" PRId64,
				SCHEMA_APPLICATION_ID, schema_current_version());

	db_begin_write(store);

	/* Again, since another observer may have got here first. */
	int64_t version = read_version(store);

	for (size_t i = 0; i < ARRAY_SIZE(steps); i++)
		if (steps[i].version > version)
			db_script(store, steps[i].sql);
	db_script(store, stamp);
	return db_end(store, error);
}
