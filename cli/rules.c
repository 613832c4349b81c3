/* obsctl rules: the commands for people who write packs, with `list` and `check`. */
#include "cli/rules.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/stat.h>

#include "lib/base/file.h"
#include "lib/base/text.h"
#include "lib/base/vec.h"
#include "lib/render/render.h"

static const char help[] = "Usage: obsctl rules COMMAND [OPTIONS]\n"
			   "\n"
			   "Commands:\n"
			   "  list       the packs that obsd would load\n"
			   "  check      find mistakes in packs\n"
			   "  coverage   which probes resolve in a file or a process, and why not\n"
			   "  suggest    draft a pack for a library or a program\n"
			   "\n"
			   "Examples:\n"
			   "  obsctl rules suggest ./libqueue.so > queue.yaml\n"
			   "  obsctl rules check queue.yaml\n"
			   "  obsctl rules coverage --rules queue.yaml ./libqueue.so\n"
			   "  obsctl run --rules queue.yaml -- ./server\n";

static const char list_help[] =
	"Usage: obsctl rules list [OPTIONS]\n"
	"\n"
	"Prints one line for each pack that obsd would load.\n"
	"\n" PACK_OPTIONS_HELP "  --json             an array, with each pack's files and objects\n"
	"\n"
	"Examples:\n"
	"  obsctl rules list\n"
	"  obsctl rules list --config /etc/obsd/obsd.yaml --json\n";

static const char check_help[] =
	"Usage: obsctl rules check [PATH]... [OPTIONS]\n"
	"\n"
	"Checks each file, or each pack in a folder; with no PATH, the shipped packs. The exit status\n"
	"is 2 if any is bad. Warnings are about rules that are legal but surely not what was meant.\n"
	"\n" PACK_OPTIONS_HELP "\n"
	"Examples:\n"
	"  obsctl rules check queue.yaml\n"
	"  obsctl rules check /etc/obsd/rules.d\n";

bool pack_choice_take(struct pack_choice *choice, int option, const char *value)
{
	if (option == 'c')
		choice->config = value;
	else if (option == 'r')
		string_vec_add(&choice->rules, value);
	else if (option == 'e' || option == 'd')
		string_vec_add(option == 'e' ? &choice->enable : &choice->disable, value);
	else
		return false;
	return true;
}

static void add_all(string_vec *to, const string_vec *from)
{
	vec_for_each(text, from)
		string_vec_add(to, *text);
}

int pack_choice_load(struct pack_choice *choice)
{
	struct config config;
	struct error error;

	config_init(&config);
	if (choice->config && config_load(choice->config, &config, &error)) {
		string_vec_add(&choice->set.errors, error.message);
	} else {
		add_all(&config.rules, &choice->rules);
		add_all(&config.enable, &choice->enable);
		add_all(&config.disable, &choice->disable);
		pack_set_load(&choice->set, &config.rules);
		pack_set_switch(&choice->set, &config.enable, &config.disable);
	}
	config_free(&config);
	vec_for_each(message, &choice->set.errors)
		log_line("%s", *message);
	return choice->set.errors.count ? EXIT_ERROR : EXIT_OK;
}

void pack_choice_clear_cleanup(struct pack_choice *choice)
{
	string_vec_free(&choice->rules);
	string_vec_free(&choice->enable);
	string_vec_free(&choice->disable);
	pack_set_free(&choice->set);
}

int rules_open_file(const char *name, char **path, struct elf_file **file)
{
	/* A process maps the file that a link leads to, and packs match that one's name. */
	CLEANUP(free) char *real = realpath(name, NULL);
	CLEANUP(close) int fd = real ? open(real, O_RDONLY | O_CLOEXEC | O_NONBLOCK) : -1;
	struct stat status;

	if (fd < 0) {
		log_line("%s: %s", name, strerror(errno));
		return EXIT_ERROR;
	}
	if (fstat(fd, &status) || !S_ISREG(status.st_mode) ||
	    elf_file_open(fd, real, &plain_file_opener, file)) {
		log_line("%s: not a program or shared library for x86-64 or arm64", name);
		return EXIT_ERROR;
	}
	*path = TAKE(real);
	return EXIT_OK;
}

json_t *rules_json_text(const char *text)
{
	CLEANUP(free) char *valid = text ? text_valid(text) : NULL;

	return valid ? json_string(valid) : json_null();
}

static json_t *json_texts(const string_vec *texts)
{
	json_t *array = json_array();

	vec_for_each(text, texts)
		json_array_append_new(array, rules_json_text(*text));
	return array;
}

static void print_json_list(const struct pack_set *set)
{
	json_auto_t *packs = json_array();

	vec_for_each(each, &set->packs) {
		const struct pack *pack = *each;
		json_t *objects = json_array();

		vec_for_each(type, &pack->types)
			json_array_append_new(objects, rules_json_text(type->name));
		json_array_append_new(
			packs,
			json_pack("{s:s, s:o, s:o, s:b, s:o, s:o, s:o, s:I}", "pack", pack->name,
				  "description", rules_json_text(pack->description), "path",
				  rules_json_text(pack->path), "enabled", pack->enabled, "files",
				  json_texts(&pack->files), "programs", json_texts(&pack->programs),
				  "objects", objects, "functions",
				  (json_int_t)pack->functions.count));
	}
	render_json(stdout, packs, true);
	putchar('\n');
}

