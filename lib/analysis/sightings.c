/* Matching open calls and clues to objects, and deciding what each match is worth. */
#include "lib/analysis/inquiry.h"

typedef VEC(uint32_t) index_vec;

static const struct evidence_frame *frame_at(const struct inquiry *inquiry, uint32_t index)
{
	return index < inquiry->thread->frames.count ? &inquiry->thread->frames.items[index] : NULL;
}

/*
 * An argument only stands in for an operand that could not be followed: the crash must lie inside
 * a library that the program called. Anywhere else the pointer may just have been passed along.
 */
static bool argument_carries(const struct inquiry *inquiry, const struct clue *clue)
{
	const struct evidence_frame *caller = frame_at(inquiry, clue->frame);
	const struct evidence_frame *callee = frame_at(inquiry, clue->frame - 1);

	if (!caller || !callee || !clue->certain || caller->site.runtime ||
	    caller->site.module == callee->site.module || inquiry->evidence->operand_explained ||
	    clue->frame < inquiry->evidence->traced_frames)
		return false;
	/* The heap hands a freed address to anyone, so only what was read from it counts there. */
	if (inquiry->diagnosis->in_allocator)
		return clue->loads && !clue->argument && callee->site.allocator;
	/* A lock in freed memory fails the C library's own checks as often as it faults. */
	if (!fault_is_from_instruction(inquiry->fault))
		return inquiry->fault->abort_message && !clue->argument && callee->site.runtime &&
		       callee->site.name && strstr(callee->site.name, "pthread_");
	return (clue->loads || clue->frame > 1) && (callee->site.runtime || !clue->argument);
}

bool clue_carries(const struct inquiry *inquiry, const struct clue *clue,
		  enum confidence *confidence)
{
	switch (clue->source) {
	case CLUE_FAULT_ADDRESS:
		*confidence = CONFIDENCE_HIGH;
		return true;
	case CLUE_OPERAND:
		/* Where paths meet, NULL may well have come down another one. */
		*confidence = clue->certain ? CONFIDENCE_MEDIUM : CONFIDENCE_LOW;
		return clue->certain || !fault_is_null(inquiry->fault);
	case CLUE_ARGUMENT:
		*confidence = CONFIDENCE_LOW;
		return argument_carries(inquiry, clue);
	default:
		return false;
	}
}

static bool stack_holds(const struct call_stack *stack, uint64_t from, uint64_t to)
{
	vec_for_each(pc, &stack->pcs)
		if (*pc >= from && *pc <= to)
			return true;
	return false;
}

/* As in `next = node->next; destroy(node); next->value`, which is no use of a destroyed node. */
static bool may_precede_destroy(const struct inquiry *inquiry, const struct clue *clue,
				const struct event *destroy)
{
	const struct evidence_frame *frame =
		frame_at(inquiry, clue->loads ? clue->load_frame : clue->frame);
	const struct call_stack *stack = stack_of(inquiry, destroy);

	if (destroy->tid != inquiry->tid || !frame ||
	    (!clue->loads && clue->source != CLUE_ARGUMENT))
		return false;
	if (!frame->frame.interrupted && stack_holds(stack, frame->frame.pc, frame->frame.pc))
		return true;
	return clue->load_pc && stack_holds(stack, clue->load_pc + 1, frame->site.end);
}

/* The function allocated the block itself, and did not go on to make this object in it. */
static bool is_fresh_block(const struct inquiry *inquiry, const struct clue *clue, uint32_t index)
{
	const struct object *object = object_at(inquiry, index);
	const struct event *first =
		object_event(object, object->create == NO_INDEX ? object->destroy : object->create,
			     inquiry->now);
	const struct evidence_frame *frame = frame_at(inquiry, clue->allocated_frame);

	return clue->allocated_pc && frame && first && first->tid == inquiry->tid &&
	       !type_of(inquiry, index)->raw_memory &&
	       !stack_holds(stack_of(inquiry, first), clue->allocated_pc, frame->site.end);
}

static bool is_on_a_stack(const struct inquiry *inquiry, uint64_t pointer)
{
	vec_for_each(thread, &inquiry->snapshot->threads)
		if (pointer - thread->stack.address < thread->stack.size)
			return true;
	return false;
}

static bool is_address(const struct inquiry *inquiry, uint32_t object)
{
	return !type_of(inquiry, object)->opaque &&
	       object_at(inquiry, object)->pointer >= NULL_PAGE_BYTES;
}

