/*
 * A database as files: PATH, SQLite's PATH-wal and PATH-shm, and PATH-check, an empty file which
 * says that a writer has met damage. Closing any descriptor of a file drops all of a process's
 * locks on it, so only db_file_is_ours() opens one that SQLite may have open.
 */
#pragma once

#include <stdbool.h>
#include <sys/stat.h>

#include "lib/base/error.h"

int db_file_make_folder(const char *path, struct error *error);

/* Makes observers that start together take turns. Returns a descriptor to close, or -1. */
int db_file_lock_folder(const char *path);

/* Makes an empty file if there is none: with mode 0640, or the access of `like` if that is given.
 */
int db_file_create(const char *path, const struct stat *like, struct error *error);

/* Gives the journal files the mode and group of the database. */
int db_file_align_journals(const char *path);

/* Whether SQLite could read this database only by writing, which we may not, and has no need to. */
bool db_file_needs_immutable(const char *path);

void db_file_mark_suspect(const char *path);
bool db_file_is_suspect(const char *path);
void db_file_clear_suspect(const char *path);

/* Of a file that SQLite cannot read: whether it was our database, and not a slip of the keyboard.
 */
bool db_file_is_ours(const char *path);

/* Renames the files to PATH.damaged-TIME, which the caller frees, and makes an empty one. */
int db_file_set_aside(const char *path, char **new_path, struct error *error);
