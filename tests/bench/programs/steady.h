/* Repeats a step for some seconds, after a fifth as long to warm up. Prints its rate and p99 ns. */
#pragma once

#include <stdio.h>
#include <stdlib.h>

#include "lib/base/clock.h"

#define STEADY_MAX_STEPS (1 << 23)

static int steady_compare(const void *left, const void *right)
{
	uint32_t a = *(const uint32_t *)left;
	uint32_t b = *(const uint32_t *)right;

	return (a > b) - (a < b);
}

static int steady_run(void (*step)(void *context), void *context, const char *seconds)
{
	static uint32_t took_ns[STEADY_MAX_STEPS];
	uint64_t measured = (uint64_t)(strtod(seconds, NULL) * NS_PER_S);
	uint64_t start = 0;
	uint64_t now = 0;
	size_t count = 0;

	step(context); /* the first may take seconds */
	for (int pass = 0; pass < 2; pass++) {
		uint64_t span = pass ? measured : measured / 5;

		start = now = monotonic_ns();
		for (count = 0; now - start < span && count < STEADY_MAX_STEPS; count++) {
			uint64_t before = now;

			step(context);
			now = monotonic_ns();
			took_ns[count] = (uint32_t)(now - before);
		}
	}
	qsort(took_ns, count, sizeof(*took_ns), steady_compare);
	printf("%f %u\n", (double)count * NS_PER_S / (double)(now - start),
	       took_ns[count * 99 / 100]);
	return 0;
}
