/* The verdicts that blame no object. */
#include "lib/analysis/inquiry.h"

/* How far below the stack pointer a red zone, a store of a pair or a stack probe reaches. */
#define BELOW_STACK_BYTES (16 << 10)
#define MAX_FRAME_BYTES (UINT64_C(1) << 32)
/* A member of an object at NULL can lie beyond the first page. */
#define NEAR_NULL_BYTES (1 << 20)

static const char *say_signal(struct inquiry *inquiry)
{
	const char *name = signal_name(inquiry->fault->signal);

	return name ? name : say(inquiry, "signal %" PRId32, inquiry->fault->signal);
}

bool judge_signal_sent(struct inquiry *inquiry)
{
	const struct fault *fault = inquiry->fault;

	if (!fault->signal || !fault->sent_by_other)
		return false;
	return conclude(
		inquiry, CONFIDENCE_HIGH,
		"%s was sent by %s (pid %" PRIu32 ", uid %" PRIu32 "); the program did not fault.",
		say_signal(inquiry), fault->sender_comm ? fault->sender_comm : "another process",
		fault->sender_pid, fault->sender_uid);
}

static bool is_past_the_stack(const struct inquiry *inquiry, const struct thread *thread)
{
	uint64_t sp = thread->regs.value[cpu_describe(inquiry->snapshot->host.cpu)->sp];
	uint64_t address = inquiry->fault->address;
	uint64_t frame_size = inquiry->evidence->frame_size;
	const struct memory *stack = &thread->stack;

	if (sp < NEAR_NULL_BYTES || address == thread->regs.pc ||
	    address - stack->address < stack->size)
		return false;
	/* A wild stack pointer has no stack above it, and faults when it is read. */
	if (address < sp)
		return sp - address <= BELOW_STACK_BYTES &&
		       (stack->size || address / NULL_PAGE_BYTES != sp / NULL_PAGE_BYTES ||
			frame_size >= NULL_PAGE_BYTES);
	if (stack->size && address < stack->address)
		return true;
	return frame_size >= NULL_PAGE_BYTES && frame_size < MAX_FRAME_BYTES &&
	       address - sp < frame_size;
}

/* The innermost function that is on the stack many times over, or NO_INDEX. */
static uint32_t find_recursion(const struct thread_evidence *thread)
{
	for (uint32_t i = 0; i < thread->frames.count; i++) {
		size_t count = 0;

		vec_for_each(frame, &thread->frames)
			count += frame->frame.pc == thread->frames.items[i].frame.pc;
		if (count >= 3)
			return i;
	}
	return NO_INDEX;
}

bool judge_stack_overflow(struct inquiry *inquiry)
{
	const struct thread *thread = inquiry->thread->thread;

	if (inquiry->fault->signal != SIGNAL_SEGV || !inquiry->fault->has_address || !thread ||
	    !is_past_the_stack(inquiry, thread))
		return false;

	uint32_t recursion = find_recursion(inquiry->thread);
	const char *why = "";

	if (recursion != NO_INDEX)
		why = say(inquiry, ", in a recursion through %s", say_frame(inquiry, recursion));
	else if (inquiry->evidence->frame_size >= BELOW_STACK_BYTES)
		why = say(inquiry, ", whose frame takes %" PRIu64 " KiB",
			  inquiry->evidence->frame_size >> 10);
	return conclude(inquiry, thread->stack.size ? CONFIDENCE_HIGH : CONFIDENCE_MEDIUM,
			"Thread %" PRIu32 " ran out of stack in %s%s.", inquiry->tid,
			say_frame(inquiry, 0), why);
}

bool judge_mapped_file(struct inquiry *inquiry)
{
	const struct fault *fault = inquiry->fault;

	if (fault->signal != SIGNAL_BUS || fault->code != CODE_BUS_ADDRESS)
		return false;
	if (!fault->mapped_path) {
		inquiry->diagnosis->inferred = true;
		return conclude(inquiry, CONFIDENCE_MEDIUM,
				"Thread %" PRIu32
				" touched a page of a mapped file that is truncated or "
				"cannot grow, in %s.",
				inquiry->tid, say_crash_site(inquiry));
	}
	return conclude(inquiry, CONFIDENCE_HIGH,
			"Thread %" PRIu32 " touched offset %" PRIu64
			" of the mapped file %s in %s, but %s.",
			inquiry->tid, fault->mapped_offset, fault->mapped_path,
			say_crash_site(inquiry),
			fault->mapped_offset >= fault->mapped_file_size
				? say(inquiry, "the file is only %" PRIu64 " bytes long",
				      fault->mapped_file_size)
				: "its file system is full or could not supply the page");
}

static bool is_null_handle(const struct inquiry *inquiry, const struct open_call *open)
{
	const struct event *event = &open->call->event;
	const struct probe *probe = probe_of(inquiry, event);

	if (event->pointer || open->trust == CALL_DOUBTED || probe->kind == EVENT_PHASE ||
	    probe->kind == EVENT_POST || probe->kind == EVENT_COMPLETE)
		return false;
	/* Many functions accept NULL, so the crash must look like one that it could cause. */
	if (!fault_is_from_instruction(inquiry->fault) || inquiry->fault->signal == SIGNAL_ILL ||
	    inquiry->fault->signal == SIGNAL_TRAP)
		return !inquiry->diagnosis->in_allocator &&
		       !inquiry->record->catalog.types.items[probe->type].opaque;
	return inquiry->fault->has_address && inquiry->fault->address < NEAR_NULL_BYTES;
}

