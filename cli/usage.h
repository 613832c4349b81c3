/* Options, and what a verb says when it is called wrongly or fails: one line, and EXIT_ERROR. */
#pragma once

#include <getopt.h>

#include "lib/base/error.h"

/* What usage_next_option() returns once it has reported an unknown option or a missing value. */
#define OPTION_BAD '?'

/* Logs "MESSAGE; see 'obsctl VERB --help'" and returns EXIT_ERROR. `verb` may be NULL. */
int usage_error(const char *verb, const char *format, ...) PRINTF_LIKE(2, 3);

/* Logs the error and returns EXIT_ERROR. */
int usage_fail(const struct error *error);

/* getopt_long() with our messages. `letters` may start with '+'; argv[0] names the verb. */
int usage_next_option(int argc, char **argv, const char *letters, const struct option *options);

/* Of a NULL-terminated list, the name that `word` is most likely a slip for, or NULL. */
const char *usage_nearest(const char *word, const char *const *names);

/* Reports that `word` is no known `what`, with the nearest name or else all of them. */
int usage_unknown(const char *verb, const char *what, const char *word, const char *const *names);
