/*
 * Which object is at an address? Addresses are reused at once, creates are often read only at their
 * return, and some are never seen, so the latest create is not always the answer.
 */
#include <sys/param.h>

#include "daemon/history/step.h"
#include "lib/base/vec.h"

static struct generation *add_generation(struct step *step, struct place *place)
{
	struct history *history = step->history;

	return objects_add(&history->objects, place, step->probe->type, ++history->pool->last_id,
			   step->seen->time_ns);
}

/* Whether the event came while the create that is now returning was at work. */
static bool during_create(const struct step *step, const struct generation *object,
			  const struct entry *entry)
{
	const struct observation *seen = step->seen;

	if (seen->moment != SEEN_AT_RETURN)
		return false;
	if (seen->entered_ns)
		return entry->first_ns >= seen->entered_ns;
	if (entry->tid != seen->tid)
		return false;
	if (entry->stack)
		return stack_contains(entry->stack, seen->return_address);
	return object->stale_sp < seen->return_sp;
}

static bool misplaced(const struct step *step, const struct generation *old,
		      const struct entry *entry)
{
	return (entry->flags & (EVENT_STALE | EVENT_NESTED)) && !entry->pins &&
	       entry->first_ns > old->ended_ns &&
	       (step->probe->kind == EVENT_CREATE ? during_create(step, old, entry)
						  : entry->flags & EVENT_STALE);
}

static void move_event(struct step *step, struct generation *old, struct generation *fresh,
		       struct entry entry)
{
	struct history *history = step->history;
	enum event_kind kind = history_probe(history, entry.probe)->kind;

	if (entry.flags & ENTRY_ACCUSED)
		violations_withdraw(&history->violations, &entry,
				    event_log_pinned(&old->log, PIN_DESTROY));
	entry.flags &= ~(EVENT_STALE | EVENT_NESTED | ENTRY_ACCUSED);
	entry.object.id = fresh->id;
	fresh->born_ns = MIN(fresh->born_ns, entry.first_ns);
	fresh->refs_unsure |= kind == EVENT_REF || kind == EVENT_UNREF;
	if (kind == EVENT_DESTROY && !(entry.flags & EVENT_FAILED)) {
		/* An object that a create is returning has not ended. */
		if (step->probe->kind == EVENT_CREATE && step->seen->pointer)
			return;
		entry.pins = PIN_DESTROY;
		fresh->ended = true;
		fresh->ended_ns = entry.time_ns;
		fresh->ended_by = (struct call_site){ entry.caller, old->stale_sp };
	}
	event_log_add(&fresh->log, &history->context, &entry,
		      history->pool->limits.events_per_object);
}

/* Begins a generation, with the calls that looked stale but were really made on it. */
static struct generation *succeed(struct step *step, struct place *place, struct generation *old)
{
	struct generation *fresh = add_generation(step, place);

	if (!old || !old->ended || !old->stale_sp)
		return fresh;
	event_log_for_each(entry, &old->log) {
		if (misplaced(step, old, entry)) {
			move_event(step, old, fresh, *entry);
			event_log_remove(&old->log, &step->history->context, entry);
		}
	}
	/* A short log may have dropped the entries that were accused. */
	vec_for_each(site, &step->history->violations.sites)
		if (site->event.object.id == old->id && misplaced(step, old, &site->event))
			site->event.count = 0;
	old->replaced_ns = MIN(old->replaced_ns, fresh->born_ns);
	return fresh;
}

/* Whether an event on an object that has ended is better explained by a create that was missed. */
static bool probably_reborn(const struct step *step)
{
	const struct generation *object = step->object;
	struct history *history = step->history;
	struct gap_query query = {
		.gap_kinds = GAPS_OF_A_WHILE,
		.event_kinds = BIT(EVENT_CREATE),
		.type = object->type,
		.since_ns = object->ended_ns,
	};

	if (step->seen->time_ns < object->ended_ns || stale_nesting_in_destroy(step) != OUTSIDE)
		return false;
	if (object->replaced_ns && history_type(history, object->type)->raw_memory)
		return true;
	/* A program that survives a second destroy most likely had a second object. */
	if ((object->ended_twice || step->probe->kind == EVENT_POST) && stale_reuse_unseen(step))
		return true;
	return gaps_hide(&history->gaps, history->context.catalog, query);
}

void identity_find(struct step *step)
{
	uint32_t type = step->probe->type;
	struct generation *object = generation_of_type(step->place->newest, type);

	if (!object) {
		step->object = add_generation(step, step->place);
		return;
	}
	/* Read at its return but dated at its entry: the address may have been reused meanwhile. */
	while (object && object->created && step->seen->moment == SEEN_AT_RETURN &&
	       step->seen->time_ns < object->born_ns)
		object = generation_of_type(object->older, type);
	step->object = object;
	if (object && object->ended && probably_reborn(step))
		step->object = object->ended_twice ? succeed(step, step->place, object)
						   : add_generation(step, step->place);
}

static bool same_pack(const struct history *history, uint32_t a, uint32_t b)
{
	return !strcmp(history_type(history, a)->pack, history_type(history, b)->pack);
}

