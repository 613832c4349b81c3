/*
 * A file's symbol tables, read in place: a large library has most of a million symbols and a
 * hundred megabytes of names, so nothing is copied and a name is touched only when it is needed.
 */
#pragma once

#include "lib/resolve/elf_private.h"

struct symbol_table {
	const Elf64_Sym *entries;
	size_t count;
	struct bytes names;
	bool is_dynamic;
	const Elf64_Versym *versions;
	size_t version_count;
	struct symbol_buckets *buckets; /* elf_symbol_at.c; one allocation */
};

/* .dynsym first; then the .symtab of the file, its debug file or its .gnu_debugdata. */
struct symbol_tables {
	struct symbol_table items[2];
	size_t count;
};

struct symbol_tables *elf_symbol_tables(struct elf_file *file);

/* Whether it is a function or data that this file defines. */
static inline bool symbol_entry_is_defined(const Elf64_Sym *entry)
{
	unsigned int type = ELF64_ST_TYPE(entry->st_info);

	return (type == STT_FUNC || type == STT_OBJECT || type == STT_GNU_IFUNC) &&
	       entry->st_shndx != SHN_UNDEF && entry->st_shndx != SHN_ABS && entry->st_name;
}

struct symbol symbol_table_get(const struct symbol_table *table, size_t index);

/* Whether it is a version kept for old programs, to which a plain name does not bind. */
bool symbol_table_is_superseded(const struct symbol_table *table, size_t index);

/* The name of its version, or "". */
const char *symbol_table_version(const struct elf_file *file, const struct symbol_table *table,
				 size_t index);
