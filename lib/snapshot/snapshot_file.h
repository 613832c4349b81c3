/*
 * A snapshot as bytes, with a version of its own, apart from the kernel's record layouts. It is one
 * gzip stream: a line of JSON, then the raw memory that the JSON refers to by offset. Unknown keys
 * are ignored and missing ones take their defaults. Decoding checks every index, count and size, so
 * later stages trust them. It also takes a stream that has been through gunzip.
 */
#pragma once

#include "lib/base/error.h"
#include "lib/model/snapshot.h"

#define SNAPSHOT_FORMAT_VERSION 1
#define SNAPSHOT_MAX_BYTES (256 << 20) /* before compression */
#define SNAPSHOT_MAX_JSON_BYTES (64 << 20)
#define SNAPSHOT_MAX_JSON_CONTAINERS (1 << 20)
#define SNAPSHOT_MAX_JSON_VALUES (8 << 20)

/* Memory that would pass the limit is left out, last first. -EFBIG if the JSON passes its own. */
int snapshot_encode(const struct snapshot *snapshot, void **bytes, size_t *size);
int snapshot_decode(const void *bytes, size_t size, struct snapshot **snapshot,
		    struct error *error);

/* Frees the snapshot and all it points to. */
void snapshot_free(struct snapshot *snapshot);
DEFINE_CLEANUP(struct snapshot *, snapshot_free)

/* These free what the argument points to, and leave it zeroed. */
void snapshot_clear(struct snapshot *snapshot);
void record_clear(struct record *record);
void catalog_clear(struct catalog *catalog);
