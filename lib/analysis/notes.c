/* What else a reader needs once the verdict is in: how it came about, and what was ruled out. */
#include "lib/analysis/inquiry.h"

#define MAX_THREADS_NAMED 4

static bool changes_count(const struct inquiry *inquiry, const struct event *event)
{
	enum event_kind kind = kind_of(inquiry, event);

	return (kind == EVENT_REF || kind == EVENT_UNREF) && event->first_ns <= inquiry->now;
}

static void note_counting_threads(struct inquiry *inquiry, uint32_t object)
{
	const event_vec *events = &object_at(inquiry, object)->events;
	uint32_t tids[MAX_THREADS_NAMED];
	size_t count = 0;
	const char *list = "";

	for (size_t i = events->count; i-- > 0 && count < MAX_THREADS_NAMED;) {
		const struct event *event = &events->items[i];
		size_t seen = 0;

		while (seen < count && tids[seen] != event->tid)
			seen++;
		if (seen < count || !changes_count(inquiry, event))
			continue;
		list = say(inquiry, "%s%s%s", list, count ? " and " : "", say_who(inquiry, event));
		tids[count++] = event->tid;
	}
	if (count > 1)
		note(inquiry,
		     "The %s's count was changed by %s: if those changes are not atomic, "
		     "one was lost.",
		     type_of(inquiry, object)->name, list);
}

/* The unref that the destroy was made in, and the count that the calls up to then add up to. */
static const struct event *replay_count(const struct inquiry *inquiry, uint32_t owner,
					const struct event *destroy, int64_t *refs)
{
	const struct object *object = object_at(inquiry, owner);
	const struct event *last = NULL;
	uint64_t count = (uint64_t)object->refs;

	vec_for_each(event, &object->events) {
		bool counted = !(event->flags & (EVENT_FAILED | EVENT_STALE));
		enum event_kind kind = kind_of(inquiry, event);

		if (event->first_ns <= destroy->time_ns && event->tid == destroy->tid &&
		    kind != EVENT_DESTROY)
			last = event;
		else if (event->first_ns > destroy->time_ns && counted && kind == EVENT_REF)
			count -= event->count;
		else if (event->first_ns > destroy->time_ns && counted && kind == EVENT_UNREF)
			count += event->count;
	}
	*refs = (int64_t)count;
	return last && kind_of(inquiry, last) == EVENT_UNREF ? last : NULL;
}

static bool is_teardown_of(const struct inquiry *inquiry, const struct event *destroy,
			   uint32_t owner)
{
	int64_t refs;

	return destroy && destroy->within == owner && destroy->first_ns <= inquiry->now &&
	       replay_count(inquiry, owner, destroy, &refs);
}

/* A destroy made from inside one of the object's own unrefs, or else the object's own. */
static const struct event *find_teardown(const struct inquiry *inquiry, uint32_t owner)
{
	const struct event *latest = destroy_of(inquiry, owner);

	vec_for_each(suspect, &inquiry->diagnosis->suspects)
		if (suspect->kind == SUSPECT_OBJECT &&
		    is_teardown_of(inquiry, destroy_of(inquiry, suspect->index), owner))
			return destroy_of(inquiry, suspect->index);
	vec_for_each(destroy, &inquiry->record->latest_destroys)
		if (!destroy_of(inquiry, owner) && is_teardown_of(inquiry, destroy, owner))
			latest = destroy;
	return latest;
}

static bool is_counted(const struct inquiry *inquiry, uint32_t object)
{
	vec_for_each(event, &object_at(inquiry, object)->events)
		if (changes_count(inquiry, event))
			return true;
	return false;
}

