/*
 * What becomes of a snapshot. One thread saves it; another then has it interpreted and stores the
 * report. So a slow symbol table or a locked database never keeps the next crash off the disk, and
 * whatever was saved but not stored when the daemon died is taken up at its next start.
 */
#pragma once

#include <jansson.h>

#include "daemon/capture/capture.h"

struct reporter;

/* Called on the owner's thread. It borrows the report, which is NULL if none could be made. */
struct report_listener {
	void (*heard)(void *context, json_t *report);
	void *context;
};

/* Hears of every report. `is_new` is false for one taken up from an earlier run. */
struct reporter_owner {
	void (*stored)(void *context, json_t *report, bool is_new);
	void *context;
};

int reporter_open(const struct config *config, struct reporter_owner owner,
		  struct reporter **opened, struct error *error);
void reporter_set_retention(struct reporter *reporter, const struct retention *retention);

/* Gives a new snapshot its id. */
void reporter_name(const struct reporter *reporter, struct snapshot *snapshot);

/* Copies what it needs. */
int reporter_submit(struct reporter *reporter, struct snapshot *snapshot,
		    const struct module_files *files, struct report_listener listener,
		    struct error *error);
void reporter_recount(struct reporter *reporter, const char *id, uint64_t count);

/* Call reporter_work() when this is readable, and every few seconds. */
int reporter_fd(const struct reporter *reporter);
void reporter_work(struct reporter *reporter, uint64_t now_ns);

void reporter_health(const struct reporter *reporter, struct health *health);

/* Saves every snapshot. If not `thorough`, those not stored within a moment are left for later. */
void reporter_close(struct reporter *reporter, bool thorough);
