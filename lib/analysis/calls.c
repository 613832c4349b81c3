/* Which recorded calls are open, and where a thread or an event stands. */
#include "lib/analysis/inquiry.h"

#define NESTING_BYTES (128 << 10)

static uint32_t find_return_frame(const struct thread_evidence *thread, const struct call *call)
{
	for (uint32_t i = 1; i < thread->frames.count; i++) {
		const struct frame *frame = &thread->frames.items[i].frame;

		if (!frame->interrupted && frame->pc == call->return_address &&
		    frame->sp == call->return_sp)
			return i;
	}
	return NO_INDEX;
}

/* Only beyond the frames that were unwound: among those, a matching slot is a leftover. */
static bool is_in_slot(const struct snapshot *snapshot, const struct thread_evidence *thread,
		       const struct call *call)
{
	const struct cpu *cpu = cpu_describe(snapshot->host.cpu);
	uint64_t reached = thread->thread->regs.value[cpu->sp];
	uint64_t word;

	vec_for_each(frame, &thread->frames)
		if (!frame->frame.guessed)
			reached = frame->frame.sp;
	return !thread->complete && cpu->call_push_bytes && call->return_sp > reached &&
	       memory_read_word(&thread->thread->stack, call->return_sp - cpu->call_push_bytes,
				&word) &&
	       word == call->return_address;
}

/* The same frame, but the later call found the object dead: they were made one after the other. */
static bool was_followed(const struct thread_evidence *thread, const struct call *call)
{
	vec_for_each(later, &thread->calls)
		if (later->call->return_sp == call->return_sp &&
		    later->call->event.object == call->event.object &&
		    later->call->event.time_ns > call->event.time_ns &&
		    (later->call->event.flags & EVENT_STALE))
			return true;
	return false;
}

/* Such a probe only makes sure that the object is known. The call's real event is beside it. */
static bool only_adopts(const struct record *record, const struct call *call)
{
	return record->catalog.probes.items[call->event.probe].role == ROLE_ADOPT;
}

static bool is_beside_another(const struct record *record, const struct thread_record *thread,
			      const struct call *call)
{
	vec_for_each(other, &thread->calls)
		if (other->return_sp == call->return_sp &&
		    other->event.pointer == call->event.pointer && !only_adopts(record, other))
			return true;
	return false;
}

void analysis_find_open_calls(const struct snapshot *snapshot, struct thread_evidence *thread)
{
	const struct thread_record *record = record_thread(&snapshot->record, thread->thread->tid);
	bool faulted = snapshot->fault.signal && thread->thread == snapshot->threads.items;

	for (size_t i = record ? record->calls.count : 0; i-- > 0;) {
		const struct call *call = &record->calls.items[i];
		struct open_call open = { .call = call, .frame = find_return_frame(thread, call) };

		if ((call->event.flags & EVENT_FAILED) || was_followed(thread, call) ||
		    (faulted && call->event.time_ns > snapshot_moment(snapshot)))
			continue;
		if (only_adopts(&snapshot->record, call) &&
		    is_beside_another(&snapshot->record, record, call))
			continue;
		if (open.frame == NO_INDEX && !is_in_slot(snapshot, thread, call))
			continue;
		if (record_may_lack(&snapshot->record, &call->event, snapshot_moment(snapshot)))
			open.trust = CALL_DOUBTED;
		else if (open.frame == NO_INDEX)
			open.trust = CALL_IN_SLOT;
		*vec_push(&thread->calls) = open;
	}
}

bool call_is_open(const struct inquiry *inquiry, const struct event *event)
{
	vec_for_each(thread, &inquiry->evidence->threads)
		vec_for_each(open, &thread->calls)
			if (same_call(&open->call->event, event))
				return true;
	return false;
}

/*
 * A stack that ends early cannot show that a call is over, and the doubt is the object's. A call
 * that is far away was made on another stack, or under more frames than any destroy has.
 */
static bool may_be_beyond_frames(const struct inquiry *inquiry, const struct event *event)
{
	const struct thread_evidence *thread = inquiry->thread;
	const struct thread_record *record = record_thread(inquiry->record, inquiry->tid);
	bool slots_tell = cpu_describe(inquiry->snapshot->host.cpu)->call_push_bytes;
	uint64_t word;

	if (thread->complete || !thread->frames.count || !record)
		return false;
	vec_for_each(call, &record->calls)
		if (same_call(&call->event, event) &&
		    call->return_sp > thread->frames.items[thread->frames.count - 1].frame.sp &&
		    call->return_sp - thread->frames.items[0].frame.sp < NESTING_BYTES &&
		    !(slots_tell && memory_read_word(&thread->thread->stack,
						     call->return_sp - sizeof(word), &word)))
			return true;
	return false;
}

/* An inferred destroy has the time of the call it was inferred from, so that counts too. */
bool inside_own_destroy(const struct inquiry *inquiry, uint32_t object)
{
	const struct event *destroy = destroy_of(inquiry, object);

	bool encloses = false;

	if (!destroy)
		return false;
	vec_for_each(open, &inquiry->thread->calls) {
		const struct event *event = &open->call->event;
		enum event_kind kind = kind_of(inquiry, event);

		/* A destroy made since a call whose frame is here would have a frame here too. */
		encloses |= open->frame != NO_INDEX && event->time_ns < destroy->time_ns;

		if (same_call(event, destroy))
			return true;
		if (event->object == object && (kind == EVENT_DESTROY || kind == EVENT_UNREF) &&
		    event->tid == destroy->tid && event->time_ns < destroy->time_ns)
			return true;
	}
	return !encloses && may_be_beyond_frames(inquiry, destroy);
}

const struct site *caller_of(const struct inquiry *inquiry, const struct event *event)
{
	static const struct site nowhere = { .module = NO_INDEX };

	if (event->stack >= inquiry->evidence->callers.count)
		return &nowhere;
	return &inquiry->evidence->callers.items[event->stack];
}

const struct call_stack *stack_of(const struct inquiry *inquiry, const struct event *event)
{
	static const struct call_stack empty;

	return event->stack == NO_INDEX ? &empty : &inquiry->record->stacks.items[event->stack];
}

uint32_t first_own_frame(const struct inquiry *inquiry)
{
	for (uint32_t i = 0; i < inquiry->thread->frames.count; i++) {
		const struct site *site = &inquiry->thread->frames.items[i].site;

		if (!site->runtime && !site->allocator && !site->is_template &&
		    site->module != NO_INDEX)
			return i;
	}
	return NO_INDEX;
}

uint32_t find_using_frame(const struct inquiry *inquiry, uint32_t object)
{
	const struct probe *probes = inquiry->record->catalog.probes.items;

	for (uint32_t i = 0; i < inquiry->thread->frames.count; i++) {
		uint32_t probe = inquiry->thread->frames.items[i].probe;

		if (probe != NO_INDEX && probes[probe].kind == EVENT_USE &&
		    probes[probe].type == object_at(inquiry, object)->type)
			return i;
	}
	return NO_INDEX;
}

bool crashed_in_allocator(const struct inquiry *inquiry)
{
	uint32_t own = first_own_frame(inquiry);

	for (uint32_t i = 0; i < own && i < inquiry->thread->frames.count; i++)
		if (inquiry->thread->frames.items[i].site.allocator)
			return true;
	return false;
}
