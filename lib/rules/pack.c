/* A pack as a whole: its heading and objects, its memory, and the files it is about. */
#include "lib/rules/pack.h"

#include <ctype.h>
#include <errno.h>

#include "lib/base/text.h"
#include "lib/base/vec.h"
#include "lib/rules/pack_reader.h"

#define MAX_OBJECTS 256
#define MAX_PACK_NAME 64
#define WHEEL_HASH_DIGITS 8

/* The name appears in switches, file names and metric labels. */
static void read_pack_name(struct pack_reader *reader, const struct node *node)
{
	char *name = reader_name(reader, node);

	reader->pack->name = name;
	for (size_t i = 0; name && name[i]; i++)
		if (i == MAX_PACK_NAME ||
		    !(isalnum((unsigned char)name[i]) || (i && strchr("_-.+", name[i]))))
			document_fail(
				reader->document, node->line,
				"a pack's name is up to %d letters, digits and _-.+, and starts with a letter or digit",
				MAX_PACK_NAME);
}

static void read_type(struct pack_reader *reader, const struct node_entry *entry)
{
	static const char *const keys[] = { "size",   "refs",	    "deferred", "outlives_parent",
					    "opaque", "raw_memory", "finalizer" };
	struct document *document = reader->document;
	const struct node *node = entry->value;
	struct expr size = { 0 };

	document_keys(document, node, keys, ARRAY_SIZE(keys));
	*vec_push(&reader->pack->types) = (struct object_type){
		.pack = xstrdup(reader->pack->name),
		.name = reader_name(reader, entry->key),
		.initial_refs = document_number(document, node_get(node, "refs"), INT32_MAX, 1),
		.deferred = document_flag(document, node_get(node, "deferred"), false),
		.outlives_parent =
			document_flag(document, node_get(node, "outlives_parent"), false),
		.opaque = document_flag(document, node_get(node, "opaque"), false),
		.raw_memory = document_flag(document, node_get(node, "raw_memory"), false),
		.finalizer = document_flag(document, node_get(node, "finalizer"), false),
	};

	uint64_t constant = 0;

	reader_expr(reader, node_get(node, "size"), &size);
	if (expr_constant(&size, &constant) && (int64_t)constant < 0)
		document_fail(document, node->line, "a size cannot be negative");
	expr_free(&size);
}

static void read_types(struct pack_reader *reader)
{
	if (!document_expect(reader->document, reader->objects, NODE_MAP))
		return;
	if (reader->objects->entries.count > MAX_OBJECTS) {
		document_fail(reader->document, reader->objects->line,
			      "more than the limit of %d objects", MAX_OBJECTS);
		return;
	}
	vec_for_each(entry, &reader->objects->entries)
		read_type(reader, entry);
}

static void read_heading(struct pack_reader *reader, const struct node *root)
{
	struct document *document = reader->document;
	struct pack *pack = reader->pack;
	const char *description = document_text(document, node_get(root, "description"));

	read_pack_name(reader, document_require(document, root, "pack", "example"));
	if (description) {
		CLEANUP(free) char *first_line = xstrndup(description, strcspn(description, "\n"));

		pack->description = text_printable(first_line);
	}
	pack->enabled = document_flag(document, node_get(root, "enabled"), true);
	pack->everywhere = document_flag(document, node_get(root, "everywhere"), false);
	pack->abort_message = reader_name(reader, node_get(root, "abort_message"));
	reader_globs(reader, node_get(root, "files"), &pack->files);
	reader_globs(reader, node_get(root, "programs"), &pack->programs);
	reader_globs(reader, node_get(root, "allocators"), &pack->allocators);
}

static void read_pack(struct pack_reader *reader, const struct node *root)
{
	static const char *const keys[] = {
		"pack",	      "description",   "files", "programs", "enabled",	 "everywhere",
		"allocators", "abort_message", "enums", "objects",  "functions", "probes",
	};
	struct document *document = reader->document;
	const struct pack *pack = reader->pack;

	if (!document_keys(document, root, keys, ARRAY_SIZE(keys))) {
		document_fail(document, 1, "the file is empty; a pack starts with pack: NAME");
		return;
	}
	reader->objects = node_get(root, "objects");
	reader->enums = node_get(root, "enums");
	read_heading(reader, root);
	read_types(reader);
	reader_check_enums(reader);
	reader_functions(reader, node_get(root, "functions"));
	reader_probes(reader, node_get(root, "probes"));
	vec_for_each(function, &pack->functions)
		if (!pack->files.count && !function->files.count &&
		    function->source != FOUND_BY_RULE)
			document_fail(document, root->line,
				      "\"files\" is missing, as in files: [\"libexample.so*\"]");
	if (!pack->rules.count && !pack->allocators.count)
		reader_warn(reader, root->line, "the pack has no probes");
}

