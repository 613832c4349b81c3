/*
 * Incidents and violations in one SQLite file; docs/storage.md has the schema. A store belongs to
 * one thread. Any number of stores, in any number of processes, may have the same file open.
 */
#pragma once

#include <jansson.h>
#include <stdbool.h>
#include <stdint.h>

#include "lib/base/error.h"
#include "lib/config/config.h"

struct store;

enum store_access {
	STORE_READ,  /* needs no write access to the file or its folder */
	STORE_WRITE, /* creates the file and its folder; sets a damaged file aside and starts anew
		      */
};

int store_open(const char *path, enum store_access access, struct store **store,
	       struct error *error);
void store_close(struct store *store);
DEFINE_CLEANUP(struct store *, store_close)

/*
 * Stores a report in one transaction and sets its "id" and "seen". A report whose "uuid" is already
 * there replaces that one and keeps its id, so storing twice counts once. A report with the outcome
 * "violation" goes among the violations, and is no incident.
 *
 * -EBUSY (locked) and -ENOSPC are worth trying again. -EINVAL means that the report is malformed.
 * After -EUCLEAN the file is damaged: open it again to have it set aside.
 */
int store_add(struct store *store, json_t *report, struct error *error);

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
	const char *exe;
	const char *container;
	const char *unit;
	const char *signature;
	const char *verdict;
	bool has_since;
	bool has_until;
	int64_t since_us; /* since the epoch */
	int64_t until_us;
	uint64_t limit; /* keeps the newest */
	bool oldest_first;
};

/* Calls `visit` with each match, which it borrows. Stops at, and returns, a result other than 0. */
int store_each(struct store *store, const struct store_filter *filter,
	       int (*visit)(void *context, json_t *report), void *context, struct error *error);

/* Removes what is too old, then the oldest until it fits, but never a signature's first or latest
 * while another can go. Counts are kept. */
int store_prune(struct store *store, const struct retention *retention, int64_t now_us,
		uint64_t *removed, struct error *error);
