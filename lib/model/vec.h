/* The shape of every array in the model. lib/base/vec.h has the operations. */
#pragma once

#include <stddef.h>

/* Zeroed is empty. The vector owns `items`. */
#define VEC(type)                                                                                  \
	struct {                                                                                   \
		__typeof__(type) *items;                                                           \
		size_t count;                                                                      \
		size_t capacity;                                                                   \
	}

typedef VEC(char *) string_vec;
