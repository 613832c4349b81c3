/* A crash in the handling of a completion that failed, or whose request or queue is gone. */
#include "lib/analysis/inquiry.h"
#include "lib/base/clock.h"

#define HANDLING_NS (100 * NS_PER_MS)

static uint32_t queue_of(const struct inquiry *inquiry, uint32_t request)
{
	return request == NO_INDEX ? NO_INDEX : object_at(inquiry, request)->queue;
}

static bool destroyed_before(const struct inquiry *inquiry, uint32_t object, uint64_t time_ns)
{
	const struct event *destroy = object == NO_INDEX ? NULL : destroy_of(inquiry, object);

	return destroy && destroy->time_ns < time_ns;
}

static bool every_post_was_seen(const struct inquiry *inquiry, uint32_t type, uint64_t until_ns)
{
	return has_probe(inquiry, type, EVENT_POST) &&
	       !has_unattached_probe(inquiry, type, EVENT_POST) &&
	       !find_gap(inquiry, type, EVENT_POST, 0, until_ns);
}

/* What is wrong with a completion, or NULL. */
static const char *say_trouble(struct inquiry *inquiry, const struct event *event)
{
	uint32_t type = probe_of(inquiry, event)->type;
	uint32_t queue = queue_of(inquiry, event->object);
	enum confidence unused = CONFIDENCE_HIGH;

	if (event->flags & EVENT_FAILED)
		return "completed with an error";
	if (destroyed_before(inquiry, event->object, event->time_ns) &&
	    stayed_destroyed(inquiry, event->object, event->time_ns, false, &unused))
		return say(inquiry, "completed after it was %s",
			   say_destroyed(inquiry, event->object));
	if (!every_post_was_seen(inquiry, type, event->time_ns))
		return NULL;
	if (destroyed_before(inquiry, queue, event->time_ns))
		return say(inquiry, "completed after its %s was %s", say_object(inquiry, queue),
			   say_destroyed(inquiry, queue));
	/* A request that was never seen to be posted may have gone through a call with no probe. */
	if ((event->flags & EVENT_UNMATCHED) && event->object != NO_INDEX &&
	    object_at(inquiry, event->object)->post != NO_INDEX)
		return "completed with no post outstanding";
	return NULL;
}

static bool names(const struct inquiry *inquiry, const struct clue *clue, const struct event *event)
{
	uint64_t size = event->object == NO_INDEX ? 0 : object_at(inquiry, event->object)->size;

	/* Zero and its neighbours are in some register of every crash. */
	if (event->pointer < NULL_PAGE_BYTES && (!event->pointer || clue->source > CLUE_ARGUMENT))
		return false;
	return clue->value == event->pointer || clue->value - event->pointer < size;
}

static const struct clue *find_clue(const struct inquiry *inquiry, const struct event *event,
				    enum clue_source weakest)
{
	vec_for_each(clue, &inquiry->evidence->clues)
		if (clue->source <= weakest && names(inquiry, clue, event))
			return clue;
	return NULL;
}

/* The frame of the function that polled, if that has not returned. */
static uint32_t find_poller(const struct inquiry *inquiry, const struct event *event)
{
	const struct site *poller = caller_of(inquiry, event);

	for (uint32_t i = 0; poller->start && i < inquiry->thread->frames.count; i++) {
		const struct site *site = &inquiry->thread->frames.items[i].site;

		/* A function's cold part has a range of its own, but the same name. */
		if (site->start == poller->start || (site->name && site->module == poller->module &&
						     strcmp(site->name, poller->name) == 0))
			return i;
	}
	return NO_INDEX;
}

static bool has_open_call(const struct inquiry *inquiry, const struct event *event)
{
	vec_for_each(open, &inquiry->thread->calls)
		if (open->trust == CALL_OPEN && event->object != NO_INDEX &&
		    open->call->event.object == event->object &&
		    open->call->event.time_ns >= event->time_ns)
			return true;
	return false;
}

/* Whether the request has been posted or completed again, which ends this completion's story. */
static bool is_superseded(const struct inquiry *inquiry, const struct event *event)
{
	if (event->object == NO_INDEX)
		return false;

	const struct object *request = object_at(inquiry, event->object);

	vec_for_each(later, &request->events) {
		enum event_kind kind = kind_of(inquiry, later);

		if (later->time_ns > event->time_ns && later->first_ns <= inquiry->now &&
		    (kind == EVENT_POST || kind == EVENT_COMPLETE) && !call_is_open(inquiry, later))
			return true;
	}
	return (request->replaced_ns && request->replaced_ns <= inquiry->now) ||
	       find_gap(inquiry, request->type, EVENT_POST, event->time_ns, inquiry->now);
}