static void note_references(struct inquiry *inquiry, uint32_t owner)
{
	const struct event *destroy = find_teardown(inquiry, owner);
	int64_t refs;

	if (!destroy || destroy->object == NO_INDEX || !is_counted(inquiry, owner))
		return;

	const struct event *unref = replay_count(inquiry, owner, destroy, &refs);
	bool early = object_at(inquiry, owner)->refs_known && refs > 0;
	const char *left =
		early ? say(inquiry, ", although the calls seen leave it %" PRId64 " reference%s",
			    refs, refs == 1 ? "" : "s")
		      : "";

	if (unref && early && destroy->object == owner)
		note(inquiry, "%s was destroyed inside %s%s.", say_object(inquiry, owner),
		     probe_of(inquiry, unref)->symbol, left);
	else if (unref && destroy->object != owner &&
		 (early || destroy == inquiry->diagnosis->cause))
		note(inquiry, "%s was destroyed inside %s on %s%s.",
		     say_object(inquiry, destroy->object), probe_of(inquiry, unref)->symbol,
		     say_object(inquiry, owner), left);
	else if (early && refs > 1)
		note(inquiry, "%s was destroyed outright%s.", say_object(inquiry, owner), left);
	if (unref && (early || !object_at(inquiry, owner)->refs_known))
		note_counting_threads(inquiry, owner);
}

static void note_how_it_ended(struct inquiry *inquiry, uint32_t object)
{
	const struct event *destroy = destroy_of(inquiry, object);

	if (!destroy)
		return;
	if ((destroy->flags & EVENT_PENDING) && !call_is_open(inquiry, destroy)) {
		note(inquiry,
		     "The result of that destroy was not seen; it is taken to have succeeded.");
		inquiry->diagnosis->confidence =
			at_most(inquiry->diagnosis->confidence, CONFIDENCE_MEDIUM);
	}
	vec_for_each(event, &object_at(inquiry, object)->events) {
		if (!(event->flags & EVENT_DEFERRED) || event->first_ns > destroy->time_ns)
			continue;
		note(inquiry,
		     "Its destroy was requested by %s (%s), and took effect when its last "
		     "child ended.",
		     say_who(inquiry, event), probe_of(inquiry, event)->symbol);
		return;
	}
	if (destroy->flags & EVENT_INFERRED)
		note(inquiry,
		     "That call dropped its last reference. If the count was wrong, look for "
		     "an unref too many or a missing ref in its history.");
}

/* A NULL handle has no history of its own, but the calls that passed it along do. */
static void note_null_trail(struct inquiry *inquiry, const struct event *use)
{
	uint32_t type = probe_of(inquiry, use)->type;
	const struct event *first = NULL, *created = NULL;

	vec_for_each(thread, &inquiry->record->threads) {
		vec_for_each(event, &thread->latest) {
			if (probe_of(inquiry, event)->type != type ||
			    event->first_ns >= use->time_ns)
				continue;
			if (!event->pointer && kind_of(inquiry, event) != EVENT_DESTROY &&
			    event->probe != use->probe &&
			    (!first || event->first_ns < first->first_ns))
				first = event;
			if (event->object != NO_INDEX && kind_of(inquiry, event) == EVENT_CREATE &&
			    !destroy_of(inquiry, event->object) &&
			    (!created || event->time_ns > created->time_ns))
				created = event;
		}
	}
	if (!first)
		return;
	note(inquiry, "The NULL was first seen %s earlier, %s %s (called by %s).",
	     say_duration(inquiry, first->first_ns, use->time_ns),
	     kind_of(inquiry, first) == EVENT_CREATE ? "as the result of" : "on entry to",
	     probe_of(inquiry, first)->symbol, say_who(inquiry, first));
	if (!created || kind_of(inquiry, first) == EVENT_CREATE)
		return;
	note(inquiry,
	     "%s, created by %s, is still alive: the handle was emptied or moved from on "
	     "the way, not destroyed.",
	     say_object(inquiry, created->object), say_who(inquiry, created));
	add_suspect(inquiry, SUSPECT_OBJECT, created->object, STRENGTH_WEAK,
		    "the latest live object of the type that was NULL");
}

static void note_null_fields(struct inquiry *inquiry, uint32_t object)
{
	const struct event *create = object_event(object_at(inquiry, object),
						  object_at(inquiry, object)->create, inquiry->now);
	const struct probe *probe = create ? probe_of(inquiry, create) : NULL;

	for (size_t i = 0; probe && i < probe->fields.count; i++)
		if (probe->fields.items[i].format == FIELD_POINTER &&
		    (create->known_fields >> i & 1) && !create->fields[i])
			note(inquiry, "%s was created with a NULL %s by %s (%s).",
			     say_object(inquiry, object), probe->fields.items[i].name,
			     say_who(inquiry, create), probe->symbol);
}

