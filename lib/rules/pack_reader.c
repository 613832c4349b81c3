/* Values that several parts of a pack hold: names, globs, expressions and fields. */
#include "lib/rules/pack_reader.h"

#include "lib/base/text.h"
#include "lib/base/units.h"
#include "lib/base/vec.h"

#define MAX_GLOBS 64
#define MAX_NAME 1024
#define MAX_WARNINGS 32
#define MAX_VALUE_NAMES 65536 /* counting an enum once for each field that uses it */

void reader_warn(struct pack_reader *reader, unsigned int line, const char *format, ...)
{
	string_vec *warnings = &reader->pack->warnings;
	va_list args;

	va_start(args, format);
	CLEANUP(free) char *cause = xvasprintf(format, args);
	va_end(args);

	CLEANUP(free) char *warning = xasprintf("%s:%u: %s", reader->pack->path, line, cause);

	/* An entry is read once for each of its symbols. */
	vec_for_each(earlier, warnings)
		if (strcmp(*earlier, warning) == 0)
			return;
	if (warnings->count < MAX_WARNINGS)
		*vec_push(warnings) = TAKE(warning);
}

char *reader_name(struct pack_reader *reader, const struct node *node)
{
	if (!node)
		return NULL;
	if (node->kind == NODE_EMPTY)
		document_fail(reader->document, node->line, "%.64s has an empty name", node->name);

	const char *text = document_text(reader->document, node);

	if (!text)
		return NULL;
	text += strspn(text, " \t\n");

	size_t length = strlen(text);

	while (length && strchr(" \t\n", text[length - 1]))
		length--;

	CLEANUP(free) char *name = xstrndup(text, length);
	CLEANUP(free) char *printable = text_printable(name);

	if (length && length <= MAX_NAME && strcmp(name, printable) == 0)
		return TAKE(name);
	document_fail(reader->document, node->line,
		      "%.64s must be one line of 1 to %d printable characters", node->name,
		      MAX_NAME);
	return NULL;
}

void reader_globs(struct pack_reader *reader, const struct node *node, string_vec *globs)
{
	if (node && node_count(node) > MAX_GLOBS)
		document_fail(reader->document, node->line,
			      "%.64s has more than the limit of %d patterns", node->name,
			      MAX_GLOBS);
	for (size_t i = 0; i < node_count(node); i++) {
		const struct node *item = node_item(node, i);
		char *glob = reader_name(reader, item);

		if (!glob)
			return;
		*vec_push(globs) = glob;
		if (strchr(glob, '/'))
			document_fail(reader->document, item->line,
				      "patterns match a base name, never a path; write \"%.64s\"",
				      text_base_name(glob));
		if (strstr(glob, ", "))
			document_fail(reader->document, item->line,
				      "write several patterns as a list, such as [\"a*\", \"b*\"]");
	}
}

void reader_expr(struct pack_reader *reader, const struct node *node, struct expr *expr)
{
	const char *text = document_text(reader->document, node);
	struct error error;

	if (!text)
		return;
	if (expr_compile(text, expr, &error))
		document_fail(reader->document, node->line, "%.64s \"%.64s\": %s", node->name, text,
			      error.message);
	else if (expr->warning)
		reader_warn(reader, node->line, "%s", expr->warning);
}

uint32_t reader_lookup(struct pack_reader *reader, const struct node *map, const struct node *name,
		       const char *what)
{
	const char *text = document_text(reader->document, name);
	size_t count = map ? map->entries.count : 0;
	uint32_t loose = NO_INDEX;

	if (!text)
		return NO_INDEX;

	CLEANUP(free) const char **known = xcalloc(count, sizeof(*known));

	for (uint32_t i = 0; i < count; i++) {
		known[i] = map->entries.items[i].key->text;
		if (strcmp(known[i], text) == 0)
			return i;
		if (strcasecmp(known[i], text) == 0)
			loose = i;
	}
	if (loose == NO_INDEX)
		document_fail_unknown(reader->document, name->line, what, text, known, count);
	return loose;
}

static struct value_name read_value_name(struct pack_reader *reader, const struct node_entry *entry)
{
	const char *digits = entry->key->text + (entry->key->text[0] == '-');
	uint64_t value = 0;

	if (units_parse_count(digits, &value, NULL))
		document_fail(
			reader->document, entry->key->line,
			"an enum maps numbers to names, as in {0: SUCCESS}; \"%.64s\" is no number",
			entry->key->text);
	return (struct value_name){
		.value = (int64_t)(digits == entry->key->text ? value : -value),
		.name = reader_name(reader, entry->value),
	};
}

void reader_check_enums(struct pack_reader *reader)
{
	if (!document_expect(reader->document, reader->enums, NODE_MAP))
		return;
	vec_for_each(one, &reader->enums->entries)
		if (document_expect(reader->document, one->value, NODE_MAP))
			vec_for_each(entry, &one->value->entries)
				free(read_value_name(reader, entry).name);
}

/* `node` names one of the pack's enums, or is one. */
static void read_enum(struct pack_reader *reader, const struct node *node, struct field *field)
{
	const struct node *names = node;

	if (!node)
		return;
	if (node->kind != NODE_MAP) {
		uint32_t index = reader_lookup(reader, reader->enums, node, "enum");

		if (index == NO_INDEX)
			return;
		names = reader->enums->entries.items[index].value;
	}
	if (!document_expect(reader->document, names, NODE_MAP))
		return;
	reader->value_names += names->entries.count;
	if (reader->value_names > MAX_VALUE_NAMES) {
		document_fail(reader->document, node->line,
			      "fields use more than the limit of %d enum names in all",
			      MAX_VALUE_NAMES);
		return;
	}
	vec_for_each(entry, &names->entries)
		*vec_push(&field->names) = read_value_name(reader, entry);
}

static void read_field(struct pack_reader *reader, const struct node *node, struct field *field,
		       struct expr *value)
{
	static const char *const keys[] = { "value", "format", "enum", "void_on_failure" };
	struct document *document = reader->document;

	if (node->kind == NODE_SCALAR)
		reader_expr(reader, node, value);
	else if (document_keys(document, node, keys, ARRAY_SIZE(keys)) || !document->status)
		reader_expr(reader, document_require(document, node, "value", "arg1"), value);
	field->format = document_choice(document, node_get(node, "format"), field_format_names,
					FIELD_FORMAT_COUNT,
					value->is_signed ? FIELD_SIGNED : FIELD_UNSIGNED);
	field->void_on_failure = document_flag(document, node_get(node, "void_on_failure"), false);
	read_enum(reader, node_get(node, "enum"), field);
}

void reader_fields(struct pack_reader *reader, const struct node *fields, struct pack_rule *rule)
{
	if (!document_expect(reader->document, fields, NODE_MAP))
		return;
	if (fields->entries.count > PROBE_MAX_FIELDS) {
		document_fail(reader->document, fields->line, "a probe may have at most %d fields",
			      PROBE_MAX_FIELDS);
		return;
	}
	for (size_t i = 0; i < fields->entries.count; i++) {
		struct field *field = vec_push(&rule->probe.fields);

		field->name = reader_name(reader, fields->entries.items[i].key);
		read_field(reader, fields->entries.items[i].value, field, &rule->fields[i]);
	}
}
