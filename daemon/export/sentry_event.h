/* An incident as a native Sentry event. Pure; at most 32 threads and 100 breadcrumbs are kept. */
#pragma once

#include <jansson.h>
#include <stdbool.h>

/* Returns a new reference. `abridged` says that the incident was cut to fit. */
json_t *sentry_event(const json_t *incident, bool abridged);
