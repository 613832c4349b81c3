#include "lib/render/timeline.h"

#include <sys/param.h>

#include "lib/render/blame.h"
#include "lib/render/field.h"
#include "lib/render/words.h"

#define BRIEF_EVENTS 12 /* more than this are folded */
#define BRIEF_TAIL 4
#define LEADING_FRAMES 3
#define TIME_END 10
#define MAX_NAME_WIDTH 44 /* a longer name pushes the rest of its own line along */

struct columns {
	size_t tid_end;
	size_t symbol;
	size_t caller;
	size_t place;
};

/* The frames of a stack that are worth a line on the first screen. */
struct excerpt {
	const json_t *stack;
	size_t first; /* those before it are a header's inline wrapper of the probed function */
	size_t leading;
	size_t own; /* the innermost in the program's own code; SIZE_MAX if none is */
	bool around_own;
};

static bool ends_ownership(const json_t *event)
{
	return (field_is(event, "event", "destroy") || field_is(event, "event", "transfer")) &&
	       !field_has_flag(event, "failed") && !field_has_flag(event, "nested");
}

static size_t count_wrappers(const json_t *event)
{
	const char *symbol = field_text_or(event, "symbol", "");
	CLEANUP(free) char *name = xstrndup(symbol, strcspn(symbol, "("));
	size_t count = 0;

	while (count + 1 < field_count(event, "stack") &&
	       field_true(field_item(event, "stack", count), "inlined") &&
	       field_is(field_item(event, "stack", count), "function", name))
		count++;
	return count;
}

static struct excerpt excerpt_of(const json_t *report, const json_t *event)
{
	const json_t *stack = json_object_get(event, "stack");
	bool telling = ends_ownership(event) || field_is(event, "event", "fault");
	size_t own = blame_own_frame(report, stack);
	bool in_system = own != SIZE_MAX && own > LEADING_FRAMES &&
			 blame_is_system_frame(json_array_get(stack, 0));

	return (struct excerpt){
		.stack = stack,
		.first = count_wrappers(event),
		.leading = telling && !in_system ? LEADING_FRAMES : 1,
		.own = own,
		.around_own = telling,
	};
}

static bool is_in_excerpt(const struct excerpt *excerpt, size_t i)
{
	if (i <= excerpt->first)
		return i == excerpt->first;
	/* What the system does before it calls the program says nothing. */
	if (i > excerpt->own && blame_is_system_frame(json_array_get(excerpt->stack, i)))
		return false;
	if (i < excerpt->first + excerpt->leading || i == excerpt->own)
		return true;
	return excerpt->around_own && excerpt->own != SIZE_MAX &&
	       (i + 1 == excerpt->own || i == excerpt->own + 1);
}

bool timeline_shows_stack(const json_t *report, const json_t *event)
{
	struct excerpt excerpt = excerpt_of(report, event);
	size_t count = json_array_size(excerpt.stack);

	for (size_t i = 0; i < count; i++)
		if (!is_in_excerpt(&excerpt, i))
			return false;
	return true;
}

static size_t name_width(const char *name)
{
	CLEANUP(free) char *shortened = words_short_name(name);

	return MIN(pen_width(shortened), MAX_NAME_WIDTH);
}

static struct columns measure(const struct timeline *timeline)
{
	size_t tid = 0;
	size_t kind = strlen("FAULT");
	size_t symbol = 0;
	size_t caller = 0;

	vec_for_each(event, &timeline->events) {
		struct excerpt excerpt = excerpt_of(timeline->report, *event);

		tid = MAX(tid, (size_t)snprintf(NULL, 0, "%lld", field_number(*event, "tid")));
		kind = MAX(kind, name_width(field_text_or(*event, "event", "")));
		symbol = MAX(symbol, name_width(field_text_or(*event, "symbol", "")));
		field_for_each(frame, *event, "stack")
			if (is_in_excerpt(&excerpt, frame_index))
				caller = MAX(caller,
					     name_width(field_text_or(frame, "function", "??")));
	}

	struct columns columns = { .tid_end = TIME_END + 2 + tid };

	columns.symbol = columns.tid_end + 2 + kind + 2;
	columns.caller = columns.symbol + symbol + (symbol ? 2 : 0);
	columns.place = columns.caller + caller + 2;
	return columns;
}

