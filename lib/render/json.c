#include <string.h>

#include "lib/base/alloc.h"
#include "lib/render/format.h"
#include "lib/render/render.h"

void render_json(FILE *out, const json_t *value, bool indented)
{
	size_t layout = indented ? JSON_INDENT(2) : JSON_COMPACT;
	CLEANUP(free) char *text = json_dumps(value, layout | JSON_ENSURE_ASCII | JSON_ENCODE_ANY);
	const char *rest = text ? text : "null";

	/* The one control character that Jansson leaves as it is. */
	for (const char *del; (del = strchr(rest, '\x7f')); rest = del + 1)
		fprintf(out, "%.*s\\u007f", (int)(del - rest), rest);
	fputs(rest, out);
}

static void add_line(struct export_file *file, json_t *report)
{
	render_json(file->out, report, false);
	fputc('\n', file->out);
}

const struct format format_jsonl = { .name = "jsonl", .extension = ".jsonl", .add = add_line };