static bool touches(const struct object *object, const struct clue *clue)
{
	if (!object->size)
		return clue->value == object->pointer;
	if (clue->indexed && clue->value - object->pointer < object->size)
		return true;
	return clue->value + (uint64_t)clue->offset - object->pointer < object->size;
}

static bool was_taken_over(const struct inquiry *inquiry, uint32_t index, const index_vec *matches)
{
	const struct object *object = object_at(inquiry, index);
	const struct event *destroy = destroy_of(inquiry, index);

	if (object->replaced_ns && object->replaced_ns <= inquiry->now)
		return true;
	vec_for_each(other, matches)
		if (destroy && *other != index &&
		    object_birth(object_at(inquiry, *other)) > destroy->time_ns)
			return true;
	return false;
}

/* A call that its probe missed, known from the frame's function and the argument it was given. */
static bool is_missed_call(const struct inquiry *inquiry, const struct clue *clue, uint32_t object)
{
	const struct evidence_frame *callee = frame_at(inquiry, clue->frame - 1);

	if (clue->source != CLUE_ARGUMENT || clue->loads || clue->offset || !clue->certain ||
	    !callee || callee->probe == NO_INDEX || callee->site.allocator)
		return false;

	const struct probe *probe = &inquiry->record->catalog.probes.items[callee->probe];
	uint32_t type = object_at(inquiry, object)->type;

	vec_for_each(open, &inquiry->thread->calls)
		if (open->frame == clue->frame && open->trust != CALL_DOUBTED)
			return false;
	/* A create is recorded only once it returns, and its parent with it. */
	if (probe->kind == EVENT_CREATE)
		return probe->type != type && !inquiry->evidence->operand_explained &&
		       clue->frame >= inquiry->evidence->traced_frames && !clue->argument;
	return probe->type == type && probe->kind == EVENT_USE;
}

static bool is_faulting_pointer(const struct clue *clue)
{
	return clue->source == CLUE_OPERAND && clue->certain && !clue->loads;
}

static bool pointer_was_fresh(const struct inquiry *inquiry, uint32_t index)
{
	vec_for_each(clue, &inquiry->evidence->clues)
		if (is_faulting_pointer(clue) && is_fresh_block(inquiry, clue, index))
			return true;
	return false;
}

/* Only upwards: a pointer to the end of a destroyed object may be the start of a live one. */
static bool pointer_ran_over(const struct inquiry *inquiry, uint32_t index)
{
	uint64_t start = object_at(inquiry, index)->pointer;

	for (uint32_t i = 0; i < inquiry->record->objects.count; i++) {
		const struct object *below = object_at(inquiry, i);

		if (destroy_of(inquiry, i) || !below->size || below->pointer + below->size > start)
			continue;
		vec_for_each(clue, &inquiry->evidence->clues)
			if (is_faulting_pointer(clue) && clue->value - below->pointer < below->size)
				return true;
	}
	return false;
}

static const char *find_doubt(const struct inquiry *inquiry, const struct clue *clue,
			      uint32_t index, const index_vec *matches)
{
	const struct object *object = object_at(inquiry, index);
	const struct event *destroy = destroy_of(inquiry, index);
	bool is_access = clue->source <= CLUE_OPERAND && !clue->loads;

	if (was_taken_over(inquiry, index, matches))
		return "a newer object has taken its address";
	if (!touches(object, clue))
		return "the access was outside it";
	if (destroy && is_on_a_stack(inquiry, object->pointer))
		return "it lay on a stack, whose memory is reused all the time";
	if (destroy && (is_fresh_block(inquiry, clue, index) ||
			(is_access && pointer_was_fresh(inquiry, index))))
		return "the pointer came from a new allocation at the same address";
	if (destroy && is_access && pointer_ran_over(inquiry, index))
		return "the access ran over the end of a live object";
	if (destroy && may_precede_destroy(inquiry, clue, destroy))
		return "the value may have been read from it before the destroy";
	return NULL;
}

