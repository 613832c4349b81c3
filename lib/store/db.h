/*
 * How the files of lib/store run SQL; nothing outside the folder includes this. All of it happens
 * between db_begin_*() and db_end(). The first failure is remembered and turns what follows into
 * no-ops, so a transaction reads as its statements and is checked once, at its end.
 *
 * `types` has a letter for each parameter: 'i' an int64_t, 't' a string or NULL, and 'j' a json_t
 * that is bound if it is a string or an integer and is otherwise NULL.
 */
#pragma once

#include <sqlite3.h>

#include "lib/store/store.h"

struct statement;

struct store {
	sqlite3 *db;
	char *path;
	char *set_aside_path;
	bool writable;
	bool opened;		      /* store_open() has accepted the file */
	struct statement *statements; /* prepared once each, by their text */
	int failure;		      /* 0 or a negative errno */
	struct error reason;
};

void db_begin_read(struct store *store);
void db_begin_write(struct store *store);

/* Commits, or rolls back and returns the first failure. The errnos are those of store_add(). */
int db_end(struct store *store, struct error *error);

/* The rows belong to the store, and last until the same text is run again or db_end(). */
sqlite3_stmt *db_query(struct store *store, const char *sql, const char *types, ...);
bool db_next(struct store *store, sqlite3_stmt *rows);

/* Returns how many rows changed. */
int64_t db_run(struct store *store, const char *sql, const char *types, ...);

/* The first column of the first row; 0 if there is none. */
int64_t db_number(struct store *store, const char *sql, const char *types, ...);

/* Runs statements that have no parameters. A pragma may be run outside a transaction. */
void db_script(struct store *store, const char *sql);

/* Remembers an SQLite result code as the failure, unless it is a success or there is one. */
void db_check(struct store *store, int result);

static inline const char *db_text(sqlite3_stmt *row, int column)
{
	return (const char *)sqlite3_column_text(row, column);
}

/* Lets go of the file, and forgets any failure. */
void db_disconnect(struct store *store);

/* An SQLite result code as an errno and a line. */
int db_explain(struct store *store, int result, struct error *error);
