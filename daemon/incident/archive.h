/*
 * The database and the snapshot folder, from the side of the thread that writes reports. It rides
 * out a locked database, a full disk and a damaged file, and logs each trouble once.
 */
#pragma once

#include <jansson.h>
#include <stdatomic.h>

#include "lib/store/store.h"

struct archive {
	char *path;
	int spool_fd;
	bool has_group;
	gid_t group;
	struct store *store; /* NULL while it cannot be opened */
	struct retention retention;
	int trouble; /* the error that was last logged */
	uint64_t next_prune_ns;
	atomic_uint_least64_t give_up_ns; /* any thread may set this */
};

int archive_open(struct archive *archive, const struct config *config, struct error *error);
void archive_close(struct archive *archive);

/* Tries until it works, cannot ever work, or `give_up_ns` has come. */
int archive_add(struct archive *archive, json_t *report, struct error *error);
void archive_recount(struct archive *archive, const char *id, uint64_t count);

/* Whether the last word on this snapshot is stored: a hang is not, since the death may follow. */
bool archive_has(struct archive *archive, const char *id);

/* Does nothing if it has done so lately. */
void archive_prune(struct archive *archive);
