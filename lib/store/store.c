/*
 * Opening and closing. The database is in WAL mode, so that no reader blocks the writer, and its
 * journal files outlive the writer, since a reader who may not write could not make them.
 */
#include "lib/store/store.h"

#include <errno.h>
#include <string.h>

#include "lib/base/file.h"
#include "lib/store/db_file.h"
#include "lib/store/schema.h"

#define WRITER_PATIENCE_MS 250	/* the daemon has the snapshot, and tries again */
#define READER_PATIENCE_MS 3000 /* waits only while the log is recovered or folded in */
#define ALWAYS_CHECKED_BYTES (4 << 20)

/* FULL, because a snapshot is marked as stored once store_add() returns. */
static const char writer_settings[] = "PRAGMA journal_mode = WAL;"
				      "PRAGMA synchronous = FULL;"
				      "PRAGMA wal_autocheckpoint = 256;"
				      "PRAGMA journal_size_limit = 1200000;"
				      "PRAGMA secure_delete = FAST;"
				      "PRAGMA temp_store = MEMORY;"
				      "PRAGMA cache_size = -1024;";

/* Every byte is escaped, so that no file name can be taken for SQLite's syntax. */
static char *make_uri(const char *path, bool immutable)
{
	CLEANUP(free) char *escaped = xcalloc(strlen(path) + 1, 3);

	for (size_t i = 0; path[i]; i++)
		snprintf(escaped + 3 * i, 4, "%%%02x", (unsigned char)path[i]);
	return xasprintf("file:%s%s", escaped, immutable ? "?immutable=1" : "");
}

static off_t size_of(const char *path)
{
	struct stat status;

	return stat(path, &status) < 0 ? 0 : status.st_size;
}

static int connect_to(struct store *store, const char *path, struct error *error)
{
	CLEANUP(free) char *uri = make_uri(path, !store->writable && db_file_needs_immutable(path));
	int flags = store->writable ? SQLITE_OPEN_READWRITE : SQLITE_OPEN_READONLY;
	int result = sqlite3_open_v2(uri, &store->db, flags | SQLITE_OPEN_URI, NULL);
	int keep_journals = 1;

	if (result != SQLITE_OK)
		return db_explain(store, result, error);
	/* SQLite takes a file of one byte for an empty one, and would write over it. */
	if (size_of(path) == 1)
		return db_explain(store, SQLITE_NOTADB, error);
	if (store->writable && sqlite3_db_readonly(store->db, "main"))
		return db_explain(store, SQLITE_READONLY, error);
	sqlite3_busy_timeout(store->db, store->writable ? WRITER_PATIENCE_MS : READER_PATIENCE_MS);
	sqlite3_file_control(store->db, "main", SQLITE_FCNTL_PERSIST_WAL, &keep_journals);
	/* Until the file is known to be ours and sound, even closing must not change it. */
	sqlite3_db_config(store->db, SQLITE_DBCONFIG_NO_CKPT_ON_CLOSE, 1, NULL);
	return 0;
}

/* Reading a large file takes seconds, so that waits until a writer has met damage. */
static int check_integrity(struct store *store, const char *path, struct error *error)
{
	bool suspect = db_file_is_suspect(store->path);

	if (!suspect && size_of(path) > ALWAYS_CHECKED_BYTES)
		return 0;
	db_begin_read(store);

	sqlite3_stmt *rows = db_query(
		store, suspect ? "PRAGMA integrity_check(1)" : "PRAGMA quick_check(1)", "");

	if (db_next(store, rows) && strcmp(db_text(rows, 0), "ok") != 0)
		db_check(store, SQLITE_CORRUPT);
	return db_end(store, error);
}

/* A reader may come in the instant between the making of the file and of its tables. */
static int stand_in_for_empty(struct store *store, struct error *error)
{
	db_disconnect(store);
	db_check(store, sqlite3_open(":memory:", &store->db));
	return schema_upgrade(store, error);
}

static int open_file(struct store *store, const char *path, enum store_access access,
		     struct error *error)
{
	int64_t version = 0;
	int err = connect_to(store, path, error);