static void note_innocent_destroy(struct inquiry *inquiry)
{
	vec_for_each(sighting, &inquiry->sightings) {
		if (!sighting->call || !sighting->carries ||
		    !inside_own_destroy(inquiry, sighting->object))
			continue;
		note(inquiry,
		     "The crash is inside the first and only destroy of %s, which is not blamed.",
		     say_object(inquiry, sighting->object));
		vec_for_each(thread, &inquiry->evidence->threads)
			vec_for_each(open, &thread->calls)
				if (thread != inquiry->thread && open->trust == CALL_OPEN &&
				    open->call->event.object == sighting->object)
					note(inquiry, "Meanwhile %s had a call to %s open on it.",
					     say_who(inquiry, &open->call->event),
					     probe_of(inquiry, &open->call->event)->symbol);
		return;
	}
}

/* A destroyed object among the suspects looks guilty, so say why it was let off. */
static void note_doubts(struct inquiry *inquiry)
{
	vec_for_each(sighting, &inquiry->sightings) {
		if (!destroy_of(inquiry, sighting->object) ||
		    inside_own_destroy(inquiry, sighting->object))
			continue;
		if (!sighting->carries)
			note(inquiry, "%s had been destroyed, but is not blamed: %s.",
			     say_object(inquiry, sighting->object),
			     sighting->doubt ? sighting->doubt
					     : "nothing shows that the crashing code used it");
		return;
	}
}

/* After a gap in the creates, the history gives a call the benefit of the doubt: a new object. */
static void note_earlier_generation(struct inquiry *inquiry, const struct sighting *sighting)
{
	const struct object *used = object_at(inquiry, sighting->object);
	enum confidence unused = CONFIDENCE_HIGH;

	for (uint32_t i = 0;
	     sighting->carries && used->create == NO_INDEX && i < inquiry->record->objects.count;
	     i++) {
		const struct object *earlier = object_at(inquiry, i);

		if (earlier->pointer == used->pointer && earlier->type == used->type &&
		    earlier->generation + 1 == used->generation && destroy_of(inquiry, i) &&
		    !stayed_destroyed(inquiry, i, object_birth(used), false, &unused))
			add_suspect(inquiry, SUSPECT_OBJECT, i, STRENGTH_WEAK,
				    "the previous object at that address");
	}
}

static void note_unexplained(struct inquiry *inquiry)
{
	size_t violations = 0;

	vec_for_each(violation, &inquiry->record->violations)
		violations += violation->event.first_ns < inquiry->now &&
			      !call_is_open(inquiry, &violation->event);

	if (inquiry->diagnosis->in_allocator)
		note(inquiry,
		     "The allocator met a damaged heap or a bad pointer. Such damage is usually "
		     "done earlier, by an overrun, a stale write or a second free.");
	note_innocent_destroy(inquiry);
	note_doubts(inquiry);
	vec_for_each(sighting, &inquiry->sightings)
		note_earlier_generation(inquiry, sighting);
	if (violations)
		note(inquiry,
		     "Earlier, the process used destroyed objects in %zu place%s without "
		     "crashing: see its violations.",
		     violations, violations == 1 ? "" : "s");
}

void add_notes(struct inquiry *inquiry)
{
	const struct diagnosis *diagnosis = inquiry->diagnosis;
	bool null = diagnosis->kind == VERDICT_NULL_HANDLE ||
		    diagnosis->kind == VERDICT_NULL_DEREFERENCE;

	if (diagnosis->kind < VERDICT_UNLOADED_CODE)
		return;
	vec_for_each(suspect, &diagnosis->suspects) {
		if (suspect->kind != SUSPECT_OBJECT || suspect->strength == STRENGTH_WEAK)
			continue;
		if (suspect == diagnosis->suspects.items && diagnosis->cause)
			note_how_it_ended(inquiry, suspect->index);
		note_references(inquiry, suspect->index);
		if (null)
			note_null_fields(inquiry, suspect->index);
	}
	if (diagnosis->kind == VERDICT_NULL_HANDLE)
		note_null_trail(inquiry, diagnosis->use);
	if (diagnosis->kind >= VERDICT_NULL_HANDLE && inquiry->fault->signal)
		note_unexplained(inquiry);
	if (inquiry->evidence->exit.phase && diagnosis->kind != VERDICT_EXIT_ORDER)
		note(inquiry, "%s", say_exit(inquiry));
}
