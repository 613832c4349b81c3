/* obsctl status: what the running observers watch, and what that costs. */
#include <string.h>

#include "cli/observers.h"
#include "cli/output.h"
#include "cli/usage.h"
#include "cli/verbs.h"
#include "lib/base/text.h"
#include "lib/config/config.h"
#include "lib/render/render.h"

#define MIB (1 << 20)

static const char help[] =
	"Usage: obsctl status [OPTIONS]\n"
	"\n"
	"Shows what each observer on a database watches: processes, probes, hit rates, cost, losses\n"
	"and throttling. The exit status is 1 if no observer is running.\n"
	"\n"
	"Options:\n"
	"      --db FILE    the database (default " CONFIG_DEFAULT_DB ")\n"
	"  -a, --all        also processes that no pack covers, and probes that have not fired\n"
	"      --json       print everything as JSON\n"
	"      --no-pager   do not page the output\n"
	"  -h, --help       show this text\n"
	"\n"
	"Examples:\n"
	"  obsctl status\n"
	"  obsctl status --json | jq '.observers[].events_lost'\n";

static const struct option options[] = {
	{ "db", required_argument, NULL, 'd' }, { "all", no_argument, NULL, 'a' },
	{ "json", no_argument, NULL, 'j' },	{ "no-pager", no_argument, NULL, 'P' },
	{ "help", no_argument, NULL, 'h' },	{ 0 },
};

static long long count(const json_t *object, const char *key)
{
	return json_integer_value(json_object_get(object, key));
}

static double number(const json_t *object, const char *key)
{
	return json_number_value(json_object_get(object, key));
}

/* Prints `before` and the string, padded to `width`, unless it is null. */
static void put(FILE *out, const char *before, const json_t *string, int width)
{
	CLEANUP(free)
	char *text = json_is_string(string) ? text_printable(json_string_value(string)) : NULL;

	if (text)
		fprintf(out, "%s%-*s", before, width, text);
}

static void put_list(FILE *out, const char *before, const json_t *strings)
{
	const json_t *string;
	size_t i;

	json_array_foreach(strings, i, string)
		put(out, i ? ", " : before, string, 0);
}

static bool has_string(const json_t *object, const char *key, const char *value)
{
	const char *text = json_string_value(json_object_get(object, key));

	return text && strcmp(text, value) == 0;
}

static void print_probe(FILE *out, const json_t *probe)
{
	put(out, "  ", json_object_get(probe, "function"), 40);
	put(out, " ", json_object_get(probe, "state"), 9);
	fprintf(out, " %12lld %9.0f %10.1f %7lld", count(probe, "hits"),
		number(probe, "hits_per_second"), 1000 * number(probe, "cost_seconds"),
		count(probe, "lost"));
	if (json_is_number(json_object_get(probe, "retry_in_seconds")))
		fprintf(out, "  retry in %.0f s", number(probe, "retry_in_seconds"));
	put(out, "  ", json_object_get(probe, "reason"), 0);
	fputc('\n', out);
}

static void print_process(FILE *out, const json_t *process, bool all)
{
	const json_t *probe;
	size_t quiet = 0;
	size_t shown = 0;
	size_t i;

	fprintf(out, "\n%lld", count(process, "pid"));
	put(out, "  ", json_object_get(process, "exe"), 0);
	put(out, "  unit ", json_object_get(process, "unit"), 0);
	fprintf(out, "  (probes cost %.2f%% of a core)\n", number(process, "cost_percent"));
	json_array_foreach(json_object_get(process, "probes"), i, probe) {
		if (!all && !count(probe, "hits") && has_string(probe, "state", "attached")) {
			quiet++;
			continue;
		}
		if (!shown++)
			fprintf(out, "  %-40s %-9s %12s %9s %10s %7s\n", "FUNCTION", "STATE",
				"HITS", "PER SEC", "COST MS", "LOST");
		print_probe(out, probe);
	}
	if (quiet)
		fprintf(out, "  %zu%s attached and not yet hit\n", quiet, shown ? " more" : "");
}

