#include "lib/render/pen.h"

#include <string.h>
#include <sys/param.h>
#include <unistd.h>

#include "lib/base/text.h"
#include "lib/render/render.h"

static const char *const ink_codes[] = {
	[INK_BOLD] = "1",     [INK_FAINT] = "2",  [INK_ALARM] = "1;31",
	[INK_WARNING] = "33", [INK_PLACE] = "36",
};

bool render_wants_colour(FILE *out)
{
	const char *refusal = getenv("NO_COLOR");
	const char *term = getenv("TERM");

	return isatty(fileno(out)) && !(refusal && refusal[0]) && term && strcmp(term, "dumb") != 0;
}

static size_t count_characters(const char *text)
{
	size_t count = 0;

	for (; *text; text++)
		count += (*text & 0xc0) != 0x80;
	return count;
}

size_t pen_width(const char *text)
{
	CLEANUP(free) char *printable = text_printable(text);

	return count_characters(printable);
}

static void write_list(struct pen *pen, enum ink ink, const char *format, va_list args)
	PRINTF_LIKE(3, 0);

static void write_list(struct pen *pen, enum ink ink, const char *format, va_list args)
{
	CLEANUP(free) char *raw = xvasprintf(format, args);
	CLEANUP(free) char *text = text_printable(raw);

	if (!text[0])
		return;
	fprintf(pen->out, "%*s", (int)pen->owed_spaces, "");
	if (pen->colour && ink != INK_PLAIN)
		fprintf(pen->out, "\033[%sm%s\033[0m", ink_codes[ink], text);
	else
		fputs(text, pen->out);
	pen->owed_spaces = 0;
	pen->column += count_characters(text);
}

void pen_write(struct pen *pen, enum ink ink, const char *format, ...)
{
	va_list args;

	va_start(args, format);
	write_list(pen, ink, format, args);
	va_end(args);
}

void pen_end_line(struct pen *pen)
{
	fputc('\n', pen->out);
	pen->column = 0;
	pen->owed_spaces = 0;
}

void pen_line(struct pen *pen, enum ink ink, const char *format, ...)
{
	va_list args;

	va_start(args, format);
	write_list(pen, ink, format, args);
	va_end(args);
	pen_end_line(pen);
}

void pen_heading(struct pen *pen, const char *format, ...)
{
	va_list args;

	pen_end_line(pen);
	va_start(args, format);
	write_list(pen, INK_BOLD, format, args);
	va_end(args);
	pen_end_line(pen);
}

void pen_tab(struct pen *pen, size_t column)
{
	size_t written = pen->column - pen->owed_spaces;

	pen->column = MAX(column, written ? written + 2 : 0);
	pen->owed_spaces = pen->column - written;
}

void pen_write_right(struct pen *pen, enum ink ink, size_t column, const char *text)
{
	pen_tab(pen, column - MIN(column, pen_width(text)));
	pen_write(pen, ink, "%s", text);
}
