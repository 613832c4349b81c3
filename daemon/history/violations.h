/*
 * The stale calls of one process, one record for each probe, caller and destroy site. Zeroed is
 * empty. Beyond VIOLATIONS_MAX sites, new ones are not listed; their events are still marked stale.
 */
#pragma once

#include "daemon/history/objects.h"

#define VIOLATIONS_MAX 64

struct violation_site {
	uint32_t serial;
	struct entry event; /* a count of 0: it was withdrawn */
	struct entry destroy;
	struct generation object; /* as it was then: it may be long gone when this is reported */
};

struct violations {
	VEC(struct violation_site) sites;
	uint32_t last_serial;
};

/* Returns the serial if the violation is news, or else 0. `limit` is that of a log. */
uint32_t violations_add(struct violations *violations, const struct log_context *context,
			const struct entry *event, const struct generation *object, uint32_t limit);

/* Takes back each occurrence that the entry counts. */
void violations_withdraw(struct violations *violations, const struct entry *event,
			 const struct entry *destroy);

/* Takes back those that a create lost in this gap would explain. */
void violations_excuse(struct violations *violations, const struct catalog *catalog,
		       const struct gap *gap);

uint64_t violations_count(const struct violations *violations, uint32_t serial);
void violations_free(struct violations *violations, const struct log_context *context);
