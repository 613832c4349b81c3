/* Growable arrays. A push may move the items, so keep indexes across one, not pointers. */
#pragma once

#include <string.h>

#include "lib/base/alloc.h"
#include "lib/model/vec.h"

/* Appends a zeroed item and returns its address. */
#define vec_push(vec)                                                                              \
	({                                                                                         \
		__typeof__(vec) grown_ = (vec);                                                    \
		if (grown_->count == grown_->capacity) {                                           \
			grown_->capacity = grown_->capacity ? 2 * grown_->capacity : 4;            \
			grown_->items = xreallocarray(grown_->items, grown_->capacity,             \
						      sizeof(*grown_->items));                     \
		}                                                                                  \
		(__typeof__(grown_->items))memset(&grown_->items[grown_->count++], 0,              \
						  sizeof(*grown_->items));                         \
	})

#define vec_for_each(item, vec)                                                                    \
	for (__typeof__(*(vec)->items) *(item) = (vec)->items;                                     \
	     (item) && (item) < (vec)->items + (vec)->count; (item)++)

/* Removes one item and keeps the order of the rest. */
#define vec_remove(vec, index)                                                                     \
	({                                                                                         \
		size_t removed_ = (index);                                                         \
		(vec)->count--;                                                                    \
		memmove(&(vec)->items[removed_], &(vec)->items[removed_ + 1],                      \
			((vec)->count - removed_) * sizeof(*(vec)->items));                        \
	})

#define vec_sort(vec, compare)                                                                     \
	((vec)->count ? qsort((vec)->items, (vec)->count, sizeof(*(vec)->items), compare) : (void)0)

/* Frees the array, not what its items own. */
#define vec_free(vec)                                                                              \
	({                                                                                         \
		free((vec)->items);                                                                \
		memset((vec), 0, sizeof(*(vec)));                                                  \
	})

static inline void string_vec_add(string_vec *strings, const char *text)
{
	*vec_push(strings) = xstrdup(text);
}

static inline void string_vec_free(string_vec *strings)
{
	vec_for_each(text, strings)
		free(*text);
	vec_free(strings);
}
