/* obsctl symbolize: names the frames of reports from a host that had no symbols. */
#include "cli/filters.h"
#include "cli/output.h"
#include "cli/report_file.h"
#include "cli/verbs.h"
#include "lib/base/vec.h"
#include "lib/render/render.h"
#include "lib/report/rename.h"

static const char help[] =
	"Usage: obsctl symbolize [FILE | FILTERS] [--debug-dir DIR]... [--debuginfod URL]... [--json]\n"
	"\n"
	"Prints reports with the functions, lines and inlined frames that their host could not name.\n"
	"They come from FILE (JSON or JSON Lines; '-' is standard input), or else from the database,\n"
	"which is not changed. Debug files are matched by build id. Signatures stay as they were.\n"
	"\n"
	"  --debug-dir DIR    debug files or unstripped programs, in any layout\n"
	"  --debuginfod URL   a server to ask; none is asked otherwise, whatever DEBUGINFOD_URLS says\n"
	"  --json             an array, as 'obsctl query --json' prints\n"
	"  --no-pager         print straight to the terminal\n"
	"\n"
	"%s\n"
	"Examples:\n"
	"  obsctl symbolize -1 --debug-dir /srv/symbols\n"
	"  ssh gpu-17 obsctl export --format jsonl -1 | obsctl symbolize - --debug-dir build\n"
	"  obsctl symbolize incidents.jsonl --debuginfod https://debuginfod.example.org --json\n";

struct request {
	struct filters filters;
	bool has_filters;
	const char *file;
	string_vec folders;
	string_vec urls;
	bool json;
	bool no_pager;
	bool help;
};

struct printing {
	const struct request *request;
	struct debug_source *source;
	json_t *unmatched;
	struct output output;
	size_t count;
};

static void request_clear_cleanup(struct request *request)
{
	string_vec_free(&request->folders);
	string_vec_free(&request->urls);
}

static int take_option(struct request *request, const char *verb, int option)
{
	switch (option) {
	case 'd':
		string_vec_add(&request->folders, optarg);
		return EXIT_OK;
	case 'u':
		string_vec_add(&request->urls, optarg);
		return EXIT_OK;
	case 'j':
		request->json = true;
		return EXIT_OK;
	case 'p':
		request->no_pager = true;
		return EXIT_OK;
	case 'h':
		request->help = true;
		return EXIT_OK;
	default:
		request->has_filters = true;
		return filters_take(&request->filters, verb, option, optarg);
	}
}

static int parse(int argc, char **argv, struct request *request)
{
	static const struct option options[] = {
		FILTER_OPTIONS,
		{ "debug-dir", required_argument, NULL, 'd' },
		{ "debuginfod", required_argument, NULL, 'u' },
		{ "json", no_argument, NULL, 'j' },
		{ "no-pager", no_argument, NULL, 'p' },
		{ "help", no_argument, NULL, 'h' },
		{ 0 },
	};

	for (int option;
	     (option = usage_next_option(argc, argv, "h" FILTER_LETTERS, options)) != -1;)
		if (take_option(request, argv[0], option) != EXIT_OK)
			return EXIT_ERROR;
	if (request->help)
		return EXIT_OK;
	if (optind < argc)
		request->file = argv[optind++];
	if (request->file && (request->has_filters || optind < argc))
		return usage_error(argv[0], "give one FILE, or filters for the database, not both");
	if (!request->folders.count && !request->urls.count)
		return usage_error(argv[0], "say where the debug files are, with --debug-dir DIR "
					    "or --debuginfod URL");
	return filters_finish(&request->filters, argc, argv);
}

static int print_report(void *context, json_t *report)
{
	struct printing *printing = context;
	struct output *output = &printing->output;

	report_rename_frames(report, printing->source, printing->unmatched);
	if (!printing->count)
		output_open(output, !printing->request->no_pager);
	if (printing->request->json) {
		fputs(printing->count ? ",\n" : "[\n", output->file);
		render_json(output->file, report, true);
	} else {
		fputs(printing->count ? "\n" : "", output->file);
		render_text(output->file, report, output->colour);
	}
	printing->count++;
	return ferror(output->file) ? 1 : 0;
}

static int print_file(struct printing *printing, struct error *error)
{
	json_auto_t *reports = json_array();
	int err = report_file_read(printing->request->file, reports, error);

	for (size_t i = 0; !err && i < json_array_size(reports); i++)
		err = print_report(printing, json_array_get(reports, i));
	return err;
}

static int print_database(struct printing *printing, struct error *error)
{
	const struct filters *filters = &printing->request->filters;
	CLEANUP(store_close) struct store *store = NULL;
	int err = store_open(filters_db(filters), STORE_READ, &store, error);

	return err ? err : store_each(store, &filters->match, print_report, printing, error);
}

static int conclude(const struct printing *printing)
{
	const struct request *request = printing->request;
	int server_error = debug_source_server_error(printing->source);
	const char *path;
	json_t *build_id;

	if (server_error) {
		log_line(
			"no debuginfod server answered (%s), so names may be missing; check the URL",
			strerror(-server_error));
		return EXIT_ERROR;
	}
	json_object_foreach(printing->unmatched, path, build_id) {
		if (json_is_string(build_id))
			log_line("no debug file for %s, build id %s", path,
				 json_string_value(build_id));
		else
			log_line("%s has no build id, so no debug file can be matched to it", path);
	}
	if (printing->count)
		return EXIT_OK;
	if (request->json)
		puts("[]");
	if (!request->file)
		return filters_no_match(&request->filters);
	log_line("no reports in %s", strcmp(request->file, "-") ? request->file : "standard input");
	return EXIT_NO_MATCH;
}

int verb_symbolize(int argc, char **argv)
{
	CLEANUP(request_clear) struct request request = { 0 };
	CLEANUP(debug_source_close) struct debug_source *source = NULL;
	struct error error;

	if (parse(argc, argv, &request) != EXIT_OK)
		return EXIT_ERROR;
	if (request.help) {
		printf(help, filters_help);
		return EXIT_OK;
	}
	if (debug_source_open(&request.folders, &request.urls, &source, &error) < 0)
		return usage_fail(&error);

	json_auto_t *unmatched = json_object();
	struct printing printing = { .request = &request,
				     .source = source,
				     .unmatched = unmatched };
	int err = request.file ? print_file(&printing, &error) : print_database(&printing, &error);

	if (request.json && printing.count)
		fputs("\n]\n", printing.output.file);
	output_close(&printing.output);
	return err < 0 ? usage_fail(&error) : conclude(&printing);
}
