/* The verdicts that blame a destroy. */
#include "lib/analysis/inquiry.h"
#include "lib/base/clock.h"

#define JUST_BEFORE_NS NS_PER_S
#define MAX_ANCESTORS 32

static bool ends_a_life(const struct inquiry *inquiry, const struct event *event)
{
	enum event_kind kind = kind_of(inquiry, event);

	return (kind == EVENT_DESTROY || kind == EVENT_UNREF) && !(event->flags & EVENT_FAILED);
}

/* Whether the call began after its object's destroy did, and is no part of that destroy. */
static bool is_stale_call(const struct inquiry *inquiry, const struct event *event)
{
	const struct event *destroy = destroy_of(inquiry, event->object);

	if (!destroy || same_call(event, destroy) || event->time_ns < destroy->time_ns ||
	    inside_own_destroy(inquiry, event->object))
		return false;
	/* The history had to guess at nesting, where a whole stack knows. */
	return !(event->flags & EVENT_NESTED) || inquiry->thread->complete ||
	       object_at(inquiry, event->object)->transfer != NO_INDEX;
}

/*
 * A destroy that repeats the one in progress. Another function nested in it is usually one layer of
 * the same destroy, but the same function again is a re-entry, through a callback for one.
 */
static const struct event *find_rival_destroy(const struct inquiry *inquiry, uint32_t object)
{
	const struct event *first = destroy_of(inquiry, object);

	vec_for_each(event, &object_at(inquiry, object)->events) {
		if (!ends_a_life(inquiry, event) || event->first_ns <= first->time_ns ||
		    event->first_ns > inquiry->now)
			continue;
		if (event->tid != first->tid ? event->flags & EVENT_STALE
					     : event->probe == first->probe &&
						       kind_of(inquiry, event) == EVENT_DESTROY &&
						       event->stack != first->stack)
			return event;
	}
	return NULL;
}

static bool blame_two_destroys(struct inquiry *inquiry, const struct sighting *sighting,
			       const struct event *second)
{
	enum confidence confidence = sighting->confidence;
	const struct event *first = destroy_of(inquiry, sighting->object);

	if (!stayed_destroyed(inquiry, sighting->object, second->time_ns, false, &confidence))
		return false;
	inquiry->diagnosis->cause = first;
	blame(inquiry, sighting);
	inquiry->diagnosis->use = second;
	if (call_is_open(inquiry, first))
		note(inquiry, "The first destroy had not returned when the second began.");
	return conclude(inquiry, confidence, "%s was %s, and %s later %s passed it to %s as well.",
			say_object(inquiry, sighting->object),
			say_destroyed(inquiry, sighting->object),
			say_duration(inquiry, first->time_ns, second->first_ns),
			say_who(inquiry, second), probe_of(inquiry, second)->symbol);
}

/* An allocator may notice a second free only in the call after it. */
static bool judge_destroy_before_abort(struct inquiry *inquiry)
{
	const struct thread_record *thread = record_thread(inquiry->record, inquiry->tid);
	const struct event *last = NULL;

	if (!thread || !inquiry->diagnosis->in_allocator)
		return false;
	vec_for_each(event, &thread->latest)
		if (event->first_ns <= inquiry->now && !call_is_open(inquiry, event))
			last = event;
	if (!last || last->object == NO_INDEX || !ends_a_life(inquiry, last) ||
	    !(last->flags & EVENT_STALE) || !is_stale_call(inquiry, last) ||
	    last->time_ns + JUST_BEFORE_NS < inquiry->now)
		return false;

	struct call call = { .event = *last };
	struct open_call open = { .call = &call, .frame = NO_INDEX, .trust = CALL_DOUBTED };
	struct sighting sighting = { .object = last->object,
				     .call = &open,
				     .strength = STRENGTH_MEDIUM,
				     .confidence = CONFIDENCE_MEDIUM };

	if (!blame_two_destroys(inquiry, &sighting, last))
		return false;
	note(inquiry, "The second destroy was the thread's last call before the allocator failed.");
	return true;
}

