#include <sys/param.h>

#include "lib/render/blame.h"
#include "lib/render/field.h"
#include "lib/render/sections.h"
#include "lib/render/timeline.h"
#include "lib/render/words.h"

#define SUSPECTS_WITH_HISTORY 3 /* beyond those that the verdict is about */
#define LISTED_SUSPECTS 20
#define LATEST_EVENTS 10

void section_found_by(struct pen *pen, const json_t *suspect)
{
	const char *strength = field_text(suspect, "strength");

	if (!field_text(suspect, "found_by"))
		return;
	pen_write(pen, INK_PLAIN, "Found by: %s", field_text(suspect, "found_by"));
	if (strength)
		pen_write(pen, INK_PLAIN, " (%s evidence)", strength);
	pen_end_line(pen);
}

bool section_story(struct pen *pen, const json_t *report)
{
	size_t blamed = blame_count(report);
	struct timeline timeline = {
		.report = report,
		.names_objects = blamed != 1,
		.brief = true,
		.accuses = blamed != 0,
		.ends_in_fault = !field_is(report, "outcome", "violation"),
	};

	for (size_t i = 0; i < blamed; i++)
		timeline_add(&timeline,
			     json_object_get(field_item(report, "suspects", i), "events"));
	if (!blamed)
		timeline_add(&timeline,
			     json_object_get(field_item(report, "threads", 0), "open_calls"));
	pen_end_line(pen);
	return timeline_print(pen, &timeline) || !blamed;
}

static void print_identity(struct pen *pen, const json_t *suspect)
{
	long long size = field_number(suspect, "size");

	pen_write(pen, INK_BOLD, "%s %s", field_text_or(suspect, "object", "object"),
		  field_text_or(suspect, "pointer", "?"));
	pen_write(pen, INK_PLAIN, ": %s", field_text_or(suspect, "state", "state unknown"));
	if (size > 0)
		pen_write(pen, INK_PLAIN, ", %s byte%s", words_count(size).text,
			  words_plural(size));
	if (field_number(suspect, "generation") > 1)
		pen_write(pen, INK_PLAIN, ", generation %lld at this address",
			  field_number(suspect, "generation"));
	if (field_text(suspect, "parent"))
		pen_write(pen, INK_PLAIN, ", child of %s", field_text(suspect, "parent"));
	if (json_is_integer(json_object_get(suspect, "refs")))
		pen_write(pen, INK_PLAIN, ", reference count %lld", field_number(suspect, "refs"));
	if (field_number(suspect, "dropped_events") > 0)
		pen_write(pen, INK_PLAIN, ", %s older events not kept",
			  words_count(field_number(suspect, "dropped_events")).text);
	pen_end_line(pen);
}

static void print_history(struct pen *pen, const json_t *report, const json_t *suspect)
{
	struct timeline timeline = { .report = report };

	timeline_add(&timeline, json_object_get(suspect, "events"));
	timeline_print(pen, &timeline);
}

/* Only if the table cut it short. */
static void print_whole_stack(struct pen *pen, const json_t *report, const json_t *suspect,
			      const char *kind)
{
	const json_t *chosen = blame_event(suspect, kind);

	if (!chosen || timeline_shows_stack(report, chosen))
		return;
	pen_heading(pen, "Stack of the %s: %s, thread %lld", kind,
		    field_text_or(chosen, "symbol", "?"), field_number(chosen, "tid"));
	section_stack(pen, json_object_get(chosen, "stack"));
}

void section_blamed(struct pen *pen, const json_t *report, bool with_histories)
{
	for (size_t i = 0; i < blame_count(report); i++) {
		const json_t *suspect = field_item(report, "suspects", i);

		pen_end_line(pen);
		print_identity(pen, suspect);
		if (i)
			section_found_by(pen, suspect);
		if (with_histories)
			print_history(pen, report, suspect);
		print_whole_stack(pen, report, suspect, "destroy");
		print_whole_stack(pen, report, suspect, "transfer");
		print_whole_stack(pen, report, suspect, "create");
	}
}

void section_other_suspects(struct pen *pen, const json_t *report)
{
	size_t first = blame_count(report);
	size_t count = field_count(report, "suspects");
	size_t end = MIN(count, first + LISTED_SUSPECTS);
	bool live = field_is(report, "outcome", "snapshot");

	if (first == count)
		return;
	pen_heading(pen, live ? "Objects" : "Objects within reach, not shown to be the cause");
	for (size_t i = first; i < end; i++) {
		const json_t *suspect = field_item(report, "suspects", i);

		pen_tab(pen, 2);
		print_identity(pen, suspect);
		pen_tab(pen, 4);
		section_found_by(pen, suspect);
		if (i < first + SUSPECTS_WITH_HISTORY)
			print_history(pen, report, suspect);
	}
	if (end < count)
		pen_line(pen, INK_FAINT, "  ... and %zu more, which --json has", count - end);
}

static void print_latest(struct pen *pen, const json_t *report, const char *key, const char *title)
{
	struct timeline timeline = { .report = report, .names_objects = true };
	size_t count = field_count(report, key);

	if (!count)
		return;
	pen_heading(pen, "%s", title);
	for (size_t i = count - MIN(count, LATEST_EVENTS); i < count; i++)
		*vec_push(&timeline.events) = field_item(report, key, i);
	timeline_print(pen, &timeline);
}

void section_latest(struct pen *pen, const json_t *report)
{
	if (!blame_count(report)) {
		print_latest(pen, report, "latest_destroys", "Latest destroys in the process");
		print_latest(pen, report, "latest_events", "Latest events on this thread");
	}
	print_latest(pen, report, "phases", "Phases of the process");
}

void section_violations(struct pen *pen, const json_t *report)
{
	bool first = true;

	if (field_is(report, "outcome", "violation"))
		return;
	field_for_each(violation, report, "violations") {
		json_t *call = json_object_get(violation, "event");
		json_auto_t *pair =
			json_pack("[O*O*]", json_object_get(violation, "destroy"), call);
		struct timeline timeline = { .report = report,
					     .names_objects = true,
					     .accuses = true };

		if (blame_covers(report, call) && field_has_flag(call, "open") &&
		    field_number(call, "count") < 2)
			continue;
		if (first)
			pen_heading(pen,
				    "Earlier violations: uses after a destroy in this process");
		else
			pen_end_line(pen);
		first = false;
		timeline_add(&timeline, pair);
		timeline_print(pen, &timeline);
	}
}

void section_census(struct pen *pen, const json_t *report)
{
	if (!field_count(report, "live_objects"))
		return;
	pen_heading(pen, "Live objects");
	field_for_each(type, report, "live_objects") {
		pen_write_right(pen, INK_PLAIN, 10, words_count(field_number(type, "live")).text);
		pen_write(pen, INK_PLAIN, "  %s", field_text_or(type, "object", "?"));
		pen_line(pen, INK_FAINT, " (%s; %s destroyed)", field_text_or(type, "pack", "?"),
			 words_count(field_number(type, "destroyed")).text);
	}
}
