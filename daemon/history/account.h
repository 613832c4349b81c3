/*
 * Heap memory that is counted as the allocator counts it, headers and rounding included. Whatever
 * is charged to an account is charged to its parent too. Callers remember their sizes.
 */
#pragma once

#include <stddef.h>
#include <stdint.h>

struct account {
	uint64_t bytes;
	struct account *parent;
};

void *account_alloc(struct account *account, size_t size); /* zeroed */
void *account_resize(struct account *account, void *memory, size_t old_size, size_t new_size);
void account_free(struct account *account, void *memory, size_t size);

/* vec_push() and vec_free() for a counted vector. The new item is not zeroed. */
#define account_push(account, vec)                                                                 \
	({                                                                                         \
		if ((vec)->count == (vec)->capacity) {                                             \
			size_t more_ = (vec)->capacity ? 2 * (vec)->capacity : 2;                  \
			(vec)->items = account_resize(account, (vec)->items,                       \
						      (vec)->capacity * sizeof(*(vec)->items),     \
						      more_ * sizeof(*(vec)->items));              \
			(vec)->capacity = more_;                                                   \
		}                                                                                  \
		&(vec)->items[(vec)->count++];                                                     \
	})

#define account_free_vec(account, vec)                                                             \
	({                                                                                         \
		account_free(account, (vec)->items, (vec)->capacity * sizeof(*(vec)->items));      \
		(vec)->items = NULL;                                                               \
		(vec)->count = (vec)->capacity = 0;                                                \
	})
