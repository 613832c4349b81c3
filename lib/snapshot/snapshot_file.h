/*
 * A snapshot as bytes: gzip-compressed JSON with a version of its own, apart from the kernel's
 * record layouts. Decoding checks every index, count and size, so later stages trust them.
 */
#pragma once

#include "lib/base/error.h"
#include "lib/model/snapshot.h"

#define SNAPSHOT_FORMAT_VERSION 1
#define SNAPSHOT_MAX_BYTES (256 << 20) /* before compression */

int snapshot_encode(const struct snapshot *snapshot, void **bytes, size_t *size);
int snapshot_decode(const void *bytes, size_t size, struct snapshot **snapshot,
		    struct error *error);

/* Frees the snapshot and all it points to. */
void snapshot_free(struct snapshot *snapshot);
DEFINE_CLEANUP(struct snapshot *, snapshot_free)
