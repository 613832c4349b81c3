/*
 * A call on an object that has ended is part of its destruction (nested) or comes after it (stale).
 * A stale call is a violation only if no innocent explanation is left.
 */
#include "daemon/history/step.h"
#include "lib/base/vec.h"

#define DESTROY_KINDS (BIT(EVENT_DESTROY) | BIT(EVENT_UNREF))

/* No frame is this large: a destroy further down is on another stack, and may be suspended. */
#define LARGEST_FRAME_BYTES (256 << 10)

/* After a gap, this many uncreated objects of a type in a row are too many to be left-overs. */
#define UNCREATED_AFTER_GAP 16

enum nesting stale_nesting(const struct step *step, uint32_t kinds)
{
	enum nesting closest = OUTSIDE;

	vec_for_each(call, &step->thread->calls) {
		if (call->entry.object.id != step->object->id ||
		    !(kinds & BIT(history_probe(step->history, call->entry.probe)->kind)))
			continue;
		/* An array may name one object twice. */
		if (call->entry.probe == step->seen->probe &&
		    call->entry.time_ns == step->seen->time_ns)
			continue;

		enum nesting nesting = call_nesting(call->site, step->seen);

		if (nesting > closest)
			closest = nesting;
	}
	return closest;
}

/* A loop that destroys one object after another enters the same site anew each time. */
static bool site_entered_since(const struct step *step)
{
	const struct generation *object = step->object;

	vec_for_each(call, &step->thread->calls)
		if (call->site.return_sp == object->ended_by.return_sp &&
		    call->entry.time_ns == object->ended_ns)
			return false;
	vec_for_each(call, &step->thread->calls)
		if (call->site.return_sp == object->ended_by.return_sp)
			return true;
	return false;
}

/*
 * Any open unref counts, since two threads may reach the count in another order than the probe.
 * The site that ended the object counts too: it may be a child's destroy, or a call that was
 * dropped while its coroutine was suspended.
 */
enum nesting stale_nesting_in_destroy(const struct step *step)
{
	enum nesting nesting = stale_nesting(step, DESTROY_KINDS);

	if (nesting != OUTSIDE || site_entered_since(step))
		return nesting;
	return call_nesting(step->object->ended_by, step->seen) == INSIDE ? INSIDE : OUTSIDE;
}

static bool creates_hidden(const struct step *step, uint64_t since_ns, bool whole_pack)
{
	const struct history *history = step->history;

	return gaps_hide(&history->gaps, history->context.catalog,
			 (struct gap_query){ GAPS_OF_PROBES, BIT(EVENT_CREATE), step->object->type,
					     whole_pack, since_ns });
}

bool stale_reuse_unseen(const struct step *step)
{
	const struct generation *object = step->object;
	const struct type_state *type = history_type_state(step->history, object->type);

	if (!object->created || creates_hidden(step, object->ended_ns, false))
		return true;
	if (!type->uncreated || step->seen->time_ns > type->uncreated_ns + UNCREATED_MEMORY_NS)
		return false;
	return type->uncreated >= UNCREATED_AFTER_GAP ||
	       !(creates_hidden(step, 0, false) || objects_evicted(&step->history->objects).count);
}

/* A destroy may wait for other threads, which rightly use the object until it returns. */
static bool destroy_ended(const struct step *step, const struct entry *destroy)
{
	const struct observation *seen = step->seen;
	struct call_site site = step->object->ended_by;

	if (seen->ended_sp == site.return_sp)
		return true;
	if (seen->tid == destroy->tid && seen->return_sp - site.return_sp <= LARGEST_FRAME_BYTES)
		return true;
	return threads_call_ended(&step->history->threads, destroy->tid, site, destroy->time_ns);
}

/* Another kind of object lives there now, and may begin with one of this type. */
static bool now_part_of_another(const struct step *step)
{
	for (const struct generation *other = step->place->newest; other != step->object;
	     other = other->older)
		if (other->created && !other->ended && step->object->replaced_ns &&
		    !history_type(step->history, other->type)->raw_memory)
			return true;
	return false;
}

static bool is_violation(const struct step *step, const struct entry *destroy)
{
	const struct generation *object = step->object;
	const struct object_type *type = history_type(step->history, object->type);
	bool destroyed_twice =
		step->probe->kind == EVENT_DESTROY && destroy->probe == step->seen->probe;

	if (step->probe->kind == EVENT_COMPLETE || (destroy->flags & EVENT_PENDING) ||
	    (object->ended_by_count && type->has_destroy))
		return false;
	/* An allocator may pass a cached block through free() again; finalizing twice is benign. */
	if ((type->raw_memory || type->finalizer) && step->probe->kind == EVENT_DESTROY)
		return false;
	if (!destroyed_twice && !destroy_ended(step, destroy))
		return false;
	/* A child that was missed would have kept it alive. */
	if (type->deferred && creates_hidden(step, object->born_ns, true))
		return false;
	return !stale_reuse_unseen(step) && !now_part_of_another(step);
}

uint32_t stale_judge(struct step *step)
{
	struct generation *object = step->object;
	struct history *history = step->history;
	enum event_kind kind = step->probe->kind;

	/* Read at its return: it began first, so the destroy came during it or inside it. */
	if (step->seen->time_ns < object->ended_ns) {
		if (kind == EVENT_DESTROY && !object->ended_by_count)
			step->entry.flags |= EVENT_NESTED;
		return 0;
	}
	/* The count reached zero and here is the destroy that this leads to. */
	if (kind == EVENT_DESTROY && object->ended_by_count)
		return 0;

	enum nesting nesting = stale_nesting_in_destroy(step);

	/* A destroy rarely ends by jumping to a use, but a task queue calls each from one site. */
	bool next_task = nesting == SAME_SITE && kind == EVENT_USE && !step->seen->same_hit;

	if (nesting != OUTSIDE && !next_task) {
		step->entry.flags |= EVENT_NESTED;
		return 0;
	}
	step->entry.flags |= EVENT_STALE;
	step_keep_stack(step);
	step->thread->latest_stale = step->seen->pointer;
	object->stale_sp = step->seen->return_sp;
	object->ended_twice |= kind == EVENT_DESTROY;

	const struct entry *destroy = event_log_pinned(&object->log, PIN_DESTROY);

	if (next_task || !is_violation(step, destroy))
		return 0;
	step->entry.flags |= ENTRY_ACCUSED;
	return violations_add(&history->violations, &history->context, &step->entry, object,
			      history->pool->limits.events_per_object);
}