static void print_list(const struct pack_set *set)
{
	int width = (int)strlen("PACK");

	vec_for_each(pack, &set->packs)
		if ((int)strlen((*pack)->name) > width)
			width = (int)strlen((*pack)->name);
	printf("%-*s  STATE  FUNCTIONS  DESCRIPTION\n", width, "PACK");
	vec_for_each(each, &set->packs) {
		const struct pack *pack = *each;
		CLEANUP(free) char *about = text_printable(pack->description ?: pack->path);

		printf("%-*s  %-5s  %9zu  %s", width, pack->name, pack->enabled ? "on" : "off",
		       pack->functions.count, about);
		vec_for_each(glob, &pack->programs) {
			CLEANUP(free) char *program = text_printable(*glob);

			printf("%s%s", glob == pack->programs.items ? "; only in " : ", ", program);
		}
		putchar('\n');
	}
}

static int rules_list(int argc, char **argv)
{
	static const struct option options[] = {
		PACK_OPTIONS,
		{ "json", no_argument, NULL, 'j' },
		{ "help", no_argument, NULL, 'h' },
		{ 0 },
	};
	CLEANUP(pack_choice_clear) struct pack_choice choice = { 0 };
	bool json = false;

	for (int option; (option = usage_next_option(argc, argv, "h", options)) != -1;) {
		if (option == 'h')
			return fputs(list_help, stdout) < 0 ? EXIT_ERROR : EXIT_OK;
		if (option == 'j')
			json = true;
		else if (!pack_choice_take(&choice, option, optarg))
			return EXIT_ERROR;
	}
	if (optind < argc)
		return usage_error(argv[0], "unexpected '%s'; add a pack with --rules",
				   argv[optind]);

	int status = pack_choice_load(&choice);

	(json ? print_json_list : print_list)(&choice.set);
	return status;
}

static bool comes_from(const struct pack *pack, const char *path)
{
	size_t length = strlen(path);

	return length && strncmp(pack->path, path, length) == 0 &&
	       (!pack->path[length] || pack->path[length] == '/' || path[length - 1] == '/');
}

/* Returns how many packs came from `path`; NULL stands for every path. */
static size_t print_checked(const struct pack_set *set, const char *path)
{
	size_t count = 0;

	vec_for_each(each, &set->packs) {
		const struct pack *pack = *each;
		CLEANUP(free) char *shown = text_printable(pack->path);

		if (path && !comes_from(pack, path))
			continue;
		count++;
		vec_for_each(warning, &pack->warnings)
			log_line("warning: %s", *warning);
		printf("%s: ok: pack %s, %zu object%s, %zu function%s\n", shown, pack->name,
		       pack->types.count, pack->types.count == 1 ? "" : "s", pack->functions.count,
		       pack->functions.count == 1 ? "" : "s");
		fflush(stdout);
	}
	return count;
}

static int rules_check(int argc, char **argv)
{
	static const struct option options[] = {
		PACK_OPTIONS,
		{ "help", no_argument, NULL, 'h' },
		{ 0 },
	};
	CLEANUP(pack_choice_clear) struct pack_choice choice = { 0 };

	for (int option; (option = usage_next_option(argc, argv, "h", options)) != -1;) {
		if (option == 'h')
			return fputs(check_help, stdout) < 0 ? EXIT_ERROR : EXIT_OK;
		if (!pack_choice_take(&choice, option, optarg))
			return EXIT_ERROR;
	}
	while (optind < argc)
		string_vec_add(&choice.rules, argv[optind++]);

	int status = pack_choice_load(&choice);

	if (!choice.rules.count)
		print_checked(&choice.set, NULL);
	vec_for_each(path, &choice.rules)
		if (!print_checked(&choice.set, *path) && status == EXIT_OK)
			log_line(
				"warning: %s: it has no .yaml file, or a later pack of the same name replaces it",
				*path);
	return status;
}

int verb_rules(int argc, char **argv)
{
	static const char *const names[] = { "list", "check", "coverage", "suggest", NULL };
	static int (*const commands[])(int, char **) = { rules_list, rules_check, rules_coverage,
							 rules_suggest };

	if (argc < 2)
		return usage_error(argv[0], "say which: list, check, coverage or suggest");
	if (strcmp(argv[1], "--help") == 0 || strcmp(argv[1], "-h") == 0)
		return fputs(help, stdout) < 0 ? EXIT_ERROR : EXIT_OK;
	for (size_t i = 0; names[i]; i++) {
		if (strcmp(argv[1], names[i]) != 0)
			continue;

		CLEANUP(free) char *verb = xasprintf("%s %s", argv[0], names[i]);

		argv[1] = verb;
		return commands[i](argc - 1, argv + 1);
	}
	return usage_unknown(argv[0], "command", argv[1], names);
}
