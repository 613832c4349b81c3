#include "lib/store/db.h"

#include <errno.h>
#include <string.h>
#include <uthash.h>

#include "lib/store/db_file.h"

struct statement {
	sqlite3_stmt *prepared;
	UT_hash_handle hh; /* the key is sqlite3_sql(prepared) */
};

static int fail_to_reach(struct store *store, int result, struct error *error)
{
	int cause = sqlite3_system_errno(store->db);

	if (result == SQLITE_FULL || cause == ENOSPC || cause == EDQUOT || cause == EFBIG)
		return error_set(error, -ENOSPC,
				 "%s: the disk is full: free some space, or run 'obsctl prune'",
				 store->path);
	if (result == SQLITE_IOERR)
		return error_set(error, -EIO, "%s: %s: check the disk", store->path,
				 strerror(cause ? cause : EIO));
	if (store->writable)
		return error_set(
			error, -EACCES,
			"cannot write %s and its -wal and -shm files: run as their owner, or name another file with --db",
			store->path);
	return error_set(
		error, -EACCES,
		"cannot read %s and its -wal and -shm files: join their group, or use sudo",
		store->path);
}

int db_explain(struct store *store, int result, struct error *error)
{
	switch (result & 0xff) {
	case SQLITE_BUSY:
	case SQLITE_LOCKED:
	case SQLITE_PROTOCOL:
		return error_set(error, -EBUSY, "%s is locked by another program: try again later",
				 store->path);
	case SQLITE_CORRUPT:
	case SQLITE_NOTADB:
		if (store->writable && store->opened)
			db_file_mark_suspect(store->path);
		return error_set(
			error, -EUCLEAN,
			"%s is damaged, or is no obsd database: check the path; obsd sets a damaged one aside and starts anew",
			store->path);
	case SQLITE_FULL:
	case SQLITE_IOERR:
	case SQLITE_CANTOPEN:
	case SQLITE_READONLY:
	case SQLITE_PERM:
		return fail_to_reach(store, result & 0xff, error);
	case SQLITE_TOOBIG:
		return error_set(error, -EINVAL, "%s: the report is too large", store->path);
	default:
		return error_set(error, -EIO, "%s: %s", store->path, sqlite3_errmsg(store->db));
	}
}

void db_check(struct store *store, int result)
{
	if (!store->failure && result != SQLITE_OK && result != SQLITE_ROW && result != SQLITE_DONE)
		store->failure = db_explain(store, result, &store->reason);
}

static sqlite3_stmt *prepare(struct store *store, const char *sql)
{
	struct statement *statement = NULL;
	sqlite3_stmt *prepared = NULL;

	HASH_FIND(hh, store->statements, sql, strlen(sql), statement);
	if (statement) {
		sqlite3_reset(statement->prepared);
		return statement->prepared;
	}
	db_check(store, sqlite3_prepare_v2(store->db, sql, -1, &prepared, NULL));
	if (!prepared)
		return NULL;

	const char *key = sqlite3_sql(prepared);

	statement = xnew(struct statement);
	statement->prepared = prepared;
	HASH_ADD_KEYPTR(hh, store->statements, key, strlen(key), statement);
	return prepared;
}

static int bind_text(sqlite3_stmt *statement, int index, const char *text)
{
	/* NOLINTNEXTLINE(performance-no-int-to-ptr): SQLite's own constant. */
	return sqlite3_bind_text(statement, index, text, -1, SQLITE_TRANSIENT);
}

static int bind_json(sqlite3_stmt *statement, int index, const json_t *value)
{
	if (json_is_integer(value))
		return sqlite3_bind_int64(statement, index, json_integer_value(value));
	return bind_text(statement, index, json_string_value(value));
}

static sqlite3_stmt *start(struct store *store, const char *sql, const char *types, va_list args)
{
	sqlite3_stmt *statement = store->failure ? NULL : prepare(store, sql);
	int wanted = sqlite3_bind_parameter_count(statement);

	for (int i = 1; i <= wanted && *types; i++, types++) {
		if (*types == 'i')
			db_check(store, sqlite3_bind_int64(statement, i, va_arg(args, int64_t)));
		else if (*types == 't')
			db_check(store, bind_text(statement, i, va_arg(args, const char *)));
		else
			db_check(store, bind_json(statement, i, va_arg(args, const json_t *)));
	}
	return statement;
}

sqlite3_stmt *db_query(struct store *store, const char *sql, const char *types, ...)
{
	va_list args;

	va_start(args, types);
	sqlite3_stmt *rows = start(store, sql, types, args);
	va_end(args);
	return rows;
}

bool db_next(struct store *store, sqlite3_stmt *rows)
{
	if (store->failure)
		return false;

	int result = sqlite3_step(rows);

	db_check(store, result);
	return result == SQLITE_ROW;
}

int64_t db_run(struct store *store, const char *sql, const char *types, ...)
{
	va_list args;

	va_start(args, types);
	sqlite3_stmt *statement = start(store, sql, types, args);
	va_end(args);

	while (db_next(store, statement))
		continue;
	return store->failure ? 0 : sqlite3_changes(store->db);
}

int64_t db_number(struct store *store, const char *sql, const char *types, ...)
{
	va_list args;

	va_start(args, types);
	sqlite3_stmt *rows = start(store, sql, types, args);
	va_end(args);

	int64_t number = db_next(store, rows) ? sqlite3_column_int64(rows, 0) : 0;

	sqlite3_reset(rows);
	return number;
}

void db_script(struct store *store, const char *sql)
{
	if (!store->failure)
		db_check(store, sqlite3_exec(store->db, sql, NULL, NULL, NULL));
}

void db_begin_read(struct store *store)
{
	db_run(store, "BEGIN", "");
}

void db_begin_write(struct store *store)
{
	int moved = 0;

	/* Otherwise what follows would go into a file that nobody can find. */
	sqlite3_file_control(store->db, "main", SQLITE_FCNTL_HAS_MOVED, &moved);
	if (moved && !store->failure)
		store->failure =
			error_set(&store->reason, -EUCLEAN,
				  "%s was moved or removed while it was open", store->path);
	db_run(store, "BEGIN IMMEDIATE", "");
}

int db_end(struct store *store, struct error *error)
{
	for (struct statement *statement = store->statements; statement;
	     statement = statement->hh.next)
		sqlite3_reset(statement->prepared);
	if (!sqlite3_get_autocommit(store->db))
		db_run(store, "COMMIT", "");
	if (!sqlite3_get_autocommit(store->db))
		sqlite3_exec(store->db, "ROLLBACK", NULL, NULL, NULL);

	int err = store->failure;

	store->failure = 0;
	if (err && error)
		*error = store->reason;
	return err;
}

void db_disconnect(struct store *store)
{
	struct statement *statement = store->statements;

	HASH_CLEAR(hh, store->statements);
	while (statement) {
		struct statement *next = statement->hh.next;

		sqlite3_finalize(statement->prepared);
		free(statement);
		statement = next;
	}
	sqlite3_close_v2(store->db);
	store->db = NULL;
	store->failure = 0;
}
