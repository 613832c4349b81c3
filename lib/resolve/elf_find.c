/*
 * From names to symbols. Demangling every symbol of a large library takes seconds, so each must
 * first pass three sieves on its mangled text: how its first identifier begins and how long it is,
 * its leading identifiers, and the last identifier of the name that is wanted.
 */
#include <ctype.h>

#include "lib/resolve/elf_symtab.h"
#include "lib/resolve/symbol_name.h"

#define PREFETCH_DISTANCE 16

/* Only the best kind of match for a name is kept: a static function may share a public name. */
enum match {
	MATCH_NONE,
	MATCH_DEMANGLED,
	MATCH_LOCAL,
	MATCH_EXPORTED,
};

struct query {
	char *name;	     /* canonical, without its version */
	const char *version; /* NULL: the default one */
	char *last_word;     /* NULL if the mangled name may not spell it out */
	struct name_path path;
	bool has_parameters, has_templates, is_operator;
	enum match best;
	symbol_vec matches;
};

struct search {
	struct elf_file *file;
	VEC(struct query) queries;
	uint64_t first_lengths[256]; /* by the first byte of a query's path, a bit for its length */
};

static uint64_t *sieve_slot(struct search *search, const struct name_path *path, uint64_t *bit)
{
	*bit = UINT64_C(1) << (path->count ? path->pieces[0].length % 64 : 0);
	return &search->first_lengths[path->count ? (uint8_t)path->pieces[0].at[0] : 0];
}

static char *last_word_of(const char *name)
{
	CLEANUP(free) char *plain = name_canonical(name, false);
	char *word = plain;

	/* Both are abbreviated when mangled. */
	if (strstr(plain, "operator") || strstr(plain, "std::"))
		return NULL;
	plain[strcspn(plain, "(")] = '\0';
	for (char *at = plain; *at; at++)
		if (strchr(":~ ", *at))
			word = at + 1;
	return xstrdup(word);
}

static void add_query(struct search *search, const char *name)
{
	struct query *query = vec_push(&search->queries);
	const char *version = strchrnul(name, '@');
	CLEANUP(free) char *bare = xstrndup(name, version - name);
	uint64_t bit;

	query->name = name_canonical(bare + strspn(bare, ":"), true);
	query->version = *version ? version + strspn(version, "@") : NULL;
	query->last_word = last_word_of(query->name);
	query->has_parameters = name_has_parameters(query->name);
	query->has_templates = name_has_templates(query->name);
	query->is_operator = strncmp(query->name, "operator", strlen("operator")) == 0;
	if (symbol_is_mangled(query->name))
		name_path_of_symbol(query->name, &query->path);
	else
		name_path_of_canonical(query->name, &query->path);

	uint64_t *slot = sieve_slot(search, &query->path, &bit);

	*slot |= bit;
}

static bool matches_demangled(const struct query *query, const char *name)
{
	if (!symbol_is_mangled(name) || symbol_is_mangled(query->name))
		return false;
	/* With no path it is a global operator, or else a vtable, a thunk or a local name. */
	if (!query->path.count && query->is_operator != !!islower((unsigned char)name[2]))
		return false;
	if (query->last_word && !strstr(name, query->last_word))
		return false;

	CLEANUP(free) char *demangled = symbol_demangle(name, query->has_parameters);
	CLEANUP(free) char *canonical = name_canonical(demangled, query->has_templates);

	return strcmp(canonical, query->name) == 0;
}

static enum match match_name(const struct query *query, const struct symbol *symbol)
{
	size_t length = strlen(query->name);

	if (strncmp(symbol->name, query->name, length) == 0 &&
	    symbol_stem_length(symbol->name) == length)
		return symbol->is_exported ? MATCH_EXPORTED : MATCH_LOCAL;
	return matches_demangled(query, symbol->name) ? MATCH_DEMANGLED : MATCH_NONE;
}

static void consider(const struct search *search, struct query *query,
		     const struct symbol_table *table, size_t index)
{
	struct symbol symbol = symbol_table_get(table, index);
	enum match match = match_name(query, &symbol);

	if (!match || match < query->best || symbol_is_clone(symbol.name))
		return;
	if (query->version
		    ? strcmp(symbol_table_version(search->file, table, index), query->version) != 0
		    : symbol_table_is_superseded(table, index))
		return;
	if (match > query->best)
		query->matches.count = 0;
	query->best = match;
	*vec_push(&query->matches) = symbol;
}

static void search_table(struct search *search, const struct symbol_table *table)
{
	for (size_t i = 0; i < table->count; i++) {
		struct name_path path;
		uint64_t bit;

		if (i + PREFETCH_DISTANCE < table->count)
			__builtin_prefetch(strings_at(
				table->names, table->entries[i + PREFETCH_DISTANCE].st_name));
		if (!symbol_entry_is_defined(&table->entries[i]))
			continue;
		name_path_of_symbol(strings_at(table->names, table->entries[i].st_name), &path);

		const uint64_t *slot = sieve_slot(search, &path, &bit);

		if (!(*slot & bit))
			continue;
		vec_for_each(query, &search->queries)
			if (name_paths_agree(&query->path, &path))
				consider(search, query, table, i);
	}
}

static int by_address_exported_first(const void *left, const void *right)
{
	const struct symbol *a = left;
	const struct symbol *b = right;

	if (a->address != b->address)
		return a->address < b->address ? -1 : 1;
	return (b->is_exported - a->is_exported) ?: strcmp(a->name, b->name);
}

static void finish_query(struct query *query, symbol_vec *found)
{
	vec_sort(&query->matches, by_address_exported_first);
	vec_for_each(symbol, &query->matches)
		if (symbol == query->matches.items || symbol->address != symbol[-1].address)
			*vec_push(found) = *symbol;
	vec_free(&query->matches);
	free(query->name);
	free(query->last_word);
}

void elf_file_find_symbols(struct elf_file *file, const char *const *names, size_t count,
			   symbol_vec *found)
{
	struct search search = { .file = file };

	if (!count)
		return;
	for (size_t i = 0; i < count; i++)
		add_query(&search, names[i]);

	const struct symbol_tables *tables = elf_symbol_tables(file);

	for (size_t i = 0; i < tables->count; i++)
		search_table(&search, &tables->items[i]);
	for (size_t i = 0; i < count; i++)
		finish_query(&search.queries.items[i], &found[i]);
	vec_free(&search.queries);
}
