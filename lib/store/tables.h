/* Incidents and violations have tables of one shape, so one statement can serve for both. */
#pragma once

#include "lib/store/db.h"

/* The columns that both have, after id. */
#define REPORT_COLUMNS                                                                               \
	"uuid, time, time_us, host, pid, ns_pid, tid, comm, exe, program, unit, container, signal, " \
	"fault_address, outcome, signature, verdict, confidence, basis, summary"

/* `statement(KIND)` builds SQL around the literal "incident" or "violation". */
#define FOR_KIND(violations, statement)                                                            \
	((violations) ? statement("violation") : statement("incident"))

static inline const char *kind_name(bool violations)
{
	return violations ? "violation" : "incident";
}

/* Sets "seen" to what the signatures table says now. Needs an open transaction. */
void tables_fill_in_seen(struct store *store, bool violation, json_t *report);
