/*
 * An intrusive hash table of 64-bit keys, which may repeat. Zeroed is empty. It owns no node.
 *
 * It grows and shrinks a bucket at a time (linear hashing). uthash rehashes everything at once,
 * which would stall the thread that drains the rings, and its handle is 56 bytes against 16.
 */
#pragma once

#include "daemon/history/account.h"

/* The first member of whatever is kept in a table. */
struct table_node {
	struct table_node *next;
	uint64_t key;
};

struct table {
	struct table_node **buckets;
	size_t capacity; /* allocated buckets */
	size_t used;	 /* buckets in use: more than half of mask + 1 */
	size_t mask;
	size_t count;
};

static inline uint64_t table_mix(uint64_t key)
{
	key *= 0x9e3779b97f4a7c15;
	key ^= key >> 32;
	key *= 0xd6e8feb86659fd93;
	return key ^ key >> 32;
}

static inline struct table_node **table_bucket(const struct table *table, uint64_t key)
{
	size_t index = table_mix(key) & table->mask;

	return &table->buckets[index < table->used ? index : index & table->mask >> 1];
}

/* The first node with this key, from `node` on. */
static inline void *table_match(struct table_node *node, uint64_t key)
{
	while (node && node->key != key)
		node = node->next;
	return node;
}

static inline void *table_find(const struct table *table, uint64_t key)
{
	return table->count ? table_match(*table_bucket(table, key), key) : NULL;
}

void table_add(struct table *table, struct account *account, struct table_node *node);

/* Removing the last node frees the table's own memory. */
void table_remove(struct table *table, struct account *account, struct table_node *node);
