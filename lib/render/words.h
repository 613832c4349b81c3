/* Numbers, times and frames as a person reads them. Short results come back by value. */
#pragma once

#include <jansson.h>
#include <stdbool.h>
#include <stdint.h>

struct word {
	char text[48];
};

struct word words_count(long long count);      /* "18,204" */
struct word words_times(long long count);      /* "once", "twice", "6 times" */
struct word words_duration(int64_t length_ns); /* "212 µs", "94.2 s", "7 days" */
struct word words_date(int64_t time_ns);       /* "2026-04-14 03:12:09"; in UTC */

/* "-212 µs", "0" or "+41 ms"; "?" if either time is unknown, which is 0. */
struct word words_relative(int64_t time_ns, int64_t origin_ns);

static inline const char *words_plural(long long count)
{
	return count == 1 ? "" : "s";
}

/* The caller frees each of the following. */

/* "USE AFTER DESTROY" for "use-after-destroy". */
char *words_shouted(const char *kind);

/* A function's name; a long one loses its template arguments and parameters. */
char *words_short_name(const char *name);

/* "model.c:171", or else "libx.so+0x1a2b", or else the address. Base names unless `whole`. */
char *words_place(const json_t *frame, bool whole);

/* The strings of an array, with `separator` between them. */
char *words_joined(const json_t *strings, const char *separator);
