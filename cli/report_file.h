/* Reports as `obsctl query --json` and `obsctl export --format jsonl` write them, read back. */
#pragma once

#include <jansson.h>

#include "lib/base/error.h"

#define REPORT_FILE_MAX_BYTES ((size_t)256 << 20)

/* Appends to the array `reports`. "-" is standard input. Messages read "FILE:LINE: cause". */
int report_file_read(const char *path, json_t *reports, struct error *error);