/* Whether the thread has turned to other work since, or the crash is about another completion. */
static bool has_moved_on(const struct inquiry *inquiry, const struct thread_record *thread,
			 const struct event *event)
{
	vec_for_each(other, &thread->latest) {
		if (other == event || other->first_ns > inquiry->now ||
		    other->time_ns < event->time_ns)
			continue;
		if (other->time_ns == event->time_ns) {
			if (kind_of(inquiry, other) == EVENT_COMPLETE &&
			    other->pointer != event->pointer &&
			    find_clue(inquiry, other, CLUE_ARGUMENT))
				return true;
		} else if (other->object != event->object && !call_is_open(inquiry, other)) {
			return true;
		}
	}
	return event->time_ns + HANDLING_NS < inquiry->now ||
	       find_gap(inquiry, probe_of(inquiry, event)->type, EVENT_COMPLETE, event->time_ns,
			inquiry->now);
}

/* How the crash is tied to the completion, or NULL if it is not. */
static const char *find_link(struct inquiry *inquiry, const struct thread_record *thread,
			     const struct event *event, enum confidence *confidence)
{
	const struct clue *clue = find_clue(inquiry, event, CLUE_OPERAND);
	uint32_t poller = find_poller(inquiry, event);

	*confidence = CONFIDENCE_HIGH;
	if (clue && event->pointer >= NULL_PAGE_BYTES)
		return say_clue(inquiry, clue);
	if (has_open_call(inquiry, event))
		return "argument of an open call";
	if (has_moved_on(inquiry, thread, event))
		return NULL;

	*confidence = CONFIDENCE_MEDIUM;
	if (clue)
		return say_clue(inquiry, clue);
	if (poller == NO_INDEX || inquiry->evidence->operand_explained)
		return NULL;
	clue = find_clue(inquiry, event, CLUE_MEMORY);
	if (clue && clue->frame <= poller)
		return say_clue(inquiry, clue);

	*confidence = CONFIDENCE_LOW;
	if (poller == first_own_frame(inquiry) && (!fault_is_from_instruction(inquiry->fault) ||
						   find_clue(inquiry, event, CLUE_REGISTER)))
		return "the thread's latest completion";
	return NULL;
}

static const char *say_fields(struct inquiry *inquiry, const struct event *event)
{
	const struct probe *probe = probe_of(inquiry, event);
	const char *list = NULL;

	for (size_t i = 0; i < probe->fields.count; i++) {
		const struct field *field = &probe->fields.items[i];
		CLEANUP(free) char *text = field_text(probe, event, i);

		if (text && field->void_on_failure && (event->flags & EVENT_FAILED))
			note(inquiry,
			     "Its %s (%s) means nothing in a failed completion: code that "
			     "branches on it can take the request for another kind.",
			     field->name, text);
		else if (text)
			list = say(inquiry, "%s%s%s=%s", list ? list : "", list ? ", " : "",
				   field->name, text);
	}
	return list ? say(inquiry, " (%s)", list) : "";
}

static const struct event *post_of(const struct inquiry *inquiry, uint32_t request,
				   uint64_t before_ns)
{
	const struct event *latest = NULL;

	if (request == NO_INDEX)
		return NULL;
	vec_for_each(event, &object_at(inquiry, request)->events)
		if (kind_of(inquiry, event) == EVENT_POST && event->first_ns <= before_ns &&
		    !(event->flags & EVENT_FAILED))
			latest = event;
	return latest;
}

static const char *say_posted(struct inquiry *inquiry, const struct event *post)
{
	if (!post)
		return "";

	const struct probe *probe = probe_of(inquiry, post);

	return say(inquiry, ", posted%s%s by %s (%s),", probe->label ? " as a " : "",
		   probe->label ? probe->label : "", say_who(inquiry, post), probe->symbol);
}

static const struct event *flush_of(const struct inquiry *inquiry, uint32_t queue)
{
	const struct object *object = object_at(inquiry, queue);

	return object_event(object, object->flush, inquiry->now);
}

static void blame_request(struct inquiry *inquiry, uint32_t request, enum confidence confidence,
			  const char *found_by)
{
	uint32_t queue = queue_of(inquiry, request);

	if (request != NO_INDEX)
		add_suspect(inquiry, SUSPECT_OBJECT, request,
			    confidence == CONFIDENCE_HIGH ? STRENGTH_STRONG : STRENGTH_MEDIUM,
			    found_by);
	if (queue == NO_INDEX)
		return;
	add_suspect(inquiry, SUSPECT_OBJECT, queue, STRENGTH_MEDIUM,
		    say(inquiry, "where %s was posted", say_object(inquiry, request)));

	const struct event *flush = flush_of(inquiry, queue);

	if (flush)
		note(inquiry,
		     "%s was put in the error state by %s (%s) %s before the crash, which "
		     "flushes the requests posted to it.",
		     say_object(inquiry, queue), say_who(inquiry, flush),
		     probe_of(inquiry, flush)->symbol,
		     say_duration(inquiry, flush->time_ns, inquiry->now));
	if (destroy_of(inquiry, queue))
		note(inquiry, "%s was %s.", say_object(inquiry, queue),
		     say_destroyed(inquiry, queue));
}

