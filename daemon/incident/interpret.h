/* From an encoded snapshot to its report, in a sandboxed worker. */
#pragma once

#include <jansson.h>

#include "daemon/capture/capture.h"
#include "daemon/worker/worker.h"

#define SLOW_PROGRAMS_KEPT 16

/* Zeroed is ready. */
struct interpreter {
	struct worker worker;
	/* Sets of files on which the worker overran, so that a crash loop cannot hold up the rest.
	 */
	struct {
		uint64_t files_hash;
		uint64_t until_ns;
	} slow[SLOW_PROGRAMS_KEPT];
	size_t slow_count;
};

struct encoded_snapshot {
	const char *id;
	const void *bytes;
	size_t size;
};

/*
 * With no `files`, as after a restart, they are looked for by path on the host. If the worker dies
 * on one of them the report is made without any. NULL only if the snapshot cannot be decoded.
 */
json_t *interpret(struct interpreter *interpreter, struct encoded_snapshot encoded,
		  const struct module_files *files, struct error *error);
