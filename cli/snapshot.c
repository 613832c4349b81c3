/* obsctl snapshot: a report on a live process. */
#include <limits.h>

#include "cli/observers.h"
#include "cli/output.h"
#include "cli/usage.h"
#include "cli/verbs.h"
#include "lib/base/units.h"
#include "lib/config/config.h"

static const char help[] =
	"Usage: obsctl snapshot --pid PID [OPTIONS]\n"
	"\n"
	"Reports on a live process without stopping it: its open calls and their ages, its live\n"
	"objects, and where its threads are. The report is stored like an incident. It needs root,\n"
	"and an observer on the same database that watches the process.\n"
	"\n"
	"Options:\n"
	"      --pid PID    the process, as the host numbers it\n"
	"      --db FILE    the database (default " CONFIG_DEFAULT_DB ")\n"
	"      --json       print the report as JSON\n"
	"      --no-pager   do not page the output\n"
	"  -h, --help       show this text\n"
	"\n"
	"Example:\n"
	"  obsctl snapshot --pid \"$(pidof tritonserver)\"\n";

static const struct option options[] = {
	{ "pid", required_argument, NULL, 'p' }, { "db", required_argument, NULL, 'd' },
	{ "json", no_argument, NULL, 'j' },	 { "no-pager", no_argument, NULL, 'P' },
	{ "help", no_argument, NULL, 'h' },	 { 0 },
};

static int take(const char *db_path, uint64_t pid, bool as_json, bool may_page)
{
	CLEANUP(free) char *request = xasprintf("{\"snapshot\": %d}", (int)pid);
	json_auto_t *replies = json_array();
	struct error error;
	json_t *reply;
	size_t i;

	if (observers_ask(db_path, request, "report", replies, &error))
		return usage_fail(&error);
	json_array_foreach(replies, i, reply) {
		if (json_object_get(reply, "report")) {
			output_report(json_object_get(reply, "report"), as_json, may_page);
			return EXIT_OK;
		}
		if (!json_is_true(json_object_get(reply, "unwatched"))) {
			log_line("%s", json_string_value(json_object_get(reply, "error")));
			return EXIT_ERROR;
		}
	}
	if (!json_array_size(replies)) {
		log_line("no observer is running on %s: start obsd, or name its database with --db",
			 db_path);
		return EXIT_ERROR;
	}
	log_line("process %d is not watched; 'obsctl status' shows what is", (int)pid);
	return EXIT_NO_MATCH;
}

int verb_snapshot(int argc, char **argv)
{
	const char *db_path = CONFIG_DEFAULT_DB;
	bool as_json = false;
	bool may_page = true;
	uint64_t pid = 0;

	for (int option; (option = usage_next_option(argc, argv, "h", options)) != -1;) {
		if (option == OPTION_BAD)
			return EXIT_ERROR;
		if (option == 'h')
			return fputs(help, stdout) < 0 ? EXIT_ERROR : EXIT_OK;
		if (option == 'p' &&
		    (units_parse_count(optarg, &pid, NULL) || !pid || pid > INT_MAX))
			return usage_error("snapshot", "--pid takes a process id, not '%s'",
					   optarg);
		db_path = option == 'd' ? optarg : db_path;
		as_json |= option == 'j';
		may_page &= option != 'P';
	}
	if (optind < argc)
		return usage_error("snapshot", "unexpected argument '%s'", argv[optind]);
	if (!pid)
		return usage_error("snapshot", "--pid is needed");
	return take(db_path, pid, as_json, may_page);
}
