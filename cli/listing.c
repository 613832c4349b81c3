#include "cli/listing.h"

#include "cli/filters.h"
#include "cli/verbs.h"
#include "lib/render/render.h"

enum {
	OPTION_JSON = 0x100,
	OPTION_NO_PAGER
};

static const struct option options[] = {
	FILTER_OPTIONS,
	{ "json", no_argument, NULL, OPTION_JSON },
	{ "no-pager", no_argument, NULL, OPTION_NO_PAGER },
	{ "help", no_argument, NULL, 'h' },
	{ 0 },
};

struct printing {
	const struct listing *listing;
	struct output output;
	bool as_json;
	bool no_pager;
	size_t printed;
};

static int print_report(void *context, json_t *report)
{
	struct printing *printing = context;

	if (!printing->printed)
		output_open(&printing->output, !printing->no_pager);
	if (printing->as_json) {
		fputs(printing->printed ? ",\n" : "[\n", printing->output.file);
		render_json(printing->output.file, report, !printing->listing->summary);
	} else {
		printing->listing->print(&printing->output, report, printing->printed);
	}
	printing->printed++;
	/* The reader has left the pager, or the disk is full. */
	return ferror(printing->output.file) ? 1 : 0;
}

static int print_matches(struct printing *printing, const struct filters *filters)
{
	CLEANUP(store_close) struct store *store = NULL;
	struct error error;

	if (store_open(filters_db(filters), STORE_READ, &store, &error) < 0)
		return usage_fail(&error);

	int err = store_each(store, &filters->match, print_report, printing, &error);

	if (printing->as_json && printing->printed)
		fputs("\n]\n", printing->output.file);
	output_close(&printing->output);
	if (err < 0)
		return usage_fail(&error);
	if (printing->printed)
		return EXIT_OK;
	if (!printing->as_json)
		return filters_no_match(filters);
	puts("[]");
	return EXIT_NO_MATCH;
}

static int print_help(const struct listing *listing)
{
	printf("%s\n%s\nOutput:\n"
	       "  --json             a JSON array; [] if nothing matches\n"
	       "  --no-pager         do not start a pager on a terminal\n\n"
	       "Examples:\n%s\n"
	       "The exit status is 0 for success, 1 for no match and 2 for an error.\n",
	       listing->help, filters_help, listing->examples);
	return EXIT_OK;
}

int listing_run(const struct listing *listing, int argc, char **argv)
{
	struct filters filters = { .match.summary = listing->summary };
	struct printing printing = { .listing = listing };

	for (int option;
	     (option = usage_next_option(argc, argv, "h" FILTER_LETTERS, options)) != -1;) {
		if (option == 'h')
			return print_help(listing);
		if (option == OPTION_JSON)
			printing.as_json = true;
		else if (option == OPTION_NO_PAGER)
			printing.no_pager = true;
		else if (filters_take(&filters, argv[0], option, optarg) != EXIT_OK)
			return EXIT_ERROR;
	}
	if (filters_finish(&filters, argc, argv) != EXIT_OK)
		return EXIT_ERROR;
	return print_matches(&printing, &filters);
}