static void add_pointer_sighting(struct inquiry *inquiry, const struct clue *clue, uint32_t object,
				 const index_vec *matches)
{
	struct sighting sighting = { .object = object, .clue = clue };

	sighting.carries = clue_carries(inquiry, clue, &sighting.confidence);
	if (clue->source <= CLUE_OPERAND && clue->certain)
		sighting.strength = STRENGTH_STRONG;
	else if (clue->source <= (destroy_of(inquiry, object) ? CLUE_MEMORY : CLUE_ARGUMENT))
		sighting.strength = STRENGTH_MEDIUM;
	if (is_missed_call(inquiry, clue, object)) {
		sighting.carries = true;
		sighting.confidence = CONFIDENCE_MEDIUM;
		sighting.strength = clue->argument ? STRENGTH_MEDIUM : STRENGTH_STRONG;
	}
	/* Inside a function that takes this type, the pointer cannot be some untracked block's. */
	if (sighting.strength == STRENGTH_STRONG &&
	    (clue->getter || find_using_frame(inquiry, object) != NO_INDEX))
		sighting.confidence = CONFIDENCE_HIGH;

	sighting.doubt = find_doubt(inquiry, clue, object, matches);
	if (sighting.doubt) {
		sighting.doubt = sighting.carries ? sighting.doubt : NULL;
		sighting.carries = false;
		sighting.strength = STRENGTH_WEAK;
	}
	*vec_push(&inquiry->sightings) = sighting;
}

static void match_clue(struct inquiry *inquiry, const struct clue *clue)
{
	index_vec matches = { 0 };

	for (uint32_t i = 0; i < inquiry->record->objects.count; i++) {
		const struct object *object = object_at(inquiry, i);

		if ((clue->value == object->pointer || touches(object, clue)) &&
		    is_address(inquiry, i) && object_birth(object) <= inquiry->now)
			*vec_push(&matches) = i;
	}
	vec_for_each(match, &matches)
		add_pointer_sighting(inquiry, clue, *match, &matches);
	vec_free(&matches);
}

const struct sighting *pointer_sighting(const struct inquiry *inquiry, uint32_t object)
{
	vec_for_each(sighting, &inquiry->sightings)
		if (sighting->object == object && sighting->clue && sighting->carries)
			return sighting;
	return NULL;
}

static void add_call_sighting(struct inquiry *inquiry, const struct open_call *open)
{
	const struct event *event = &open->call->event;
	struct sighting sighting = { .object = event->object,
				     .call = open,
				     .strength = STRENGTH_STRONG,
				     .carries = true,
				     .confidence = CONFIDENCE_HIGH };

	if (open->trust != CALL_OPEN && !pointer_sighting(inquiry, event->object)) {
		/* A call that was stale when made is a bug whether or not it is still open. */
		sighting.carries = (event->flags & EVENT_STALE) || open->trust == CALL_IN_SLOT;
		sighting.confidence =
			event->flags & EVENT_STALE ? CONFIDENCE_MEDIUM : CONFIDENCE_LOW;
		sighting.strength = STRENGTH_MEDIUM;
		if (!sighting.carries)
			sighting.doubt = "later calls from the same place went unseen";
	}
	*vec_push(&inquiry->sightings) = sighting;
}

static int order(uint64_t a, uint64_t b)
{
	return (a > b) - (a < b);
}

/* Calls and clues each lie in one array, best first, so their addresses rank them. */
static int compare_sightings(const void *left, const void *right)
{
	const struct sighting *a = left, *b = right;
	int result = order(b->strength, a->strength);

	if (!result)
		result = order(!a->call, !b->call);
	if (!result)
		result = a->call ? order((uintptr_t)a->call, (uintptr_t)b->call)
				 : order((uintptr_t)a->clue, (uintptr_t)b->clue);
	return result ? result : order(a->object, b->object);
}

/* An object that a pack names says more than the block of memory it lives in. */
static void put_raw_memory_last(struct inquiry *inquiry)
{
	struct sighting *items = inquiry->sightings.items;

	for (size_t i = 1; i < inquiry->sightings.count; i++) {
		for (size_t j = i; j && items[j - 1].strength == items[j].strength &&
				   type_of(inquiry, items[j - 1].object)->raw_memory &&
				   !type_of(inquiry, items[j].object)->raw_memory;
		     j--) {
			struct sighting moved = items[j];

			items[j] = items[j - 1];
			items[j - 1] = moved;
		}
	}
}

void find_sightings(struct inquiry *inquiry)
{
	vec_for_each(clue, &inquiry->evidence->clues)
		if (inquiry->fault->signal && clue->value >= NULL_PAGE_BYTES)
			match_clue(inquiry, clue);
	vec_for_each(open, &inquiry->thread->calls)
		if (open->call->event.object != NO_INDEX)
			add_call_sighting(inquiry, open);
	vec_sort(&inquiry->sightings, compare_sightings);
	put_raw_memory_last(inquiry);
}
