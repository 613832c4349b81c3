/* obsctl rules suggest: chooses the functions to look at, and prints the draft as a pack. */
#include <ctype.h>
#include <inttypes.h>

#include "cli/rules.h"
#include "cli/rules_draft.h"
#include "lib/base/text.h"
#include "lib/base/vec.h"
#include "lib/resolve/symbol_name.h"

#define NAME_MAX_BYTES 200
#define PACK_NAME_MAX_BYTES 48
#define LINE_WIDTH 100
#define UNPAIRED_SHOWN 12

static const char help[] =
	"Usage: obsctl rules suggest FILE [OPTIONS]\n"
	"\n"
	"Prints a first draft of a pack for a library or a program, from functions whose names pair up\n"
	"(new and free, open and close) and from constructors and destructors. Debug information gives\n"
	"it types and sizes; without that it guesses from the code. It looks at exported functions,\n"
	"and at the others if that finds nothing. The exit status is 1 if there is nothing to draft.\n"
	"\n"
	"  --match GLOB   only functions with such a name, private ones too; may be repeated\n"
	"  --all          private functions too\n"
	"\n"
	"Examples:\n"
	"  obsctl rules suggest /usr/lib/x86_64-linux-gnu/libsqlite3.so.0 > sqlite3.yaml\n"
	"  obsctl rules suggest ./server --match '*Session::*' > session.yaml\n";

bool draft_is_full(const struct draft *draft)
{
	size_t probes = 0;

	vec_for_each(object, &draft->objects)
		probes += object->probes.count;
	return draft->objects.count >= DRAFT_MAX_OBJECTS || probes >= DRAFT_MAX_PROBES;
}

static bool has_object(const struct draft *draft, const char *name)
{
	vec_for_each(object, &draft->objects)
		if (strcasecmp(object->name, name) == 0)
			return true;
	return false;
}

/* Names come from the file, so only these are let into the YAML. */
static bool is_plain(const char *name)
{
	for (const char *at = name; *at; at++)
		if (!isalnum((unsigned char)*at) && !strchr("_:~", *at))
			return false;
	return *name && strlen(name) <= NAME_MAX_BYTES;
}

struct draft_object *draft_add_object(struct draft *draft, const char *name)
{
	const char *base = is_plain(name) ? name : "object";
	char *unique = xstrdup(base);

	for (unsigned int n = 2; has_object(draft, unique); n++) {
		free(unique);
		unique = xasprintf("%s_%u", base, n);
	}

	struct draft_object *object = vec_push(&draft->objects);

	object->name = unique;
	return object;
}

void draft_add_probe(struct draft_object *object, const char *symbol, struct draft_probe probe)
{
	size_t alike = 0;

	vec_for_each(known, &object->probes)
		alike += known->kind == probe.kind;
	if (alike >= (probe.kind == EVENT_USE ? DRAFT_MAX_USES : 2 * DRAFT_MAX_USES)) {
		object->left_out++;
	} else if (is_plain(symbol)) {
		probe.symbol = xstrdup(symbol);
		*vec_push(&object->probes) = probe;
	}
}

static void draft_clear_cleanup(struct draft *draft)
{
	vec_for_each(object, &draft->objects) {
		vec_for_each(probe, &object->probes)
			free(probe->symbol);
		vec_free(&object->probes);
		free(object->name);
	}
	vec_free(&draft->objects);
	string_vec_free(&draft->unpaired);
}

static const char *quote_for(const char *name)
{
	return strpbrk(name, ":~") || strcasecmp(name, "null") == 0 ? "\"" : "";
}

static bool same_rule(const struct draft_probe *a, const struct draft_probe *b)
{
	return a->kind == b->kind && a->handle == b->handle &&
	       (a->handle == HANDLE_RESULT || a->arg == b->arg) &&
	       strcmp(a->when ?: "", b->when ?: "") == 0;
}

