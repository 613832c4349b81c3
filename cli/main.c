#include <errno.h>
#include <stdbool.h>
#include <stdio.h>
#include <string.h>

#include "cli/usage.h"
#include "cli/verbs.h"

static const struct verb {
	const char *name;
	int (*run)(int argc, char **argv);
	const char *purpose;
} verbs[] = {
	{ "run", verb_run, "watch one command and its children; needs no service" },
	{ "list", verb_list, "one line for each incident" },
	{ "query", verb_query, "full reports, newest first" },
	{ "export", verb_export, "incidents as JSON Lines, CSV, Markdown or HTML" },
	{ "status", verb_status, "what is being watched, and at what cost" },
	{ "snapshot", verb_snapshot, "report on a live process without stopping it" },
	{ "doctor", verb_doctor, "check this host, and prove the path with a test crash" },
	{ "rules", verb_rules, "list, check, try and draft rule packs" },
	{ "replay", verb_replay, "analyse a saved snapshot again" },
	{ "symbolize", verb_symbolize, "name the frames of an incident from debug files" },
	{ "prune", verb_prune, "remove old incidents and snapshots" },
};

static int print_help(void)
{
	puts("Usage: obsctl COMMAND [OPTION]...\n\n"
	     "Says who destroyed the object that a process crashed on: when, on which thread\n"
	     "and from where.\n\n"
	     "Commands:");
	for (size_t i = 0; i < ARRAY_SIZE(verbs); i++)
		printf("  %-11s%s\n", verbs[i].name, verbs[i].purpose);
	puts("\nExamples:\n"
	     "  sudo obsctl run -- ./server --port 80   run a program, and explain its crash\n"
	     "  obsctl list --since yesterday           what has crashed lately\n"
	     "  obsctl query -1                         the latest report\n"
	     "  obsctl query --pid 4211 --json          one process's reports, for a script\n"
	     "  obsctl export --format html -o all.html a page with timelines\n\n"
	     "'obsctl COMMAND --help' has each command's options, and 'obsctl --version' the\n"
	     "version. The exit status is 0 for success, 1 for no match and 2 for an error.");
	return EXIT_OK;
}

static int run_verb(int argc, char **argv)
{
	const char *names[ARRAY_SIZE(verbs) + 1] = { 0 };

	for (size_t i = 0; i < ARRAY_SIZE(verbs); i++) {
		if (strcmp(argv[0], verbs[i].name) == 0)
			return verbs[i].run(argc, argv);
		names[i] = verbs[i].name;
	}
	if (argv[0][0] == '-')
		return usage_error(NULL, "a command must come before '%s'", argv[0]);
	/* coredumpctl's word for it. */
	if (strcmp(argv[0], "info") == 0 || strcmp(argv[0], "show") == 0) {
		log_line("unknown command '%s'; did you mean 'query'?", argv[0]);
		return EXIT_ERROR;
	}
	return usage_unknown(NULL, "command", argv[0], names);
}

static bool is_one_of(const char *word, const char *name, const char *flag, const char *letter)
{
	return strcmp(word, name) == 0 || strcmp(word, flag) == 0 || strcmp(word, letter) == 0;
}

static int dispatch(int argc, char **argv)
{
	if (argc < 2)
		return usage_error(NULL, "a command is needed, such as run, list or query");
	if (is_one_of(argv[1], "version", "--version", "-V")) {
		puts("obsctl " OBSD_VERSION);
		return EXIT_OK;
	}
	if (!is_one_of(argv[1], "help", "--help", "-h"))
		return run_verb(argc - 1, argv + 1);
	return argc == 2 ? print_help() : run_verb(2, (char *[]){ argv[2], "--help", NULL });
}

int main(int argc, char **argv)
{
	int status = dispatch(argc, argv);

	/* Output that was cut short must not look like success. */
	if ((fflush(stdout) != 0 || ferror(stdout)) && status != EXIT_ERROR) {
		log_line("cannot write the output: %s", strerror(errno ? errno : EIO));
		return EXIT_ERROR;
	}
	return status;
}
