/*
 * Faults that a thread never gets past: its handler does not return, or returns with nothing fixed,
 * so that the same instruction faults for ever. Either is reported once the hang timeout has
 * passed.
 */
#pragma once

#include "daemon/incident/subject.h"

/* Whether the fault only repeats a candidate, which then stands for both. */
bool hang_note_repeat(struct subject *subject, const struct sighting *fault);

/* Whether the thread is at the faulting instruction or in its handler. */
bool hang_still_loops(struct subjects *subjects, struct subject *subject,
		      const struct sighting *fault, const struct sighting *now);

/* Looks at the thread, and sets when to look again. Returns false once it has recovered. */
bool hang_check(struct subjects *subjects, struct subject *subject, struct candidate *candidate,
		uint64_t now_ns);
