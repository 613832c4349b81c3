/*
 * From a snapshot to an incident: unwind, gather evidence, analyse, name the addresses. This parses
 * the process's files, so the daemon runs it in a sandboxed child. The incident is the JSON object
 * of docs/incident.schema.json, less what the store adds, and holds no raw memory.
 */
#pragma once

#include <jansson.h>

#include "lib/model/snapshot.h"
#include "lib/resolve/elf_file.h"

struct report_files {
	/*
	 * The file of snapshot->modules.items[index], or NULL if it cannot be had. It is asked for
	 * once at most, and borrowed until report_build() returns.
	 */
	struct elf_file *(*file_of)(void *context, size_t index);
	void *context;
};

/* With no `files` nothing is parsed, which costs names and most frames but never the incident. */
json_t *report_build(const struct snapshot *snapshot, const struct report_files *files);

/* Opens a module by its path under `root_fd`. -ESTALE if the file there is now a different one. */
int report_open_module(int root_fd, const struct module *module);
