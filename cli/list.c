#include "cli/listing.h"
#include "cli/verbs.h"
#include "lib/render/field.h"
#include "lib/render/render.h"

static void print_line(const struct output *output, const json_t *report, size_t index)
{
	if (index == 0)
		render_list_heading(output->file, field_is(report, "outcome", "violation"),
				    output->colour);
	render_list_line(output->file, report, output->colour);
}

int verb_list(int argc, char **argv)
{
	static const struct listing listing = {
		.help = "Usage: obsctl list [FILTER]... [--json]\n\n"
			"Prints one line for each incident, newest first. SEEN counts all incidents with\n"
			"that signature, pruned ones included.\n",
		.examples = "  obsctl list --since yesterday\n"
			    "  obsctl list --unit redis --verdict use-after-destroy\n"
			    "  obsctl list --signature 9f31c2 -n 5\n"
			    "  obsctl list --violations\n",
		.summary = true,
		.print = print_line,
	};

	return listing_run(&listing, argc, argv);
}
