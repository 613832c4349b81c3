/*
 * The functions of a file that were read last. One report asks about the same few functions many
 * times, and an interpreter's main loop takes a tenth of a second to read.
 */
#pragma once

#include "lib/resolve/values.h"

/*
 * As body_read_around(), and values_solve() unless `values` is NULL. The results belong to the
 * file and last until the next call.
 */
int body_cache_get(struct elf_file *file, uint64_t address, const struct body **body,
		   struct values **values);
