/* What `list` and `query` have in common: their options, and printing whatever matches. */
#pragma once

#include "cli/output.h"

struct listing {
	const char *help;     /* before the options */
	const char *examples; /* after them */
	bool summary;	      /* of each report is enough */
	/* Prints a report as text. `index` counts from 0. */
	void (*print)(const struct output *output, const json_t *report, size_t index);
};

int listing_run(const struct listing *listing, int argc, char **argv);
