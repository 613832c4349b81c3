/* Times as text, read into microseconds or nanoseconds since the epoch. */
#pragma once

#include <stdint.h>

/* RFC 3339, as in reports: "2026-04-14T03:12:09.5Z" or with an offset. From 1970 to 2261. */
int timestamp_parse(const char *text, int64_t *time_ns);

/*
 * What a person types, as for coredumpctl: "2012-11-23 11:12:13" (the date, the seconds or the
 * whole time may be left out; local unless "UTC", "Z" or an offset follows), "now", "today",
 * "yesterday", "tomorrow", "11min ago", "-1h 30min", "+5s" and "@1395716396".
 */
int timestamp_parse_typed(const char *text, int64_t now_us, int64_t *time_us);
