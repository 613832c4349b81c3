/* Pruning the database, and the snapshots beside it. */
#include <errno.h>
#include <fcntl.h>
#include <sys/stat.h>

#include "lib/base/clock.h"
#include "lib/base/file.h"
#include "lib/base/vec.h"
#include "lib/store/spool.h"
#include "tests/unit/store_fixture.h"

#define SNAPSHOT_BYTES UINT64_C(65536)

static const struct retention roomy = { UINT64_MAX, UINT64_MAX, UINT64_MAX, UINT64_MAX };

static uint64_t prune(struct scratch *scratch, uint64_t max_bytes, uint64_t max_age_s, int now_s)
{
	struct retention retention = { .max_bytes = max_bytes, .max_age_ns = max_age_s * NS_PER_S };
	uint64_t removed = 0;

	if (store_prune(scratch->store, &retention, (EPOCH_S + now_s) * SECOND_US, &removed,
			&scratch->error) < 0)
		fail_msg("%s", scratch->error.message);
	return removed;
}

static uint64_t size_of(const struct scratch *scratch, const char *suffix)
{
	CLEANUP(free) char *path = xasprintf("%s%s", scratch->path, suffix);
	struct stat status = { 0 };

	assert_int_equal(stat(path, &status), 0);
	return status.st_size;
}

static void a_crash_loop_stays_bounded_and_counted(void **state)
{
	struct scratch *scratch = *state;
	const uint64_t limit = 1 << 20;
	uint64_t removed = 0;

	scratch_add(scratch, scratch_report(1, "rare"));
	scratch_add(scratch, scratch_report(2, "rare"));
	for (int serial = 3; serial <= 10002; serial++) {
		scratch_add(scratch, scratch_report(serial, "loop"));
		if (serial % 100 != 2)
			continue;
		removed += prune(scratch, limit, 86400, serial);
		assert_in_range(size_of(scratch, ""), 1, limit);
		assert_in_range(size_of(scratch, "-wal"), 0, 1200000);
	}
	assert_int_equal(scratch_number(scratch, "SELECT count(*) FROM incidents"),
			 10002 - removed);
	assert_in_range(10002 - removed, 100, 1000);
	assert_int_equal(
		scratch_number(scratch, "SELECT sum(pid IN (1, 2, 3, 10002)) FROM incidents"), 4);
	assert_int_equal(
		scratch_number(scratch, "SELECT count FROM signatures WHERE signature = 'loop'"),
		10000);
	assert_int_equal(scratch_number(scratch, "SELECT sum(count) FROM totals"), 10002);
}

static void endless_signatures_stay_bounded_too(void **state)
{
	struct scratch *scratch = *state;
	const uint64_t limit = 400000;

	for (int serial = 1; serial <= 2000; serial++) {
		CLEANUP(free) char *signature = xasprintf("%016x", serial);

		scratch_add(scratch, scratch_report(serial, signature));
	}
	prune(scratch, limit, 86400, 2000);
	assert_in_range(size_of(scratch, ""), 1, limit);
	assert_in_range(scratch_number(scratch, "SELECT count(*) FROM incidents"), 50, 200);
	assert_int_equal(scratch_number(scratch, "SELECT max(pid) FROM incidents"), 2000);
}

static void age_spares_only_the_first_of_what_recurs(void **state)
{
	struct scratch *scratch = *state;

	scratch_add(scratch, scratch_report(1, "recurs"));
	scratch_add(scratch, scratch_report(2, "over"));
	scratch_add(scratch, scratch_report(3, "recurs"));
	scratch_add(scratch, scratch_report(4, NULL));
	scratch_add(scratch, scratch_report(500, "recurs"));
	assert_int_equal(prune(scratch, UINT64_MAX, 100, 550), 3);
	assert_int_equal(scratch_number(scratch, "SELECT sum(pid) FROM incidents"), 501);
	assert_int_equal(prune(scratch, UINT64_MAX, 100, 650), 2);
	assert_int_equal(scratch_number(scratch, "SELECT sum(count) FROM signatures"), 4);
}

static void what_was_pruned_is_not_counted_again(void **state)
{
	struct scratch *scratch = *state;

	scratch_add(scratch, scratch_report(1, "aa"));
	assert_int_equal(prune(scratch, UINT64_MAX, 1, 100), 1);
	assert_int_equal(scratch_add(scratch, scratch_report(1, "aa")), 1);
	assert_int_equal(scratch_number(scratch, "SELECT count FROM signatures"), 1);
}

static void what_waits_for_export_goes_last(void **state)
{
	struct scratch *scratch = *state;

	for (int serial = 1; serial <= 400; serial++)
		scratch_add(scratch, scratch_report(serial, "aa"));
	scratch_number(scratch, "INSERT INTO outbox (sink, incident_id) VALUES ('loki', 5)");
	prune(scratch, 400000, 86400, 400);
	assert_int_equal(scratch_number(scratch, "SELECT sum(id) FROM incidents WHERE id < 100"),
			 1 + 5);
}

static void having_nothing_to_do_needs_no_lock(void **state)
{
	struct scratch *scratch = *state;
	CLEANUP(store_close) struct store *other = NULL;

	scratch_add(scratch, scratch_report(1, "aa"));
	assert_int_equal(store_open(scratch->path, STORE_UPDATE, &other, NULL), 0);
	db_begin_write(other);
	assert_int_equal(prune(scratch, 1 << 20, 100, 2), 0);
}

