/*
 * A rule pack, parsed and checked. It is immutable and owns all it points to.
 * docs/rules.md describes the file.
 */
#pragma once

#include "lib/base/error.h"
#include "lib/model/catalog.h"
#include "lib/rules/expr.h"

#define PACK_MAX_BYTES (1 << 20)
#define PACK_MAX_RULES 2048
#define PACK_MAX_RULES_PER_FUNCTION 32
#define PACK_MAX_ITEMS 64 /* array elements or list nodes read in one call */

enum function_source {
	FOUND_BY_SYMBOL,
	FOUND_IN_TABLE, /* at `table_offset` in the data symbol `table` */
	FOUND_BY_RULE,	/* some rule `learns` it; it may lie in any file */
};

struct pack_function {
	char *name; /* a C name, name@VERSION, or a C++ name with or without its parameters */
	enum function_source source;
	char *table;
	uint64_t table_offset;
	string_vec files;  /* replaces the pack's, if not empty */
	bool optional;	   /* only some versions have it, so its absence is no news */
	uint32_t args;	   /* bit N: one of its rules reads argN */
	bool needs_return; /* one of its rules is at_return */
	unsigned int line;
};

enum rule_repeat {
	REPEAT_NONE,
	REPEAT_ARRAY, /* item = first + i * stride, for i below count (signed: none if negative) */
	REPEAT_LIST,  /* item = first, then *(item + stride), until NULL */
};

struct pack_rule {
	uint32_t function;
	struct probe probe; /* probe.type indexes this pack's types */
	/* If not NO_INDEX, no event is recorded: `pointer` is the address of that function. */
	uint32_t learns;
	bool at_return;
	bool enabled;
	struct expr when;
	struct expr pointer; /* absent only in a phase */
	struct expr parent;
	struct expr queue;		      /* post and complete */
	struct expr size;		      /* create: the rule's own, or else its object's */
	struct expr failed;		      /* complete: true for an error */
	struct expr fields[PROBE_MAX_FIELDS]; /* one for each of probe.fields */
	enum rule_repeat repeat;
	struct expr first;
	struct expr count;
	uint32_t stride;
	unsigned int line;
};

struct pack {
	char *name;
	char *path;
	char *description;
	char *source; /* the text it was parsed from */
	bool enabled;
	bool everywhere; /* it is about the C runtime, so nearly every process matches */
	string_vec files;
	string_vec programs; /* if not empty, only executables with these base names are probed */
	string_vec allocators;
	char *abort_message; /* a data symbol: points at a 32-bit size followed by the text */
	VEC(struct object_type) types;
	VEC(struct pack_function) functions;
	VEC(struct pack_rule) rules;
	string_vec warnings; /* "FILE:LINE: cause": legal, but surely not what was meant */
};

/* `path` is only for messages, which read "FILE:LINE: cause". */
int pack_parse(const char *path, const char *text, size_t size, struct pack **pack,
	       struct error *error);
int pack_load(const char *path, struct pack **pack, struct error *error);
void pack_free(struct pack *pack);
DEFINE_CLEANUP(struct pack *, pack_free)

/*
 * Whether a file with this base name is one of the pack's, or should hold that function. The hash
 * that a Python wheel adds (libzmq-a1b2c3d4.so.5) is ignored.
 */
bool pack_covers(const struct pack *pack, const char *base_name);
bool pack_function_in(const struct pack *pack, const struct pack_function *function,
		      const char *base_name);