bool judge_double_destroy(struct inquiry *inquiry)
{
	vec_for_each(sighting, &inquiry->sightings) {
		const struct event *event = event_of(sighting);
		const struct event *second = NULL;

		if (!event || !sighting->carries || !ends_a_life(inquiry, event))
			continue;
		if (is_stale_call(inquiry, event))
			second = event;
		else if (inside_own_destroy(inquiry, sighting->object))
			second = find_rival_destroy(inquiry, sighting->object);
		if (second && blame_two_destroys(inquiry, sighting, second))
			return true;
	}
	return judge_destroy_before_abort(inquiry);
}

/* Once a thread has let go of an object, another may rightly destroy it before the call returns. */
static bool let_go_since(const struct inquiry *inquiry, const struct event *call)
{
	vec_for_each(event, &object_at(inquiry, call->object)->events) {
		enum event_kind kind = kind_of(inquiry, event);

		if (event->tid == call->tid && event->time_ns >= call->time_ns &&
		    !(event->flags & EVENT_FAILED) &&
		    (kind == EVENT_TRANSFER || kind == EVENT_UNREF || kind == EVENT_POST))
			return true;
	}
	return false;
}

bool judge_destroy_during_call(struct inquiry *inquiry)
{
	vec_for_each(sighting, &inquiry->sightings) {
		const struct event *event = event_of(sighting);
		const struct event *destroy = destroy_of(inquiry, sighting->object);
		enum confidence confidence = sighting->confidence;

		if (!event || !sighting->carries || !destroy ||
		    destroy->time_ns <= event->time_ns || destroy->tid == event->tid ||
		    destroy->tid == inquiry->tid)
			continue;
		if (!pointer_sighting(inquiry, sighting->object)) {
			/* A destroy may be waiting for this very call to end. */
			if (let_go_since(inquiry, event) ||
			    (!inquiry->fault->signal && call_is_open(inquiry, destroy)))
				continue;
			if (inquiry->evidence->operand_explained)
				confidence = at_most(confidence, CONFIDENCE_MEDIUM);
		}
		inquiry->diagnosis->cause = destroy;
		blame(inquiry, sighting);
		return conclude(inquiry, confidence,
				"%s was %s, %s after %s passed it to %s, which had not returned.",
				say_object(inquiry, sighting->object),
				say_destroyed(inquiry, sighting->object),
				say_duration(inquiry, event->time_ns, destroy->time_ns),
				say_who(inquiry, event), probe_of(inquiry, event)->symbol);
	}
	return false;
}

static uint32_t find_destroyed_ancestor(const struct inquiry *inquiry, uint32_t object)
{
	for (int depth = 0; depth < MAX_ANCESTORS; depth++) {
		if (type_of(inquiry, object)->outlives_parent)
			break;
		object = object_at(inquiry, object)->parent;
		if (object == NO_INDEX || destroy_of(inquiry, object))
			return object;
	}
	return NO_INDEX;
}

/* The child, as far as its own calls go: its first destroy is a use like any other. */
static bool is_live_child(const struct inquiry *inquiry, const struct sighting *sighting)
{
	return !destroy_of(inquiry, sighting->object) ||
	       inside_own_destroy(inquiry, sighting->object);
}

/* The link to the parent was made when the child was created, and both must still be the same. */
static bool link_holds(struct inquiry *inquiry, uint32_t child, uint32_t parent,
		       enum confidence *confidence)
{
	const struct object *object = object_at(inquiry, child);
	uint64_t born = object_birth(object);

	if (find_gap(inquiry, object->type, EVENT_CREATE, born, inquiry->now)) {
		if (find_gap(inquiry, object->type, EVENT_DESTROY, born, inquiry->now))
			return false;
		*confidence = at_most(*confidence, CONFIDENCE_MEDIUM);
	}
	return destroy_of(inquiry, parent)->time_ns >= born ||
	       stayed_destroyed(inquiry, parent, born, false, confidence);
}