/* Prints one rule for `first` and all later probes like it, unless an earlier one has. */
static void print_rule(const struct draft_object *object, const struct draft_probe *first)
{
	const struct draft_probe *end = object->probes.items + object->probes.count;
	size_t count = 0;

	vec_for_each(probe, &object->probes) {
		if (probe < first && same_rule(probe, first))
			return;
		count += same_rule(probe, first);
	}

	int column = printf("  - symbol: %s", count > 1 ? "[" : "");

	for (const struct draft_probe *probe = first; probe < end; probe++) {
		const char *quote = quote_for(probe->symbol);

		if (!same_rule(probe, first))
			continue;
		if (probe != first && column + strlen(probe->symbol) + 5 > LINE_WIDTH)
			column = printf(",\n%13s", "") - 2;
		else if (probe != first)
			column += printf(", ");
		column += printf("%s%s%s", quote, probe->symbol, quote);
	}
	printf("%s\n    event: %s\n    object: %s%s%s\n", count > 1 ? "]" : "",
	       event_kind_names[first->kind], quote_for(object->name), object->name,
	       quote_for(object->name));
	if (first->handle == HANDLE_RESULT)
		printf("    pointer: ret\n");
	else if (first->handle == HANDLE_ARGUMENT)
		printf("    pointer: arg%u\n", first->arg);
	else
		printf("    pointer: \"*arg%u\"\n    at: return\n", first->arg);
	if (first->when)
		printf("    when: \"%s\"   # check that this means success\n", first->when);
}

static void print_probes(const struct draft_object *object)
{
	static const enum event_kind order[] = { EVENT_CREATE, EVENT_DESTROY, EVENT_REF,
						 EVENT_UNREF, EVENT_USE };
	bool used = false;

	printf("\n  # %s: %s\n", object->name,
	       object->declared ? "from debug information" : "guessed from names and code");
	for (size_t i = 0; i < ARRAY_SIZE(order); i++)
		vec_for_each(probe, &object->probes)
			if (probe->kind == order[i])
				print_rule(object, probe);
	vec_for_each(probe, &object->probes)
		used |= probe->kind == EVENT_USE;
	if (object->left_out)
		printf("  # %zu more functions were left out.\n", object->left_out);
	if (!used)
		printf("  # - {symbol: [FUNCTIONS THAT TAKE IT], event: use, object: %s%s%s, pointer: arg0}\n",
		       quote_for(object->name), object->name, quote_for(object->name));
}

static void print_heading(const char *base_name)
{
	const char *library = strstr(base_name, ".so");
	size_t length = library ? (size_t)(library - base_name) : strlen(base_name);
	size_t skip = library && length > 3 && strncmp(base_name, "lib", 3) == 0 ? 3 : 0;
	size_t written = 0;

	printf("# A draft by `obsctl rules suggest`. Check it against the headers: a destroy that does not\n"
	       "# always end the object, or a create that is missing, leads to wrong blame. Each use costs\n"
	       "# a trap, so keep those that matter.\n"
	       "pack: \"");
	for (size_t i = skip; i < length && written < PACK_NAME_MAX_BYTES; i++)
		if (isalnum((unsigned char)base_name[i]) ||
		    (written && strchr("_-+", base_name[i])))
			written += putchar(base_name[i]) != EOF;
	printf("%s\"\nfiles: [\"", written ? "" : "draft");
	for (size_t i = 0; i < length; i++)
		putchar(isalnum((unsigned char)base_name[i]) || strchr("_-+. ", base_name[i])
				? base_name[i]
				: '*');
	printf("%s\"]\n", library ? ".so*" : "");
}

