/* obsctl rules coverage: where each probe would go. The text is printed from the JSON. */
#include <inttypes.h>
#include <limits.h>

#include "cli/rules.h"
#include "cli/rules_process.h"
#include "lib/base/text.h"
#include "lib/base/vec.h"
#include "lib/render/render.h"
#include "lib/resolve/origin.h"
#include "lib/resolve/plan.h"

#define NAME_MAX_WIDTH 48

static const char help[] =
	"Usage: obsctl rules coverage (FILE... | --pid PID) [OPTIONS]\n"
	"\n"
	"Shows which probes resolve, where they go, and why the others do not. Nothing is attached.\n"
	"A probe on an instruction that the kernel emulates costs far less than one that it steps.\n"
	"An escape is a jump to unknown code: that call's result is read in its caller.\n"
	"The exit status is 1 if no probe resolves.\n"
	"\n"
	"  --pid PID          every file whose code the process has mapped\n" PACK_OPTIONS_HELP
	"  --json             an array with one item for each file and pack, and every site\n"
	"\n"
	"Examples:\n"
	"  obsctl rules coverage /usr/lib/x86_64-linux-gnu/libfabric.so.1\n"
	"  obsctl rules coverage --rules queue.yaml --pid \"$(pidof server)\"\n";

static const char *const status_names[PLACEMENT_STATUS_COUNT] = {
	[PLACED] = "placed",
	[PLACED_ENTRY_ONLY] = "entry-only",
	[NOT_FOUND] = "not-found",
	[NOT_A_FUNCTION] = "not-a-function",
	[NOT_PROBEABLE] = "not-probeable",
	[LEARNED_AT_RUN_TIME] = "learned-at-run-time",
};

static json_t *json_offset(uint64_t offset)
{
	return json_sprintf("0x%" PRIx64, offset);
}

static json_t *describe_sites(struct elf_file *file, const struct site *sites, size_t count)
{
	static const char *const roles[] = { "entry", "exit", "escape", "landing" };
	json_t *array = json_array();

	for (const struct site *site = sites; site < sites + count; site++) {
		uint64_t address = 0;

		elf_file_address_of(file, site->offset, &address);

		CLEANUP(free) char *text = code_describe(file, address);

		json_array_append_new(
			array, json_pack("{s:s, s:o, s:b, s:o}", "role", roles[site->role],
					 "offset", json_offset(site->offset), "emulated",
					 site->emulated, "instruction", rules_json_text(text)));
	}
	return array;
}

static void add_once(json_t *texts, const char *text)
{
	for (size_t i = 0; i < json_array_size(texts); i++)
		if (strcmp(json_string_value(json_array_get(texts, i)), text) == 0)
			return;
	json_array_append_new(texts, rules_json_text(text));
}

static json_t *describe_probe(struct elf_file *file, const struct pack *pack,
			      const struct plan *plan, const struct placement *placement)
{
	const struct pack_function *function = &pack->functions.items[placement->function];
	bool resolved = placement->site_count != 0;
	json_t *events = json_array();
	json_t *sources = json_array();
	bool enabled = false;

	vec_for_each(rule, &pack->rules) {
		if (rule->learns == placement->function)
			add_once(sources, pack->functions.items[rule->function].name);
		if (rule->function != placement->function)
			continue;
		add_once(events,
			 rule->learns == NO_INDEX ? event_kind_names[rule->probe.kind] : "learn");
		enabled |= rule->enabled;
	}
	return json_pack("{s:o, s:o, s:b, s:b, s:b, s:s, s:s?, s:o, s:o, s:o}", "function",
			 rules_json_text(function->name), "events", events, "enabled", enabled,
			 "optional", function->optional, "resolved", resolved, "status",
			 status_names[placement->status], "reason",
			 placement->status == PLACED ? NULL
						     : placement_status_text(placement->status),
			 "learned_from", sources, "offset",
			 resolved ? json_offset(placement->offset) : json_null(), "sites",
			 resolved ? describe_sites(file, &plan->sites.items[placement->first_site],
						   placement->site_count)
				  : json_array());
}

static int compare_placements(const void *left, const void *right)
{
	const struct placement *a = left;
	const struct placement *b = right;

	if (a->function != b->function)
		return a->function < b->function ? -1 : 1;
	return (a->offset > b->offset) - (a->offset < b->offset);
}

