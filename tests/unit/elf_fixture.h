/* The files that programs/elf/build makes. Each helper fails the running test if it cannot deliver.
 */
#pragma once

#include "lib/resolve/elf_file.h"

/* The caller frees each result. */
char *elf_fixture_path(const char *name);
char *elf_fixture_read(const char *name, size_t *size);

struct elf_file *elf_fixture_open(const char *name, const struct file_opener *opener);

#define FIXTURE(variable, name)                                                                    \
	CLEANUP(elf_file_close) struct elf_file *(variable) = elf_fixture_open(name, NULL)

/* NULL if the bytes are refused. */
struct elf_file *elf_fixture_from_bytes(const void *bytes, size_t size);

size_t elf_fixture_count(struct elf_file *file, const char *name);

/* The one definition of `name`. */
struct symbol elf_fixture_symbol(struct elf_file *file, const char *name);
