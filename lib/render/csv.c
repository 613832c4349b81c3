/* RFC 4180, with one line for each report and no cell that a spreadsheet would take for a formula.
 */
#include "lib/base/alloc.h"
#include "lib/base/text.h"
#include "lib/render/blame.h"
#include "lib/render/field.h"
#include "lib/render/format.h"
#include "lib/render/words.h"

enum source {
	REPORT,
	VERDICT,
	SEEN,
	CRASH,
	SUSPECT,
	DESTROY,
	SOURCE_COUNT
};

/* New columns go at the end. With no key the cell is the frame's place. */
static const struct {
	const char *title;
	enum source source;
	const char *key;
} columns[] = {
	{ "id", REPORT, "id" },
	{ "time", REPORT, "time" },
	{ "host", REPORT, "host" },
	{ "pid", REPORT, "pid" },
	{ "ns_pid", REPORT, "ns_pid" },
	{ "tid", REPORT, "tid" },
	{ "comm", REPORT, "comm" },
	{ "exe", REPORT, "exe" },
	{ "unit", REPORT, "unit" },
	{ "container", REPORT, "container" },
	{ "signal", REPORT, "signal" },
	{ "fault_address", REPORT, "fault_address" },
	{ "outcome", REPORT, "outcome" },
	{ "verdict", VERDICT, "kind" },
	{ "confidence", VERDICT, "confidence" },
	{ "basis", VERDICT, "basis" },
	{ "summary", VERDICT, "summary" },
	{ "function", CRASH, "function" },
	{ "place", CRASH, NULL },
	{ "object", SUSPECT, "object" },
	{ "pointer", SUSPECT, "pointer" },
	{ "destroyed_by", DESTROY, "function" },
	{ "destroyed_at", DESTROY, NULL },
	{ "signature", REPORT, "signature" },
	{ "seen", SEEN, "count" },
	{ "calls", REPORT, "count" },
	{ "uuid", REPORT, "uuid" },
};

static bool looks_like_a_formula(const char *text)
{
	static const char *const starts[] = { "=", "+", "-", "@", "＝", "＋", "－", "＠" };

	text += strspn(text, " ");
	for (size_t i = 0; i < ARRAY_SIZE(starts); i++)
		if (strncmp(text, starts[i], strlen(starts[i])) == 0)
			return true;
	return false;
}

static void write_text(FILE *out, const char *bytes)
{
	CLEANUP(free) char *text = text_printable(bytes);

	if (!text[0])
		return;
	fputs(looks_like_a_formula(text) ? "\"'" : "\"", out);
	for (const char *at = text; *at; at++) {
		fputc(*at, out);
		if (*at == '"')
			fputc('"', out);
		/* Where the list separator is a semicolon, a spreadsheet starts a cell here. */
		if (*at == ';' && looks_like_a_formula(at + 1 + strspn(at + 1, "\"")))
			fputc('\'', out);
	}
	fputc('"', out);
}

static void write_cell(FILE *out, const json_t *source, const char *key)
{
	if (!key) {
		CLEANUP(free) char *place = words_place(source, true);

		write_text(out, place);
	} else if (json_is_integer(json_object_get(source, key))) {
		fprintf(out, "%lld", field_number(source, key));
	} else {
		write_text(out, field_text_or(source, key, ""));
	}
}

static void write_titles(struct export_file *file)
{
	for (size_t i = 0; i < ARRAY_SIZE(columns); i++)
		fprintf(file->out, "%s%s", i ? "," : "", columns[i].title);
	fputs("\r\n", file->out);
}

static void write_row(struct export_file *file, json_t *report)
{
	const json_t *suspect = blame_count(report) ? field_item(report, "suspects", 0) : NULL;
	const json_t *sources[SOURCE_COUNT] = {
		[REPORT] = report,
		[VERDICT] = json_object_get(report, "verdict"),
		[SEEN] = json_object_get(report, "seen"),
		[CRASH] = field_item(report, "backtrace", 0),
		[SUSPECT] = suspect,
		[DESTROY] = field_item(blame_event(suspect, "destroy"), "stack", 0),
	};

	for (size_t i = 0; i < ARRAY_SIZE(columns); i++) {
		fputs(i ? "," : "", file->out);
		write_cell(file->out, sources[columns[i].source], columns[i].key);
	}
	fputs("\r\n", file->out);
}

const struct format format_csv = {
	.name = "csv",
	.extension = ".csv",
	.begin = write_titles,
	.add = write_row,
};
