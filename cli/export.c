#include <errno.h>
#include <poll.h>
#include <string.h>
#include <sys/param.h>
#include <sys/stat.h>

#include "cli/filters.h"
#include "cli/verbs.h"
#include "lib/base/file.h"
#include "lib/render/field.h"
#include "lib/render/format.h"
#include "lib/render/redact.h"

#define FOLLOW_PAUSE_MS 200

enum {
	OPTION_FORMAT = 0x100,
	OPTION_REDACT
};

static const struct option options[] = {
	FILTER_OPTIONS,
	{ "format", required_argument, NULL, OPTION_FORMAT },
	{ "output", required_argument, NULL, 'o' },
	{ "redact", no_argument, NULL, OPTION_REDACT },
	{ "follow", no_argument, NULL, 'f' },
	{ "help", no_argument, NULL, 'h' },
	{ 0 },
};

static const struct format *const formats[] = { &format_jsonl, &format_csv, &format_markdown,
						&format_html };

struct job {
	struct filters filters;
	const char *format_name;
	const char *path; /* NULL: standard output */
	bool redact;
	bool follow;
	const struct format *format;
	struct export_file file;
	size_t written;
	int64_t last_id; /* everything up to it has been written or passed over */
	ino_t inode;	 /* of the database in which that holds */
};

static int print_help(void)
{
	printf("Usage: obsctl export [FILTER]... --format jsonl|csv|markdown|html [-o FILE]\n\n"
	       "Writes incidents, newest first, for another program or person. No format holds raw\n"
	       "memory.\n\n%s\n"
	       "Output:\n"
	       "  --format jsonl     one JSON object to a line, as in incident.schema.json\n"
	       "  --format csv       one row each, safe to open in a spreadsheet\n"
	       "  --format markdown  ready to paste into a bug report\n"
	       "  --format html      one page with timelines, which works offline\n"
	       "  -o, --output FILE  instead of standard output; its extension can name the format\n"
	       "  --redact           remove the host's name, users' paths and command lines\n"
	       "  -f, --follow       oldest first, and then wait for more (not for html)\n\n"
	       "Examples:\n"
	       "  obsctl export --since '7 days ago' -o week.html\n"
	       "  obsctl export --id 7 --format markdown --redact\n"
	       "  obsctl export --format jsonl --follow --since now | jq .verdict.summary\n\n"
	       "The exit status is 0 for success, 1 for no match and 2 for an error.\n",
	       filters_help);
	return EXIT_OK;
}

static int choose_format(struct job *job)
{
	const char *extension = job->path ? strrchr(job->path, '.') : NULL;
	const char *names[ARRAY_SIZE(formats) + 1] = { 0 };

	if (!job->format_name && !extension)
		extension = "";
	for (size_t i = 0; i < ARRAY_SIZE(formats); i++) {
		if (job->format_name ? strcasecmp(job->format_name, formats[i]->name) == 0
				     : strcasecmp(extension, formats[i]->extension) == 0)
			job->format = formats[i];
		names[i] = formats[i]->name;
	}
	if (!job->format && job->format_name)
		return usage_unknown("export", "format", job->format_name, names);
	if (!job->format)
		return usage_error("export", "--format is needed: jsonl, csv, markdown or html");
	if (job->follow && job->format->end)
		return usage_error("export", "--follow needs jsonl, csv or markdown");
	return EXIT_OK;
}

static int write_report(void *context, json_t *report)
{
	struct job *job = context;
	json_auto_t *shown = job->redact ? redact_report(report) : json_incref(report);

	job->format->add(&job->file, shown);
	job->written++;
	job->last_id = MAX(job->last_id, field_number(report, "id"));
	return ferror(job->file.out) ? 1 : 0;
}

