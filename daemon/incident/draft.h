/* Putting a snapshot together. */
#pragma once

#include "daemon/incident/subject.h"

struct draft draft_new(struct subjects *subjects, enum outcome outcome, uint64_t time_ns);

/* The faulting thread, which comes first, with its fault and the memory around it. */
void draft_set_fault(struct draft *draft, const struct sighting *fault);

/* Copies of those that it does not have yet. */
void draft_add_threads(struct draft *draft, const sighting_vec *threads);

/* The process and its history as they are now. The threads so far decide which objects are kept. */
void draft_fill(struct subjects *subjects, struct subject *subject, struct draft *draft);

/* After draft_fill(): some of the crash could not be copied. */
void draft_note_missing(struct draft *draft, uint64_t count);

/* Gives a candidate a filled draft of its fault, unless it has one already. */
void draft_prepare(struct subjects *subjects, struct subject *subject, struct candidate *candidate);

/* Hands a copy to the reporter, and logs a failure. */
void draft_submit(struct subjects *subjects, struct draft *draft);

/* Leaves it zeroed, which it also accepts. */
void draft_free(struct draft *draft);
