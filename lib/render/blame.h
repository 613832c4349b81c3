/* What a report's verdict points at, so that every format stresses the same things. */
#pragma once

#include <jansson.h>
#include <stdbool.h>
#include <stdint.h>

/* How many of the first suspects the verdict is about. The rest were merely within reach. */
size_t blame_count(const json_t *report);

/* A suspect's latest event of one kind that took effect, or NULL. */
const json_t *blame_event(const json_t *suspect, const char *kind);

/* Whether the event is in the history of an object that the verdict is about. */
bool blame_covers(const json_t *report, const json_t *event);

/* Whether the frame is from a library or a header that the distribution installed. */
bool blame_is_system_frame(const json_t *frame);

/* The innermost frame of the program's own code, which is where to start reading; or SIZE_MAX. */
size_t blame_own_frame(const json_t *report, const json_t *stack);
