/* One pass over all objects of a history, which finds those that a snapshot has a reason to keep.
 */
#pragma once

#include "daemon/history/state.h"

/* The most telling first. */
enum reason {
	IN_FAULT_REGISTERS,
	IN_NEAR_STACK,
	IN_MEMORY,
	ON_FAILED_QUEUE,
	IN_FAR_STACK,
	IN_OTHER_THREADS,
	MERELY_ALIVE, /* only for a snapshot of a live process */
	REASON_COUNT,
};

struct find {
	uint64_t address;
	uint64_t id;
};

struct survey {
	VEC(struct find) finds[REASON_COUNT]; /* newest first */
	uint64_t *live;			      /* for each type of the catalog */
};

struct survey survey_take(const struct history *history, const struct snapshot *snapshot);
void survey_free(struct survey *survey);
