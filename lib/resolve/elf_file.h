/*
 * One ELF file and its separate debug information. The file is untrusted: the daemon uses this
 * only in a sandboxed child. An "address" is the file's own virtual address, before any load bias.
 * Strings and bytes that are returned live as long as the file. Not thread-safe.
 */
#pragma once

#include "lib/base/alloc.h"
#include "lib/model/cpu.h"
#include "lib/model/vec.h"

struct elf_file;

/* Opens a candidate debug file by absolute path. Returns a descriptor or a negative errno. */
struct file_opener {
	int (*open)(void *context, const char *path);
	void *context;
};

/* For tools that run with the user's own rights. */
extern const struct file_opener plain_file_opener;

/*
 * Duplicates `fd`. `path` says where to look for debug files, which are opened when first needed;
 * with no `opener` there are none. -ENOEXEC unless it is an x86-64 or arm64 program or library, or
 * the debug file of one.
 */
int elf_file_open(int fd, const char *path, const struct file_opener *opener,
		  struct elf_file **file);
void elf_file_close(struct elf_file *file);
DEFINE_CLEANUP(struct elf_file *, elf_file_close)

enum cpu_kind elf_file_cpu(const struct elf_file *file);
const char *elf_file_build_id(const struct elf_file *file); /* hexadecimal, or NULL */

/* The lowest and highest address that loading it occupies. */
void elf_file_span(const struct elf_file *file, uint64_t *start, uint64_t *end);

/* Executable segments win where two segments share a page. */
int elf_file_address_of(const struct elf_file *file, uint64_t offset, uint64_t *address);
int elf_file_offset_of(const struct elf_file *file, uint64_t address, uint64_t *offset);

/* The load bias of an executable mapping that puts the page-aligned `offset` at `start`. */
int elf_file_bias(const struct elf_file *file, uint64_t start, uint64_t offset, uint64_t *bias);

/* The file's bytes from `address` to the end of its segment, or NULL. */
const uint8_t *elf_file_bytes(struct elf_file *file, uint64_t address, size_t *size);

/*
 * The pointer at `address` once relocated. `target` is 0 unless this file defines it; `symbol` is
 * NULL unless the relocation names one.
 */
int elf_file_pointer(struct elf_file *file, uint64_t address, uint64_t *target,
		     const char **symbol);

struct symbol {
	const char *name; /* as in the file: mangled */
	uint64_t address;
	uint64_t size;
	bool is_function;
	bool is_indirect; /* an IFUNC: the address is that of its resolver */
	bool is_exported;
};

typedef VEC(struct symbol) symbol_vec;

/*
 * Looks all of `names` up in one pass over .dynsym, .symtab, the debug file and .gnu_debugdata,
 * and appends the definitions of names[i] to found[i], one for each address. A name is a C name
 * (the default version), name@VERSION, or a C++ name with or without its parameters. Fragments
 * such as .cold and .part never match. A C++ name without template arguments matches every
 * instance, and an exported C name hides static and C++ functions of the same name.
 */
void elf_file_find_symbols(struct elf_file *file, const char *const *names, size_t count,
			   symbol_vec *found);

/* The function or data symbol that covers `address`. */
int elf_file_symbol_at(struct elf_file *file, uint64_t address, struct symbol *symbol);

/* Appends every defined function symbol, aliases included, in order of address. */
void elf_file_list_functions(struct elf_file *file, symbol_vec *functions);

/* The range of the call frame entry that covers `address`, else that of the symbol. */
int elf_file_function_at(struct elf_file *file, uint64_t address, uint64_t *start, uint64_t *end);

/* The caller frees the result, which is a copy of `name` if that is not mangled. */
char *symbol_demangle(const char *name, bool with_parameters);
