/* Numbers, sizes and durations as people write them. Letter case and spaces do not matter. */
#pragma once

#include <stdint.h>

#include "lib/base/error.h"

/* Decimal, or hexadecimal after "0x". A leading zero does not mean octal. */
int units_parse_count(const char *text, uint64_t *count, struct error *error);

/* "4096", "64K", "1.5 GiB". K, KB and KiB all mean 1024 bytes, and so on up to T. */
int units_parse_size(const char *text, uint64_t *bytes, struct error *error);

/* "250ms", "10 s", "1h30m", "90 days". Only "0" may go without a unit. */
int units_parse_duration(const char *text, uint64_t *ns, struct error *error);

/* "0.5%" or "0.5", both of which give 0.005. */
int units_parse_percentage(const char *text, double *share, struct error *error);
