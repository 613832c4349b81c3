/* Adding reports and finding them again. */
#include <errno.h>

#include "lib/render/field.h"
#include "tests/unit/store_fixture.h"

#define assert_ids(scratch, expected, ...)                                                         \
	check_ids(scratch, expected, (struct store_filter){ __VA_ARGS__ })

static void check_ids(struct scratch *scratch, const char *expected, struct store_filter filter)
{
	json_auto_t *found = scratch_find(scratch, filter);
	char ids[64] = "";

	for (size_t i = 0, used = 0; i < json_array_size(found); i++)
		used += snprintf(ids + used, sizeof(ids) - used, "%s%lld", i ? " " : "",
				 field_number(json_array_get(found, i), "id"));
	assert_string_equal(ids, expected);
}

static json_t *with(json_t *report, const char *key, const char *text)
{
	json_object_set_new(report, key, json_string(text));
	return report;
}

static long long seen_count(struct scratch *scratch, int64_t id)
{
	json_auto_t *found = scratch_find(scratch, (struct store_filter){ .id = id });

	return field_number(json_object_get(json_array_get(found, 0), "seen"), "count");
}

static void a_report_comes_back_as_it_went_in(void **state)
{
	struct scratch *scratch = *state;
	json_auto_t *report = json_load_file("tests/data/incident.json", 0, NULL);

	assert_int_equal(scratch_add(scratch, json_incref(report)), 1);
	assert_int_equal(scratch_reopen(scratch, STORE_READ), 0);

	json_auto_t *found = scratch_find(scratch, (struct store_filter){ 0 });

	assert_true(json_equal(json_array_get(found, 0), report));
}

static void seen_is_as_of_reading(void **state)
{
	struct scratch *scratch = *state;

	scratch_add(scratch, scratch_report(5, "aa"));
	scratch_add(scratch, scratch_report(9, "aa"));
	scratch_add(scratch, scratch_report(1, "aa"));
	scratch_add(scratch, scratch_report(2, "bb"));

	json_auto_t *found =
		scratch_find(scratch, (struct store_filter){ .id = 1, .summary = true });
	const json_t *seen = json_object_get(json_array_get(found, 0), "seen");

	assert_int_equal(field_number(seen, "count"), 3);
	assert_string_equal(field_text(seen, "first"), "2026-04-12T13:20:01.000000000Z");
	assert_string_equal(field_text(seen, "last"), "2026-04-12T13:20:09.000000000Z");
}

static void storing_again_replaces_and_counts_once(void **state)
{
	struct scratch *scratch = *state;

	scratch_add(scratch, with(scratch_report(1, "aa"), "outcome", "hung"));
	scratch_add(scratch, scratch_report(2, "aa"));
	assert_int_equal(scratch_add(scratch, scratch_report(1, "aa")), 1);
	assert_int_equal(seen_count(scratch, 1), 2);
	assert_int_equal(scratch_number(scratch, "SELECT sum(outcome = 'killed') FROM incidents"),
			 2);

	assert_int_equal(scratch_add(scratch, scratch_report(1, "bb")), 1);
	assert_int_equal(seen_count(scratch, 1), 1);
	assert_int_equal(seen_count(scratch, 2), 1);
	assert_int_equal(scratch_number(scratch, "SELECT sum(count) FROM totals"), 2);
	assert_int_equal(scratch_add(scratch, scratch_report(3, "aa")), 3);
}

static void ids_are_not_reused(void **state)
{
	struct scratch *scratch = *state;

	scratch_add(scratch, scratch_report(1, "aa"));
	scratch_number(scratch, "DELETE FROM incidents");
	assert_int_equal(scratch_number(scratch, "SELECT count(*) FROM incident_reports"), 0);
	assert_int_equal(scratch_add(scratch, scratch_report(2, "aa")), 2);
}

static void violations_are_apart_from_incidents(void **state)
{
	struct scratch *scratch = *state;
	json_auto_t *report = with(scratch_report(1, "aa"), "outcome", "violation");

	assert_int_equal(scratch_add(scratch, json_incref(report)), 1);
	assert_int_equal(scratch_add(scratch, scratch_report(2, "aa")), 1);
	assert_int_equal(seen_count(scratch, 1), 1);
	assert_int_equal(
		store_set_violation_count(scratch->store, field_text(report, "uuid"), 70, NULL), 0);
	scratch_add(scratch, json_incref(report));

	json_auto_t *found = scratch_find(scratch, (struct store_filter){ .violations = true });

	assert_int_equal(json_array_size(found), 1);
	assert_int_equal(field_number(json_array_get(found, 0), "count"), 70);
}

static void a_malformed_report_is_refused(void **state)
{
	static const char *const keys[] = { "uuid", "time", "outcome" };
	struct scratch *scratch = *state;

	for (size_t i = 0; i < ARRAY_SIZE(keys); i++) {
		json_auto_t *report = scratch_report(1, "aa");

		json_object_set_new(report, keys[i], json_integer(3));
		assert_int_equal(store_add(scratch->store, report, NULL), -EINVAL);
	}
	assert_int_equal(store_add(scratch->store, NULL, NULL), -EINVAL);
	assert_ids(scratch, "", 0);
}

