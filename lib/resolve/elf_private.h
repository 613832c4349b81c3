/*
 * What the files behind elf_file.h, symbolize.h and unwind.h share. Opening a file reads only its
 * program headers; each other part is built on first use by the file named beside it.
 */
#pragma once

#include <elfutils/libdw.h>

#include "lib/base/vec.h"
#include "lib/resolve/elf_file.h"
#include "lib/resolve/elf_image.h"

struct elf_file {
	struct elf_image *image;
	struct file_opener opener;
	enum cpu_kind cpu;
	bool position_independent;
	VEC(GElf_Phdr) segments; /* the loaded ones */
	uint64_t start, end;
	uint64_t eh_frame_hdr; /* its address, or 0 */
	struct bytes dynamic;
	struct bytes dynamic_strings;

	struct debug_files *debug_files; /* elf_debug.c */
	struct symbol_tables *symbols;	 /* elf_symtab.c */
	struct relocations *relocations; /* elf_pointer.c */
	struct call_frames *call_frames; /* elf_frames.c */
	struct dwarf_index *dwarf_index; /* dwarf_scopes.c */
	struct body_cache *body_cache;	 /* body_cache.c */
};

void debug_files_free(struct debug_files *files);
void symbol_tables_free(struct symbol_tables *tables);
void relocations_free(struct relocations *relocations);
void call_frames_free(struct call_frames *frames);
void body_cache_free(struct body_cache *cache);
void dwarf_index_free(struct dwarf_index *index);

/* From `address` to the end of its segment. */
struct bytes elf_loaded_bytes(const struct elf_file *file, uint64_t address);

/* The value of a dynamic tag, or 0; and the bytes from the address that it holds. */
uint64_t elf_dynamic_value(const struct elf_file *file, int64_t tag);
struct bytes elf_dynamic_bytes(const struct elf_file *file, int64_t tag);

/* Each is NULL if there is none, and belongs to the file. */
struct elf_image *elf_debug_image(struct elf_file *file);
struct elf_image *elf_mini_debug_image(struct elf_file *file);
Dwarf *elf_dwarf(struct elf_file *file);

/* The row of call frame information for `address`, or NULL. The caller frees it. */
Dwarf_Frame *elf_frame_at(struct elf_file *file, uint64_t address);

/* The range of the .eh_frame entry that covers `address`. */
bool elf_frame_range(struct elf_file *file, uint64_t address, uint64_t *start, uint64_t *end);
