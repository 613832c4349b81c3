#include "cli/listing.h"
#include "cli/verbs.h"
#include "lib/render/render.h"

static void print_report(const struct output *output, const json_t *report, size_t index)
{
	if (index)
		fputs("\n========================================"
		      "========================================\n\n",
		      output->file);
	render_text(output->file, report, output->colour);
}

int verb_query(int argc, char **argv)
{
	static const struct listing listing = {
		.help = "Usage: obsctl query [FILTER]... [--json]\n\n"
			"Prints full reports, newest first: the verdict, the object's history and the stacks.\n",
		.examples = "  obsctl query -1\n"
			    "  obsctl query --pid 4211\n"
			    "  obsctl query --exe redis-server --since '11min ago'\n"
			    "  obsctl query --id 7 --json | jq '.[0].suspects[0].events'\n",
		.print = print_report,
	};

	return listing_run(&listing, argc, argv);
}
