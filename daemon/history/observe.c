#include <sys/param.h>

#include "daemon/history/step.h"
#include "lib/base/vec.h"

#define KINDS_WITH_STACK (~(BIT(EVENT_USE) | BIT(EVENT_POST) | BIT(EVENT_COMPLETE)))

void step_keep_stack(struct step *step)
{
	const struct observation *seen = step->seen;

	if (!step->entry.stack)
		step->entry.stack = stacks_intern(step->history->context.stacks, seen->frames,
						  seen->frame_count, seen->frames_complete);
}

static void begin_entry(struct step *step)
{
	const struct observation *seen = step->seen;
	struct entry *entry = &step->entry;

	entry->probe = seen->probe;
	entry->tid = seen->tid;
	entry->flags = (seen->moment == SEEN_PENDING ? EVENT_PENDING : 0) |
		       (seen->failed ? EVENT_FAILED : 0);
	entry->pins = 0;
	entry->known_fields = seen->known_fields;
	entry->caller = seen->return_address;
	entry->stack = NULL;
	entry->object = (struct object_ref){ .pointer = seen->pointer };
	entry->time_ns = seen->time_ns;
	entry->first_ns = seen->time_ns;
	entry->count = 1;
	entry->within = (struct object_ref){ 0 };
	memcpy(entry->fields, seen->fields, sizeof(entry->fields));
	if ((KINDS_WITH_STACK & BIT(step->probe->kind)) || step->probe->role == ROLE_FLUSH)
		step_keep_stack(step);
}

static void observe_phase(struct step *step)
{
	struct history *history = step->history;

	step->entry.flags |= ENTRY_BARRIER;
	step->entry.pins = step->probe->role == ROLE_EXIT ? PIN_EXIT : 0;
	event_log_add(&history->phases, &history->context, &step->entry, HISTORY_LATEST_PHASES);
}

static uint32_t observe_object(struct step *step)
{
	struct history *history = step->history;
	uint32_t serial = 0;
	bool news = true;

	step->place = objects_open(&history->objects, step->seen->pointer);
	if (step->probe->kind == EVENT_CREATE)
		news = identity_create(step);
	else
		identity_find(step);
	if (step->object)
		step->entry.object.id = step->object->id;
	if (step->object && news) {
		if (step->object->ended)
			serial = stale_judge(step);
		lifetime_apply(step);
		event_log_add(&step->object->log, &history->context, &step->entry,
			      history->pool->limits.events_per_object);
		if ((step->entry.pins & PIN_DESTROY) && !(step->entry.flags & EVENT_PENDING))
			lifetime_confirm(step);
	}
	objects_close(&history->objects, step->place);
	return serial;
}

static uint32_t observe_event(struct step *step)
{
	struct history *history = step->history;
	enum event_kind kind = step->probe->kind;
	uint32_t serial = 0;

	begin_entry(step);
	if (kind == EVENT_PHASE)
		observe_phase(step);
	else if (step->seen->pointer || kind == EVENT_POST || kind == EVENT_COMPLETE)
		serial = observe_object(step); /* a request's id may be 0 */
	else if (kind == EVENT_CREATE)
		identity_create_failed(step);
	step->entry.pins = 0;
	event_log_add(&step->thread->latest, &history->thread_context, &step->entry,
		      THREAD_LATEST_EVENTS);
	if (step->seen->moment != SEEN_AT_RETURN)
		thread_open_call(&history->threads, step->thread, step->seen, &step->entry);
	stack_release(history->context.stacks, step->entry.stack);
	return serial;
}

static void settle_in(struct event_log *log, const struct log_context *context,
		      const struct step *step)
{
	struct entry *entry = event_log_find(log, &step->entry);

	if (entry && (entry->flags & EVENT_PENDING))
		event_log_settle(log, context, entry, step->seen->moment == SEEN_SUCCEEDED);
}

static void settle_object(struct step *step)
{
	struct history *history = step->history;

	step->place = objects_open(&history->objects, step->entry.object.pointer);
	step->object = generation_with_id(step->place, step->entry.object.id);

	const struct entry *logged = event_log_find(&step->object->log, &step->entry);

	if (logged) {
		step->entry.flags = logged->flags;
		step->entry.pins = logged->pins;
	}
	settle_in(&step->object->log, &history->context, step);
	step->entry.flags &= ~EVENT_PENDING;
	if (step->seen->moment == SEEN_SUCCEEDED)
		lifetime_confirm(step);
	else
		lifetime_undo(step);
	objects_close(&history->objects, step->place);
}

static void settle_event(struct step *step, const struct entry *pending)
{
	struct history *history = step->history;

	step->entry = *pending;
	stack_hold(step->entry.stack);
	settle_in(&step->thread->latest, &history->thread_context, step);
	if (step->probe->kind == EVENT_PHASE)
		settle_in(&history->phases, &history->context, step);
	else if (objects_resolve(&history->objects, step->entry.object))
		settle_object(step);
	stack_release(history->context.stacks, step->entry.stack);
}

/* The thread has lost the call, or never had it: a coroutine may resume on another. */
static void settle_by_pointer(struct step *step)
{
	const struct observation *seen = step->seen;
	struct place *place = objects_find(&step->history->objects, seen->pointer);
	struct generation *object =
		place ? generation_of_type(place->newest, step->probe->type) : NULL;

	if (!object)
		return;
	event_log_for_each(entry, &object->log) {
		if ((entry->flags & EVENT_PENDING) && entry->probe == seen->probe &&
		    entry->caller == seen->return_address) {
			settle_event(step, entry);
			return;
		}
	}
}

static void observe_result(struct step *step)
{
	struct thread_state *thread = step->thread;
	bool found = false;

	for (size_t i = thread->calls.count; i-- > 0;) {
		const struct open_call *call = &thread->calls.items[i];

		if (call->entry.probe != step->seen->probe || !same_site(call->site, step->seen))
			continue;
		settle_event(step, &call->entry);
		thread_close_call(&step->history->threads, thread, i);
		found = true;
	}
	if (!found)
		settle_by_pointer(step);
}

uint32_t history_observe(struct history *history, const struct observation *observation)
{
	struct step step;
	uint32_t serial = 0;

	step.history = history;
	step.seen = observation;
	step.probe = history_probe(history, observation->probe);
	step.thread = threads_get(&history->threads, observation->tid);
	step.place = NULL;
	step.object = NULL;
	history->pool->now_ns = MAX(history->pool->now_ns, observation->time_ns);

	thread_drop_ended(&history->threads, step.thread, observation);
	if (observation->moment == SEEN_SUCCEEDED || observation->moment == SEEN_FAILED)
		observe_result(&step);
	else if (step.probe->role == ROLE_AT_EXIT)
		history_register_exit_handler(history, observation);
	else if (step.probe->role != ROLE_LOADER)
		serial = observe_event(&step);
	history_pool_trim(history->pool);
	return serial;
}
