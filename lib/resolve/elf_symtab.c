#include "lib/resolve/elf_symtab.h"

#define VERSION_HIDDEN 0x8000
#define TABLE_MAX_SYMBOLS (UINT32_C(1) << 25)

/* Only the hash table says how long .dynsym is: it ends with the last chain. */
static size_t count_by_gnu_hash(struct bytes table)
{
	size_t size;
	const uint32_t *words = BYTES_AS(uint32_t, table, &size);

	if (size < 4)
		return 0;

	size_t first_hashed = words[1];
	size_t buckets = 4 + 2 * (size_t)words[2];
	size_t chains = buckets + words[0];
	size_t last = 0;

	for (size_t i = buckets; i < chains && i < size; i++)
		last = words[i] > last ? words[i] : last;
	if (last < first_hashed)
		return 0;
	while (chains + last - first_hashed < size && !(words[chains + last - first_hashed] & 1))
		last++;
	return last + 1;
}

static size_t count_dynamic_symbols(const struct elf_file *file)
{
	uint32_t count;

	if (bytes_read(elf_dynamic_bytes(file, DT_HASH), sizeof(count), &count, sizeof(count)))
		return count;
	return count_by_gnu_hash(elf_dynamic_bytes(file, DT_GNU_HASH));
}

static bool add_table(struct symbol_tables *tables, struct symbol_table table, struct bytes entries)
{
	table.entries = BYTES_AS(Elf64_Sym, entries, &table.count);
	if (!table.count || table.count > TABLE_MAX_SYMBOLS)
		return false;
	tables->items[tables->count++] = table;
	return true;
}

static void add_dynsym(struct symbol_tables *tables, const struct elf_file *file)
{
	struct symbol_table table = { .names = file->dynamic_strings, .is_dynamic = true };
	size_t size = count_dynamic_symbols(file) * sizeof(Elf64_Sym);

	table.versions =
		BYTES_AS(Elf64_Versym, elf_dynamic_bytes(file, DT_VERSYM), &table.version_count);
	add_table(tables, table, bytes_slice(elf_dynamic_bytes(file, DT_SYMTAB), 0, size));
}

static bool add_symtab(struct symbol_tables *tables, const struct elf_image *image)
{
	struct symbol_table table = { 0 };
	GElf_Shdr entries;
	GElf_Shdr names;

	if (!image || !elf_image_section(image, ".symtab", &entries) ||
	    !gelf_getshdr(elf_getscn(image->elf, entries.sh_link), &names))
		return false;
	table.names = bytes_as_strings(elf_image_section_bytes(image, &names));
	return add_table(tables, table, elf_image_section_bytes(image, &entries));
}

struct symbol_tables *elf_symbol_tables(struct elf_file *file)
{
	if (file->symbols)
		return file->symbols;
	file->symbols = xnew(struct symbol_tables);
	add_dynsym(file->symbols, file);
	if (!add_symtab(file->symbols, file->image) &&
	    !add_symtab(file->symbols, elf_debug_image(file)))
		add_symtab(file->symbols, elf_mini_debug_image(file));
	return file->symbols;
}

void symbol_tables_free(struct symbol_tables *tables)
{
	for (size_t i = 0; tables && i < tables->count; i++)
		free(tables->items[i].buckets);
	free(tables);
}

struct symbol symbol_table_get(const struct symbol_table *table, size_t index)
{
	const Elf64_Sym *entry = &table->entries[index];

	return (struct symbol){
		.name = strings_at(table->names, entry->st_name),
		.address = entry->st_value,
		.size = entry->st_size,
		.is_function = ELF64_ST_TYPE(entry->st_info) != STT_OBJECT,
		.is_indirect = ELF64_ST_TYPE(entry->st_info) == STT_GNU_IFUNC,
		.is_exported = table->is_dynamic && ELF64_ST_BIND(entry->st_info) != STB_LOCAL,
	};
}

/* In .symtab the version is part of the name: name@@DEFAULT or name@OLDER. */
static const char *version_suffix(const struct symbol_table *table, size_t index)
{
	return strchrnul(strings_at(table->names, table->entries[index].st_name), '@');
}

bool symbol_table_is_superseded(const struct symbol_table *table, size_t index)
{
	if (index < table->version_count)
		return table->versions[index] & VERSION_HIDDEN;

	const char *suffix = version_suffix(table, index);

	return suffix[0] && suffix[1] != '@';
}

static const char *defined_version(const struct elf_file *file, unsigned int number)
{
	struct bytes definitions = elf_dynamic_bytes(file, DT_VERDEF);
	Elf64_Verdef version;
	Elf64_Verdaux name;

	for (uint64_t at = 0; bytes_read(definitions, at, &version, sizeof(version));
	     at += version.vd_next) {
		if (version.vd_ndx == number && !(version.vd_flags & VER_FLG_BASE) &&
		    bytes_read(definitions, at + version.vd_aux, &name, sizeof(name)))
			return strings_at(file->dynamic_strings, name.vda_name);
		if (!version.vd_next)
			break;
	}
	return "";
}

const char *symbol_table_version(const struct elf_file *file, const struct symbol_table *table,
				 size_t index)
{
	if (index < table->version_count)
		return defined_version(file, table->versions[index] & ~VERSION_HIDDEN);

	const char *suffix = version_suffix(table, index);

	return suffix + strspn(suffix, "@");
}

static int compare_symbols(const void *left, const void *right)
{
	const struct symbol *a = left;
	const struct symbol *b = right;

	if (a->address != b->address)
		return a->address < b->address ? -1 : 1;
	return strcmp(a->name, b->name) ?: b->is_exported - a->is_exported;
}

static bool repeats(const struct symbol *first, const struct symbol *second)
{
	size_t length = strcspn(second->name, "@");

	return first->address == second->address && strlen(first->name) == length &&
	       strncmp(first->name, second->name, length) == 0;
}

void elf_file_list_functions(struct elf_file *file, symbol_vec *functions)
{
	const struct symbol_tables *tables = elf_symbol_tables(file);
	symbol_vec all = { 0 };
	const struct symbol *previous = NULL;

	for (size_t t = 0; t < tables->count; t++) {
		const struct symbol_table *table = &tables->items[t];

		for (size_t i = 0; i < table->count; i++)
			if (symbol_entry_is_defined(&table->entries[i]))
				*vec_push(&all) = symbol_table_get(table, i);
	}
	vec_sort(&all, compare_symbols);
	vec_for_each(symbol, &all) {
		if (!symbol->is_function || (previous && repeats(previous, symbol)))
			continue;
		*vec_push(functions) = *symbol;
		previous = symbol;
	}
	vec_free(&all);
}