static void print_frame(struct pen *pen, const struct columns *columns, const json_t *frame)
{
	CLEANUP(free) char *name = words_short_name(field_text_or(frame, "function", "??"));
	CLEANUP(free) char *place = words_place(frame, false);

	pen_tab(pen, columns->caller);
	pen_write(pen, INK_PLAIN, "%s", name);
	pen_tab(pen, columns->place);
	pen_write(pen, field_text(frame, "file") ? INK_PLACE : INK_FAINT, "%s", place);
}

static void print_callers(struct pen *pen, const struct columns *columns,
			  const struct excerpt *excerpt)
{
	size_t skipped = 0;

	for (size_t i = excerpt->first + 1; i < json_array_size(excerpt->stack); i++) {
		if (!is_in_excerpt(excerpt, i)) {
			skipped++;
			continue;
		}
		if (skipped) {
			pen_tab(pen, columns->caller);
			pen_line(pen, INK_FAINT, "... %zu frame%s", skipped,
				 words_plural((long long)skipped));
		}
		print_frame(pen, columns, json_array_get(excerpt->stack, i));
		pen_end_line(pen);
		skipped = 0;
	}
}

static void print_flags(struct pen *pen, const json_t *report, const json_t *event)
{
	static const struct {
		const char *flag;
		const char *words;
		enum ink ink;
	} meanings[] = {
		{ "failed", "failed", INK_WARNING },
		{ "stale", "after the destroy", INK_WARNING },
		{ "nested", "nested call", INK_FAINT },
		{ "inferred", "inferred", INK_FAINT },
		{ "deferred", "deferred until its children go", INK_FAINT },
		{ "unmatched", "no post was seen", INK_WARNING },
		{ "inherited", "before the fork", INK_FAINT },
	};
	bool alive =
		field_is(report, "outcome", "snapshot") || field_is(report, "outcome", "violation");
	bool open = field_has_flag(event, "open");

	for (size_t i = 0; i < ARRAY_SIZE(meanings); i++) {
		if (field_has_flag(event, meanings[i].flag)) {
			pen_tab(pen, 0);
			pen_write(pen, meanings[i].ink, "[%s]", meanings[i].words);
		}
	}
	pen_tab(pen, 0);
	if (open)
		pen_write(pen, INK_WARNING, alive ? "still running" : "did not return");
	else if (field_has_flag(event, "pending"))
		pen_write(pen, INK_FAINT, "[result not seen]");
}

static void print_remarks(struct pen *pen, const struct timeline *timeline, const json_t *event)
{
	const char *name;
	json_t *value;

	pen_tab(pen, 0);
	if (timeline->names_objects && field_text(event, "object"))
		pen_write(pen, INK_PLAIN, "%s %s", field_text(event, "object"),
			  field_text_or(event, "pointer", "NULL"));
	pen_tab(pen, 0);
	if (field_text(event, "label"))
		pen_write(pen, INK_PLAIN, "(%s)", field_text(event, "label"));
	json_object_foreach(json_object_get(event, "fields"), name, value) {
		pen_tab(pen, 0);
		pen_write(pen, INK_PLAIN, "%s=%s", name,
			  json_is_string(value) ? json_string_value(value) : "?");
	}
	pen_tab(pen, 0);
	if (field_number(event, "count") > 1)
		pen_write(pen, INK_PLAIN, "(x %s)", words_count(field_number(event, "count")).text);
	print_flags(pen, timeline->report, event);
}

static void print_event(struct pen *pen, const struct timeline *timeline,
			const struct columns *columns, const json_t *event)
{
	const char *kind = field_text_or(event, "event", "?");
	bool loud =
		field_is(event, "event", "fault") ||
		(timeline->accuses && ends_ownership(event) && !field_has_flag(event, "deferred"));
	CLEANUP(free) char *shown_kind = loud ? words_shouted(kind) : xstrdup(kind);
	CLEANUP(free) char *symbol = words_short_name(field_text_or(event, "symbol", ""));
	CLEANUP(free) char *tid = xasprintf("%lld", field_number(event, "tid"));
	struct excerpt excerpt = excerpt_of(timeline->report, event);
	struct word when = words_relative(field_time_ns(event, "time"),
					  field_time_ns(timeline->report, "time"));

	pen_write_right(pen, INK_PLAIN, TIME_END, when.text);
	pen_write_right(pen, INK_PLAIN, columns->tid_end, field_number(event, "tid") ? tid : "?");
	pen_tab(pen, 0);
	pen_write(pen, loud ? INK_ALARM : INK_PLAIN, "%s", shown_kind);
	pen_tab(pen, columns->symbol);
	pen_write(pen, loud ? INK_BOLD : INK_PLAIN, "%s", symbol);
	if (json_array_size(excerpt.stack))
		print_frame(pen, columns, json_array_get(excerpt.stack, excerpt.first));
	print_remarks(pen, timeline, event);
	pen_end_line(pen);
	print_callers(pen, columns, &excerpt);
}

