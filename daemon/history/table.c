#include "daemon/history/table.h"

static void set_capacity(struct table *table, struct account *account, size_t capacity)
{
	const size_t bucket = sizeof(void *);

	table->buckets = (struct table_node **)account_resize(
		account, (void *)table->buckets, table->capacity * bucket, capacity * bucket);
	table->capacity = capacity;
}

static void link_node(struct table *table, struct table_node *node)
{
	struct table_node **bucket = table_bucket(table, node->key);

	node->next = *bucket;
	*bucket = node;
}

static void relink(struct table *table, struct table_node *chain)
{
	for (struct table_node *next; chain; chain = next) {
		next = chain->next;
		link_node(table, chain);
	}
}

static void split_bucket(struct table *table, struct account *account)
{
	size_t fresh = table->used++;

	if (fresh == table->capacity)
		set_capacity(table, account, fresh ? 2 * fresh : 1);
	if (fresh > table->mask)
		table->mask = 2 * table->mask + 1;
	table->buckets[fresh] = NULL;

	struct table_node **shared = &table->buckets[fresh & table->mask >> 1];
	struct table_node *chain = *shared;

	*shared = NULL;
	relink(table, chain);
}

static void merge_bucket(struct table *table, struct account *account)
{
	struct table_node *chain = table->buckets[--table->used];

	if (table->used == (table->mask >> 1) + 1)
		table->mask >>= 1;
	relink(table, chain);
	if (table->used <= table->capacity / 4)
		set_capacity(table, account, table->capacity / 2);
}

void table_add(struct table *table, struct account *account, struct table_node *node)
{
	if (table->count++ == table->used)
		split_bucket(table, account);
	link_node(table, node);
}

void table_remove(struct table *table, struct account *account, struct table_node *node)
{
	struct table_node **link = table_bucket(table, node->key);

	while (*link != node)
		link = &(*link)->next;
	*link = node->next;
	if (--table->count == 0) {
		account_free(account, (void *)table->buckets, table->capacity * sizeof(void *));
		*table = (struct table){ 0 };
	}
	while (table->used > 2 * table->count)
		merge_bucket(table, account);
}
