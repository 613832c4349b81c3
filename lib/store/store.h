/*
 * Incidents and violations in one SQLite file; docs/storage.md has the schema. A store belongs to
 * one thread. Any number of stores, in any number of processes, may have the same file open.
 */
#pragma once

#include <jansson.h>
#include <stdbool.h>
#include <stdint.h>
#include <sys/types.h>

#include "lib/base/error.h"
#include "lib/config/config.h"

struct store;

enum store_access {
	/* Needs no write access to the file or its folder. */
	STORE_READ,
	/* Creates the file and its folder; sets a damaged file aside and starts anew. */
	STORE_WRITE,
	/* Writes to a database that is there and sound: otherwise -ENOENT or -EUCLEAN. */
	STORE_UPDATE,
};

/* -EPROTO: the file is of a newer version, or is not ours. Such a file is never changed. */
int store_open(const char *path, enum store_access access, struct store **store,
	       struct error *error);
void store_close(struct store *store);
DEFINE_CLEANUP(struct store *, store_close)

/* Where store_open() moved a damaged file, or NULL. The caller should tell the operator. */
const char *store_set_aside_path(const struct store *store);

/* Lets a group read the database and its journal files. */
int store_set_group(struct store *store, gid_t group, struct error *error);

/*
 * Stores a report in one transaction and sets its "id" and "seen". A report whose "uuid" is already
 * there replaces that one and keeps its id, so storing twice counts once. A report with the outcome
 * "violation" goes among the violations, and is no incident.
 *
 * -EBUSY (locked) and -ENOSPC are worth trying again. -EINVAL means that the report is malformed.
 * After -EUCLEAN the file is damaged or gone: open it again to have it set aside or made anew.
 */
int store_add(struct store *store, json_t *report, struct error *error);

/* Does nothing if no violation has this uuid, as after pruning. */
int store_set_violation_count(struct store *store, const char *uuid, uint64_t count,
			      struct error *error);

/* Zeroed matches everything. */
struct store_filter {
	bool violations; /* instead of incidents */
	int64_t id;
	int64_t after_id;
	int64_t pid; /* on the host or in its container */
	const char *uuid;
	const char *comm;
	const char *exe;       /* a path, or a base name */
	const char *container; /* a prefix */
	const char *unit;
	const char *signature; /* a prefix */
	const char *verdict;
	bool has_since;
	bool has_until;
	int64_t since_us; /* since the epoch */
	int64_t until_us;
	uint64_t limit; /* keeps the newest */
	bool oldest_first;
	bool by_id;   /* in the order of storing, to follow `after_id`; `limit` keeps the first */
	bool summary; /* only the keys that `obsctl list --json` prints, which is far cheaper */
};

/*
 * Calls `visit` with each match, which it borrows. Stops at, and returns, a result other than 0.
 * No transaction is open during a visit, so it may take as long as it likes, and may use the store.
 */
int store_each(struct store *store, const struct store_filter *filter,
	       int (*visit)(void *context, json_t *report), void *context, struct error *error);

/* The highest id that an incident, or a violation, has ever had; 0 if none has. */
int store_last_id(struct store *store, bool violations, int64_t *id, struct error *error);

/*
 * Removes what is too old, then the oldest until it fits, but never a signature's first or latest
 * while another can go. The first is not too old while its signature recurs. Counts are kept.
 * With nothing to remove it takes no write lock.
 */
int store_prune(struct store *store, const struct retention *retention, int64_t now_us,
		uint64_t *removed, struct error *error);

/* As spool_prune(), but the snapshots of each signature's first and latest go last. */
int store_prune_spool(struct store *store, int spool_fd, const struct retention *retention,
		      int64_t now_us, uint64_t *removed);
