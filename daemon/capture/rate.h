/* A count per second, averaged over the last few seconds. Zeroed is a rate of 0. */
#pragma once

#include <math.h>

#include "lib/base/clock.h"

#define RATE_MEMORY_S 2.0

struct rate {
	double decayed;
	uint64_t time_ns;
};

static inline double rate_per_second(const struct rate *rate, uint64_t now_ns)
{
	double age_s = now_ns > rate->time_ns ? (double)(now_ns - rate->time_ns) / NS_PER_S : 0;

	return rate->decayed * exp(-age_s / RATE_MEMORY_S) / RATE_MEMORY_S;
}

static inline void rate_add(struct rate *rate, uint64_t amount, uint64_t now_ns)
{
	*rate = (struct rate){ rate_per_second(rate, now_ns) * RATE_MEMORY_S + (double)amount,
			       now_ns };
}
