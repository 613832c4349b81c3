/*
 * From a process's faults to at most one incident.
 *
 * A fault that a handler takes is a candidate. It is the crash if its thread is still in that
 * handler when the process ends, however that comes about, or never gets past it (hang.h).
 * Otherwise the program recovered, and the fault is only counted.
 */
#pragma once

#include "daemon/incident/subject.h"

/* Takes the sighting. */
void crash_on_sighting(struct subjects *subjects, struct subject *subject,
		       struct sighting *sighting);

/* Concludes, and frees all that it kept. */
void crash_on_departure(struct subjects *subjects, struct subject *subject, enum departure how,
			int wait_status, uint64_t time_ns);

/* Returns when to come back, or UINT64_MAX. */
uint64_t crash_work(struct subjects *subjects, struct subject *subject, uint64_t now_ns);
