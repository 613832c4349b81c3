/*
 * Reports (docs/incident.schema.json) as text for people and programs. Any key may be missing or of
 * the wrong type, and no string in a report can steer a terminal. Write errors stay in the FILE.
 */
#pragma once

#include <jansson.h>
#include <stdbool.h>
#include <stdio.h>

/* Whether `out` is a terminal whose user has not set NO_COLOR. */
bool render_wants_colour(FILE *out);

/* An incident, a violation or a live snapshot, with the verdict first. */
void render_text(FILE *out, const json_t *report, bool colour);

/* ASCII, and without a final newline. Unless it is `indented` it is one line. */
void render_json(FILE *out, const json_t *value, bool indented);

/* A table with one line for each report; a summary from the store is enough. */
void render_list_heading(FILE *out, bool violations, bool colour);
void render_list_line(FILE *out, const json_t *report, bool colour);
