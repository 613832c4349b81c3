/*
 * Standard output, with colour and a pager only on a terminal. NO_COLOR turns colour off. The pager
 * is $OBSD_PAGER, $PAGER or less; an empty one, or "cat", means none.
 */
#pragma once

#include <jansson.h>
#include <stdbool.h>
#include <stdio.h>

struct output {
	FILE *file;
	bool colour;
	bool paged;
};

/* Open it once there is something to print, so that no error hides behind the pager. */
void output_open(struct output *output, bool may_page);

/* Waits for the reader to leave the pager. Does nothing to a zeroed output. */
void output_close(struct output *output);

/* Prints one report, as text or as one JSON object, from opening to closing. */
void output_report(const json_t *report, bool as_json, bool may_page);