static void print_draft(const struct draft *draft, const char *base_name)
{
	size_t shown = 0;

	print_heading(base_name);
	printf("objects:\n");
	vec_for_each(object, &draft->objects) {
		const char *quote = quote_for(object->name);

		printf("  %s%s%s: {", quote, object->name, quote);
		if (object->size && object->size <= INT32_MAX)
			printf("size: %" PRIu64, object->size);
		printf("}\n");
	}
	printf("probes:");
	vec_for_each(object, &draft->objects)
		print_probes(object);
	vec_for_each(name, &draft->unpaired) {
		if (!is_plain(*name) || shown == UNPAIRED_SHOWN)
			continue;
		if (!shown++)
			printf("\n# These may destroy something, but what creates it was not found; it may be inlined:\n");
		printf("#   %s\n", *name);
	}
}

static int compare_names(const void *left, const void *right)
{
	return strcmp(((const struct symbol *)left)->name, ((const struct symbol *)right)->name);
}

static bool is_wanted(const struct symbol *symbol, const string_vec *globs)
{
	if (symbol->is_indirect || symbol_is_clone(symbol->name) || strchr(symbol->name, '@'))
		return false;

	CLEANUP(free) char *name = globs->count ? symbol_demangle(symbol->name, false) : NULL;

	return !name || text_matches_any(globs, name);
}

static void draft_file(struct decoder *decoder, const string_vec *globs, bool private_too,
		       struct draft *draft)
{
	symbol_vec all = { 0 };
	symbol_vec chosen = { 0 };

	elf_file_list_functions(decoder->file, &all);
	vec_sort(&all, compare_names);
	vec_for_each(symbol, &all)
		if ((private_too || symbol->is_exported) && is_wanted(symbol, globs) &&
		    (!chosen.count || compare_names(&chosen.items[chosen.count - 1], symbol) != 0))
			*vec_push(&chosen) = *symbol;
	draft_from_functions(decoder, &chosen, draft);
	draft_from_classes(decoder, &chosen, draft);
	vec_free(&all);
	vec_free(&chosen);
}

static int suggest(const char *name, const string_vec *globs, bool private_too)
{
	CLEANUP(elf_file_close) struct elf_file *file = NULL;
	CLEANUP(decoder_close) struct decoder *decoder = NULL;
	CLEANUP(draft_clear) struct draft draft = { 0 };
	CLEANUP(free) char *path = NULL;

	if (rules_open_file(name, &path, &file) != EXIT_OK || decoder_open(file, &decoder))
		return EXIT_ERROR;
	draft_file(decoder, globs, private_too, &draft);
	if (!draft.objects.count && !private_too) {
		draft_clear_cleanup(&draft);
		draft_file(decoder, globs, true, &draft);
	}
	if (draft.objects.count)
		print_draft(&draft, text_base_name(path));
	else if (draft.unpaired.count)
		log_line(
			"%s: found %s but nothing that creates its object, which may be inlined; write that rule for a function that returns it",
			name, draft.unpaired.items[0]);
	else
		log_line("%s: no %sfunctions pair up; if it is stripped, install its debug file",
			 name, globs->count ? "matching " : "");
	if (draft_is_full(&draft))
		log_line("the draft stops at %zu objects; choose among them with --match",
			 draft.objects.count);
	return draft.objects.count ? EXIT_OK : EXIT_NO_MATCH;
}

int rules_suggest(int argc, char **argv)
{
	static const struct option options[] = {
		{ "match", required_argument, NULL, 'm' },
		{ "all", no_argument, NULL, 'a' },
		{ "help", no_argument, NULL, 'h' },
		{ 0 },
	};
	string_vec globs = { 0 };
	bool all = false;
	int status = EXIT_ERROR;
	int option;

	while ((option = usage_next_option(argc, argv, "h", options)) == 'm' || option == 'a') {
		if (option == 'm')
			string_vec_add(&globs, optarg);
		all = true;
	}
	if (option == 'h')
		status = fputs(help, stdout) < 0 ? EXIT_ERROR : EXIT_OK;
	else if (option == -1 && optind + 1 == argc)
		status = suggest(argv[optind], &globs, all);
	else if (option == -1)
		usage_error(argv[0], "give one FILE");
	string_vec_free(&globs);
	return status;
}