bool judge_null_handle(struct inquiry *inquiry)
{
	const struct thread_evidence *thread = inquiry->thread;

	vec_for_each(open, &thread->calls) {
		const struct event *event = &open->call->event;
		const struct probe *probe = probe_of(inquiry, event);

		if (!inquiry->fault->signal ||
		    open->call->return_sp != thread->calls.items->call->return_sp)
			break;
		if (!is_null_handle(inquiry, open))
			continue;
		inquiry->diagnosis->use = event;
		return conclude(inquiry,
				open->trust == CALL_OPEN && fault_is_null(inquiry->fault)
					? CONFIDENCE_HIGH
					: CONFIDENCE_MEDIUM,
				"%s was given NULL for its %s by %s, and crashed.", probe->symbol,
				inquiry->record->catalog.types.items[probe->type].name,
				say_who(inquiry, event));
	}
	return false;
}

bool judge_null_dereference(struct inquiry *inquiry)
{
	const struct thread *thread = inquiry->thread->thread;

	if (!fault_is_null(inquiry->fault))
		return false;
	if (thread && thread->regs.pc == inquiry->fault->address)
		return conclude(inquiry, CONFIDENCE_HIGH,
				"Thread %" PRIu32 " called a NULL function pointer in %s.",
				inquiry->tid, say_crash_site(inquiry));
	return conclude(inquiry, CONFIDENCE_HIGH,
			"Thread %" PRIu32 " dereferenced a NULL pointer (address 0x%" PRIx64
			") in %s.",
			inquiry->tid, inquiry->fault->address, say_crash_site(inquiry));
}

bool judge_abort(struct inquiry *inquiry)
{
	const char *message = inquiry->fault->abort_message;
	int length = message ? (int)strcspn(message, "\n") : 0;
	uint32_t own = first_own_frame(inquiry);

	if (inquiry->fault->signal != SIGNAL_ABRT)
		return false;
	while (length && message[length - 1] == '.')
		length--;
	return conclude(inquiry, CONFIDENCE_HIGH, "%s thread %" PRIu32 " in %s%s%.*s.",
			inquiry->diagnosis->in_allocator ? "The allocator aborted"
							 : "The program aborted on",
			inquiry->tid, say_frame(inquiry, own == NO_INDEX ? 0 : own),
			length ? ": " : "", length, length ? message : "");
}

static const char *say_fault(struct inquiry *inquiry)
{
	const struct fault *fault = inquiry->fault;
	const struct thread *thread = inquiry->thread->thread;

	if (!fault_is_from_instruction(fault))
		return say(inquiry, "was sent %s by its own process", say_signal(inquiry));
	if (fault->signal == SIGNAL_FPE)
		return fault->code == 1 ? "divided by zero, or overflowed a division,"
					: "raised an arithmetic exception";
	if (fault->signal == SIGNAL_ILL)
		return "ran an illegal instruction or a compiler's trap";
	if (!fault->has_address)
		return "used a pointer that is no valid address, or a misaligned one,";
	if (thread && thread->regs.pc == fault->address)
		return say(inquiry, "jumped to 0x%" PRIx64 ", where there is no code,",
			   fault->address);
	if (fault->signal != SIGNAL_SEGV)
		return say(inquiry, "took %s at 0x%" PRIx64, say_signal(inquiry), fault->address);
	return say(inquiry, "touched %s memory at 0x%" PRIx64,
		   fault->code == CODE_NOT_MAPPED ? "unmapped" : "protected", fault->address);
}

static bool describe_live_process(struct inquiry *inquiry)
{
	const struct event *oldest = NULL;

	vec_for_each(thread, &inquiry->evidence->threads)
		vec_for_each(open, &thread->calls)
			if (open->trust != CALL_DOUBTED &&
			    (!oldest || open->call->event.time_ns < oldest->time_ns))
				oldest = &open->call->event;
	if (!oldest)
		return conclude(inquiry, CONFIDENCE_LOW,
				"The process has not crashed, and no probed call is open.");
	return conclude(
		inquiry, CONFIDENCE_LOW,
		"The process has not crashed; its oldest open call is to %s, made %s ago by %s.",
		probe_of(inquiry, oldest)->symbol,
		say_duration(inquiry, oldest->time_ns, inquiry->now), say_who(inquiry, oldest));
}

bool judge_unknown(struct inquiry *inquiry)
{
	if (inquiry->snapshot->outcome == OUTCOME_VIOLATION)
		return conclude(
			inquiry, CONFIDENCE_LOW,
			"A call was given the address of a destroyed object, but the history "
			"cannot show that it still meant that object.");
	if (!inquiry->fault->signal)
		return describe_live_process(inquiry);
	return conclude(inquiry, CONFIDENCE_LOW,
			"Thread %" PRIu32 " %s in %s; no lifetime bug was shown.", inquiry->tid,
			say_fault(inquiry), say_crash_site(inquiry));
}
