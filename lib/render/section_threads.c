#include <sys/param.h>

#include "lib/render/blame.h"
#include "lib/render/field.h"
#include "lib/render/sections.h"
#include "lib/render/timeline.h"
#include "lib/render/words.h"

#define NAME_COLUMN 7
#define MAX_NAME_WIDTH 44
#define MAX_WHOLE_NAME 100
#define MAX_CYCLE 8 /* frames in one round of a recursion */
#define MIN_ROUNDS 3
#define NAMED_THREADS 6

static bool frames_equal(const json_t *frames, size_t a, size_t b)
{
	return json_equal(json_array_get(frames, a), json_array_get(frames, b));
}

/* How many frames from `at` on merely repeat the `*cycle` frames before it; 0 if too few do. */
static size_t count_repeats(const json_t *frames, size_t at, size_t *cycle)
{
	for (*cycle = 1; *cycle <= MIN(MAX_CYCLE, at); (*cycle)++) {
		size_t length = 0;

		while (frames_equal(frames, at + length, at + length - *cycle))
			length++;
		if (length / *cycle >= MIN_ROUNDS)
			return length - length % *cycle;
	}
	return 0;
}

static void print_frame(struct pen *pen, const json_t *frame, size_t depth, size_t place_column)
{
	const char *name = field_text_or(frame, "function", "??");
	CLEANUP(free) char *short_name = words_short_name(name);
	CLEANUP(free) char *place = words_place(frame, true);

	pen_tab(pen, 2);
	pen_write(pen, INK_FAINT, "#%zu", depth);
	pen_tab(pen, NAME_COLUMN);
	pen_write(pen, INK_PLAIN, "%s", strlen(name) > MAX_WHOLE_NAME ? short_name : name);
	pen_tab(pen, place_column);
	pen_write(pen, field_text(frame, "file") ? INK_PLACE : INK_FAINT, "%s", place);
	pen_line(pen, INK_FAINT, "%s", field_true(frame, "inlined") ? " (inlined)" : "");
}

void section_stack(struct pen *pen, const json_t *frames)
{
	size_t count = json_array_size(frames);
	size_t width = 0;

	for (size_t i = 0; i < count; i++) {
		size_t own = pen_width(field_text_or(json_array_get(frames, i), "function", "??"));

		if (own <= MAX_NAME_WIDTH)
			width = MAX(width, own);
	}
	for (size_t i = 0; i < count;) {
		size_t cycle = 0;
		size_t repeats = count_repeats(frames, i, &cycle);

		if (repeats) {
			pen_tab(pen, NAME_COLUMN);
			pen_line(pen, INK_WARNING, "... the last %zu frame%s, %zu more times",
				 cycle, words_plural((long long)cycle), repeats / cycle);
		} else {
			print_frame(pen, json_array_get(frames, i), i, NAME_COLUMN + width + 2);
		}
		i += repeats ? repeats : 1;
	}
}

static void print_own_stack(struct pen *pen, const json_t *report)
{
	section_stack(pen, json_object_get(report, "backtrace"));
	if (field_true(report, "backtrace_truncated")) {
		pen_tab(pen, NAME_COLUMN);
		pen_line(pen, INK_FAINT, "... the rest could not be recovered");
	}
}

void section_backtrace(struct pen *pen, const json_t *report)
{
	if (!field_count(report, "backtrace"))
		return;
	pen_heading(pen, "%s, thread %lld",
		    field_is(report, "outcome", "violation") ? "Stack of the stale call"
							     : "Backtrace",
		    field_number(report, "tid"));
	print_own_stack(pen, report);
}

static bool is_in_story(const json_t *report, size_t thread_index, const json_t *call)
{
	return blame_count(report) ? blame_covers(report, call) : thread_index == 0;
}

void section_open_calls(struct pen *pen, const json_t *report)
{
	struct timeline timeline = { .report = report, .names_objects = true };
	bool live = field_is(report, "outcome", "snapshot");
	json_auto_t *calls = json_array();

	field_for_each(thread, report, "threads")
		field_for_each(call, thread, "open_calls")
			if (live || !is_in_story(report, thread_index, call))
				json_array_append(calls, call);
	if (!json_array_size(calls)) {
		if (live)
			pen_heading(pen, "No probed call is open");
		return;
	}
	pen_heading(pen, live ? "Open calls, and how long ago each began"
			      : "Other calls open at the time");
	timeline_add(&timeline, calls);
	timeline_print(pen, &timeline);
}

static const json_t *stack_of(const json_t *report, size_t thread_index)
{
	const json_t *thread = field_item(report, "threads", thread_index);

	if (thread_index == 0 && !field_count(thread, "backtrace"))
		return json_object_get(report, "backtrace");
	return json_object_get(thread, "backtrace");
}

/* Two places in one function with no source lines look the same to a reader. */
static char *describe_stack(const json_t *frames)
{
	json_auto_t *places = json_array();

	for (size_t i = 0; i < json_array_size(frames); i++) {
		const json_t *frame = json_array_get(frames, i);

		json_array_append(places, json_object_get(frame, field_text(frame, "function")
									 ? "function"
									 : "address"));
		json_array_append(places, json_object_get(frame, "line"));
	}
	return json_dumps(places, JSON_COMPACT);
}

/* Maps each distinct stack to the indexes of the threads that are in it. */
static json_t *group_threads(const json_t *report)
{
	bool live = field_is(report, "outcome", "snapshot");
	json_t *groups = json_object();

	field_for_each(thread, report, "threads") {
		CLEANUP(free) char *text = describe_stack(stack_of(report, thread_index));
		const char *key = text ? text : "[]";

		if (!live && (field_true(thread, "crashed") ||
			      field_number(thread, "tid") == field_number(report, "tid")))
			continue;
		if (!json_object_get(groups, key))
			json_object_set_new(groups, key, json_array());
		json_array_append_new(json_object_get(groups, key),
				      json_integer((json_int_t)thread_index));
	}
	return groups;
}

static void print_group(struct pen *pen, const json_t *report, const json_t *indexes)
{
	size_t count = json_array_size(indexes);
	const json_t *stack = stack_of(report, json_integer_value(json_array_get(indexes, 0)));

	pen_end_line(pen);
	if (count == 1)
		pen_write(pen, INK_BOLD, "Thread ");
	else
		pen_write(pen, INK_BOLD, "%zu threads%s: ", count,
			  json_array_size(stack) ? " alike" : "");
	for (size_t i = 0; i < MIN(count, NAMED_THREADS); i++) {
		const json_t *thread = field_item(report, "threads",
						  json_integer_value(json_array_get(indexes, i)));

		pen_write(pen, INK_BOLD, "%s%lld", i ? ", " : "", field_number(thread, "tid"));
		if (field_text(thread, "name"))
			pen_write(pen, INK_PLAIN, " \"%s\"", field_text(thread, "name"));
	}
	if (count > NAMED_THREADS)
		pen_write(pen, INK_PLAIN, " and %zu more", count - NAMED_THREADS);
	pen_line(pen, INK_FAINT, "%s", json_array_size(stack) ? "" : " (no stack was captured)");
	section_stack(pen, stack);
}

void section_threads(struct pen *pen, const json_t *report)
{
	json_auto_t *groups = group_threads(report);
	const char *stack;
	json_t *indexes;

	json_object_foreach(groups, stack, indexes)
		print_group(pen, report, indexes);
}
