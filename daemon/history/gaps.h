/*
 * When a process's events may have gone unseen. Zeroed is empty. To stay small the list merges
 * gaps into wider ones, so it may overstate what was missed but never understates it.
 */
#pragma once

#include "daemon/history/account.h"
#include "lib/model/record.h"

#define GAPS_PER_PROBE 4 /* of one kind */
#define GAPS_MAX 512	 /* beyond this, the oldest that have ended lose their probe */

#define BIT(n) (1U << (n))
#define GAPS_OF_A_WHILE (BIT(GAP_LATE) | BIT(GAP_LOST) | BIT(GAP_THROTTLED))
#define GAPS_OF_PROBES (GAPS_OF_A_WHILE | BIT(GAP_UNATTACHED))

typedef VEC(struct gap) gap_vec;

/* Could one of these events have been missed? */
struct gap_query {
	uint32_t gap_kinds;   /* BIT(enum gap_kind) */
	uint32_t event_kinds; /* BIT(enum event_kind) */
	uint32_t type;
	bool whole_pack; /* on any type of that type's pack */
	uint64_t since_ns;
};

void gaps_add(gap_vec *gaps, struct account *account, struct gap gap);
void gaps_end(gap_vec *gaps, enum gap_kind kind, uint32_t probe, uint64_t time_ns);
void gaps_inherit(gap_vec *child, struct account *account, const gap_vec *parent, uint64_t time_ns);

/* Widens `into` to cover `gap` too. */
void gap_absorb(struct gap *into, const struct gap *gap);

bool gap_hides(const struct gap *gap, const struct catalog *catalog, const struct gap_query *query);
bool gaps_hide(const gap_vec *gaps, const struct catalog *catalog, struct gap_query query);
