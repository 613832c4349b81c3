/*
 * Debug files by build id alone, from folders and servers that a user has named. A folder may be
 * laid out in any way, and may hold unstripped programs as well as separate debug files. Files are
 * opened with the user's own rights, and each is opened once.
 */
#pragma once

#include "lib/base/error.h"
#include "lib/resolve/elf_file.h"

struct debug_source;

int debug_source_open(const string_vec *folders, const string_vec *urls,
		      struct debug_source **source, struct error *error);
void debug_source_close(struct debug_source *source);
DEFINE_CLEANUP(struct debug_source *, debug_source_close)

/* The file belongs to the source. NULL if there is none, or if `build_id` is not one. */
struct elf_file *debug_source_find(struct debug_source *source, const char *build_id);

/* 0, or the negative errno with which the servers failed; they are not asked again after that. */
int debug_source_server_error(const struct debug_source *source);
