/* The database as a file: its access, and what happens when it is locked, full, foreign or damaged.
 */
#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <sys/stat.h>

#include "lib/base/file.h"
#include "tests/unit/store_fixture.h"

static char *read_whole(const char *path, size_t *size)
{
	char *bytes = NULL;

	assert_int_equal(file_read(AT_FDCWD, path, SIZE_MAX, &bytes, size), 0);
	return bytes;
}

static void overwrite(const char *path, off_t offset, size_t size)
{
	CLEANUP(close) int fd = open(path, O_WRONLY | O_CLOEXEC);
	CLEANUP(free) char *junk = memset(xcalloc(size, 1), 'x', size);

	assert_int_equal(pwrite(fd, junk, size, offset), size);
}

static mode_t mode_of(const struct scratch *scratch, const char *suffix)
{
	CLEANUP(free) char *path = xasprintf("%s%s", scratch->path, suffix);
	struct stat status = { 0 };

	assert_int_equal(stat(path, &status), 0);
	return status.st_mode & 0777;
}

static void assert_refused_untouched(struct scratch *scratch, const char *words)
{
	size_t size = 0;
	size_t size_after = 0;

	store_close(TAKE(scratch->store));

	CLEANUP(free) char *before = read_whole(scratch->path, &size);

	assert_int_equal(scratch_reopen(scratch, STORE_WRITE), -EPROTO);
	assert_non_null(strstr(scratch->error.message, words));
	assert_true(scratch_reopen(scratch, STORE_READ) < 0);

	CLEANUP(free) char *after = read_whole(scratch->path, &size_after);

	assert_int_equal(size_after, size);
	assert_memory_equal(after, before, size);
}

static void assert_set_aside(struct scratch *scratch)
{
	size_t size = 0;
	size_t size_aside = 0;

	store_close(TAKE(scratch->store));

	CLEANUP(free) char *damaged = read_whole(scratch->path, &size);

	assert_int_equal(scratch_reopen(scratch, STORE_WRITE), 0);
	assert_non_null(store_set_aside_path(scratch->store));

	CLEANUP(free) char *aside = read_whole(store_set_aside_path(scratch->store), &size_aside);

	assert_int_equal(size_aside, size);
	assert_memory_equal(aside, damaged, size);
	assert_int_equal(scratch_add(scratch, scratch_report(1, "aa")), 1);
}

static void files_have_mode_0640_whatever_the_umask(void **state)
{
	struct scratch *scratch = *state;
	mode_t old = umask(077);

	snprintf(scratch->path, sizeof(scratch->path), "%s/new/a?b#c%%20 d", scratch->folder);
	assert_int_equal(scratch_reopen(scratch, STORE_UPDATE), -ENOENT);
	assert_int_equal(scratch_reopen(scratch, STORE_WRITE), 0);
	umask(old);
	store_close(TAKE(scratch->store));
	assert_int_equal(mode_of(scratch, ""), 0640);
	assert_int_equal(mode_of(scratch, "-wal"), 0640);
	assert_int_equal(mode_of(scratch, "-shm"), 0640);
}

static void a_newer_database_is_refused(void **state)
{
	scratch_number(*state, "PRAGMA user_version = 9999");
	assert_refused_untouched(*state, "newer obsd (schema version 9999");
}

static void another_programs_database_is_refused(void **state)
{
	struct scratch *scratch = *state;
	sqlite3 *db = NULL;

	snprintf(scratch->path, sizeof(scratch->path), "%s/shop.db", scratch->folder);
	sqlite3_open(scratch->path, &db);
	assert_int_equal(sqlite3_exec(db, "CREATE TABLE orders (id)", NULL, NULL, NULL), SQLITE_OK);
	sqlite3_close(db);
	assert_refused_untouched(scratch, "another program's");
	overwrite(scratch->path, 100, 3000);
	assert_refused_untouched(scratch, "left alone");
}

static void a_file_that_is_no_database_is_refused(void **state)
{
	static const char notes[] = "Dear diary, today the server crashed again.\n";
	struct scratch *scratch = *state;

	snprintf(scratch->path, sizeof(scratch->path), "%s/notes.txt", scratch->folder);
	for (size_t size = 1; size < sizeof(notes); size *= 6) {
		assert_int_equal(file_replace(AT_FDCWD, scratch->path, 0644, notes, size), 0);
		assert_refused_untouched(scratch, "left alone");
	}
	snprintf(scratch->path, sizeof(scratch->path), "%s", scratch->folder);
	assert_int_equal(scratch_reopen(scratch, STORE_WRITE), -EPROTO);
}

