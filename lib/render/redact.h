/* Reports that may leave the organisation. */
#pragma once

#include <jansson.h>

/*
 * Returns a copy without the host's name, the command line and users' paths, in whichever string
 * they occur. It still fits the schema, and keeps base names, addresses, build ids and signature.
 */
json_t *redact_report(const json_t *report);
