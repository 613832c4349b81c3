/* Asking the observers that are running on a database. */
#pragma once

#include <jansson.h>

#include "lib/base/error.h"

/*
 * Sends the request to each in turn, and appends each reply to the array `replies`. With `until`,
 * it stops at the first reply that has that key. That none is running is no error.
 */
int observers_ask(const char *db_path, const char *request, const char *until, json_t *replies,
		  struct error *error);
