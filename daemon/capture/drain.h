/*
 * Merges the three rings and the side-band records by time. A destroy must reach the history before
 * the crash that it caused, and a mapping must be known before a stack that passes through it.
 */
#pragma once

#include "daemon/capture/state.h"

enum drain_result {
	DRAINED,
	DRAINED_WITH_MORE, /* urgent records came in meanwhile */
	DRAIN_BLOCKED,	   /* a writer was preempted in mid-record */
};

/* Delivers everything that had happened when it was called. */
enum drain_result drain(struct capture *capture);
