/* Chooses the part of a history that goes into a snapshot. */
#include <sys/param.h>

#include "daemon/history/record_writer.h"
#include "daemon/history/survey.h"
#include "lib/base/vec.h"

#define OTHER_THREADS_LATEST 4
#define MOST_OTHER_CALLS 2048
#define MOST_OTHER_EVENTS 512

struct collector {
	struct history *history;
	struct record *record;
	struct record_writer *writer;
	struct thread_state *first; /* the faulting thread; NULL if it made no event */
	uint64_t until_ns;
	size_t other_calls;
	size_t other_events;
};

static void keep_subject(struct collector *collector, const struct entry *entry)
{
	if (entry->object.id)
		record_writer_keep(collector->writer, entry->object.pointer);
	if (entry->within.id)
		record_writer_keep(collector->writer, entry->within.pointer);
}

static void keep_logged(struct collector *collector, const struct event_log *log)
{
	event_log_for_each(entry, log)
		keep_subject(collector, entry);
}

static void keep_called(struct collector *collector, const struct thread_state *thread)
{
	for (size_t i = thread->calls.count; i-- > 0;)
		keep_subject(collector, &thread->calls.items[i].entry);
}

static void keep_found(struct collector *collector, const struct survey *survey, enum reason reason)
{
	vec_for_each(find, &survey->finds[reason])
		record_writer_keep(collector->writer, find->address);
}

static void keep_violated(struct collector *collector)
{
	vec_for_each(site, &collector->history->violations.sites)
		if (site->event.count)
			keep_subject(collector, &site->event);
}

/* A violation is reported a while after it happened, and what came since is beside the point. */
static void focus_on_violation(struct collector *collector, uint32_t serial)
{
	vec_for_each(site, &collector->history->violations.sites) {
		if (site->serial != serial)
			continue;
		collector->until_ns = site->event.first_ns;
		keep_subject(collector, &site->event);
		record_writer_keep_copy(collector->writer, site->event.object.pointer,
					&site->object);
	}
}

static void choose_objects(struct collector *collector, const struct snapshot *snapshot,
			   const struct survey *survey)
{
	struct history *history = collector->history;
	const struct thread_state *thread;

	if (snapshot->outcome == OUTCOME_VIOLATION)
		focus_on_violation(collector, snapshot->violation_serial);
	keep_found(collector, survey, IN_FAULT_REGISTERS);
	if (collector->first) {
		keep_called(collector, collector->first);
		keep_logged(collector, &collector->first->latest);
	}
	keep_logged(collector, &history->destroys);
	keep_found(collector, survey, IN_NEAR_STACK);
	keep_found(collector, survey, IN_MEMORY);
	keep_found(collector, survey, ON_FAILED_QUEUE);
	for (thread = history->threads.list; thread; thread = thread->next)
		keep_called(collector, thread);
	keep_violated(collector);
	keep_found(collector, survey, IN_FAR_STACK);
	keep_found(collector, survey, IN_OTHER_THREADS);
	keep_found(collector, survey, MERELY_ALIVE);
	for (thread = history->threads.list; thread; thread = thread->next)
		keep_logged(collector, &thread->latest);
}

/*
 * A thread's copy of an event says what was known then. The object's own log knows better if the
 * destroy has failed since, or the address has turned out to be a new object's.
 */
static struct event with_hindsight(struct collector *collector, struct entry entry)
{
	const uint16_t revisable = EVENT_STALE | EVENT_NESTED | EVENT_INFERRED | EVENT_UNMATCHED;
	const struct history *history = collector->history;
	const struct place *place = objects_find(&history->objects, entry.object.pointer);

	if (!place || !entry.object.id || !(entry.flags & revisable))
		return record_writer_event(collector->writer, &entry);
	for (const struct generation *object = place->newest; object; object = object->older) {
		const struct entry *logged = event_log_find(&object->log, &entry);

		if (logged) {
			entry.flags &= logged->flags | ~revisable;
			entry.object.id = object->id;
			break;
		}
		if (object->id == entry.object.id && !object->ended)
			entry.flags &= ~EVENT_STALE;
	}
	return record_writer_event(collector->writer, &entry);
}

static event_vec write_log(struct collector *collector, struct event_log *log, size_t most)
{
	event_vec events = { 0 };
	size_t remaining = log->count;

	event_log_sort(log);
	event_log_for_each(entry, log)
		if (remaining-- <= most && entry->first_ns <= collector->until_ns)
			*vec_push(&events) = with_hindsight(collector, *entry);
	return events;
}

/* Outermost first, and otherwise in the order they were made. */
static void insert_call(struct thread_record *thread, struct call call)
{
	struct call *slot = vec_push(&thread->calls);

	for (; slot > thread->calls.items && slot[-1].return_sp < call.return_sp; slot--)
		*slot = slot[-1];
	*slot = call;
}

