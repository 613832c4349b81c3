/* From bytes to a tree. libyaml's own loader has no limits, so this works from its events. */
#include "lib/base/document.h"

#include <errno.h>
#include <fcntl.h>
#include <iconv.h>
#include <yaml.h>

#include "lib/base/file.h"
#include "lib/base/vec.h"

#define MAX_ANCHORS 256
#define NODE_OVERHEAD 16 /* so that aliases of empty nodes count too */
#define QUOTE_HINT(first)                                                                          \
	"YAML gives a leading " first " a meaning of its own; put the value in quotes"

struct anchor {
	char *name;
	const struct node *node;
};

struct builder {
	struct document *document;
	yaml_parser_t parser;
	yaml_event_t event;
	VEC(struct anchor) anchors;
};

static unsigned int line_at(const char *text, size_t offset)
{
	unsigned int line = 1;

	for (size_t i = 0; i < offset && text[i]; i++)
		line += text[i] == '\n';
	return line;
}

/* A document starts with a byte order mark or with ASCII, so its first two bytes tell. */
static const char *utf16_flavour(const char *bytes, size_t size)
{
	if (size < 2)
		return NULL;
	if (memcmp(bytes, "\xff\xfe", 2) == 0 || (bytes[0] && !bytes[1]))
		return "UTF-16LE";
	if (memcmp(bytes, "\xfe\xff", 2) == 0 || (!bytes[0] && bytes[1]))
		return "UTF-16BE";
	return NULL;
}

static char *to_utf8(const char *encoding, const char *bytes, size_t *size)
{
	size_t unread = *size;
	size_t room = 2 * unread;
	CLEANUP(free) char *text = xcalloc(room + 1, 1);
	char *from = (char *)bytes;
	char *to = text;

	if (!encoding) {
		memcpy(text, bytes, unread);
		return TAKE(text);
	}

	iconv_t converter = iconv_open("UTF-8", encoding);

	if ((intptr_t)converter == -1)
		return NULL;
	iconv(converter, &from, &unread, &to, &room);
	iconv_close(converter);
	*size = to - text;
	return unread ? NULL : TAKE(text);
}

static int fail_too_large(struct document *document)
{
	return document_fail(document, 1, "larger than the limit of %d MiB",
			     DOCUMENT_MAX_BYTES >> 20);
}

static int decode(struct document *document, const char *bytes, size_t size)
{
	if (size > DOCUMENT_MAX_BYTES)
		return fail_too_large(document);

	CLEANUP(free) char *text = to_utf8(utf16_flavour(bytes, size), bytes, &size);

	if (!text || strlen(text) != size)
		return document_fail(document, text ? line_at(text, size) : 1,
				     "not a text file; save it as UTF-8");
	if (size > DOCUMENT_MAX_BYTES)
		return fail_too_large(document);
	document->source = xstrdup(text + (strncmp(text, "\xef\xbb\xbf", 3) == 0 ? 3 : 0));
	return 0;
}

static int fail_syntax(struct builder *builder)
{
	const yaml_parser_t *parser = &builder->parser;
	struct document *document = builder->document;
	const char *problem = parser->problem ? parser->problem : "out of memory";
	const char *context = parser->context ? parser->context : "";
	unsigned int line = parser->problem_mark.line + 1;
	int stray = strstr(problem, "cannot start any token") ? parser->buffer.pointer[0] : 0;

	if (parser->error == YAML_READER_ERROR)
		return document_fail(document, line_at(document->source, parser->problem_offset),
				     "%s; save the file as plain UTF-8", problem);
	if (strstr(context, "an alias"))
		return document_fail(document, line, QUOTE_HINT("*") ", as in \"*arg1\"");
	if (strstr(context, "a tag"))
		return document_fail(document, line, QUOTE_HINT("!"));
	if (stray == '\t' || strstr(problem, "tab character"))
		return document_fail(document, line, "YAML forbids tabs here; indent with spaces");
	if (stray == '`')
		return document_fail(document, line, "a backquote; leave out Markdown's ``` lines");
	if (stray)
		return document_fail(document, line, "a value that starts with %c needs quotes",
				     stray);
	if (*context && parser->context_mark.line != parser->problem_mark.line)
		return document_fail(document, line, "%s %s that starts on line %zu", problem,
				     context, parser->context_mark.line + 1);
	return document_fail(document, line, "%s%s%s", problem, *context ? " " : "", context);
}