struct object_ref identity_name(const struct step *step, uint64_t pointer)
{
	const struct history *history = step->history;
	const struct place *place = objects_find(&history->objects, pointer);
	struct object_ref best = { .pointer = pointer };
	int best_score = -1;

	for (struct generation *one = place ? place->newest : NULL; one; one = one->older) {
		int score = 4 * !history_type(history, one->type)->raw_memory +
			    2 * !(one->ended || one->replaced_ns) +
			    same_pack(history, one->type, step->probe->type);

		if (one != step->object && score > best_score) {
			best_score = score;
			best.id = one->id;
		}
	}
	return best;
}

/* Whether the object may have existed, unknown as yet, when the event named its address. */
static bool existed_at(const struct generation *object, const struct entry *naming)
{
	const struct entry *create = event_log_pinned(&object->log, PIN_CREATE);

	if (!create || object->born_ns <= naming->time_ns)
		return true;
	return create->tid == naming->tid && stack_contains(naming->stack, create->caller);
}

struct object_ref identity_revise(const struct history *history, struct object_ref named,
				  const struct entry *naming)
{
	const struct place *place = objects_find(&history->objects, named.pointer);
	const struct generation *known = named.id ? generation_with_id(place, named.id) : NULL;
	struct object_ref revised = named;

	if (!place || !naming || !named.pointer)
		return named;
	if (named.id && (!known || !known->ended || known->ended_ns > naming->time_ns))
		return named;
	for (const struct generation *one = place->newest; one != known; one = one->older)
		if (one->id != naming->object.id && !history_type(history, one->type)->raw_memory &&
		    (known || one->number == 1) && existed_at(one, naming))
			revised.id = one->id;
	return revised;
}

static void join_parent(struct step *step)
{
	struct objects *objects = &step->history->objects;
	struct generation *child = step->object;

	if (!step->seen->parent || child->parent.pointer)
		return;
	child->parent = identity_name(step, step->seen->parent);
	if (!child->parent.id)
		return;

	struct place *place = objects_open(objects, child->parent.pointer);

	generation_with_id(place, child->parent.id)->children++;
	child->counted_as_child = true;
	objects_close(objects, place);
}

static bool is_memory(const struct object_type *type)
{
	return !type->opaque && !type->finalizer;
}

static void replace_other_types(struct step *step)
{
	if (!is_memory(history_type(step->history, step->probe->type)))
		return;
	for (struct generation *other = step->place->newest; other; other = other->older)
		if (other->ended && !other->replaced_ns &&
		    is_memory(history_type(step->history, other->type)))
			other->replaced_ns = step->seen->time_ns;
}

/* Whether this create is the return of a wrapper around the one that made the live object. */
static bool wraps(const struct step *step, const struct entry *inner)
{
	const struct observation *seen = step->seen;

	if (inner->tid != seen->tid)
		return false;
	if (seen->same_hit && inner->time_ns == seen->time_ns)
		return true;
	if (seen->moment != SEEN_AT_RETURN)
		return false;
	if (seen->entered_ns)
		return inner->time_ns >= seen->entered_ns;
	if (inner->caller == seen->return_address)
		return inner->probe != seen->probe;
	return stack_contains(inner->stack, seen->return_address);
}

/* Whether a live object is the one that this create is making. */
static bool continues(struct step *step, struct generation *object)
{
	struct entry *inner = event_log_pinned(&object->log, PIN_CREATE);

	if (!inner) {
		event_log_for_each(entry, &object->log)
			if (!during_create(step, object, entry))
				return false;
		return true;
	}
	if (!wraps(step, inner))
		return false;
	/* The outer call is the one that the program's author knows. */
	event_log_remove(&object->log, &step->history->context, inner);
	return true;
}

bool identity_create(struct step *step)
{
	struct generation *old = generation_of_type(step->place->newest, step->probe->type);
	bool alive = old && !old->ended && !old->requested;

	step->object = old;
	if (alive && step->probe->role == ROLE_ADOPT)
		return false;

	bool nested = alive && stale_nesting(step, BIT(EVENT_CREATE)) >= SAME_SITE;

	if (!nested && !(alive && continues(step, old))) {
		if (old)
			lifetime_leave_parent(step, old, NULL);
		step->object = succeed(step, step->place, old);
	}

	struct generation *object = step->object;

	if (!object->created) {
		object->refs_unsure |= object->refs != 0;
		object->refs = (int32_t)history_type(step->history, object->type)->initial_refs;
		object->created = true;
	}
	object->size = MAX(object->size, step->seen->size);
	replace_other_types(step);
	join_parent(step);
	return !nested;
}

void identity_create_failed(struct step *step)
{
	struct objects *objects = &step->history->objects;
	uint64_t pointer = step->thread->latest_stale;

	if (!pointer || !objects_find(objects, pointer))
		return;

	struct place *place = objects_open(objects, pointer);
	struct generation *old = generation_of_type(place->newest, step->probe->type);

	if (old && old->ended_twice && misplaced(step, old, old->log.first->prev))
		succeed(step, place, old);
	objects_close(objects, place);
}
