/*
 * From an address to the symbol that covers it. Sorting a large table would take longer than the
 * rest of a report, so one pass chains the symbols into buckets by the address they start at.
 */
#include <errno.h>

#include "lib/resolve/elf_symtab.h"

#define SYMBOLS_PER_BUCKET 4

struct bucket {
	uint64_t reach; /* the highest end of any symbol in this bucket or an earlier one */
	uint32_t first; /* 0 ends a chain: no table uses its first entry */
};

struct symbol_buckets {
	unsigned int shift;
	uint32_t *next; /* for each symbol; follows the buckets */
	struct bucket items[];
};

struct candidate {
	struct symbol symbol;
	bool superseded;
};

/* One with no size covers its own address alone. */
static uint64_t extent(const Elf64_Sym *entry)
{
	return entry->st_size ? entry->st_size : 1;
}

static bool lies_within(const struct elf_file *file, const Elf64_Sym *entry)
{
	return entry->st_value >= file->start && entry->st_value < file->end &&
	       extent(entry) <= file->end - entry->st_value;
}

static struct symbol_buckets *fill_buckets(const struct elf_file *file,
					   const struct symbol_table *table)
{
	size_t count = table->count / SYMBOLS_PER_BUCKET + 2;
	struct symbol_buckets *buckets =
		xcalloc(1, sizeof(*buckets) + count * sizeof(struct bucket) +
				   table->count * sizeof(uint32_t));

	buckets->next = (uint32_t *)&buckets->items[count];
	while ((file->end - file->start) >> buckets->shift >= count)
		buckets->shift++;

	for (uint32_t i = 1; i < table->count; i++) {
		const Elf64_Sym *entry = &table->entries[i];

		if (!symbol_entry_is_defined(entry) || !lies_within(file, entry))
			continue;

		struct bucket *bucket =
			&buckets->items[(entry->st_value - file->start) >> buckets->shift];

		buckets->next[i] = bucket->first;
		bucket->first = i;
		if (entry->st_value + extent(entry) > bucket->reach)
			bucket->reach = entry->st_value + extent(entry);
	}
	for (size_t i = 1; i < count; i++)
		if (buckets->items[i].reach < buckets->items[i - 1].reach)
			buckets->items[i].reach = buckets->items[i - 1].reach;
	return buckets;
}

static int order(uint64_t a, uint64_t b)
{
	return (a > b) - (a < b);
}

/*
 * Negative if `a` is the better answer: the innermost symbol, and among aliases the one that
 * callers write, such as free before cfree and __libc_free, and raise before gsignal.
 */
static int compare_candidates(const struct candidate *a, const struct candidate *b)
{
	const struct symbol *x = &a->symbol;
	const struct symbol *y = &b->symbol;
	const int criteria[] = {
		order(!x->size, !y->size),
		order(y->address, x->address),
		order(a->superseded, b->superseded),
		order(y->is_exported, x->is_exported),
		order(strspn(x->name, "_"), strspn(y->name, "_")),
		order(strlen(x->name), strlen(y->name)),
	};

	for (size_t i = 0; i < ARRAY_SIZE(criteria); i++)
		if (criteria[i])
			return criteria[i];
	return strcmp(x->name, y->name);
}

static void search_chain(const struct symbol_table *table, uint32_t first, uint64_t address,
			 struct candidate *best)
{
	for (uint32_t i = first; i; i = table->buckets->next[i]) {
		if (address - table->entries[i].st_value >= extent(&table->entries[i]))
			continue;

		struct candidate found = { symbol_table_get(table, i),
					   symbol_table_is_superseded(table, i) };

		if (*found.symbol.name &&
		    (!best->symbol.name || compare_candidates(&found, best) < 0))
			*best = found;
	}
}

static bool find_covering(struct elf_file *file, uint64_t address, struct symbol *symbol)
{
	struct candidate best = { 0 };

	if (address < file->start || address >= file->end)
		return false;

	struct symbol_tables *tables = elf_symbol_tables(file);

	for (size_t t = 0; t < tables->count; t++) {
		struct symbol_table *table = &tables->items[t];

		if (!table->buckets)
			table->buckets = fill_buckets(file, table);

		const struct bucket *buckets = table->buckets->items;
		size_t end = ((address - file->start) >> table->buckets->shift) + 1;

		for (; end && buckets[end - 1].reach > address; end--)
			search_chain(table, buckets[end - 1].first, address, &best);
	}
	if (best.symbol.name)
		*symbol = best.symbol;
	return best.symbol.name;
}

int elf_file_symbol_at(struct elf_file *file, uint64_t address, struct symbol *symbol)
{
	struct symbol found;
	uint64_t start;
	uint64_t end;

	if (find_covering(file, address, symbol))
		return 0;
	if (!elf_frame_range(file, address, &start, &end))
		return -ENOENT;

	/*
	 * Assembly often leaves a function's size out, and then its call frame entry gives it. That
	 * of a signal trampoline starts one byte early.
	 */
	if (!find_covering(file, start, &found) && !find_covering(file, start + 1, &found))
		return -ENOENT;
	if (found.size || !found.is_function)
		return -ENOENT;
	*symbol = found;
	return 0;
}

int elf_file_function_at(struct elf_file *file, uint64_t address, uint64_t *start, uint64_t *end)
{
	struct symbol symbol;

	if (elf_frame_range(file, address, start, end))
		return 0;
	if (!find_covering(file, address, &symbol) || !symbol.is_function || !symbol.size)
		return -ENOENT;
	*start = symbol.address;
	*end = symbol.address + symbol.size;
	return 0;
}
