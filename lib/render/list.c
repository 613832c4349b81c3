/* One line for each report. The columns are fixed, so that lines can be printed as they are read.
 */
#include "lib/render/field.h"
#include "lib/render/pen.h"
#include "lib/render/render.h"
#include "lib/render/words.h"

enum column {
	ID,
	TIME,
	PID,
	COMM,
	SIGNAL,
	VERDICT,
	SIGNATURE,
	SEEN,
	COLUMN_COUNT
};

static const struct {
	const char *title;
	size_t width;
	bool is_number;
} columns[COLUMN_COUNT] = {
	[ID] = { "ID", 5, true },
	[TIME] = { "TIME (UTC)", 19, false },
	[PID] = { "PID", 7, true },
	[COMM] = { "COMM", 15, false },
	[SIGNAL] = { "SIGNAL", 7, false },
	[VERDICT] = { "VERDICT", 19, false },
	[SIGNATURE] = { "SIGNATURE", 16, false },
	[SEEN] = { "SEEN", 4, true },
};

static void print_cells(FILE *out, bool colour, const char *const *cells, const enum ink *inks)
{
	struct pen pen = { .out = out, .colour = colour };
	size_t start = 0;

	for (size_t i = 0; i < COLUMN_COUNT; i++) {
		if (columns[i].is_number) {
			pen_write_right(&pen, inks[i], start + columns[i].width, cells[i]);
		} else {
			pen_tab(&pen, start);
			pen_write(&pen, inks[i], "%s", cells[i]);
		}
		start += columns[i].width + 2;
	}
	pen_end_line(&pen);
}

void render_list_heading(FILE *out, bool violations, bool colour)
{
	const char *cells[COLUMN_COUNT];
	enum ink inks[COLUMN_COUNT];

	for (size_t i = 0; i < COLUMN_COUNT; i++) {
		cells[i] = i == SIGNAL && violations ? "CALLS" : columns[i].title;
		inks[i] = INK_BOLD;
	}
	print_cells(out, colour, cells, inks);
}

static struct word plain_number(const json_t *object, const char *key)
{
	struct word word = { "-" };

	if (json_is_integer(json_object_get(object, key)))
		snprintf(word.text, sizeof(word.text), "%lld", field_number(object, key));
	return word;
}

void render_list_line(FILE *out, const json_t *report, bool colour)
{
	const json_t *verdict = json_object_get(report, "verdict");
	struct word id = plain_number(report, "id");
	struct word date = words_date(field_time_ns(report, "time"));
	struct word pid = plain_number(report, "pid");
	struct word calls = plain_number(report, "count");
	struct word seen = plain_number(json_object_get(report, "seen"), "count");
	const char *cells[COLUMN_COUNT] = {
		[ID] = id.text,
		[TIME] = date.text,
		[PID] = pid.text,
		[COMM] = field_text_or(report, "comm", "-"),
		[SIGNAL] = field_text_or(report, "signal", calls.text),
		[VERDICT] = field_is(report, "outcome", "snapshot")
				    ? "(live snapshot)"
				    : field_text_or(verdict, "kind", "unknown"),
		[SIGNATURE] = field_text_or(report, "signature", "-"),
		[SEEN] = seen.text,
	};
	enum ink inks[COLUMN_COUNT] = {
		[VERDICT] = field_is(verdict, "kind", "unknown") ? INK_PLAIN : INK_WARNING,
		[SIGNATURE] = INK_FAINT,
	};

	print_cells(out, colour, cells, inks);
}