static void write_thread(struct collector *collector, struct thread_state *thread)
{
	struct thread_record copy = { .tid = thread->node.key };
	size_t latest = THREAD_LATEST_EVENTS;

	if (thread != collector->first) {
		latest = collector->other_events < MOST_OTHER_EVENTS ? OTHER_THREADS_LATEST : 0;
		collector->other_events += MIN(latest, thread->latest.count);
		collector->other_calls += thread->calls.count;
	}
	vec_for_each(call, &thread->calls)
		if (call->entry.time_ns <= collector->until_ns)
			insert_call(&copy, (struct call){ with_hindsight(collector, call->entry),
							  call->site.return_address,
							  call->site.return_sp });
	copy.latest = write_log(collector, &thread->latest, latest);
	*vec_push(&collector->record->threads) = copy;
}

/* The most lately active first, since there may be more than a snapshot holds. */
static void write_threads(struct collector *collector, uint64_t time_ns)
{
	struct thread_state *idlest = collector->history->threads.list;
	uint64_t left_out = 0;

	if (collector->first)
		write_thread(collector, collector->first);
	for (struct thread_state *thread = idlest ? idlest->prev : NULL; thread;
	     thread = thread == idlest ? NULL : thread->prev) {
		if (thread == collector->first)
			continue;
		if (collector->other_calls >= MOST_OTHER_CALLS)
			left_out += thread->calls.count;
		else if (thread->calls.count || collector->other_events < MOST_OTHER_EVENTS)
			write_thread(collector, thread);
	}
	if (left_out)
		*vec_push(&collector->record->gaps) =
			(struct gap){ GAP_CAPTURE, NO_INDEX, time_ns, time_ns, left_out };
}

static void write_exit_handlers(struct collector *collector)
{
	const struct registration *newest = collector->history->registrations;
	struct record *record = collector->record;

	if (!newest || !event_log_pinned(&collector->history->phases, PIN_EXIT))
		return;
	record->exit_handlers.items = xcalloc(newest->position, sizeof(struct exit_handler));
	record->exit_handlers.count = record->exit_handlers.capacity = newest->position;
	for (const struct registration *one = newest; one; one = one->earlier) {
		struct entry entry = {
			.probe = one->probe,
			.tid = one->tid,
			.caller = one->caller,
			.object.pointer = one->pointer,
			.first_ns = one->time_ns,
			.time_ns = one->time_ns,
			.count = 1,
			.known_fields =
				history_probe(collector->history, one->probe)->fields.count > 0,
			.fields = { one->function },
		};

		record->exit_handlers.items[one->position - 1] =
			(struct exit_handler){ one->function,
					       record_writer_event(collector->writer, &entry) };
	}
}

static void write_gaps(struct collector *collector)
{
	struct gap evicted = objects_evicted(&collector->history->objects);

	vec_for_each(gap, &collector->history->gaps) {
		struct gap copy = *gap;

		copy.probe = record_writer_probe(collector->writer, gap->probe);
		*vec_push(&collector->record->gaps) = copy;
	}
	if (evicted.count)
		*vec_push(&collector->record->gaps) = evicted;
}

static void write_violations(struct collector *collector)
{
	struct record_writer *writer = collector->writer;

	vec_for_each(site, &collector->history->violations.sites) {
		if (!site->event.count)
			continue;

		struct violation copy = { .serial = site->serial };

		copy.event = record_writer_event(writer, &site->event);
		copy.destroy = record_writer_event(writer, &site->destroy);
		copy.type = record_writer_type(
			writer, history_probe(collector->history, site->event.probe)->type);
		*vec_push(&collector->record->violations) = copy;
	}
}

static void write_census(struct collector *collector, const struct survey *survey)
{
	const struct history *history = collector->history;

	for (uint32_t type = 0; type < history->context.catalog->types.count; type++) {
		uint64_t destroyed =
			type < history->types.count ? history->types.items[type].destroyed : 0;

		if (survey->live[type] || destroyed)
			*vec_push(&collector->record->census) =
				(struct type_census){ record_writer_type(collector->writer, type),
						      survey->live[type], destroyed };
	}
}

void history_collect(struct history *history, struct snapshot *snapshot)
{
	struct survey survey = survey_take(history, snapshot);
	struct collector collector = {
		.history = history,
		.until_ns = UINT64_MAX,
		.record = &snapshot->record,
		.writer = record_writer_new(history, &snapshot->record),
	};

	if (snapshot->threads.count)
		collector.first =
			table_find(&history->threads.table, snapshot->threads.items[0].tid);
	choose_objects(&collector, snapshot, &survey);
	write_threads(&collector, snapshot->time_ns);
	snapshot->record.phases = write_log(&collector, &history->phases, SIZE_MAX);
	snapshot->record.latest_destroys = write_log(&collector, &history->destroys, SIZE_MAX);
	write_exit_handlers(&collector);
	write_gaps(&collector);
	write_violations(&collector);
	write_census(&collector, &survey);
	record_writer_finish(collector.writer);
	survey_free(&survey);
}
