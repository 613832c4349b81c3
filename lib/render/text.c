/* The text report: what fits on a first screen, and then the evidence in full. */
#include "lib/render/blame.h"
#include "lib/render/field.h"
#include "lib/render/render.h"
#include "lib/render/sections.h"
#include "lib/render/words.h"

static void print_verdict_kind(struct pen *pen, const json_t *verdict)
{
	CLEANUP(free) char *kind = words_shouted(field_text_or(verdict, "kind", "unknown"));
	const char *confidence = field_text(verdict, "confidence");
	const char *basis = field_text(verdict, "basis");

	if (!field_text(verdict, "kind") || field_is(verdict, "kind", "unknown")) {
		pen_line(pen, INK_WARNING, "UNKNOWN CAUSE");
		return;
	}
	pen_write(pen, INK_ALARM, "%s", kind);
	if (confidence)
		pen_write(pen, INK_PLAIN, " (%s confidence%s%s)", confidence, basis ? ", " : "",
			  basis ? basis : "");
	pen_end_line(pen);
}

void section_verdict(struct pen *pen, const json_t *report)
{
	const json_t *verdict = json_object_get(report, "verdict");
	const char *summary = field_text(verdict, "summary");
	CLEANUP(free) char *message = xstrdup(field_text_or(report, "abort_message", ""));

	for (size_t length = strlen(message); length && strchr(" \n", message[length - 1]);)
		message[--length] = '\0';
	pen_end_line(pen);
	if (!field_is(report, "outcome", "snapshot"))
		print_verdict_kind(pen, verdict);
	if (summary)
		pen_line(pen, INK_BOLD, "%s", summary);
	if (message[0] && !(summary && strstr(summary, message)))
		pen_line(pen, INK_PLAIN, "Abort message: %s", message);
	if (blame_count(report))
		section_found_by(pen, field_item(report, "suspects", 0));
	field_for_each(note, verdict, "notes")
		if (json_is_string(note))
			pen_line(pen, INK_PLAIN, "%s", json_string_value(note));
}

static void print_standing(struct pen *pen, const json_t *report)
{
	pen_end_line(pen);
	section_coverage(pen, report);
	section_seen(pen, report);
}

static void print_live(struct pen *pen, const json_t *report)
{
	section_open_calls(pen, report);
	section_census(pen, report);
	print_standing(pen, report);
	section_threads(pen, report);
	section_violations(pen, report);
	section_other_suspects(pen, report);
	section_latest(pen, report);
}

static void print_crash(struct pen *pen, const json_t *report)
{
	bool told_in_full = section_story(pen, report);

	print_standing(pen, report);
	section_backtrace(pen, report);
	section_blamed(pen, report, !told_in_full);
	section_open_calls(pen, report);
	section_violations(pen, report);
	section_other_suspects(pen, report);
	section_latest(pen, report);
	section_threads(pen, report);
}

void section_evidence(struct pen *pen, const json_t *report)
{
	if (field_is(report, "outcome", "snapshot"))
		print_live(pen, report);
	else
		print_crash(pen, report);
	section_process(pen, report);
}

char *section_as_text(void (*section)(struct pen *pen, const json_t *report), const json_t *report)
{
	char *text = NULL;
	size_t size = 0;
	struct pen pen = { .out = open_memstream(&text, &size) };

	if (!pen.out)
		return xstrdup("");
	section(&pen, report);
	fclose(pen.out);
	if (text[0] == '\n')
		memmove(text, text + 1, size);
	return text;
}

void render_text(FILE *out, const json_t *report, bool colour)
{
	struct pen pen = { .out = out, .colour = colour };

	section_title(&pen, report);
	section_ending(&pen, report);
	section_verdict(&pen, report);
	section_evidence(&pen, report);
}
