/* What the programs that drive a real library share. Each runs the scenario named by argv[1]. */
#pragma once

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

/* Keeps a function, and so its name, in the stacks that the tests look at. */
#define FRAME __attribute__((noipa, optimize("no-optimize-sibling-calls")))

#define CHECK(condition)                                                                           \
	do {                                                                                       \
		if (!(condition)) {                                                                \
			fprintf(stderr, "%s:%d: not true: %s\n", __FILE__, __LINE__, #condition);  \
			exit(3);                                                                   \
		}                                                                                  \
	} while (0)

static inline int scenario_is(char **argv, const char *name)
{
	return argv[1] && strcmp(argv[1], name) == 0;
}