/* Keeps the order of events with one time, and moves nothing in a single object's history. */
void timeline_add(struct timeline *timeline, const json_t *events)
{
	size_t earlier = timeline->events.count;
	__typeof__(timeline->events) merged = { 0 };
	size_t old = 0;

	for (size_t i = 0; i < json_array_size(events); i++) {
		const json_t *event = json_array_get(events, i);

		while (old < earlier && field_time_ns(timeline->events.items[old], "time") <=
						field_time_ns(event, "time"))
			*vec_push(&merged) = timeline->events.items[old++];
		*vec_push(&merged) = event;
	}
	while (old < earlier)
		*vec_push(&merged) = timeline->events.items[old++];
	vec_free(&timeline->events);
	timeline->events = merged;
}

static bool are_alike(const json_t *a, const json_t *b)
{
	return field_is(a, "symbol", field_text_or(b, "symbol", "")) &&
	       field_is(a, "label", field_text_or(b, "label", "")) &&
	       field_is(a, "pointer", field_text_or(b, "pointer", "")) &&
	       field_has_flag(a, "failed") == field_has_flag(b, "failed") &&
	       field_has_flag(a, "stale") == field_has_flag(b, "stale");
}

/* A request may be posted, or an object handed over, again and again: the last time counts. */
static bool recurs(const struct timeline *timeline, size_t i)
{
	for (size_t later = i + 1; later < timeline->events.count; later++)
		if (are_alike(timeline->events.items[i], timeline->events.items[later]))
			return true;
	return false;
}

static bool is_turning_point(const struct timeline *timeline, size_t i)
{
	const json_t *event = timeline->events.items[i];
	bool stale = field_has_flag(event, "stale");

	if (i + BRIEF_TAIL >= timeline->events.count || field_has_flag(event, "open") ||
	    field_is(event, "event", "create") || field_is(event, "event", "fault") ||
	    (field_is(event, "event", "destroy") && ends_ownership(event) && !stale) ||
	    (stale && i && !field_has_flag(timeline->events.items[i - 1], "stale")))
		return true;
	return (ends_ownership(event) || field_is(event, "event", "post") ||
		field_has_flag(event, "failed") || field_text(event, "label")) &&
	       !recurs(timeline, i);
}

static json_t *make_fault(const json_t *report)
{
	return json_pack("{ss sO? sO? sO? sO?}", "event", "fault", "symbol",
			 json_object_get(report, "signal"), "time", json_object_get(report, "time"),
			 "tid", json_object_get(report, "tid"), "stack",
			 json_object_get(report, "backtrace"));
}

bool timeline_print(struct pen *pen, struct timeline *timeline)
{
	bool folds = timeline->brief && timeline->events.count > BRIEF_EVENTS;
	json_auto_t *fault =
		json_pack("[o*]", timeline->ends_in_fault ? make_fault(timeline->report) : NULL);
	bool whole = true;
	size_t skipped = 0;

	timeline_add(timeline, fault);

	struct columns columns = measure(timeline);

	for (size_t i = 0; i < timeline->events.count; i++) {
		const json_t *event = timeline->events.items[i];

		if (folds && !is_turning_point(timeline, i)) {
			skipped++;
			whole = false;
			continue;
		}
		if (skipped) {
			pen_tab(pen, columns.tid_end + 2);
			pen_line(pen, INK_FAINT, "... %zu more, in the whole history below",
				 skipped);
		}
		print_event(pen, timeline, &columns, event);
		skipped = 0;
	}
	vec_free(&timeline->events);
	return whole;
}
