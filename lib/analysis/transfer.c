/*
 * Use after a hand-over. A pack may name the parties. Where it does not, the giver is told from the
 * receiver by thread and by the module that the calls come from.
 */
#include "lib/analysis/inquiry.h"

/* Something done to an object: a probed call, or the crashing code's own access. */
struct act {
	const struct event *event; /* NULL for an access */
	uint32_t tid;
	uint64_t time_ns;
	const struct site *site;
	uint32_t frame; /* of the examined thread; NO_INDEX for an earlier call */
};

static struct act act_of_event(const struct inquiry *inquiry, const struct event *event,
			       uint32_t frame)
{
	return (struct act){ event, event->tid, event->time_ns, caller_of(inquiry, event), frame };
}

static const struct event *transfer_before(const struct inquiry *inquiry, uint32_t object,
					   uint64_t time_ns)
{
	const struct event *latest = NULL;

	vec_for_each(event, &object_at(inquiry, object)->events)
		if (kind_of(inquiry, event) == EVENT_TRANSFER && event->first_ns < time_ns &&
		    !(event->flags & (EVENT_FAILED | EVENT_STALE)))
			latest = event;
	return latest;
}

static bool stack_passes_through(const struct inquiry *inquiry, const struct event *event,
				 uint32_t module)
{
	vec_for_each(pc, &stack_of(inquiry, event)->pcs)
		if (snapshot_module_at(inquiry->snapshot, *pc, event->time_ns) == module)
			return true;
	return false;
}

static bool is_foreign(const struct inquiry *inquiry, const struct event *transfer, uint32_t module)
{
	const struct call_stack *stack = stack_of(inquiry, transfer);

	return module != NO_INDEX && stack->pcs.count > 1 && !stack->truncated &&
	       !stack_passes_through(inquiry, transfer, module);
}

/* Code that the receiver calls back acts for the receiver, wherever it lives. */
static bool is_callback(const struct inquiry *inquiry, const struct act *act,
			const struct event *transfer)
{
	for (size_t i = act->frame; i < inquiry->thread->frames.count; i++) {
		const struct site *site = &inquiry->thread->frames.items[i].site;

		if (!site->runtime && is_foreign(inquiry, transfer, site->module))
			return true;
	}
	if (act->frame != NO_INDEX)
		return false;
	vec_for_each(pc, &stack_of(inquiry, act->event)->pcs)
		if (is_foreign(inquiry, transfer,
			       snapshot_module_at(inquiry->snapshot, *pc, act->time_ns)))
			return true;
	return false;
}

static bool is_inside(const struct inquiry *inquiry, const struct act *act,
		      const struct event *transfer)
{
	if (act->event && (act->event->flags & EVENT_NESTED))
		return true;
	return act->tid == transfer->tid && call_is_open(inquiry, transfer);
}

/* Whether whoever acts gave the object away and has not been handed it back. */
static bool is_by_giver(const struct inquiry *inquiry, uint32_t object, const struct act *act,
			const struct event *transfer, enum confidence *confidence)
{
	const struct probe *handed = probe_of(inquiry, transfer);
	const char *party = act->event ? probe_of(inquiry, act->event)->by : NULL;
	const struct event *destroy = destroy_of(inquiry, object);
	bool gone = destroy && destroy->time_ns < act->time_ns;
	const struct site *giver = caller_of(inquiry, transfer);

	if (party && handed->by)
		return strcmp(party, handed->by) == 0;
	if (party && handed->to)
		return strcmp(party, handed->to) != 0;
	/* A pack that names parties, but none for this call, lets anyone make it. */
	if (act->event && (handed->by || handed->to) && !gone)
		return false;
	if (is_inside(inquiry, act, transfer) || act->site->module != giver->module ||
	    is_callback(inquiry, act, transfer))
		return false;
	if (act->tid != transfer->tid) {
		*confidence = at_most(*confidence, CONFIDENCE_MEDIUM);
		return gone && destroy->tid != act->tid &&
		       (caller_of(inquiry, destroy)->module != giver->module ||
			(giver->start && giver->start == act->site->start));
	}
	if (!gone && giver->start != act->site->start)
		*confidence = at_most(*confidence, CONFIDENCE_MEDIUM);
	return true;
}

