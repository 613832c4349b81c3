/*
 * The snapshot files beside a database, in the root-only folder DB.snapshots. A snapshot is
 * ID.pending from the moment it is safe on disk until its incident is stored, and ID.snapshot from
 * then until it expires. Several observers may share the folder.
 */
#pragma once

#include "lib/base/error.h"
#include "lib/config/config.h"

/* Returns a descriptor of the folder, which `create` makes if need be. */
int spool_open(const char *db_path, bool create, struct error *error);

int spool_save(int spool_fd, const char *id, const void *bytes, size_t size);

/* Reads the pending snapshot with this id, or else the stored one. */
int spool_load(int spool_fd, const char *id, char **bytes, size_t *size);

/*
 * An observer ends each of its ids with the same eight digits, its mark. Claiming that tells other
 * observers that it is alive and will see to those snapshots, until it closes the descriptor.
 */
void spool_claim(int spool_fd, uint32_t mark);
bool spool_is_claimed(int spool_fd, const char *id);

int spool_mark_stored(int spool_fd, const char *id);

/* Renames a pending snapshot that cannot be read to ID.damaged, which expires like the rest. */
int spool_set_aside(int spool_fd, const char *id);

/* Appends the ids of the pending snapshots, oldest first. */
int spool_list_pending(int spool_fd, string_vec *ids);

/* Removes stored snapshots by age, then oldest first by size, and abandoned drafts. */
int spool_prune(int spool_fd, const struct retention *retention, int64_t now_us, uint64_t *removed);

/* The same, but those for which `spare` holds go by size only when no other is left. */
int spool_prune_sparing(int spool_fd, const struct retention *retention, int64_t now_us,
			bool (*spare)(void *context, const char *id), void *context,
			uint64_t *removed);
