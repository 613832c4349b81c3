/*
 * What the sinks share in reading an incident's JSON. A value that is missing, null or of another
 * type reads as NULL, so a sink leaves it out. The caller frees each `char *`.
 */
#pragma once

#include <jansson.h>
#include <stdbool.h>
#include <stdint.h>

/* Follows a path such as "verdict.kind" or "suspects.0.object". Borrowed. */
json_t *incident_get(const json_t *value, const char *path);
const char *incident_text(const json_t *value, const char *path);

/* A string with its control characters spelled out, or an integer in decimal. */
char *incident_printable(const json_t *value, const char *path);

/* "redis-server[4211]: SIGSEGV, use-after-destroy: " and the verdict's sentence; printable. */
char *incident_headline(const json_t *incident);

/* The same for each try at sending, and different once a hung process has died. */
char *incident_delivery_id(const json_t *incident);

/* False for a report that someone asked for on a live process. */
bool incident_is_crash(const json_t *incident);

/* Nanoseconds since the epoch, or 0. */
uint64_t incident_time_ns(const json_t *value, const char *path);

/* The stack that destroyed or handed over the first suspect, if the verdict rests on one. */
json_t *incident_destroy_event(const json_t *incident);

/* Cuts ever more detail, the least telling first, until the compact JSON fits. True if it cut. */
bool incident_fit(json_t *incident, size_t limit);

char *incident_dump(const json_t *value);
