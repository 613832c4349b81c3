/* uthash, for items whose handle is called `hh`. */
#pragma once

#include <uthash.h>

/* Empties a table and passes each item to `release`. */
#define HASH_FREE_ALL(table, release)                                                              \
	({                                                                                         \
		__typeof__(table) item_ = (table);                                                 \
		HASH_CLEAR(hh, table);                                                             \
		while (item_) {                                                                    \
			__typeof__(table) next_ = item_->hh.next;                                  \
			release(item_);                                                            \
			item_ = next_;                                                             \
		}                                                                                  \
	})

/* The loop's body must not remove the item. */
#define hash_for_each(item, table)                                                                 \
	for (__typeof__(*(table)) *(item) = (table); (item); (item) = (item)->hh.next)