static void spool(int fd, int serial, bool stored)
{
	CLEANUP(free) char *id = xasprintf("%032x", serial);
	CLEANUP(free) char *name = xasprintf("%s.pending", id);
	CLEANUP(free) char *bytes = xcalloc(SNAPSHOT_BYTES, 1);
	const struct timespec times[2] = { { .tv_sec = EPOCH_S + serial },
					   { .tv_sec = EPOCH_S + serial } };

	assert_int_equal(spool_save(fd, id, bytes, SNAPSHOT_BYTES), 0);
	assert_int_equal(utimensat(fd, name, times, 0), 0);
	if (stored)
		assert_int_equal(spool_mark_stored(fd, id), 0);
}

static bool is_spooled(int fd, int serial)
{
	CLEANUP(free) char *id = xasprintf("%032x", serial);
	CLEANUP(free) char *bytes = NULL;

	return spool_load(fd, id, &bytes, NULL) == 0;
}

static void a_snapshot_is_private_and_pending_until_stored(void **state)
{
	struct scratch *scratch = *state;
	CLEANUP(free) char *bytes = NULL;
	string_vec ids = { 0 };
	struct stat status = { 0 };

	assert_int_equal(spool_open(scratch->path, false, NULL), -ENOENT);

	CLEANUP(close) int fd = spool_open(scratch->path, true, NULL);

	assert_int_equal(spool_save(fd, "../ab", "x", 1), -EINVAL);
	assert_int_equal(spool_save(fd, "ab", "hung", 4), 0);
	assert_int_equal(spool_mark_stored(fd, "ab"), 0);
	assert_int_equal(spool_mark_stored(fd, "ab"), 0);
	assert_int_equal(spool_save(fd, "ab", "died", 4), 0);
	assert_int_equal(spool_save(fd, "cd", "junk", 4), 0);
	assert_int_equal(spool_set_aside(fd, "cd"), 0);
	spool(fd, 1, false);
	assert_int_equal(spool_list_pending(fd, &ids), 0);
	assert_int_equal(ids.count, 2);
	assert_string_equal(ids.items[1], "ab");
	string_vec_free(&ids);
	assert_int_equal(spool_load(fd, "ab", &bytes, NULL), 0);
	assert_string_equal(bytes, "died");
	assert_true(fstat(fd, &status) == 0 && (status.st_mode & 0777) == 0700);
	assert_true(fstatat(fd, "ab.pending", &status, 0) == 0 && (status.st_mode & 0777) == 0600);
}

static void snapshots_of_the_first_and_latest_go_last(void **state)
{
	struct scratch *scratch = *state;
	CLEANUP(close) int fd = spool_open(scratch->path, true, NULL);
	struct retention retention = roomy;
	int64_t now_us = (EPOCH_S + 10) * SECOND_US;
	uint64_t removed = 0;

	spool(fd, 0, false);
	for (int serial = 1; serial <= 6; serial++) {
		scratch_add(scratch, scratch_report(serial, serial == 3 ? "rare" : "loop"));
		spool(fd, serial, true);
	}
	retention.snapshot_max_bytes = 4 * SNAPSHOT_BYTES;
	assert_int_equal(store_prune_spool(scratch->store, fd, &retention, now_us, &removed), 0);
	assert_int_equal(removed, 2);
	assert_false(is_spooled(fd, 2) || is_spooled(fd, 4));

	retention.snapshot_max_bytes = 2 * SNAPSHOT_BYTES;
	assert_int_equal(store_prune_spool(scratch->store, fd, &retention, now_us, &removed), 0);
	assert_true(is_spooled(fd, 3) && is_spooled(fd, 6) && removed == 2);

	/* Raw memory expires whatever it is the first of; only what is not yet stored stays. */
	retention.snapshot_max_age_ns = NS_PER_S;
	assert_int_equal(store_prune_spool(scratch->store, fd, &retention, now_us, &removed), 0);
	assert_true(is_spooled(fd, 0) && removed == 2);
}

static void only_abandoned_drafts_are_swept(void **state)
{
	struct scratch *scratch = *state;
	CLEANUP(close) int fd = spool_open(scratch->path, true, NULL);
	int64_t now_us = (int64_t)(realtime_ns() / NS_PER_US);

	assert_int_equal(file_replace(fd, "ab.pending.7.tmp", 0600, "x", 1), 0);
	assert_int_equal(spool_prune(fd, &roomy, now_us, NULL), 0);
	assert_int_equal(faccessat(fd, "ab.pending.7.tmp", F_OK, 0), 0);
	assert_int_equal(spool_prune(fd, &roomy, now_us + 3600 * SECOND_US, NULL), 0);
	assert_int_equal(faccessat(fd, "ab.pending.7.tmp", F_OK, 0), -1);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		scratch_test(a_crash_loop_stays_bounded_and_counted),
		scratch_test(endless_signatures_stay_bounded_too),
		scratch_test(age_spares_only_the_first_of_what_recurs),
		scratch_test(what_was_pruned_is_not_counted_again),
		scratch_test(what_waits_for_export_goes_last),
		scratch_test(having_nothing_to_do_needs_no_lock),
		scratch_test(a_snapshot_is_private_and_pending_until_stored),
		scratch_test(snapshots_of_the_first_and_latest_go_last),
		scratch_test(only_abandoned_drafts_are_swept),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
