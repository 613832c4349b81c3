/*
 * The options that choose a database and reports in it. A verb puts FILTER_OPTIONS and
 * FILTER_LETTERS among its own, and hands filters_take() every option that it does not know.
 */
#pragma once

#include "cli/usage.h"
#include "lib/store/store.h"

enum filter_option {
	FILTER_DB = 0x1000, /* clear of a verb's own codes */
	FILTER_PID,
	FILTER_ID,
	FILTER_COMM,
	FILTER_EXE,
	FILTER_CONTAINER,
	FILTER_UNIT,
	FILTER_SIGNATURE,
	FILTER_VERDICT,
	FILTER_VIOLATIONS,
};

#define FILTER_LETTERS "1n:rS:U:"

/* clang-format off */
#define FILTER_OPTIONS \
	{ "db", required_argument, NULL, FILTER_DB }, \
	{ "pid", required_argument, NULL, FILTER_PID }, \
	{ "id", required_argument, NULL, FILTER_ID }, \
	{ "comm", required_argument, NULL, FILTER_COMM }, \
	{ "exe", required_argument, NULL, FILTER_EXE }, \
	{ "container", required_argument, NULL, FILTER_CONTAINER }, \
	{ "unit", required_argument, NULL, FILTER_UNIT }, \
	{ "signature", required_argument, NULL, FILTER_SIGNATURE }, \
	{ "verdict", required_argument, NULL, FILTER_VERDICT }, \
	{ "since", required_argument, NULL, 'S' }, \
	{ "until", required_argument, NULL, 'U' }, \
	{ "reverse", no_argument, NULL, 'r' }, \
	{ "violations", no_argument, NULL, FILTER_VIOLATIONS }
/* clang-format on */

/* Zeroed is the default database and every incident. The strings point into argv. */
struct filters {
	const char *db;
	struct store_filter match;
	bool narrowed; /* some option may hide a report */
};

/* The "Filters:" part of a verb's help. */
extern const char filters_help[];

/* Returns EXIT_OK, or EXIT_ERROR once the reason has been logged; OPTION_BAD is such an error. */
int filters_take(struct filters *filters, const char *verb, int option, const char *value);

/* Call after the last option. Refuses further arguments, and a range that holds no time. */
int filters_finish(const struct filters *filters, int argc, char **argv);

const char *filters_db(const struct filters *filters);

/* Says on stderr that nothing matched, and returns EXIT_NO_MATCH. */
int filters_no_match(const struct filters *filters);
