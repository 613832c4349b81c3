/* Private to lib/rules: what the files that read a pack share. Failures go to the document. */
#pragma once

#include "lib/base/document.h"
#include "lib/rules/pack.h"

struct pack_reader {
	struct document *document;
	struct pack *pack;
	const struct node *objects; /* entry N declared pack->types[N] */
	const struct node *enums;
	size_t value_names; /* copied into fields so far */
};

void reader_warn(struct pack_reader *reader, unsigned int line, const char *format, ...)
	PRINTF_LIKE(3, 4);

/* One line of printable text, or NULL. The caller owns it. */
char *reader_name(struct pack_reader *reader, const struct node *node);

/* Adds globs on a base name. */
void reader_globs(struct pack_reader *reader, const struct node *node, string_vec *globs);

/* Leaves `expr` absent for a NULL node. */
void reader_expr(struct pack_reader *reader, const struct node *node, struct expr *expr);

/* The index of the entry of `map` that `name` names, or NO_INDEX. */
uint32_t reader_lookup(struct pack_reader *reader, const struct node *map, const struct node *name,
		       const char *what);

void reader_check_enums(struct pack_reader *reader);
void reader_fields(struct pack_reader *reader, const struct node *fields, struct pack_rule *rule);
void reader_functions(struct pack_reader *reader, const struct node *functions);
void reader_probes(struct pack_reader *reader, const struct node *probes);

/* Finds or adds the function that `name` names. NO_INDEX after a failure. */
uint32_t reader_function(struct pack_reader *reader, const struct node *name);

/* Applies the `files` and `optional` of an entry to a function. */
void reader_function_options(struct pack_reader *reader, const struct node *entry,
			     uint32_t function);

/* Adds a rule on a function, with the entry's `when`. NULL after a failure. */
struct pack_rule *reader_begin_rule(struct pack_reader *reader, const struct node *entry,
				    uint32_t function);

/* Once all its expressions are in: decides when it fires, and tells its function what it needs. */
void reader_end_rule(struct pack_reader *reader, const struct node *entry, struct pack_rule *rule);
