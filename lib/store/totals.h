/*
 * How many crashes and violations were ever stored, by verdict, signal and program: the counters
 * behind the metrics. Pruning does not touch them. At most 100 programs have a name, and the rest
 * count as "(other)"; a program quiet for 30 days gives up its name and its counts to a newcomer.
 */
#pragma once

#include "lib/store/store.h"

#define TOTALS_SCHEMA                                                                              \
	"CREATE TABLE totals (\n"                                                                  \
	"  program   TEXT NOT NULL,\n"                                                             \
	"  violation INTEGER NOT NULL,\n"                                                          \
	"  verdict   TEXT NOT NULL,\n"                                                             \
	"  signal    TEXT NOT NULL,\n"                                                             \
	"  count     INTEGER NOT NULL,\n"                                                          \
	"  last_us   INTEGER NOT NULL,\n"                                                          \
	"  PRIMARY KEY (program, violation, verdict, signal)\n"                                    \
	") WITHOUT ROWID;\n"

/* Inside store_add()'s transaction, for a report that is new. A live snapshot is not counted. */
void totals_add(struct store *store, const json_t *report);

struct total {
	const char *program; /* printable, and at most 64 bytes before it was made so */
	const char *verdict;
	const char *signal; /* "" for a violation */
	uint64_t count;
	int64_t last_us; /* when the latest was stored, since the epoch */
};

/* Calls `visit` with each total of one kind, which it borrows. */
int totals_each(struct store *store, bool violations,
		void (*visit)(void *context, const struct total *total), void *context,
		struct error *error);
