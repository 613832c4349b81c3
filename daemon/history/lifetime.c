/* What each kind of event does to its object, and how that is undone if the call fails. */
#include "daemon/history/step.h"
#include "lib/base/vec.h"

bool lifetime_refs_known(const struct history *history, const struct generation *object)
{
	struct gap_query query = {
		.gap_kinds = GAPS_OF_PROBES,
		.event_kinds = BIT(EVENT_REF) | BIT(EVENT_UNREF),
		.type = object->type,
		.since_ns = object->born_ns,
	};

	/* It was checked at the time, and later gaps do not matter. */
	if (object->ended_by_count)
		return true;
	return object->created && !object->refs_unsure &&
	       !gaps_hide(&history->gaps, history->context.catalog, query);
}

/* The innermost probed call around this one that is about another object. */
static struct object_ref enclosing_object(const struct step *step)
{
	for (size_t i = step->thread->calls.count; i-- > 0;) {
		const struct open_call *call = &step->thread->calls.items[i];

		if (call->entry.object.id && call->entry.object.id != step->object->id &&
		    call->entry.time_ns != step->seen->time_ns &&
		    call_nesting(call->site, step->seen) >= SAME_SITE)
			return call->entry.object;
	}
	return (struct object_ref){ 0 };
}

static void mark_ended(const struct step *step, struct generation *object, struct entry *destroy)
{
	destroy->flags |= ENTRY_BARRIER;
	destroy->pins = PIN_DESTROY;
	object->ended = true;
	object->ended_ns = destroy->time_ns;
	object->ended_by = (struct call_site){ step->seen->return_address, step->seen->return_sp };
}

/* The object turns out to have outlived that event, so nothing since was stale. */
static void revive(struct history *history, struct generation *object)
{
	const struct entry *destroy = event_log_pinned(&object->log, PIN_DESTROY);

	event_log_for_each(entry, &object->log)
		if (destroy && (entry->flags & ENTRY_ACCUSED))
			violations_withdraw(&history->violations, entry, destroy);
	event_log_for_each(entry, &object->log) {
		entry->flags &= ~(EVENT_STALE | EVENT_INFERRED | ENTRY_ACCUSED);
		entry->pins &= ~PIN_DESTROY;
	}
	event_log_for_each(listed, &history->destroys)
		if (listed->object.id == object->id)
			event_log_remove(&history->destroys, &history->context, listed);
	history_type_state(history, object->type)->destroyed--;
	object->ended = object->ended_by_count = object->ended_twice = false;
	object->stale_sp = 0;
}

static void list_destroy(struct history *history, const struct generation *object,
			 struct entry destroy)
{
	struct type_state *type = history_type_state(history, object->type);

	type->destroyed++;
	if (!object->created) {
		if (destroy.time_ns > type->uncreated_ns + UNCREATED_MEMORY_NS)
			type->uncreated = 0;
		type->uncreated++;
		type->uncreated_ns = destroy.time_ns;
	}
	destroy.pins = 0;
	destroy.flags &= ~ENTRY_BARRIER;
	event_log_add(&history->destroys, &history->context, &destroy, HISTORY_LATEST_DESTROYS);
}

static void end_object(struct step *step)
{
	mark_ended(step, step->object, &step->entry);
	step->entry.within = enclosing_object(step);
	list_destroy(step->history, step->object, step->entry);
}

/* The request's probe, with the thread, time and stack of the last child's end. */
static void end_deferred(struct step *step, struct generation *parent, struct entry *ending)
{
	struct history *history = step->history;
	const struct entry *request = event_log_pinned(&parent->log, PIN_REQUEST);

	ending->within = ending->object;
	ending->object = request->object;
	ending->probe = request->probe;
	ending->flags = EVENT_INFERRED;
	ending->known_fields = 0;
	mark_ended(step, parent, ending);
	list_destroy(history, parent, *ending);
	event_log_add(&parent->log, &history->context, ending,
		      history->pool->limits.events_per_object);
}

void lifetime_leave_parent(struct step *step, struct generation *child, const struct entry *ending)
{
	struct objects *objects = &step->history->objects;
	struct entry cause = ending ? *ending : (struct entry){ 0 };

	while (child && child->counted_as_child && objects_resolve(objects, child->parent)) {
		struct place *place = objects_open(objects, child->parent.pointer);
		struct generation *parent = generation_with_id(place, child->parent.id);
		bool last =
			--parent->children == 0 && ending && parent->requested && !parent->ended;

		child->counted_as_child = false;
		if (last)
			end_deferred(step, parent, &cause);
		objects_close(objects, place);
		child = last ? parent : NULL;
	}
}

static void apply_destroy(struct step *step)
{
	struct generation *object = step->object;

	step->entry.flags |= ENTRY_BARRIER;
	if (object->ended_by_count)
		revive(step->history, object);
	if (object->ended) {
		step->entry.within = enclosing_object(step);
	} else if (object->children && history_type(step->history, object->type)->deferred) {
		step->entry.flags |= EVENT_DEFERRED;
		step->entry.pins = PIN_REQUEST;
		object->requested = true;
	} else {
		end_object(step);
	}
}

