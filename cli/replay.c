#include <errno.h>
#include <fcntl.h>

#include "cli/filters.h"
#include "cli/output.h"
#include "cli/verbs.h"
#include "lib/base/file.h"
#include "lib/base/vec.h"
#include "lib/report/report.h"
#include "lib/snapshot/snapshot_file.h"
#include "lib/store/spool.h"

enum {
	OPTION_JSON = 0x100,
	OPTION_ROOT,
};

struct request {
	struct filters filters;
	const char *file;
	const char *root;
	bool json;
	bool help;
};

struct files {
	const struct snapshot *snapshot;
	int root_fd;
	struct file_opener opener;
	VEC(struct elf_file *) opened;
};

static void print_help(void)
{
	printf("Usage: obsctl replay SNAPSHOT-FILE [--json] [--root DIR]\n"
	       "       obsctl replay [FILTER]... [--json] [--root DIR]\n\n"
	       "Analyses a saved snapshot again and prints its report, storing nothing. With filters it\n"
	       "takes the newest match; the snapshots beside a database are root's alone.\n\n"
	       "Options:\n"
	       "  --json       print the report as one JSON object\n"
	       "  --root DIR   look for the program, its libraries and their debug files under DIR\n\n"
	       "%s\nExamples:\n"
	       "  sudo obsctl replay --id 7\n"
	       "  obsctl replay crash.snapshot --root /mnt/image --json\n",
	       filters_help);
}

static int parse(int argc, char **argv, struct request *request)
{
	static const struct option options[] = {
		FILTER_OPTIONS,
		{ "json", no_argument, NULL, OPTION_JSON },
		{ "root", required_argument, NULL, OPTION_ROOT },
		{ "help", no_argument, NULL, 'h' },
		{ 0 },
	};
	bool filtered = false;

	for (int option;
	     (option = usage_next_option(argc, argv, "h" FILTER_LETTERS, options)) >= 0;) {
		if (option == 'h')
			request->help = true;
		else if (option == OPTION_JSON)
			request->json = true;
		else if (option == OPTION_ROOT)
			request->root = optarg;
		else if (filters_take(&request->filters, argv[0], option, optarg) != EXIT_OK)
			return EXIT_ERROR;
		else
			filtered = true;
	}
	if (request->help)
		return EXIT_OK;
	if (optind < argc)
		request->file = argv[optind++];
	if (request->file ? request->filters.narrowed : !filtered)
		return usage_error(argv[0],
				   "name a snapshot file or choose an incident, as with --id 7");
	return filters_finish(&request->filters, argc, argv);
}

static int take_uuid(void *context, json_t *report)
{
	*(char **)context = xstrdup(json_string_value(json_object_get(report, "uuid")));
	return 1;
}

/* Returns 0 with no bytes if nothing matches. */
static int load_stored(const struct filters *filters, char **bytes, size_t *size,
		       struct error *error)
{
	CLEANUP(store_close) struct store *store = NULL;
	CLEANUP(free) char *uuid = NULL;
	struct store_filter newest = filters->match;
	int result = store_open(filters_db(filters), STORE_READ, &store, error);

	newest.limit = 1;
	if (result == 0)
		result = store_each(store, &newest, take_uuid, (void *)&uuid, error);
	if (!uuid)
		return result < 0 ? result : 0;

	CLEANUP(close) int spool_fd = spool_open(filters_db(filters), false, error);

	if (spool_fd < 0)
		return spool_fd;
	result = spool_load(spool_fd, uuid, bytes, size);
	if (result == -ENOENT)
		return error_set(error, result,
				 "snapshot %s has expired; 'obsctl query' still has its report",
				 uuid);
	if (result < 0)
		return error_set(error, result, "cannot read snapshot %s: %s", uuid,
				 strerror(-result));
	return 0;
}

static int load_file(const char *path, char **bytes, size_t *size, struct error *error)
{
	int result = file_read(AT_FDCWD, path, SNAPSHOT_MAX_BYTES, bytes, size);

	if (result < 0)
		return error_set(error, result, "cannot read %s: %s%s", path, strerror(-result),
				 result == -EACCES ? "; snapshots hold raw memory, so only root may"
						   : "");
	return 0;
}

static int open_debug_file(void *context, const char *path)
{
	return file_open_in_root(((const struct files *)context)->root_fd, path);
}

static struct elf_file *file_of(void *context, size_t index)
{
	struct files *files = context;
	const struct module *module = &files->snapshot->modules.items[index];
	CLEANUP(close) int fd = report_open_module(files->root_fd, module);
	struct elf_file *file = NULL;
	int result = fd < 0 ? fd : elf_file_open(fd, module->path, &files->opener, &file);

	if (result == 0)
		*vec_push(&files->opened) = file;
	else if (module->path && module->path[0] == '/')
		log_line("going on without %s: %s", module->path,
			 result == -ESTALE ? "its size or date has changed since the snapshot"
					   : strerror(-result));
	return file;
}

static int replay(const struct request *request, const struct snapshot *snapshot)
{
	CLEANUP(close) int root_fd = open(request->root, O_PATH | O_DIRECTORY | O_CLOEXEC);
	struct files files = { snapshot, root_fd, { open_debug_file, &files }, { 0 } };

	if (root_fd < 0) {
		log_line("cannot use %s as the root: %s", request->root, strerror(errno));
		return EXIT_ERROR;
	}

	json_auto_t *report = report_build(snapshot, &(struct report_files){ file_of, &files });

	vec_for_each(file, &files.opened)
		elf_file_close(*file);
	vec_free(&files.opened);
	output_report(report, request->json, true);
	return EXIT_OK;
}

int verb_replay(int argc, char **argv)
{
	struct request request = { .root = "/" };
	CLEANUP(snapshot_free) struct snapshot *snapshot = NULL;
	CLEANUP(free) char *bytes = NULL;
	struct error error;
	size_t size = 0;

	if (parse(argc, argv, &request) != EXIT_OK)
		return EXIT_ERROR;
	if (request.help) {
		print_help();
		return EXIT_OK;
	}
	if ((request.file ? load_file(request.file, &bytes, &size, &error)
			  : load_stored(&request.filters, &bytes, &size, &error)) < 0)
		return usage_fail(&error);
	if (!bytes)
		return filters_no_match(&request.filters);
	if (snapshot_decode(bytes, size, &snapshot, &error) < 0) {
		log_line("%s: %s", request.file ? request.file : filters_db(&request.filters),
			 error.message);
		return EXIT_ERROR;
	}
	return replay(&request, snapshot);
}
