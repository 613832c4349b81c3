/* Addresses to names and source lines. */
#pragma once

#include "lib/resolve/elf_file.h"

struct source_location {
	char *function;	   /* demangled, without parameters; NULL if unknown */
	char *file;	   /* NULL if unknown */
	unsigned int line; /* 0 if unknown */
	bool inlined;	   /* into the next location */
};

typedef VEC(struct source_location) source_location_vec;

/*
 * Appends at least one location, innermost first. Pass a return address less one, so that it falls
 * in the call.
 */
void symbolize(struct elf_file *file, uint64_t address, source_location_vec *locations);
void source_locations_free(source_location_vec *locations);
