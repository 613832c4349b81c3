/* Reading a report without trusting it: a missing key and a wrong type give the same answer. */
#pragma once

#include <jansson.h>
#include <stdbool.h>
#include <stdint.h>
#include <string.h>

#include "lib/base/timestamp.h"

/* Declares `json_t *ITEM` and ITEM_index, for each element of the array under `key`. */
/* NOLINTBEGIN(bugprone-macro-parentheses) */
#define field_for_each(item, object, key)                                                          \
	for (size_t item##_index = 0, item##_once = 1; item##_once; item##_once = 0)               \
		for (json_t * item; (item = field_item(object, key, item##_index)); item##_index++)
/* NOLINTEND(bugprone-macro-parentheses) */

/* NULL unless it is a string with something in it. */
static inline const char *field_text(const json_t *object, const char *key)
{
	const char *text = json_string_value(json_object_get(object, key));

	return text && text[0] ? text : NULL;
}

static inline const char *field_text_or(const json_t *object, const char *key, const char *fallback)
{
	const char *text = field_text(object, key);

	return text ? text : fallback;
}

static inline bool field_is(const json_t *object, const char *key, const char *text)
{
	return strcmp(field_text_or(object, key, ""), text) == 0;
}

static inline long long field_number(const json_t *object, const char *key)
{
	return json_integer_value(json_object_get(object, key));
}

static inline bool field_true(const json_t *object, const char *key)
{
	return json_is_true(json_object_get(object, key));
}

static inline size_t field_count(const json_t *object, const char *key)
{
	return json_array_size(json_object_get(object, key));
}

static inline json_t *field_item(const json_t *object, const char *key, size_t index)
{
	return json_array_get(json_object_get(object, key), index);
}

/* Since the epoch; 0 if unknown. */
static inline int64_t field_time_ns(const json_t *object, const char *key)
{
	int64_t time_ns = 0;

	timestamp_parse(field_text(object, key), &time_ns);
	return time_ns;
}

static inline bool field_has_flag(const json_t *event, const char *name)
{
	field_for_each(flag, event, "flags")
		if (json_is_string(flag) && strcmp(json_string_value(flag), name) == 0)
			return true;
	return false;
}