/* A hand-back or a new object at the same address may have gone unseen. */
static bool still_stands(struct inquiry *inquiry, uint32_t object, const struct act *act,
			 const struct event *transfer, enum confidence *confidence)
{
	uint32_t type = object_at(inquiry, object)->type;
	const struct event *destroy = destroy_of(inquiry, object);

	if (find_gap(inquiry, type, EVENT_TRANSFER, transfer->time_ns, act->time_ns))
		return false;
	if (destroy && destroy->time_ns < act->time_ns)
		return stayed_destroyed(inquiry, object, act->time_ns, !act->event, confidence);
	return !find_gap(inquiry, type, EVENT_CREATE, transfer->time_ns, act->time_ns);
}

static const struct event *broken_transfer(struct inquiry *inquiry, uint32_t object,
					   const struct act *act, enum confidence *confidence)
{
	const struct event *transfer = transfer_before(inquiry, object, act->time_ns);

	if (transfer && is_by_giver(inquiry, object, act, transfer, confidence) &&
	    still_stands(inquiry, object, act, transfer, confidence))
		return transfer;
	return NULL;
}

static const char *say_handed(struct inquiry *inquiry, uint32_t object,
			      const struct event *transfer)
{
	const struct probe *probe = probe_of(inquiry, transfer);

	return say(inquiry, "%s was handed over%s%s by %s (%s)", say_object(inquiry, object),
		   probe->to ? " to the " : "", probe->to ? probe->to : "",
		   say_who(inquiry, transfer), probe->symbol);
}

static bool judge_giver_crashed(struct inquiry *inquiry, const struct sighting *sighting)
{
	const struct event *event = event_of(sighting);
	enum confidence confidence = sighting->confidence;
	struct act act = { .tid = inquiry->tid, .time_ns = inquiry->now };

	if (event) {
		/* A completion is how the object comes back. */
		if (kind_of(inquiry, event) == EVENT_COMPLETE)
			return false;
		act = act_of_event(inquiry, event, sighting->call->frame);
	} else if (sighting->clue->frame < inquiry->thread->frames.count) {
		act.frame = sighting->clue->frame;
		act.site = &inquiry->thread->frames.items[act.frame].site;
	} else {
		return false;
	}

	const struct event *transfer =
		broken_transfer(inquiry, sighting->object, &act, &confidence);
	const struct event *destroy = destroy_of(inquiry, sighting->object);

	if (!transfer)
		return false;
	inquiry->diagnosis->cause = transfer;
	blame(inquiry, sighting);
	if (destroy && destroy->time_ns < act.time_ns)
		note(inquiry, "In between it was %s.", say_destroyed(inquiry, sighting->object));
	return conclude(inquiry, confidence, "%s, yet %s later %s.",
			say_handed(inquiry, sighting->object, transfer),
			say_duration(inquiry, transfer->time_ns, act.time_ns),
			say_use(inquiry, sighting));
}

static bool judge_giver_destroyed(struct inquiry *inquiry, const struct sighting *sighting)
{
	const struct event *destroy = destroy_of(inquiry, sighting->object);
	const struct event *event = event_of(sighting);
	uint64_t used_ns = event ? event->time_ns : inquiry->now;
	enum confidence confidence = sighting->confidence;

	if (!destroy || destroy->time_ns >= used_ns ||
	    inside_own_destroy(inquiry, sighting->object))
		return false;

	struct act act = act_of_event(inquiry, destroy, NO_INDEX);
	const struct event *transfer =
		broken_transfer(inquiry, sighting->object, &act, &confidence);

	if (!transfer || !stayed_destroyed(inquiry, sighting->object, used_ns, !event, &confidence))
		return false;
	inquiry->diagnosis->cause = destroy;
	blame(inquiry, sighting);
	return conclude(inquiry, confidence, "%s, yet was then %s before %s.",
			say_handed(inquiry, sighting->object, transfer),
			say_destroyed(inquiry, sighting->object), say_use(inquiry, sighting));
}

/* An access inside a probed call on the object is that call's doing. */
static bool is_under_a_call(const struct inquiry *inquiry, const struct sighting *sighting)
{
	vec_for_each(open, &inquiry->thread->calls)
		if (sighting->clue && open->call->event.object == sighting->object &&
		    open->trust == CALL_OPEN)
			return true;
	return false;
}

bool judge_use_after_transfer(struct inquiry *inquiry)
{
	vec_for_each(sighting, &inquiry->sightings) {
		if (!sighting->carries)
			continue;
		if (judge_giver_destroyed(inquiry, sighting) ||
		    (!is_under_a_call(inquiry, sighting) && judge_giver_crashed(inquiry, sighting)))
			return true;
	}
	return false;
}
