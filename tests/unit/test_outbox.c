/* The outbox and the metric totals, through the store that feeds them. */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>
#include <ftw.h>
#include <string.h>

#include "lib/base/file.h"
#include "lib/store/db.h"
#include "lib/store/outbox.h"
#include "lib/store/totals.h"

#define DAY_US INT64_C(86400000000)
#define EPOCH_US INT64_C(1767225600000000) /* 2026-01-01 */

struct fixture {
	char folder[32];
	struct store *store;
};

static int set_up(void **state)
{
	struct fixture *fixture = xnew(struct fixture);

	*fixture = (struct fixture){ .folder = "/tmp/obsd-outbox-XXXXXX" };
	*state = fixture;
	assert_non_null(mkdtemp(fixture->folder));

	CLEANUP(free) char *path = xasprintf("%s/obsd.db", fixture->folder);

	assert_int_equal(store_open(path, STORE_WRITE, &fixture->store, NULL), 0);
	db_script(fixture->store, "PRAGMA synchronous = OFF");
	return 0;
}

static int remove_one(const char *path, const struct stat *status, int type, struct FTW *place)
{
	(void)status;
	(void)type;
	(void)place;
	return remove(path);
}

static int tear_down(void **state)
{
	CLEANUP(free) struct fixture *fixture = *state;

	store_close(fixture->store);
	return nftw(fixture->folder, remove_one, 4, FTW_DEPTH | FTW_PHYS);
}

static struct store *store_of(void **state)
{
	return ((struct fixture *)*state)->store;
}

/* `day` counts from 0 on 1 January. */
static void add(struct store *store, int number, int day, const char *outcome, const char *exe)
{
	json_auto_t *report = json_pack(
		"{so so ss ss ss ss s{ss}}", "uuid", json_sprintf("%032x", number), "time",
		json_sprintf("2026-01-%02dT00:00:00Z", day + 1), "outcome", outcome, "exe", exe,
		"signal", "SIGSEGV", "signature", "5a", "verdict", "kind", "unknown");

	assert_int_equal(store_add(store, report, NULL), 0);
}

static void crash(struct store *store, int number, int day)
{
	add(store, number, day, "killed", "/bin/server");
}

/* As an observer that starts on `day`. Only the sink "once" takes no revisions. */
static void serve(struct store *store, const char *name, uint64_t limit, int day)
{
	struct outbox_sink sink = { name, limit, strcmp(name, "once") != 0,
				    EPOCH_US + day * DAY_US };

	assert_int_equal(outbox_serve(store, &sink, sink.since_us, NULL), 0);
}

static struct outbox_item peek(struct store *store, const char *sink)
{
	struct outbox_item item;

	assert_int_equal(outbox_peek(store, sink, &item, NULL), 0);
	return item;
}

static struct outbox_counts counts_of(struct store *store, const char *sink)
{
	struct outbox_counts counts;

	assert_int_equal(outbox_count(store, sink, &counts, NULL), 0);
	return counts;
}

/* Delivers everything. `expected` has one digit for each incident's id. */
static void assert_drains(struct store *store, const char *sink, const char *expected)
{
	char ids[16] = "";

	assert_int_equal(counts_of(store, sink).waiting, strlen(expected));
	for (size_t i = 0; i + 1 < sizeof(ids); i++) {
		struct outbox_item item = peek(store, sink);

		if (!item.position)
			break;
		ids[i] = (char)('0' + item.incident_id);
		assert_int_equal(outbox_settle(store, sink, &item, OUTBOX_DELIVERED, NULL), 0);
	}
	assert_string_equal(ids, expected);
}

static void new_sink_gets_what_came_since_its_observer_started(void **state)
{
	struct store *store = store_of(state);

	crash(store, 1, 0);
	crash(store, 2, 2);
	serve(store, "a", 10, 1);
	crash(store, 3, 2);
	assert_drains(store, "a", "23");
	serve(store, "a", 11, 1);
	assert_drains(store, "a", "");
}

static void storing_twice_and_violations_queue_nothing(void **state)
{
	struct store *store = store_of(state);

	serve(store, "a", 10, 0);
	crash(store, 1, 0);
	assert_drains(store, "a", "1");
	crash(store, 1, 0);
	add(store, 2, 0, "violation", "/bin/server");
	assert_drains(store, "a", "");
}

static void revision_outlives_the_answer_to_the_first_version(void **state)
{
	struct store *store = store_of(state);

	serve(store, "a", 10, 0);
	serve(store, "once", 10, 0);
	add(store, 1, 0, "hung", "/bin/server");
	assert_drains(store, "once", "1");

	struct outbox_item in_flight = peek(store, "a");

	crash(store, 1, 0);
	assert_int_equal(outbox_settle(store, "a", &in_flight, OUTBOX_DELIVERED, NULL), 0);
	assert_drains(store, "a", "1");
	assert_drains(store, "once", "");
}