static void print_summary(FILE *out, const json_t *observer)
{
	long long uptime_s = count(observer, "uptime_seconds");
	const json_t *line;
	size_t i;

	put(out, "obsd ", json_object_get(observer, "version"), 0);
	fprintf(out, ", pid %lld, up %lld:%02lld:%02lld\n", count(observer, "pid"), uptime_s / 3600,
		uptime_s / 60 % 60, uptime_s % 60);
	fputs("Scope      ", out);
	fputs(has_string(observer, "scope", "run") ? "one command (obsctl run)" : "", out);
	fputs(has_string(observer, "scope", "host") ? "the whole host" : "", out);
	put_list(out, "cgroup ", json_object_get(observer, "cgroups"));
	put_list(out, "; units ", json_object_get(observer, "units"));
	put_list(out, "; executables ", json_object_get(observer, "executables"));
	put_list(out, "\nPacks      ", json_object_get(observer, "packs"));
	json_array_foreach(json_object_get(observer, "pack_errors"), i, line)
		put(out, "\nLEFT OUT   ", line, 0);
	fprintf(out, "\nProcesses  %lld watched for crashes, %lld with object histories\n",
		count(observer, "processes_watched"), count(observer, "processes_probed"));
	fprintf(out, "Probes     %lld attached, %lld throttled; ",
		count(observer, "probes_attached"), count(observer, "probes_throttled"));
	if (json_is_null(json_object_get(observer, "budget_percent")))
		fputs("no cost budget\n", out);
	else
		fprintf(out, "budget %g%% for each process\n", number(observer, "budget_percent"));
	fprintf(out, "Events     %lld recorded, %lld lost\n", count(observer, "events"),
		count(observer, "events_lost"));
	fprintf(out, "History    %lld objects in %.1f of %.0f MiB, %lld forgotten\n",
		count(observer, "history_objects"), number(observer, "history_bytes") / MIB,
		number(observer, "history_limit_bytes") / MIB, count(observer, "objects_evicted"));
	fprintf(out,
		"Crashes    %lld reported, %lld waiting, %lld lost; %lld violations; %lld faults recovered from\n",
		count(observer, "incidents"), count(observer, "snapshots_pending"),
		count(observer, "crashes_lost"), count(observer, "violations"),
		count(observer, "faults_recovered"));
}

static void print_observer(FILE *out, const json_t *observer, bool all)
{
	const json_t *blocker = json_object_get(observer, "blocked_by");
	const json_t *process;
	size_t i;

	print_summary(out, observer);
	if (json_is_object(blocker)) {
		put(out, "\nPROBES ARE BLOCKED: ", json_object_get(blocker, "comm"), 0);
		fprintf(out,
			"[%lld] is stuck with its memory map locked.\n"
			"None is attached or detached until it goes on or ends. Crashes are still reported.\n",
			count(blocker, "pid"));
	}
	if (!count(observer, "processes_probed"))
		fputs(count(observer, "processes_watched")
			      ? "\nNOTHING IS ATTACHED to any object: no watched process uses a library that a pack covers.\n"
				"A crash gets a backtrace but no history. See 'obsctl rules coverage --pid PID'.\n"
			      : "\nNOTHING IS ATTACHED: no process is in this observer's scope.\n",
		      out);
	json_array_foreach(json_object_get(observer, "processes"), i, process)
		if (all || json_is_true(json_object_get(process, "tracks_objects")))
			print_process(out, process, all);
}

static int show(const char *db_path, bool all, bool as_json, bool may_page)
{
	json_auto_t *status = json_pack("{s[]}", "observers");
	json_t *observers = json_object_get(status, "observers");
	struct output output;
	struct error error;
	json_t *observer;
	size_t i;

	if (observers_ask(db_path, "{}", NULL, observers, &error))
		return usage_fail(&error);
	output_open(&output, may_page && !as_json && json_array_size(observers));
	if (as_json) {
		render_json(output.file, status, true);
		fputc('\n', output.file);
	} else {
		json_array_foreach(observers, i, observer) {
			fputs(i ? "\n" : "", output.file);
			print_observer(output.file, observer, all);
		}
	}
	output_close(&output);
	if (json_array_size(observers))
		return EXIT_OK;
	log_line(
		"no observer is running on %s, so nothing is watched: start obsd, or name its database with --db",
		db_path);
	return EXIT_NO_MATCH;
}

int verb_status(int argc, char **argv)
{
	const char *db_path = CONFIG_DEFAULT_DB;
	bool all = false;
	bool as_json = false;
	bool may_page = true;

	for (int option; (option = usage_next_option(argc, argv, "ah", options)) != -1;) {
		if (option == OPTION_BAD)
			return EXIT_ERROR;
		if (option == 'h')
			return fputs(help, stdout) < 0 ? EXIT_ERROR : EXIT_OK;
		db_path = option == 'd' ? optarg : db_path;
		all |= option == 'a';
		as_json |= option == 'j';
		may_page &= option != 'P';
	}
	if (optind < argc)
		return usage_error("status", "unexpected argument '%s'", argv[optind]);
	return show(db_path, all, as_json, may_page);
}
