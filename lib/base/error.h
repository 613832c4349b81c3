/*
 * Functions return 0 or a negative errno. Where an errno cannot say enough they also fill in a
 * `struct error` with one line for a person: what is wrong and what to do. Only the edge logs it.
 */
#pragma once

#include "lib/base/alloc.h"

struct error {
	char message[512];
};

/* Returns `code`, so that a failure reads `return error_set(error, -EINVAL, ...)`. NULL is fine. */
int error_set(struct error *error, int code, const char *format, ...) PRINTF_LIKE(3, 4);

/* Writes "PROGRAM: message" to stderr as one line, with control bytes made visible. */
void log_line(const char *format, ...) PRINTF_LIKE(1, 2);