static void overflow_drops_the_oldest_and_is_reported_once(void **state)
{
	struct store *store = store_of(state);
	uint64_t count = 0;
	int64_t last = 0;

	serve(store, "a", 4, 0);
	serve(store, "b", 10, 0);
	for (int i = 1; i <= 6; i++)
		crash(store, i, 0);
	serve(store, "a", 2, 0);
	assert_int_equal(outbox_take_overflow(store, "a", &count, &last, NULL), 0);
	assert_int_equal(count, 4);
	assert_int_equal(last, 4);
	assert_int_equal(outbox_take_overflow(store, "a", &count, &last, NULL), 0);
	assert_int_equal(count, 0);
	assert_int_equal(counts_of(store, "a").overflowed, 4);
	assert_drains(store, "a", "56");
	assert_drains(store, "b", "123456");
}

static void unserved_sink_lapses_and_is_then_forgotten(void **state)
{
	struct store *store = store_of(state);

	serve(store, "a", 10, 0);
	serve(store, "b", 10, 0);
	crash(store, 1, 6);
	crash(store, 2, 8);
	crash(store, 3, 20);
	serve(store, "a", 10, 20);
	assert_drains(store, "a", "13");
	serve(store, "a", 10, 91);
	assert_drains(store, "b", "");
}

struct tally {
	uint64_t series;
	uint64_t count;
	uint64_t others;
};

static void add_to_tally(void *context, const struct total *total)
{
	struct tally *tally = context;

	tally->series++;
	tally->count += total->count;
	tally->others += strcmp(total->program, "(other)") == 0 ? total->count : 0;
}

static struct tally tally_of(struct store *store, bool violations)
{
	struct tally tally = { 0 };

	assert_int_equal(totals_each(store, violations, add_to_tally, &tally, NULL), 0);
	return tally;
}

static void pruning_is_counted_as_a_drop_and_leaves_the_totals(void **state)
{
	struct retention retention = { .max_bytes = 1 << 30, .max_age_ns = 3 * DAY_US * 1000 };
	struct store *store = store_of(state);
	uint64_t count = 0;

	serve(store, "a", 10, 0);
	crash(store, 1, 0);
	crash(store, 2, 0);
	crash(store, 3, 0);
	crash(store, 4, 5);
	assert_int_equal(store_prune(store, &retention, EPOCH_US + 5 * DAY_US, &count, NULL), 0);
	assert_int_equal(outbox_drop_pruned(store, "a", &count, NULL), 0);
	assert_int_equal(count, 2);
	assert_int_equal(counts_of(store, "a").pruned, 2);
	assert_drains(store, "a", "14"); /* a signature's first is kept */
	assert_int_equal(tally_of(store, false).count, 4);
}

static void totals_count_each_crash_once(void **state)
{
	struct store *store = store_of(state);

	add(store, 1, 0, "hung", "/bin/server");
	crash(store, 1, 0);
	add(store, 2, 0, "snapshot", "/bin/server");
	add(store, 3, 0, "violation", "/bin/server");
	assert_int_equal(tally_of(store, false).count, 1);
	assert_int_equal(tally_of(store, true).count, 1);
}

static void totals_name_a_hundred_programs_until_one_goes_quiet(void **state)
{
	struct store *store = store_of(state);

	for (int i = 0; i < 120; i++) {
		CLEANUP(free) char *exe = xasprintf("/tmp/job-%d", i);

		add(store, i, 0, "killed", exe);
	}
	assert_int_equal(tally_of(store, false).series, 101);
	assert_int_equal(tally_of(store, false).others, 20);

	db_script(store, "UPDATE totals SET last_us = 0 WHERE program = 'job-7'");
	add(store, 200, 0, "killed", "/bin/newcomer");
	assert_int_equal(tally_of(store, false).series, 101);
	assert_int_equal(tally_of(store, false).others, 20);
}

#define TEST(name) cmocka_unit_test_setup_teardown(name, set_up, tear_down)

int main(void)
{
	const struct CMUnitTest tests[] = {
		TEST(new_sink_gets_what_came_since_its_observer_started),
		TEST(storing_twice_and_violations_queue_nothing),
		TEST(revision_outlives_the_answer_to_the_first_version),
		TEST(overflow_drops_the_oldest_and_is_reported_once),
		TEST(unserved_sink_lapses_and_is_then_forgotten),
		TEST(pruning_is_counted_as_a_drop_and_leaves_the_totals),
		TEST(totals_count_each_crash_once),
		TEST(totals_name_a_hundred_programs_until_one_goes_quiet),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
