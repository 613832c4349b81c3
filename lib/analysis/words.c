/* The phrases that sentences are made of. */
#include "lib/analysis/inquiry.h"

const char *say(struct inquiry *inquiry, const char *format, ...)
{
	va_list args;

	va_start(args, format);
	char *phrase = xvasprintf(format, args);
	va_end(args);
	*vec_push(&inquiry->phrases) = phrase;
	return phrase;
}

const char *say_duration(struct inquiry *inquiry, uint64_t from_ns, uint64_t to_ns)
{
	static const struct {
		double ns;
		const char *name;
	} units[] = {
		{ 3600e9, "h" }, { 60e9, "min" }, { 1e9, "s" }, { 1e6, "ms" }, { 1e3, "µs" }
	};
	double span = to_ns > from_ns ? (double)(to_ns - from_ns) : 0;
	size_t unit = 0;

	while (unit + 1 < ARRAY_SIZE(units) && span < units[unit].ns)
		unit++;
	span /= units[unit].ns;
	return say(inquiry, "%.*f %s", span < 10, span, units[unit].name);
}

const char *say_object(struct inquiry *inquiry, uint32_t object)
{
	return say(inquiry, "%s 0x%" PRIx64, type_of(inquiry, object)->name,
		   object_at(inquiry, object)->pointer);
}

const char *say_who(struct inquiry *inquiry, const struct event *event)
{
	const char *caller = caller_of(inquiry, event)->name;

	return say(inquiry, "thread %" PRIu32 "%s%s%s", event->tid,
		   event->flags & EVENT_INHERITED ? " (before the fork)" : "", caller ? " in " : "",
		   caller ? caller : "");
}

const char *say_frame(struct inquiry *inquiry, uint32_t frame)
{
	const struct thread_evidence *thread = inquiry->thread;

	if (frame < thread->frames.count && thread->frames.items[frame].site.name)
		return thread->frames.items[frame].site.name;
	return "unknown code";
}

const char *say_crash_site(struct inquiry *inquiry)
{
	uint32_t own = first_own_frame(inquiry);

	if (own == NO_INDEX || own == 0)
		return say_frame(inquiry, 0);
	if (inquiry->thread->frames.items[own - 1].site.module == NO_INDEX)
		return say_frame(inquiry, own);
	return say(inquiry, "%s, called from %s", say_frame(inquiry, own - 1),
		   say_frame(inquiry, own));
}

const char *say_use(struct inquiry *inquiry, const struct sighting *sighting)
{
	const struct evidence_frame *frames = inquiry->thread->frames.items;
	const struct event *event = event_of(sighting);
	uint32_t own = first_own_frame(inquiry);
	uint32_t call = find_using_frame(inquiry, sighting->object);

	if (event)
		return say(inquiry, "%s passed it to %s", say_who(inquiry, event),
			   probe_of(inquiry, event)->symbol);
	if (call != NO_INDEX &&
	    frames[call].site.module == frames[own == NO_INDEX ? 0 : own].site.module)
		return say(inquiry, "thread %" PRIu32 " used it in %s, called from %s",
			   inquiry->tid,
			   inquiry->record->catalog.probes.items[frames[call].probe].symbol,
			   say_frame(inquiry, call + 1));
	return say(inquiry, "thread %" PRIu32 " used it in %s", inquiry->tid,
		   say_frame(inquiry, own != NO_INDEX && own > sighting->clue->frame
					      ? own
					      : sighting->clue->frame));
}

const char *say_destroyed(struct inquiry *inquiry, uint32_t object)
{
	const struct event *destroy = destroy_of(inquiry, object);

	return say(inquiry, "destroyed by %s (%s)", say_who(inquiry, destroy),
		   probe_of(inquiry, destroy)->symbol);
}

const char *say_exit(struct inquiry *inquiry)
{
	const struct event *phase = inquiry->evidence->exit.phase;
	const char *since = say_duration(inquiry, phase->time_ns, inquiry->now);

	if (caller_of(inquiry, phase)->runtime)
		return say(inquiry, "The process had been exiting for %s, since main returned.",
			   since);
	return say(inquiry, "The process had been exiting for %s, since %s called %s.", since,
		   say_who(inquiry, phase), probe_of(inquiry, phase)->symbol);
}

void note(struct inquiry *inquiry, const char *format, ...)
{
	va_list args;

	va_start(args, format);
	CLEANUP(free) char *text = xvasprintf(format, args);
	va_end(args);
	vec_for_each(earlier, &inquiry->diagnosis->notes)
		if (strcmp(*earlier, text) == 0)
			return;
	*vec_push(&inquiry->diagnosis->notes) = TAKE(text);
}

bool conclude(struct inquiry *inquiry, enum confidence confidence, const char *format, ...)
{
	va_list args;

	va_start(args, format);
	inquiry->diagnosis->summary = xvasprintf(format, args);
	va_end(args);
	inquiry->diagnosis->confidence = confidence;
	return true;
}