static int pack_from(struct document *document, struct pack **pack)
{
	CLEANUP(pack_free) struct pack *draft = xnew(struct pack);
	struct pack_reader reader = { .document = document, .pack = draft };

	draft->path = xstrdup(document->path);
	read_pack(&reader, document->root);
	if (document->status)
		return document->status;
	draft->source = TAKE(document->source);
	*pack = TAKE(draft);
	return 0;
}

int pack_parse(const char *path, const char *text, size_t size, struct pack **pack,
	       struct error *error)
{
	CLEANUP(document_free) struct document document = { .path = path, .error = error };
	int err = document_parse(&document, text, size);

	return err ? err : pack_from(&document, pack);
}

int pack_load(const char *path, struct pack **pack, struct error *error)
{
	CLEANUP(document_free) struct document document = { .path = path, .error = error };
	int err = document_load(&document);

	return err ? err : pack_from(&document, pack);
}

static void free_probe(struct probe *probe)
{
	vec_for_each(field, &probe->fields) {
		vec_for_each(name, &field->names)
			free(name->name);
		vec_free(&field->names);
		free(field->name);
	}
	vec_free(&probe->fields);
	free(probe->pack);
	free(probe->symbol);
	free(probe->label);
	free(probe->by);
	free(probe->to);
}

static void free_rule(struct pack_rule *rule)
{
	struct expr *parts[] = { &rule->when, &rule->pointer, &rule->parent, &rule->queue,
				 &rule->size, &rule->failed,  &rule->first,  &rule->count };

	for (size_t i = 0; i < ARRAY_SIZE(parts); i++)
		expr_free(parts[i]);
	for (size_t i = 0; i < PROBE_MAX_FIELDS; i++)
		expr_free(&rule->fields[i]);
	free_probe(&rule->probe);
}

void pack_free(struct pack *pack)
{
	if (!pack)
		return;
	vec_for_each(rule, &pack->rules)
		free_rule(rule);
	vec_for_each(function, &pack->functions) {
		free(function->name);
		free(function->table);
		string_vec_free(&function->files);
	}
	vec_for_each(type, &pack->types) {
		free(type->pack);
		free(type->name);
	}
	vec_free(&pack->rules);
	vec_free(&pack->functions);
	vec_free(&pack->types);
	string_vec_free(&pack->files);
	string_vec_free(&pack->programs);
	string_vec_free(&pack->allocators);
	string_vec_free(&pack->warnings);
	free(pack->name);
	free(pack->path);
	free(pack->description);
	free(pack->source);
	free(pack->abort_message);
	free(pack);
}

/* auditwheel puts its hash before the first dot, and again each time a wheel is repaired. */
static bool drop_wheel_hash(char *name)
{
	char *dot = strchr(name, '.');

	if (!dot || dot - name <= WHEEL_HASH_DIGITS + 1 || !strstr(dot, ".so"))
		return false;

	char *dash = dot - WHEEL_HASH_DIGITS - 1;

	if (*dash != '-' || strspn(dash + 1, "0123456789abcdef") != WHEEL_HASH_DIGITS)
		return false;
	memmove(dash, dot, strlen(dot) + 1);
	return true;
}

/* People name libx.so.1, the link that ldd shows, but a process maps libx.so.1.2.3. */
static bool drop_version(char *name)
{
	char *dot = strrchr(name, '.');

	if (!dot || !isdigit((unsigned char)dot[1]) || !strstr(name, ".so."))
		return false;
	*dot = '\0';
	return true;
}

static bool file_matches(const string_vec *globs, const char *base_name)
{
	if (!globs->count)
		return false;

	CLEANUP(free) char *name = xstrdup(base_name);

	do {
		if (text_matches_any(globs, name))
			return true;
	} while (drop_wheel_hash(name) || drop_version(name));
	return false;
}

bool pack_covers(const struct pack *pack, const char *base_name)
{
	vec_for_each(function, &pack->functions)
		if (file_matches(&function->files, base_name))
			return true;
	return file_matches(&pack->files, base_name);
}

bool pack_function_in(const struct pack *pack, const struct pack_function *function,
		      const char *base_name)
{
	return file_matches(function->files.count ? &function->files : &pack->files, base_name);
}