static void filters_select_and_order(void **state)
{
	struct scratch *scratch = *state;
	json_t *contained = with(scratch_report(30, "9f31c2"), "container", "abcdef012345");

	json_object_set_new(contained, "ns_pid", json_integer(10));
	scratch_add(scratch, with(scratch_report(10, "9f31ff"), "unit", "redis.service"));
	scratch_add(scratch, with(contained, "comm", "a-very-long-nam"));
	scratch_add(scratch, with(scratch_report(20, NULL), "exe", "/usr/bin/it's 100%"));

	assert_ids(scratch, "2 3 1", 0);
	assert_ids(scratch, "3 2", .limit = 2, .oldest_first = true);
	assert_ids(scratch, "2", .by_id = true, .after_id = 1, .limit = 1);
	assert_ids(scratch, "2 1", .pid = 10);
	assert_ids(scratch, "2", .pid = 30);
	assert_ids(scratch, "1", .pid = 10, .unit = "redis");
	assert_ids(scratch, "2", .uuid = "0000000000000000000000000000001E");
	assert_ids(scratch, "2", .comm = "a-very-long-name-indeed");
	assert_ids(scratch, "", .comm = "serve");
	assert_ids(scratch, "2 1", .exe = "server");
	assert_ids(scratch, "2 1", .exe = "/opt/bin/server");
	assert_ids(scratch, "", .exe = "/usr/bin/server");
	assert_ids(scratch, "3", .exe = "it's 100%");
	assert_ids(scratch, "2", .container = "ABCd");
	assert_ids(scratch, "", .container = "bcd");
	assert_ids(scratch, "2 1", .signature = "9F31");
	assert_ids(scratch, "", .signature = "%");
	assert_ids(scratch, "", .verdict = "abort");
	assert_ids(scratch, "3", .has_since = true, .since_us = (EPOCH_S + 20) * SECOND_US,
		   .has_until = true, .until_us = (EPOCH_S + 20) * SECOND_US);
}

static int count_step(void *context)
{
	++*(int *)context;
	return 0;
}

static int steps_to_find(struct scratch *scratch, struct store_filter filter)
{
	int steps = 0;

	json_decref(scratch_find(scratch, filter));
	sqlite3_progress_handler(scratch->store->db, 1, count_step, &steps);
	json_decref(scratch_find(scratch, filter));
	sqlite3_progress_handler(scratch->store->db, 0, NULL, NULL);
	return steps;
}

static void finding_a_pid_reads_no_other_rows(void **state)
{
	struct scratch *scratch = *state;
	struct store_filter filter = { .pid = 1, .limit = 1, .has_since = true };

	scratch_add(scratch, scratch_report(1, "aa"));
	scratch_add(scratch, scratch_report(2, "aa"));

	int among_two = steps_to_find(scratch, filter);

	for (int serial = 3; serial < 500; serial++)
		scratch_add(scratch, scratch_report(serial, "aa"));
	assert_in_range(steps_to_find(scratch, filter), 1, 2 * among_two);
}

static int write_and_fold_log(void *context, json_t *report)
{
	struct scratch *scratch = context;

	scratch_add(scratch, scratch_report(100 + (int)field_number(report, "id"), "aa"));
	return (int)scratch_number(scratch, "PRAGMA wal_checkpoint(TRUNCATE)");
}

static void a_lingering_reader_holds_nothing(void **state)
{
	struct scratch *scratch = *state;
	CLEANUP(store_close) struct store *reader = NULL;

	for (int serial = 1; serial <= 10; serial++)
		scratch_add(scratch, scratch_report(serial, "aa"));
	assert_int_equal(store_open(scratch->path, STORE_READ, &reader, NULL), 0);
	assert_int_equal(
		store_each(reader, &(struct store_filter){ 0 }, write_and_fold_log, scratch, NULL),
		0);
	assert_int_equal(seen_count(scratch, 1), 20);
}

static void a_spoilt_report_still_shows_its_columns(void **state)
{
	struct scratch *scratch = *state;

	scratch_add(scratch, scratch_report(7, "aa"));
	scratch_number(scratch, "UPDATE incident_reports SET report = '{\"pid'");

	json_auto_t *found = scratch_find(scratch, (struct store_filter){ 0 });

	assert_int_equal(field_number(json_array_get(found, 0), "pid"), 7);
	assert_int_equal(field_count(json_object_get(json_array_get(found, 0), "verdict"), "notes"),
			 1);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		scratch_test(a_report_comes_back_as_it_went_in),
		scratch_test(seen_is_as_of_reading),
		scratch_test(storing_again_replaces_and_counts_once),
		scratch_test(ids_are_not_reused),
		scratch_test(violations_are_apart_from_incidents),
		scratch_test(a_malformed_report_is_refused),
		scratch_test(filters_select_and_order),
		scratch_test(finding_a_pid_reads_no_other_rows),
		scratch_test(a_lingering_reader_holds_nothing),
		scratch_test(a_spoilt_report_still_shows_its_columns),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