/* `program` is NULL if no process is in question. */
static void cover_file(struct elf_file *file, const char *path, const char *program,
		       const struct pack_set *set, json_t *results)
{
	vec_for_each(each, &set->packs) {
		const struct pack *pack = *each;
		bool applies = !program || !pack->programs.count ||
			       text_matches_any(&pack->programs, program);
		struct plan plan = { 0 };

		if (!pack_covers(pack, text_base_name(path)))
			continue;

		json_t *probes = json_array();

		plan_pack(file, text_base_name(path), pack, &plan);
		vec_sort(&plan.placements, compare_placements);
		vec_for_each(placement, &plan.placements)
			json_array_append_new(probes, describe_probe(file, pack, &plan, placement));
		json_array_append_new(results, json_pack("{s:o, s:s, s:b, s:o}", "file",
							 rules_json_text(path), "pack", pack->name,
							 "enabled", pack->enabled && applies,
							 "probes", probes));
		plan_free(&plan);
	}
}

static int cover_named(const char *name, const struct pack_set *set, json_t *results)
{
	CLEANUP(elf_file_close) struct elf_file *file = NULL;
	CLEANUP(free) char *path = NULL;
	size_t before = json_array_size(results);

	if (rules_open_file(name, &path, &file) != EXIT_OK)
		return EXIT_ERROR;
	cover_file(file, path, NULL, set, results);
	if (json_array_size(results) == before)
		log_line(
			"no pack's `files` match %s; add one with --rules, or draft one with 'obsctl rules suggest'",
			text_base_name(path));
	return EXIT_OK;
}

static bool any_pack_covers(const struct pack_set *set, const char *path)
{
	vec_for_each(pack, &set->packs)
		if (pack_covers(*pack, text_base_name(path)))
			return true;
	return false;
}

static int cover_process(pid_t pid, const struct pack_set *set, json_t *results)
{
	CLEANUP(process_files_free) struct process_files *process = NULL;
	int status = EXIT_OK;
	struct error error;

	if (process_files_open(pid, &process, &error))
		return usage_fail(&error);
	vec_for_each(mapped, &process->files) {
		CLEANUP(elf_file_close) struct elf_file *file = NULL;

		if (!any_pack_covers(set, mapped->path))
			continue;

		int rc = process_files_parse(process, mapped, &file);

		if (rc) {
			log_line("%s: %s", mapped->path, strerror(-rc));
			status = EXIT_ERROR;
			continue;
		}
		cover_file(file, mapped->path, process->program, set, results);
	}
	if (!json_array_size(results))
		log_line("no pack's `files` match a file of process %d", pid);
	return status;
}

static const char *text_in(const json_t *object, const char *key)
{
	return json_string_value(json_object_get(object, key)) ?: "";
}

static bool flag_in(const json_t *object, const char *key)
{
	return json_is_true(json_object_get(object, key));
}

static int print_text(const char *text)
{
	CLEANUP(free) char *printable = text_printable(text);

	return printf("%s", printable);
}

static int print_texts(const json_t *texts, const char *separator)
{
	int width = 0;

	for (size_t i = 0; i < json_array_size(texts); i++) {
		width += printf("%s", i ? separator : "");
		width += print_text(json_string_value(json_array_get(texts, i)));
	}
	return width;
}

static void pad(int written, int width)
{
	printf("%*s", written < width ? width - written + 2 : 2, "");
}

static void print_sites(const json_t *sites)
{
	static const char *const kinds[] = { "emulated exit", "stepped exit", "escape" };
	const json_t *entry = json_array_get(sites, 0);
	size_t counts[ARRAY_SIZE(kinds)] = { 0 };

	printf("at %s, %s", text_in(entry, "offset"),
	       flag_in(entry, "emulated") ? "emulated" : "stepped");
	for (size_t i = 1; i < json_array_size(sites); i++) {
		const json_t *site = json_array_get(sites, i);

		counts[strcmp(text_in(site, "role"), "escape") == 0 ? 2
								    : !flag_in(site, "emulated")]++;
	}
	for (size_t i = 0; i < ARRAY_SIZE(kinds); i++)
		if (counts[i])
			printf("; %zu %s%s", counts[i], kinds[i], counts[i] == 1 ? "" : "s");
}

static bool has_status(const json_t *probe, enum placement_status status)
{
	return strcmp(text_in(probe, "status"), status_names[status]) == 0;
}

