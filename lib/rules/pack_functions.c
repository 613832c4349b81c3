/* A pack's functions: those that probes name, and the `functions` list of those with no symbol. */
#include "lib/rules/pack_reader.h"

#include "lib/base/vec.h"

uint32_t reader_function(struct pack_reader *reader, const struct node *name)
{
	struct pack *pack = reader->pack;
	CLEANUP(free) char *text = reader_name(reader, name);

	if (!text)
		return NO_INDEX;
	for (uint32_t i = 0; i < pack->functions.count; i++)
		if (strcmp(pack->functions.items[i].name, text) == 0)
			return i;
	if (pack->functions.count == PACK_MAX_RULES) {
		document_fail(reader->document, name->line, "more than the limit of %d functions",
			      PACK_MAX_RULES);
		return NO_INDEX;
	}
	*vec_push(&pack->functions) =
		(struct pack_function){ .name = TAKE(text), .line = name->line };
	return pack->functions.count - 1;
}

static bool same_strings(const string_vec *a, const string_vec *b)
{
	for (size_t i = 0; i < a->count && i < b->count; i++)
		if (strcmp(a->items[i], b->items[i]) != 0)
			return false;
	return a->count == b->count;
}

void reader_function_options(struct pack_reader *reader, const struct node *entry,
			     uint32_t function)
{
	struct pack_function *target = &reader->pack->functions.items[function];
	string_vec files = { 0 };

	target->optional |= document_flag(reader->document, node_get(entry, "optional"), false);
	reader_globs(reader, node_get(entry, "files"), &files);
	if (!target->files.count) {
		target->files = files;
		return;
	}
	if (files.count && !same_strings(&files, &target->files))
		document_fail(reader->document, entry->line,
			      "%.64s already has other files; list them all in one place",
			      target->name);
	string_vec_free(&files);
}

static void read_learning(struct pack_reader *reader, const struct node *entry, uint32_t learned)
{
	const struct node *from = node_get(entry, "from");
	const struct node *address = document_require(reader->document, entry, "address", "arg1");

	for (size_t i = 0; i < node_count(from); i++) {
		struct pack_rule *rule = reader_begin_rule(
			reader, entry, reader_function(reader, node_item(from, i)));

		if (!rule)
			return;
		rule->learns = learned;
		reader_expr(reader, address, &rule->pointer);
		reader_end_rule(reader, entry, rule);
	}
}

static void refuse_keys(struct pack_reader *reader, const struct node *entry, const char *partner,
			const char *const *keys)
{
	for (; *keys; keys++)
		if (node_get(entry, *keys) && !node_get(entry, partner))
			document_fail(reader->document, entry->line, "\"%s\" needs \"%s\"", *keys,
				      partner);
}

static void read_function(struct pack_reader *reader, const struct node *entry)
{
	static const char *const keys[] = { "name",  "from",   "address", "when",    "at",
					    "table", "offset", "files",	  "optional" };
	struct document *document = reader->document;

	if (!document_keys(document, entry, keys, ARRAY_SIZE(keys)))
		return;
	refuse_keys(reader, entry, "from", (const char *const[]){ "address", "when", "at", NULL });
	refuse_keys(reader, entry, "table", (const char *const[]){ "offset", NULL });

	uint32_t index =
		reader_function(reader, document_require(document, entry, "name", "on_response"));

	if (index == NO_INDEX)
		return;
	reader_function_options(reader, entry, index);

	struct pack_function *function = &reader->pack->functions.items[index];
	const struct node *table = node_get(entry, "table");
	bool learned = node_get(entry, "from") != NULL;

	if (function->table || (table && (learned || function->source == FOUND_BY_RULE))) {
		document_fail(document, entry->line,
			      "%.64s is read from a table, so it can have no other source",
			      function->name);
	} else if (table) {
		function->source = FOUND_IN_TABLE;
		function->table = reader_name(reader, table);
		function->table_offset = document_number(
			document, document_require(document, entry, "offset", "48"), UINT32_MAX, 0);
	} else if (learned) {
		function->source = FOUND_BY_RULE;
		read_learning(reader, entry, index);
	}
}

/* Each chain of `from` must start at a function that can be found without running anything. */
static void refuse_unreachable(struct pack_reader *reader)
{
	const struct pack *pack = reader->pack;
	CLEANUP(free) bool *learnable = xcalloc(pack->functions.count, sizeof(*learnable));

	for (bool grew = true; grew;) {
		grew = false;
		vec_for_each(rule, &pack->rules) {
			if (!learnable[rule->learns] &&
			    (learnable[rule->function] ||
			     pack->functions.items[rule->function].source != FOUND_BY_RULE))
				grew = learnable[rule->learns] = true;
		}
	}
	vec_for_each(rule, &pack->rules)
		if (!learnable[rule->learns])
			document_fail(
				reader->document, rule->line,
				"%.64s can never be learned: its \"from\" goes round in a circle",
				pack->functions.items[rule->learns].name);
}

void reader_functions(struct pack_reader *reader, const struct node *functions)
{
	if (!document_expect(reader->document, functions, NODE_LIST))
		return;
	vec_for_each(entry, &functions->entries)
		read_function(reader, entry->value);
	if (!reader->document->status)
		refuse_unreachable(reader);
}
