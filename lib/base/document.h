/*
 * YAML that people write, read into a tree: the one reader behind packs and the configuration.
 *
 * A document owns its nodes. It remembers its first failure, as "FILE:LINE: cause", and ignores
 * later ones; a getter that fails, or is given a NULL node, returns nothing or its fallback. So a
 * reader is written straight through and looks at `status` once.
 */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "lib/base/error.h"
#include "lib/model/vec.h"

#define DOCUMENT_MAX_BYTES (1 << 20)
#define DOCUMENT_MAX_DEPTH 16
#define DOCUMENT_MAX_SCALAR 4096
#define DOCUMENT_MAX_EXPANDED (8 << 20) /* bytes, were each alias written out */

enum node_kind {
	NODE_EMPTY,
	NODE_SCALAR,
	NODE_LIST,
	NODE_MAP,
};

struct node_entry {
	const struct node *key; /* a scalar in a map, NULL in a list */
	const struct node *value;
};

struct node {
	enum node_kind kind;
	unsigned int line;
	char *text;
	VEC(struct node_entry) entries;
	const char *name; /* for messages: the key it was written under */
	size_t expanded;
};

struct document {
	const char *path; /* NULL leaves "FILE:LINE: " out of messages */
	struct error *error;
	int status;
	char *source;		 /* as UTF-8 with no byte order mark */
	const struct node *root; /* NULL if the file holds nothing */
	VEC(struct node *) nodes;
};

/* The caller sets `path` and `error` first, and calls document_free() whatever these return. */
int document_parse(struct document *document, const char *bytes, size_t size);
int document_load(struct document *document);
void document_free(struct document *document);

static inline void document_free_cleanup(struct document *document)
{
	document_free(document);
}

/* Records a failure unless there is one already. Returns the status. */
int document_fail(struct document *document, unsigned int line, const char *format, ...)
	PRINTF_LIKE(3, 4);

/* Fails with "unknown WHAT", and the likeliest of `known` or else all of them. */
int document_fail_unknown(struct document *document, unsigned int line, const char *what,
			  const char *word, const char *const *known, size_t count);

/* Whether the node is there and of this kind. Any other kind but an empty one is a failure. */
bool document_expect(struct document *document, const struct node *node, enum node_kind kind);

/* As document_expect() for a map, each of whose keys must be one of `known`, in any case. */
bool document_keys(struct document *document, const struct node *map, const char *const *known,
		   size_t count);

/* The value of a key in any letter case. NULL if it is absent or empty, or this is no map. */
const struct node *node_get(const struct node *map, const char *key);

/* As node_get(), and absence is a failure that shows `example` as the value to write. */
const struct node *document_require(struct document *document, const struct node *map,
				    const char *key, const char *example);

/* A list's items. Anything else that is not empty counts as a list of itself. */
size_t node_count(const struct node *list);
const struct node *node_item(const struct node *list, size_t index);

const char *document_text(struct document *document, const struct node *node);
bool document_flag(struct document *document, const struct node *node, bool fallback);
uint64_t document_number(struct document *document, const struct node *node, uint64_t max,
			 uint64_t fallback);

/* The index of the node's word in `words`, in any letter case. */
size_t document_choice(struct document *document, const struct node *node, const char *const *words,
		       size_t count, size_t fallback);