static void apply_ref(struct step *step)
{
	/* A wrapper and the function it calls are one change of the count. */
	if (stale_nesting(step, BIT(EVENT_REF)) >= SAME_SITE)
		step->entry.flags |= EVENT_NESTED;
	else if (!step->object->ended)
		step->object->refs++;
}

static void apply_unref(struct step *step)
{
	struct generation *object = step->object;

	if (object->ended)
		return;
	/* In doubt the count stays too high, which accuses nobody. */
	if (stale_nesting(step, BIT(EVENT_UNREF)) != OUTSIDE) {
		step->entry.flags |= EVENT_NESTED;
		return;
	}
	if (--object->refs != 0 || !lifetime_refs_known(step->history, object))
		return;
	if (object->children && history_type(step->history, object->type)->deferred) {
		step->entry.flags |= EVENT_DEFERRED | ENTRY_BARRIER;
		step->entry.pins = PIN_REQUEST;
		object->requested = true;
		return;
	}
	step->entry.flags |= EVENT_INFERRED;
	object->ended_by_count = true;
	end_object(step);
}

/* A post that is read at its return can be overtaken by its own completion on another thread. */
static bool completed_already(struct step *step)
{
	if (step->seen->moment != SEEN_AT_RETURN)
		return false;
	event_log_for_each(entry, &step->object->log) {
		if ((entry->flags & EVENT_UNMATCHED) && entry->time_ns >= step->seen->time_ns) {
			entry->flags &= ~EVENT_UNMATCHED;
			return true;
		}
	}
	return false;
}

static void apply_post(struct step *step)
{
	struct generation *object = step->object;

	step->entry.flags |= ENTRY_BARRIER;
	step->entry.pins = PIN_POST;
	/* A post that may yet fail does not take an outstanding request off its queue. */
	if (step->seen->queue &&
	    !((step->entry.flags & EVENT_PENDING) && object->posts_outstanding))
		object->queue = identity_name(step, step->seen->queue);
	if (!completed_already(step) && object->posts_outstanding < UINT32_MAX)
		object->posts_outstanding++;
}

static void apply_complete(struct step *step)
{
	struct generation *object = step->object;

	step->entry.flags |= ENTRY_BARRIER;
	if (object->posts_outstanding)
		object->posts_outstanding--;
	else
		step->entry.flags |= EVENT_UNMATCHED;
	object->completed = true;
	if (step->seen->queue && !object->queue.pointer)
		object->queue = identity_name(step, step->seen->queue);
}

/* Whoever is handing an object over may still work on it until that call returns. */
static bool inside_latest_transfer(const struct step *step)
{
	vec_for_each(call, &step->thread->calls) {
		if (call->entry.object.id != step->object->id ||
		    history_probe(step->history, call->entry.probe)->kind != EVENT_TRANSFER)
			continue;

		const struct entry *latest = event_log_pinned(&step->object->log, PIN_TRANSFER);

		if (latest && latest->time_ns == call->entry.time_ns &&
		    call_nesting(call->site, step->seen) != OUTSIDE)
			return true;
	}
	return false;
}

void lifetime_apply(struct step *step)
{
	struct entry *entry = &step->entry;

	if (!step->object->ended && inside_latest_transfer(step))
		entry->flags |= EVENT_NESTED;
	switch (step->probe->kind) {
	case EVENT_CREATE:
		entry->flags |= ENTRY_BARRIER;
		entry->pins = PIN_CREATE;
		break;
	case EVENT_USE:
		if (step->probe->role == ROLE_FLUSH) {
			entry->flags |= ENTRY_BARRIER;
			entry->pins = PIN_FLUSH;
		}
		break;
	case EVENT_TRANSFER:
		entry->flags |= ENTRY_BARRIER;
		entry->pins = PIN_TRANSFER;
		break;
	case EVENT_DESTROY:
		apply_destroy(step);
		break;
	case EVENT_REF:
		apply_ref(step);
		break;
	case EVENT_UNREF:
		apply_unref(step);
		break;
	case EVENT_POST:
		apply_post(step);
		break;
	case EVENT_COMPLETE:
		apply_complete(step);
		break;
	default:
		break;
	}
}

static void settle_listed_destroy(struct step *step)
{
	struct entry *listed = event_log_find(&step->history->destroys, &step->entry);

	if (listed)
		listed->flags &= ~EVENT_PENDING;
}

void lifetime_confirm(struct step *step)
{
	if (step->probe->kind == EVENT_POST && step->seen->queue)
		step->object->queue = identity_name(step, step->seen->queue);
	if (step->entry.pins & PIN_DESTROY) {
		settle_listed_destroy(step);
		lifetime_leave_parent(step, step->object, &step->entry);
	}
}

void lifetime_undo(struct step *step)
{
	struct generation *object = step->object;
	enum event_kind kind = step->probe->kind;
	bool counted = !(step->entry.flags & (EVENT_NESTED | EVENT_STALE));

	if (step->entry.pins & PIN_DESTROY)
		revive(step->history, object);
	if (step->entry.pins & PIN_REQUEST)
		object->requested = event_log_pinned(&object->log, PIN_REQUEST);
	if (kind == EVENT_REF && counted)
		object->refs--;
	if (kind == EVENT_UNREF && counted)
		object->refs++;
	if (kind == EVENT_POST && object->posts_outstanding)
		object->posts_outstanding--;
}
