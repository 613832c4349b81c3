/*
 * From an address to the DWARF entries that cover it. libdw's own look-up needs .debug_aranges,
 * which clang leaves out, and walks a whole unit each time; this indexes each unit once.
 */
#pragma once

#include "lib/resolve/elf_private.h"

#define DWARF_MAX_DEPTH 128

struct dwarf_scopes {
	Dwarf_Die unit;
	Dwarf_Die functions[DWARF_MAX_DEPTH]; /* the real function, then each one inlined into it */
	size_t count;			      /* 0 in assembly, which has lines alone */
};

bool dwarf_scopes_at(struct elf_file *file, uint64_t address, struct dwarf_scopes *scopes);

/* With its namespaces and classes. The caller frees it; NULL if it has none. */
char *dwarf_function_name(Dwarf_Die *function);