static bool advance(struct builder *builder)
{
	yaml_event_delete(&builder->event);
	if (!builder->document->status && !yaml_parser_parse(&builder->parser, &builder->event))
		fail_syntax(builder);
	return !builder->document->status;
}

static unsigned int event_line(const struct builder *builder)
{
	return builder->event.start_mark.line + 1;
}

static bool is_one_of(const char *text, const char *const *words)
{
	while (*words && strcmp(text, *words) != 0)
		words++;
	return *words != NULL;
}

static void read_scalar(struct builder *builder, struct node *node)
{
	static const char *const nulls[] = { "", "~", "null", "Null", "NULL", NULL };
	static const char *const tags[] = { YAML_STR_TAG, YAML_INT_TAG, YAML_FLOAT_TAG,
					    YAML_BOOL_TAG, NULL };
	const __typeof__(builder->event.data.scalar) *scalar = &builder->event.data.scalar;
	struct document *document = builder->document;
	bool plain = scalar->style == YAML_PLAIN_SCALAR_STYLE;

	node->text = xstrndup((const char *)scalar->value, scalar->length);
	node->kind = plain && is_one_of(node->text, nulls) ? NODE_EMPTY : NODE_SCALAR;
	node->expanded += scalar->length;
	if (scalar->tag && !is_one_of((const char *)scalar->tag, tags))
		document_fail(document, node->line, QUOTE_HINT("!"));
	if (scalar->length > DOCUMENT_MAX_SCALAR)
		document_fail(document, node->line, "a value is longer than the limit of %d bytes",
			      DOCUMENT_MAX_SCALAR);
	if (strlen(node->text) != scalar->length)
		document_fail(document, node->line, "a value holds a NUL character");
	/* A word processor's quotes would become part of a name, which then matches nothing. */
	if (plain && (strncmp(node->text, "“", 3) == 0 || strncmp(node->text, "‘", 3) == 0))
		document_fail(document, node->line, "%.64s has curly quotes; use straight ones",
			      node->text);
	if (strstr(node->text, "\xc2\xa0"))
		document_fail(document, node->line, "a no-break space; use an ordinary one");
}

static const struct node *resolve_alias(struct builder *builder)
{
	const char *name = (const char *)builder->event.data.alias.anchor;

	for (size_t i = builder->anchors.count; i-- > 0;)
		if (strcmp(builder->anchors.items[i].name, name) == 0)
			return builder->anchors.items[i].node;
	document_fail(
		builder->document, event_line(builder),
		"*%.64s reads as a YAML alias, and none has that name; put the value in quotes, as in \"*%.64s\"",
		name, name);
	return NULL;
}

static int compare_keys(const void *left, const void *right)
{
	const struct node *a = ((const struct node_entry *)left)->key;
	const struct node *b = ((const struct node_entry *)right)->key;
	int order = strcmp(a->text, b->text);

	return order ? order : (int)a->line - (int)b->line;
}

static void refuse_duplicates(struct document *document, const struct node *map)
{
	size_t count = map->entries.count;
	CLEANUP(free)
	struct node_entry *sorted = xmemdup(map->entries.items, count * sizeof(*sorted));

	qsort(sorted, count, sizeof(*sorted), compare_keys);
	for (size_t i = 1; i < count; i++)
		if (strcmp(sorted[i - 1].key->text, sorted[i].key->text) == 0)
			document_fail(document, sorted[i].key->line,
				      "\"%.64s\" is given twice; the first is on line %u",
				      sorted[i].key->text, sorted[i - 1].key->line);
}

static const struct node *read_node(struct builder *builder, const char *name, unsigned int depth);

/* NOLINTNEXTLINE(misc-no-recursion): DOCUMENT_MAX_DEPTH bounds it */
static void read_entries(struct builder *builder, struct node *node, unsigned int depth)
{
	struct document *document = builder->document;

	if (depth == DOCUMENT_MAX_DEPTH)
		document_fail(document, node->line, "nested deeper than the limit of %d levels",
			      DOCUMENT_MAX_DEPTH);
	while (advance(builder) && builder->event.type != YAML_MAPPING_END_EVENT &&
	       builder->event.type != YAML_SEQUENCE_END_EVENT) {
		struct node_entry entry = { 0 };

		if (node->kind == NODE_MAP) {
			entry.key = read_node(builder, "a key", depth + 1);
			if (entry.key && !entry.key->text)
				document_fail(document, entry.key->line, "a key must be a word");
			if (!entry.key || !advance(builder))
				return;
			node->expanded += entry.key->expanded;
		}
		entry.value =
			read_node(builder, entry.key ? entry.key->text : node->name, depth + 1);
		if (!entry.value)
			return;
		*vec_push(&node->entries) = entry;
		node->expanded += entry.value->expanded;
		if (node->expanded > DOCUMENT_MAX_EXPANDED)
			document_fail(document, event_line(builder),
				      "expands to more than the limit of %d MiB",
				      DOCUMENT_MAX_EXPANDED >> 20);
	}
	if (node->kind == NODE_MAP)
		refuse_duplicates(document, node);
}

