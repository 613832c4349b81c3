/* For each line of SECONDS that it reads, repeats a step for that long and prints its rate and p99.
 */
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

static int steady_run(void (*step)(void *context), void *context)
{
	static uint32_t took_ns[STEADY_MAX_STEPS];
	char line[64];

	step(context); /* the first may take seconds */
	while (fgets(line, sizeof(line), stdin)) {
		uint64_t span = (uint64_t)(strtod(line, NULL) * NS_PER_S);
		uint64_t start = monotonic_ns();
		uint64_t now = start;
		size_t count = 0;

		for (; now - start < span && count < STEADY_MAX_STEPS; count++) {
			uint64_t before = now;

			step(context);
			now = monotonic_ns();
			took_ns[count] = (uint32_t)(now - before);
		}
		qsort(took_ns, count, sizeof(*took_ns), steady_compare);
		printf("%f %u\n", (double)count * NS_PER_S / (double)(now - start),
		       took_ns[count * 99 / 100]);
		fflush(stdout);
	}
	return 0;
}
