/* What the loader would leave in a pointer: function tables and the GOT are filled by relocation.
 */
#include <errno.h>

#include "lib/resolve/elf_private.h"

#ifndef DT_RELR /* glibc 2.36 */
#define DT_RELRSZ 35
#define DT_RELR 36
#endif

#define WORD sizeof(uint64_t)
#define TABLE_MAX_RELOCATIONS (UINT32_C(1) << 25)

/* A hash table over one array of relocations, which stays in the file. Links count from 1. */
struct relocation_table {
	const Elf64_Rela *entries;
	size_t count;
	uint32_t *first;
	uint32_t *next;
};

struct relocations {
	struct relocation_table plt, data;
};

static const struct relocation_types {
	uint32_t relative, absolute, got, plt;
} relocation_types[CPU_KIND_COUNT] = {
	[CPU_X86_64] = { R_X86_64_RELATIVE, R_X86_64_64, R_X86_64_GLOB_DAT, R_X86_64_JUMP_SLOT },
	[CPU_ARM64] = { R_AARCH64_RELATIVE, R_AARCH64_ABS64, R_AARCH64_GLOB_DAT,
			R_AARCH64_JUMP_SLOT },
};

void relocations_free(struct relocations *relocations)
{
	if (!relocations)
		return;
	free(relocations->plt.first);
	free(relocations->data.first);
	free(relocations);
}

static struct bytes dynamic_table(const struct elf_file *file, int64_t tag, int64_t size_tag)
{
	return bytes_slice(elf_dynamic_bytes(file, tag), 0, elf_dynamic_value(file, size_tag));
}

static void index_table(struct relocation_table *table, struct bytes bytes)
{
	table->entries = BYTES_AS(Elf64_Rela, bytes, &table->count);
	if (table->count > TABLE_MAX_RELOCATIONS)
		table->count = 0;
	table->first = xcalloc(2 * table->count, sizeof(uint32_t));
	table->next = table->first + table->count;
	for (uint32_t i = 0; i < table->count; i++) {
		uint32_t *first = &table->first[table->entries[i].r_offset / WORD % table->count];

		table->next[i] = *first;
		*first = i + 1;
	}
}

static const Elf64_Rela *search_table(struct relocation_table *table, struct bytes bytes,
				      uint64_t address)
{
	if (!table->first)
		index_table(table, bytes);
	if (!table->count)
		return NULL;
	for (uint32_t i = table->first[address / WORD % table->count]; i; i = table->next[i - 1])
		if (table->entries[i - 1].r_offset == address)
			return &table->entries[i - 1];
	return NULL;
}

static const Elf64_Rela *relocation_at(struct elf_file *file, uint64_t address)
{
	if (!file->relocations)
		file->relocations = xnew(struct relocations);

	const Elf64_Rela *found = search_table(
		&file->relocations->plt, dynamic_table(file, DT_JMPREL, DT_PLTRELSZ), address);

	if (found)
		return found;
	return search_table(&file->relocations->data, dynamic_table(file, DT_RELA, DT_RELASZ),
			    address);
}

/* An even entry is an address; an odd one is a bitmap of the 63 words that follow. */
static bool has_packed_relocation(const struct elf_file *file, uint64_t address)
{
	size_t count;
	const uint64_t *entries =
		BYTES_AS(uint64_t, dynamic_table(file, DT_RELR, DT_RELRSZ), &count);
	uint64_t next = 0;

	for (size_t i = 0; i < count; i++) {
		uint64_t distance = address - next;

		if (!(entries[i] & 1)) {
			if (entries[i] == address)
				return true;
			next = entries[i] + WORD;
		} else if (distance < 63 * WORD && distance % WORD == 0 &&
			   (entries[i] >> (distance / WORD + 1) & 1)) {
			return true;
		} else {
			next += 63 * WORD;
		}
	}
	return false;
}

static void apply(const struct elf_file *file, const Elf64_Rela *relocation, uint64_t *target,
		  const char **symbol)
{
	const struct relocation_types *types = &relocation_types[file->cpu];
	uint32_t type = ELF64_R_TYPE(relocation->r_info);
	uint64_t index = ELF64_R_SYM(relocation->r_info);
	Elf64_Sym entry;

	if (type == types->relative)
		*target = relocation->r_addend;
	if (!index || (type != types->absolute && type != types->got && type != types->plt) ||
	    !bytes_read(elf_dynamic_bytes(file, DT_SYMTAB), index * sizeof(entry), &entry,
			sizeof(entry)))
		return;

	const char *name = strings_at(file->dynamic_strings, entry.st_name);

	*symbol = *name ? name : NULL;
	/* An IFUNC's value is its resolver, not the function that the resolver will choose. */
	if (entry.st_shndx != SHN_UNDEF && ELF64_ST_TYPE(entry.st_info) != STT_GNU_IFUNC)
		*target = entry.st_value + relocation->r_addend;
}

int elf_file_pointer(struct elf_file *file, uint64_t address, uint64_t *target, const char **symbol)
{
	const Elf64_Rela *relocation = relocation_at(file, address);
	const char *name = NULL;
	uint64_t value = 0;

	if (relocation)
		apply(file, relocation, &value, &name);
	else if (!bytes_read(elf_loaded_bytes(file, address), 0, &value, sizeof(value)))
		return -ENOENT;
	else if (file->position_independent && !has_packed_relocation(file, address))
		value = 0;

	*target = value >= file->start && value < file->end ? value : 0;
	if (symbol)
		*symbol = name;
	return 0;
}