static char *anchor_name(const yaml_event_t *event)
{
	if (event->type == YAML_SCALAR_EVENT)
		return xstrdup((const char *)event->data.scalar.anchor);
	if (event->type == YAML_MAPPING_START_EVENT)
		return xstrdup((const char *)event->data.mapping_start.anchor);
	return xstrdup((const char *)event->data.sequence_start.anchor);
}

/* NOLINTNEXTLINE(misc-no-recursion): DOCUMENT_MAX_DEPTH bounds it */
static const struct node *read_node(struct builder *builder, const char *name, unsigned int depth)
{
	struct document *document = builder->document;

	if (builder->event.type == YAML_ALIAS_EVENT)
		return resolve_alias(builder);

	CLEANUP(free) char *anchor = anchor_name(&builder->event);
	struct node *node = xnew(struct node);

	*node = (struct node){ .line = event_line(builder),
			       .name = name,
			       .expanded = NODE_OVERHEAD };
	*vec_push(&document->nodes) = node;
	if (builder->event.type == YAML_SCALAR_EVENT) {
		read_scalar(builder, node);
	} else {
		node->kind = builder->event.type == YAML_MAPPING_START_EVENT ? NODE_MAP : NODE_LIST;
		read_entries(builder, node, depth);
	}
	/* An anchor counts only once its node is complete, so no node can contain itself. */
	if (anchor && builder->anchors.count == MAX_ANCHORS)
		document_fail(document, node->line, "more than the limit of %d anchors",
			      MAX_ANCHORS);
	else if (anchor)
		*vec_push(&builder->anchors) = (struct anchor){ TAKE(anchor), node };
	return document->status ? NULL : node;
}

static void read_stream(struct builder *builder)
{
	struct document *document = builder->document;

	while (advance(builder) && builder->event.type != YAML_STREAM_END_EVENT) {
		if (builder->event.type != YAML_DOCUMENT_START_EVENT || !advance(builder))
			continue;

		const struct node *root = read_node(builder, "the file", 0);

		if (!root || root->kind == NODE_EMPTY)
			continue;
		if (document->root)
			document_fail(document, root->line,
				      "a second YAML document; give it a file of its own");
		document->root = root;
	}
}

int document_parse(struct document *document, const char *bytes, size_t size)
{
	struct builder builder = { .document = document };

	if (decode(document, bytes, size))
		return document->status;
	if (!yaml_parser_initialize(&builder.parser))
		return document_fail(document, 1, "out of memory");
	yaml_parser_set_input_string(&builder.parser, (const unsigned char *)document->source,
				     strlen(document->source));
	yaml_parser_set_encoding(&builder.parser, YAML_UTF8_ENCODING);
	read_stream(&builder);
	yaml_event_delete(&builder.event);
	yaml_parser_delete(&builder.parser);
	vec_for_each(anchor, &builder.anchors)
		free(anchor->name);
	vec_free(&builder.anchors);
	return document->status;
}

int document_load(struct document *document)
{
	CLEANUP(free) char *bytes = NULL;
	size_t size = 0;
	int err = file_read(AT_FDCWD, document->path, DOCUMENT_MAX_BYTES, &bytes, &size);

	if (err == -EFBIG)
		return fail_too_large(document);
	if (err) {
		document->status = err;
		return error_set(document->error, err, "%s: %s", document->path, strerror(-err));
	}
	return document_parse(document, bytes, size);
}

void document_free(struct document *document)
{
	vec_for_each(node, &document->nodes) {
		free((*node)->text);
		vec_free(&(*node)->entries);
		free(*node);
	}
	vec_free(&document->nodes);
	free(TAKE(document->source));
	document->root = NULL;
}
