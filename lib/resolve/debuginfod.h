/*
 * A client of the debuginfod servers that a user has named. libdebuginfod is loaded only now, so it
 * is no dependency of anything else. It keeps its downloads in the cache that gdb also uses.
 */
#pragma once

#include "lib/base/error.h"
#include "lib/model/vec.h"

struct debuginfod;

/* The library takes its servers from the environment, so this replaces DEBUGINFOD_URLS. */
int debuginfod_open(const string_vec *urls, struct debuginfod **client, struct error *error);
void debuginfod_close(struct debuginfod *client);

/* Returns a descriptor, -ENOENT if no server has the file, or another errno if none answered. */
int debuginfod_fetch(struct debuginfod *client, const char *build_id);
