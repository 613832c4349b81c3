#include "tests/unit/store_fixture.h"

#include <ftw.h>
#include <string.h>
#include <time.h>

int scratch_reopen(struct scratch *scratch, enum store_access access)
{
	store_close(TAKE(scratch->store));

	int err = store_open(scratch->path, access, &scratch->store, &scratch->error);

	/* No test here cuts the power, and some store thousands. */
	if (!err)
		db_script(scratch->store, "PRAGMA synchronous = OFF");
	return err;
}

int scratch_setup(void **state)
{
	struct scratch *scratch = xnew(struct scratch);

	snprintf(scratch->folder, sizeof(scratch->folder), "/tmp/obsd-store-XXXXXX");
	assert_non_null(mkdtemp(scratch->folder));
	snprintf(scratch->path, sizeof(scratch->path), "%s/obsd.db", scratch->folder);
	*state = scratch;
	return scratch_reopen(scratch, STORE_WRITE);
}

static int remove_entry(const char *path, const struct stat *status, int type, struct FTW *place)
{
	(void)status;
	(void)type;
	(void)place;
	return remove(path);
}

int scratch_teardown(void **state)
{
	CLEANUP(free) struct scratch *scratch = *state;

	store_close(scratch->store);
	return nftw(scratch->folder, remove_entry, 8, FTW_DEPTH | FTW_PHYS);
}

json_t *scratch_report(int serial, const char *signature)
{
	time_t seconds = EPOCH_S + serial;
	struct tm utc;
	char when[40];

	strftime(when, sizeof(when), "%Y-%m-%dT%H:%M:%S.000000000Z", gmtime_r(&seconds, &utc));
	return json_pack("{so ss si si ss ss ss ss ss? s{ss so}}", "uuid",
			 json_sprintf("%032x", serial), "time", when, "pid", serial, "ns_pid",
			 serial, "comm", "server", "exe", "/opt/bin/server", "signal", "SIGSEGV",
			 "outcome", "killed", "signature", signature, "verdict", "kind", "unknown",
			 "summary", json_sprintf("%600d", serial));
}

int64_t scratch_add(struct scratch *scratch, json_t *report)
{
	json_auto_t *owned = report;

	if (store_add(scratch->store, owned, &scratch->error) < 0)
		fail_msg("%s", scratch->error.message);
	return json_integer_value(json_object_get(owned, "id"));
}

static int collect(void *context, json_t *report)
{
	return json_array_append(context, report);
}

json_t *scratch_find(struct scratch *scratch, struct store_filter filter)
{
	json_t *found = json_array();

	if (store_each(scratch->store, &filter, collect, found, &scratch->error) < 0)
		fail_msg("%s", scratch->error.message);
	return found;
}

int64_t scratch_number(struct scratch *scratch, const char *sql)
{
	int64_t number = db_number(scratch->store, sql, "");

	if (db_end(scratch->store, &scratch->error) < 0)
		fail_msg("%s", scratch->error.message);
	return number;
}