static int write_matches(struct job *job, struct store *store, struct error *error)
{
	struct store_filter match = job->filters.match;
	struct stat status = { 0 };
	int64_t last_id = 0;
	int err = store_last_id(store, match.violations, &last_id, error);

	if (err)
		return err;
	stat(filters_db(&job->filters), &status);
	/* Ids start again in the database that replaces a damaged one. */
	if (status.st_ino != job->inode || last_id < job->last_id)
		job->last_id = 0;
	job->inode = status.st_ino;
	match.after_id = job->last_id;
	err = store_each(store, &match, write_report, job, error);
	if (!err)
		job->last_id = MAX(job->last_id, last_id);
	return MIN(err, 0);
}

/* Opens the database afresh each time, since it may be set aside or removed in between. */
static int follow(struct job *job, struct error *error)
{
	struct pollfd reader = { .fd = fileno(job->file.out) };

	job->filters.match.limit = 0;
	job->filters.match.by_id = true;
	while (fflush(job->file.out) == 0 && !ferror(job->file.out) &&
	       poll(&reader, 1, FOLLOW_PAUSE_MS) <= 0) {
		CLEANUP(store_close) struct store *store = NULL;
		int err = store_open(filters_db(&job->filters), STORE_READ, &store, error);

		if (!err)
			err = write_matches(job, store, error);
		if (err && err != -ENOENT && err != -EBUSY && err != -EUCLEAN)
			return err;
	}
	return 0;
}

static bool is_database_file(const char *path, const char *db)
{
	static const char *const suffixes[] = { "", "-wal", "-shm" };
	struct stat output;
	struct stat own;

	for (size_t i = 0; i < ARRAY_SIZE(suffixes) && stat(path, &output) == 0; i++) {
		CLEANUP(free) char *name = xasprintf("%s%s", db, suffixes[i]);

		if (stat(name, &own) == 0 && own.st_dev == output.st_dev &&
		    own.st_ino == output.st_ino)
			return true;
	}
	return false;
}

/* The database comes first, so that a slip in its name costs no earlier export. */
static int write_document(struct job *job, struct error *error)
{
	CLEANUP(store_close) struct store *store = NULL;
	int err = store_open(filters_db(&job->filters), STORE_READ, &store, error);

	if (err)
		return err;
	if (job->path && is_database_file(job->path, filters_db(&job->filters)))
		return error_set(error, -EINVAL, "%s is the database: name another file with -o",
				 job->path);
	job->file.out = job->path ? fopen(job->path, "we") : stdout;
	if (!job->file.out)
		return error_set(error, -errno, "cannot write %s: %s", job->path, strerror(errno));
	if (job->format->begin)
		job->format->begin(&job->file);
	err = write_matches(job, store, error);
	if (job->format->end)
		job->format->end(&job->file);
	return err;
}

static int run(struct job *job)
{
	struct error error;
	int err = write_document(job, &error);

	if (!err && job->follow)
		err = follow(job, &error);
	if (job->path && job->file.out) {
		bool failed = ferror(job->file.out);

		if ((fclose(job->file.out) != 0 || failed) && !err)
			err = error_set(&error, -EIO, "cannot write %s: %s", job->path,
					strerror(errno));
	}
	if (err)
		return usage_fail(&error);
	return job->written || job->follow ? EXIT_OK : filters_no_match(&job->filters);
}

int verb_export(int argc, char **argv)
{
	struct job job = { 0 };

	for (int option;
	     (option = usage_next_option(argc, argv, "fho:" FILTER_LETTERS, options)) != -1;) {
		if (option == 'h')
			return print_help();
		if (option == OPTION_FORMAT)
			job.format_name = optarg;
		else if (option == 'o')
			job.path = strcmp(optarg, "-") == 0 ? NULL : optarg;
		else if (option == OPTION_REDACT)
			job.redact = true;
		else if (option == 'f')
			job.follow = job.filters.match.oldest_first = true;
		else if (filters_take(&job.filters, argv[0], option, optarg) != EXIT_OK)
			return EXIT_ERROR;
	}
	if (filters_finish(&job.filters, argc, argv) != EXIT_OK || choose_format(&job) != EXIT_OK)
		return EXIT_ERROR;
	return run(&job);
}