static void print_probe(const json_t *probe, int width)
{
	printf("  ");
	pad(print_text(text_in(probe, "function")), width);
	pad(print_texts(json_object_get(probe, "events"), ","), (int)strlen("learn,create,use"));
	if (flag_in(probe, "resolved")) {
		print_sites(json_object_get(probe, "sites"));
		printf("%s%s", has_status(probe, PLACED) ? "" : "; ", text_in(probe, "reason"));
	} else if (has_status(probe, LEARNED_AT_RUN_TIME)) {
		printf("learned at run time from ");
		print_texts(json_object_get(probe, "learned_from"), ", ");
	} else {
		printf("%s: %s", flag_in(probe, "optional") ? "optional" : "MISSING",
		       text_in(probe, "reason"));
	}
	puts(flag_in(probe, "enabled") ? "" : " (off)");
}

static void print_result(const json_t *result)
{
	const json_t *probes = json_object_get(result, "probes");
	size_t resolved = 0;
	size_t learned = 0;
	size_t missing = 0;
	int width = 0;
	json_t *probe;
	size_t i;

	json_array_foreach(probes, i, probe) {
		int length = (int)strlen(text_in(probe, "function"));

		width = length > width && length <= NAME_MAX_WIDTH ? length : width;
		resolved += flag_in(probe, "resolved");
		learned += has_status(probe, LEARNED_AT_RUN_TIME);
		missing += has_status(probe, NOT_FOUND) && !flag_in(probe, "optional");
	}
	print_text(text_in(result, "file"));
	printf(": pack %s%s: %zu of %zu probes resolve", text_in(result, "pack"),
	       flag_in(result, "enabled") ? "" : " (off)", resolved, json_array_size(probes));
	if (learned)
		printf(", %zu more at run time", learned);
	putchar('\n');
	json_array_foreach(probes, i, probe)
		print_probe(probe, width);
	if (missing)
		puts("  A missing symbol may be misspelt, inlined, in another file, or stripped (install its debug file).");
}

static int print_results(const json_t *results, bool as_json)
{
	int status = EXIT_NO_MATCH;
	json_t *result;
	json_t *probe;
	size_t i;
	size_t j;

	json_array_foreach(results, i, result) {
		json_array_foreach(json_object_get(result, "probes"), j, probe)
			if (flag_in(probe, "resolved"))
				status = EXIT_OK;
		if (as_json)
			continue;
		printf("%s", i ? "\n" : "");
		print_result(result);
	}
	if (as_json) {
		render_json(stdout, results, true);
		putchar('\n');
	}
	return status;
}

static pid_t parse_pid(const char *text)
{
	char *end;
	long pid = strtol(text, &end, 10);

	return !*end && pid > 0 && pid <= INT_MAX ? (pid_t)pid : 0;
}

int rules_coverage(int argc, char **argv)
{
	static const struct option options[] = {
		PACK_OPTIONS,
		{ "pid", required_argument, NULL, 'p' },
		{ "json", no_argument, NULL, 'j' },
		{ "help", no_argument, NULL, 'h' },
		{ 0 },
	};
	CLEANUP(pack_choice_clear) struct pack_choice choice = { 0 };
	const char *pid = NULL;
	bool json = false;

	for (int option; (option = usage_next_option(argc, argv, "h", options)) != -1;) {
		if (option == 'h')
			return fputs(help, stdout) < 0 ? EXIT_ERROR : EXIT_OK;
		if (option == 'j')
			json = true;
		else if (option == 'p')
			pid = optarg;
		else if (!pack_choice_take(&choice, option, optarg))
			return EXIT_ERROR;
	}
	if (!pid == (optind == argc))
		return usage_error(argv[0], "give either files or --pid PID");
	if (pid && !parse_pid(pid))
		return usage_error(argv[0], "--pid takes a process number, not '%s'", pid);

	json_auto_t *results = json_array();
	bool failed = pack_choice_load(&choice) != EXIT_OK;

	if (pid)
		failed |= cover_process(parse_pid(pid), &choice.set, results) != EXIT_OK;
	for (; optind < argc; optind++)
		failed |= cover_named(argv[optind], &choice.set, results) != EXIT_OK;

	int status = print_results(results, json);

	return failed ? EXIT_ERROR : status;
}