static void each_kind_of_damage_is_set_aside(void **state)
{
	struct scratch *scratch = *state;

	assert_int_equal(chmod(scratch->path, 0600), 0);
	store_close(TAKE(scratch->store));
	overwrite(scratch->path, 0, 4096);
	assert_int_equal(scratch_reopen(scratch, STORE_READ), -EUCLEAN);
	assert_int_equal(scratch_reopen(scratch, STORE_UPDATE), -EUCLEAN);
	assert_set_aside(scratch);

	store_close(TAKE(scratch->store));
	overwrite(scratch->path, 12288, 8192);
	assert_set_aside(scratch);

	store_close(TAKE(scratch->store));
	assert_int_equal(truncate(scratch->path, 10000), 0);
	assert_set_aside(scratch);
	assert_int_equal(mode_of(scratch, ""), 0600);
}

static void damage_in_a_large_file_is_set_aside_once_met(void **state)
{
	struct scratch *scratch = *state;
	json_auto_t *report = scratch_report(2, "aa");
	int64_t page = scratch_number(
		scratch, "SELECT rootpage FROM sqlite_master WHERE name = 'incidents'");

	scratch_number(scratch, "CREATE TABLE ballast AS SELECT zeroblob(5000000)");
	store_close(TAKE(scratch->store));
	overwrite(scratch->path, (page - 1) * 4096, 4096);
	assert_int_equal(scratch_reopen(scratch, STORE_WRITE), 0);
	assert_int_equal(store_add(scratch->store, report, NULL), -EUCLEAN);
	assert_set_aside(scratch);
}

static void a_removed_database_is_noticed(void **state)
{
	struct scratch *scratch = *state;
	json_auto_t *report = scratch_report(2, "aa");

	scratch_add(scratch, scratch_report(1, "aa"));

	CLEANUP(store_close) struct store *old = TAKE(scratch->store);

	assert_int_equal(unlink(scratch->path), 0);
	assert_int_equal(store_add(old, report, NULL), -EUCLEAN);
	assert_int_equal(scratch_reopen(scratch, STORE_WRITE), 0);
	assert_int_equal(scratch_add(scratch, json_incref(report)), 1);
	store_close(TAKE(old));
	assert_int_equal(scratch_reopen(scratch, STORE_READ), 0);
	assert_int_equal(scratch_number(scratch, "SELECT pid FROM incidents"), 2);
}

static void a_lock_is_worth_trying_again(void **state)
{
	struct scratch *scratch = *state;
	CLEANUP(store_close) struct store *other = NULL;
	json_auto_t *report = scratch_report(1, "aa");

	db_begin_write(scratch->store);
	assert_int_equal(store_open(scratch->path, STORE_WRITE, &other, NULL), 0);
	assert_int_equal(store_add(other, report, NULL), -EBUSY);
	assert_null(json_object_get(report, "id"));
	assert_int_equal(db_end(scratch->store, NULL), 0);
	assert_int_equal(store_add(other, report, NULL), 0);
}

static void a_full_disk_leaves_nothing_half_stored(void **state)
{
	struct scratch *scratch = *state;
	json_auto_t *report = scratch_report(1, "aa");

	json_object_set_new(report, "abort_message", json_sprintf("%50000d", 0));
	scratch_number(scratch, "PRAGMA max_page_count = 1");
	assert_int_equal(store_add(scratch->store, report, NULL), -ENOSPC);
	assert_int_equal(scratch_number(scratch, "SELECT count(*) FROM incidents"), 0);
	scratch_number(scratch, "PRAGMA max_page_count = 1000");
	assert_int_equal(scratch_add(scratch, json_incref(report)), 1);
	assert_int_equal(scratch_number(scratch, "SELECT count FROM signatures"), 1);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		scratch_test(files_have_mode_0640_whatever_the_umask),
		scratch_test(a_newer_database_is_refused),
		scratch_test(another_programs_database_is_refused),
		scratch_test(a_file_that_is_no_database_is_refused),
		scratch_test(each_kind_of_damage_is_set_aside),
		scratch_test(damage_in_a_large_file_is_set_aside_once_met),
		scratch_test(a_removed_database_is_noticed),
		scratch_test(a_lock_is_worth_trying_again),
		scratch_test(a_full_disk_leaves_nothing_half_stored),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
