/*
 * The model's structs described as data, so that one table drives encoding, decoding, checking and
 * freeing. Private to lib/snapshot.
 */
#pragma once

#include <string.h>

#include "lib/model/snapshot.h"

enum shape_kind {
	SHAPE_BOOL,
	SHAPE_UNSIGNED,
	SHAPE_SIGNED,
	SHAPE_WORD,  /* an address or a register, in hexadecimal */
	SHAPE_INDEX, /* defaults to NO_INDEX */
	SHAPE_ENUM,
	SHAPE_FLAGS,
	SHAPE_STRING,
	SHAPE_ID,
	SHAPE_MEMORY,
	SHAPE_STRUCT,
};

enum index_target {
	INDEX_TYPE,
	INDEX_PROBE,
	INDEX_STACK,
	INDEX_OBJECT,
	INDEX_EVENT, /* of the object that holds it */
	INDEX_TARGET_COUNT,
};

struct member;

struct shape {
	enum shape_kind kind;
	size_t size;
	const struct member *members;
	const char *const *names; /* of an enum's values, or of the flags' bits */
	size_t count;		  /* of members or names */
	enum index_target target;
	bool required; /* an index that may not be NO_INDEX */
};

struct member {
	const char *key;
	size_t offset;
	const struct shape *shape; /* of each item, if there are several */
	bool is_vec;
	size_t length; /* of a fixed array */
};

extern const struct shape snapshot_shape, record_shape, catalog_shape, object_shape;

/* Any VEC(). Copied in and out, since it may not alias the real one. */
struct any_vec {
	char *items;
	size_t count;
	size_t capacity;
};

/* The items of a member of `owner`, however many it has. */
static inline struct any_vec member_items(const struct member *member, const void *owner)
{
	struct any_vec vec = { .items = (char *)owner + member->offset,
			       .count = member->length ? member->length : 1 };

	if (member->is_vec)
		memcpy(&vec, (const char *)owner + member->offset, sizeof(vec));
	return vec;
}

/* Whether this much JSON is within the limits that keep its parsed form a modest size. */
bool snapshot_json_fits(const char *text, size_t size);
