/*
 * Keeps what probes cost each process within its allowance.
 *
 * The cost is the number of traps times what one trap was measured to take on this host. Two token
 * buckets fill at the configured share. All probes draw on one, and uses, polls and posts are
 * detached when it is empty. Lifetime probes alone draw on the other and go only when that is
 * empty, so a hot loop cannot spend the burst that a teardown needs. Nothing is retried while
 * the first is in debt, so over time the two together spend one share.
 */
#pragma once

#include "daemon/capture/state.h"

/* Reads the meters, throttles and retries. Returns how soon it wants to look again. */
uint64_t budget_enforce(struct capture *capture, uint64_t now_ns);