bool judge_parent_destroyed(struct inquiry *inquiry)
{
	vec_for_each(sighting, &inquiry->sightings) {
		uint32_t parent = find_destroyed_ancestor(inquiry, sighting->object);

		if (!sighting->carries || parent == NO_INDEX || !is_live_child(inquiry, sighting) ||
		    inside_own_destroy(inquiry, parent))
			continue;

		const struct event *event = event_of(sighting);
		const struct event *destroy = destroy_of(inquiry, parent);
		bool during = event && event->time_ns < destroy->time_ns;
		enum confidence confidence = sighting->confidence;

		/* A child may destroy its own parent, or free only itself long after. */
		if (!pointer_sighting(inquiry, parent)) {
			if (during && destroy->tid == event->tid)
				continue;
			if (inside_own_destroy(inquiry, sighting->object) &&
			    (during || inquiry->diagnosis->in_allocator))
				confidence = CONFIDENCE_LOW;
		}
		if (!link_holds(inquiry, sighting->object, parent, &confidence))
			continue;

		const char *child = say_object(inquiry, sighting->object);

		inquiry->diagnosis->cause = destroy;
		add_suspect(inquiry, SUSPECT_OBJECT, parent, sighting->strength,
			    say(inquiry, "%s of %s",
				parent == object_at(inquiry, sighting->object)->parent ? "parent"
										       : "ancestor",
				child));
		blame(inquiry, sighting);
		return conclude(inquiry, confidence,
				"%s was %s, but its child %s lived on, and %s.",
				say_object(inquiry, parent), say_destroyed(inquiry, parent), child,
				say_use(inquiry, sighting));
	}
	return false;
}

static bool shows_use_after_destroy(const struct inquiry *inquiry, const struct sighting *sighting)
{
	const struct event *event = event_of(sighting);

	if (!sighting->carries || !destroy_of(inquiry, sighting->object))
		return false;
	/* A completion only names its request; the handler may know better than to touch it. */
	if (event)
		return is_stale_call(inquiry, event) && kind_of(inquiry, event) != EVENT_COMPLETE;
	return !inside_own_destroy(inquiry, sighting->object);
}

static void note_destroy_inside_call(struct inquiry *inquiry, uint32_t object)
{
	const struct event *destroy = destroy_of(inquiry, object);

	vec_for_each(open, &inquiry->thread->calls) {
		const struct event *event = &open->call->event;

		if (event->object == object && event->tid == destroy->tid &&
		    event->time_ns < destroy->time_ns && open->trust == CALL_OPEN)
			note(inquiry,
			     "It was destroyed from inside the open call to %s, which went on "
			     "using it.",
			     probe_of(inquiry, event)->symbol);
	}
}

bool judge_use_after_destroy(struct inquiry *inquiry)
{
	vec_for_each(sighting, &inquiry->sightings) {
		if (!shows_use_after_destroy(inquiry, sighting))
			continue;

		const struct event *event = event_of(sighting);
		const struct event *destroy = destroy_of(inquiry, sighting->object);
		uint64_t used_ns = event ? event->time_ns : inquiry->now;
		enum confidence confidence = sighting->confidence;

		if (!stayed_destroyed(inquiry, sighting->object, used_ns, !event, &confidence))
			continue;
		inquiry->diagnosis->cause = destroy;
		blame(inquiry, sighting);
		if (!event)
			note_destroy_inside_call(inquiry, sighting->object);
		return conclude(inquiry, confidence, "%s was %s, %s before %s.",
				say_object(inquiry, sighting->object),
				say_destroyed(inquiry, sighting->object),
				say_duration(inquiry, destroy->time_ns, used_ns),
				say_use(inquiry, sighting));
	}
	return false;
}
