/* The version of a database, and the steps from each to the next. Failures stay in the store. */
#pragma once

#include "lib/store/db.h"

#define SCHEMA_APPLICATION_ID 0x6f627364 /* "obsd" */

/* Only reads. Fails with -EPROTO if the file is newer or foreign. An empty one is at version 0. */
int schema_check(struct store *store, int64_t *version, struct error *error);

int64_t schema_current_version(void);

/* Brings the file up to date in one transaction. */
int schema_upgrade(struct store *store, struct error *error);
