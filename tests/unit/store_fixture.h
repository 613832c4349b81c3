/* A database in a folder of its own, and small reports to put in it. */
#pragma once

#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#include "lib/store/db.h"

#define EPOCH_S INT64_C(1776000000)
#define SECOND_US INT64_C(1000000)

struct scratch {
	char folder[64];
	char path[80];
	struct store *store; /* open for writing */
	struct error error;
};

int scratch_setup(void **state);
int scratch_teardown(void **state);
#define scratch_test(name) cmocka_unit_test_setup_teardown(name, scratch_setup, scratch_teardown)

/* Closes the store and returns what opening it again does. */
int scratch_reopen(struct scratch *scratch, enum store_access access);

/* Its uuid, its pid and its seconds since EPOCH_S are all `serial`. */
json_t *scratch_report(int serial, const char *signature);

/* Stores a report, frees it and returns its id. */
int64_t scratch_add(struct scratch *scratch, json_t *report);

/* An array of what matches. */
json_t *scratch_find(struct scratch *scratch, struct store_filter filter);

int64_t scratch_number(struct scratch *scratch, const char *sql);