	if (!err)
		err = schema_check(store, &version, error);
	if (!err && access == STORE_WRITE)
		err = check_integrity(store, path, error);
	if (err)
		return err;
	if (version == 0 && access == STORE_READ)
		return stand_in_for_empty(store, error);
	if (version == 0 && access == STORE_UPDATE)
		return error_set(error, -ENOENT,
				 "%s is empty: start obsd on it, or name another file with --db",
				 store->path);
	if (access == STORE_READ)
		return 0;
	/* Possible only before the first page is written, and lets pruning shrink the file. */
	if (version == 0)
		db_script(store, "PRAGMA auto_vacuum = INCREMENTAL");
	db_script(store, writer_settings);
	err = db_end(store, error);
	if (!err && version < schema_current_version())
		err = schema_upgrade(store, error);
	if (err)
		return err;
	sqlite3_db_config(store->db, SQLITE_DBCONFIG_NO_CKPT_ON_CLOSE, 0, NULL);
	db_file_align_journals(path);
	return 0;
}

/* SQLite keeps the journal files beside what a link leads to, so we must look there too. */
static int find_file(const char *path, char **real_path, struct error *error)
{
	CLEANUP(free) char *found = realpath(path, NULL);
	struct stat status;

	if (found && stat(found, &status) == 0 && eaccess(found, R_OK) == 0) {
		if (!S_ISREG(status.st_mode))
			return error_set(error, -EPROTO,
					 "%s is not a regular file: name a database with --db",
					 path);
		*real_path = TAKE(found);
		return 0;
	}
	if (errno == ENOENT)
		return error_set(
			error, -ENOENT,
			"there is no database at %s: start the obsd service, use 'obsctl run', or name one with --db",
			path);
	return error_set(error, -errno, "cannot read %s: %s; %s", path, strerror(errno),
			 errno == EACCES ? "join its group (obsd), or use sudo"
					 : "name a database with --db");
}

static int open_existing(struct store *store, enum store_access access, struct error *error)
{
	CLEANUP(free) char *path = NULL;
	int err = find_file(store->path, &path, error);

	if (err)
		return err;
	err = open_file(store, path, access, error);
	if (err != -EUCLEAN || access != STORE_WRITE)
		return err;
	db_disconnect(store);
	if (!db_file_is_ours(path))
		return error_set(
			error, -EPROTO,
			"%s is not an obsd database, and was left alone: name another file with --db",
			store->path);
	err = db_file_set_aside(path, &store->set_aside_path, error);
	return err ? err : open_file(store, path, access, error);
}

static int open_or_create(struct store *store, struct error *error)
{
	int err = db_file_make_folder(store->path, error);

	if (err)
		return err;

	CLEANUP(close) int lock = db_file_lock_folder(store->path);

	err = db_file_create(store->path, NULL, error);
	if (!err)
		err = open_existing(store, STORE_WRITE, error);
	if (!err)
		db_file_clear_suspect(store->path);
	return err;
}

int store_open(const char *path, enum store_access access, struct store **store,
	       struct error *error)
{
	CLEANUP(store_close) struct store *opened = xnew(struct store);

	opened->path = xstrdup(path);
	opened->writable = access != STORE_READ;

	int err = access == STORE_WRITE ? open_or_create(opened, error)
					: open_existing(opened, access, error);

	if (err)
		return err;
	opened->opened = true;
	*store = TAKE(opened);
	return 0;
}

void store_close(struct store *store)
{
	if (!store)
		return;
	db_disconnect(store);
	free(store->path);
	free(store->set_aside_path);
	free(store);
}

const char *store_set_aside_path(const struct store *store)
{
	return store->set_aside_path;
}

int store_set_group(struct store *store, gid_t group, struct error *error)
{
	const char *path = sqlite3_db_filename(store->db, "main");
	struct stat status;
	bool given =
		stat(path, &status) == 0 && (status.st_gid == group || chown(path, -1, group) == 0);
	int err = given ? db_file_align_journals(path) : -errno;

	if (err)
		return error_set(error, err, "cannot give %s to group %u: %s", store->path,
				 (unsigned)group, strerror(-err));
	return 0;
}