static bool blame_completion(struct inquiry *inquiry, const struct event *event,
			     enum confidence confidence, const char *found_by)
{
	const struct probe *probe = probe_of(inquiry, event);
	const struct event *post = post_of(inquiry, event->object, event->time_ns);

	inquiry->diagnosis->cause = post ? post : event;
	inquiry->diagnosis->use = event;
	inquiry->diagnosis->inferred = confidence != CONFIDENCE_HIGH;
	blame_request(inquiry, event->object, confidence, found_by);
	return conclude(
		inquiry, confidence,
		"%s 0x%" PRIx64 "%s %s%s, and thread %" PRIu32 " crashed in %s while handling "
		"that result of %s.",
		inquiry->record->catalog.types.items[probe->type].name, event->pointer,
		say_posted(inquiry, post), say_trouble(inquiry, event), say_fields(inquiry, event),
		inquiry->tid, say_crash_site(inquiry), probe->symbol);
}

static bool judge_seen_completion(struct inquiry *inquiry, const struct thread_record *thread)
{
	const struct event *best = NULL;
	const char *best_link = NULL;
	enum confidence best_confidence = CONFIDENCE_LOW;

	vec_for_each(event, &thread->latest) {
		enum confidence confidence;

		if (kind_of(inquiry, event) != EVENT_COMPLETE || event->first_ns > inquiry->now ||
		    is_superseded(inquiry, event))
			continue;

		const char *link = find_link(inquiry, thread, event, &confidence);

		/* A batch is handled in order, so of equals the first is the one reached. */
		if (link && (!best || confidence > best_confidence) &&
		    say_trouble(inquiry, event)) {
			best = event;
			best_link = link;
			best_confidence = confidence;
		}
	}
	return best && blame_completion(inquiry, best, best_confidence, best_link);
}

static bool polls_went_unseen(const struct inquiry *inquiry, uint32_t type, uint64_t since_ns)
{
	return !has_probe(inquiry, type, EVENT_COMPLETE) ||
	       has_unattached_probe(inquiry, type, EVENT_COMPLETE) ||
	       find_gap(inquiry, type, EVENT_COMPLETE, since_ns, inquiry->now);
}

/* The crashing code holds the id of a request that could only have come back failed. */
static bool judge_unseen_completion(struct inquiry *inquiry, uint32_t request)
{
	const struct object *object = object_at(inquiry, request);
	const struct event *post = object_event(object, object->post, inquiry->now);

	if (!post || !object->posts_outstanding || object->replaced_ns ||
	    object->queue == NO_INDEX || call_is_open(inquiry, post) ||
	    !polls_went_unseen(inquiry, object->type, post->time_ns))
		return false;

	const struct event *flush = flush_of(inquiry, object->queue);
	const struct event *end = flush ? flush : destroy_of(inquiry, object->queue);
	const struct clue *clue = find_clue(inquiry, post, CLUE_OPERAND);

	if (!end || !clue || object->pointer < NULL_PAGE_BYTES ||
	    inside_own_destroy(inquiry, object->queue))
		return false;

	bool reposted = find_gap(inquiry, object->type, EVENT_POST, post->time_ns, inquiry->now);

	inquiry->diagnosis->cause = post;
	inquiry->diagnosis->use_frame = clue->frame;
	inquiry->diagnosis->inferred = true;
	blame_request(inquiry, request, CONFIDENCE_HIGH, say_clue(inquiry, clue));
	note(inquiry, "The poll was not being probed, so the completion itself was not seen. In a "
		      "failed one little but the id and the status is valid.");
	return conclude(inquiry, reposted ? CONFIDENCE_LOW : CONFIDENCE_MEDIUM,
			"%s%s was outstanding when its %s was %s, and thread %" PRIu32
			" crashed on "
			"it in %s, as in handling a failed completion.",
			say_object(inquiry, request), say_posted(inquiry, post),
			say_object(inquiry, object->queue), flush ? "flushed" : "destroyed",
			inquiry->tid, say_crash_site(inquiry));
}

bool judge_failed_completion(struct inquiry *inquiry)
{
	const struct thread_record *thread = record_thread(inquiry->record, inquiry->tid);

	if (!inquiry->fault->signal)
		return false;
	if (thread && judge_seen_completion(inquiry, thread))
		return true;
	for (uint32_t i = 0; i < inquiry->record->objects.count; i++)
		if (judge_unseen_completion(inquiry, i))
			return true;
	return false;
}
