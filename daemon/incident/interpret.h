/* From an encoded snapshot to its report, in a sandboxed worker. */
#pragma once

#include <jansson.h>

#include "daemon/capture/capture.h"
#include "daemon/worker/worker.h"

/*
 * With no `files`, as after a restart, they are looked for by path on the host. If the worker dies
 * on one of them the report is made without any. NULL only if the snapshot cannot be decoded.
 */
json_t *interpret(struct worker *worker, const void *bytes, size_t size,
		  const struct module_files *files, struct error *error);
