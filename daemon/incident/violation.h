/*
 * Uses after destroy that do not crash. Each waits a moment, in case it is about to, or in case
 * what follows clears the program. Then it is reported once, and after that only counted.
 */
#pragma once

#include "daemon/incident/subject.h"

void violations_note(struct subjects *subjects, struct subject *subject, uint32_t serial,
		     const struct observation *observation);

/* One whose call is where the thread faulted is that incident, and is not listed apart. */
void violations_explain(struct subjects *subjects, struct subject *subject,
			const struct sighting *fault);

/* Returns when to come back, or UINT64_MAX. */
uint64_t violations_work(struct subjects *subjects, struct subject *subject, uint64_t now_ns);
void violations_flush(struct subjects *subjects, struct subject *subject);
