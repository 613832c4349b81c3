#include "daemon/incident/handler.h"

#include <signal.h>
#include <string.h>
#include <sys/param.h>

/* The kernel's frame for a signal is at least this large on both processors. */
#define SIGNAL_FRAME_BYTES 1024
/* Enough for the callers' loop counters, and short of the thread's own changing variables. */
#define COMPARED_STACK_BYTES 1024

static uint64_t sp_of(const struct sighting *sighting)
{
	return sighting->thread.regs.value[cpu_describe(CPU_NATIVE)->sp];
}

/* The signal's frame keeps the interrupted stack pointer and program counter side by side. */
static bool has_signal_frame(const struct memory *stack, uint64_t above,
			     const struct sighting *fault)
{
	const uint64_t saved[] = { sp_of(fault), fault->thread.regs.pc };
	size_t skip = above > stack->address ? above - stack->address : 0;

	return skip < stack->size &&
	       memmem(stack->bytes + skip, stack->size - skip, saved, sizeof(saved));
}

/* Whether the copy reaches as far up as the signal's frame would lie. */
static bool would_show_signal_frame(const struct sighting *fault, const struct sighting *now)
{
	uint64_t end = now->thread.stack.address + now->thread.stack.size;

	return now->thread.stack.size &&
	       end >= (now->on_signal_stack ? now->stack_top : sp_of(fault));
}

/* With no stack to read there is still its pointer, and the mask that a handler runs under. */
static bool looks_running(const struct sighting *fault, const struct sighting *now)
{
	bool blocked = now->blocked_signals >> (fault->fault.signal - 1) & 1;

	if (now->on_signal_stack && !fault->on_signal_stack)
		return true;
	return sp_of(now) + SIGNAL_FRAME_BYTES < sp_of(fault) &&
	       (blocked || (fault->handler_can_nest && !fault->routine));
}

static bool is_the_fault(const struct frame *frame, const struct sighting *fault)
{
	return frame->interrupted && frame->pc == fault->thread.regs.pc &&
	       frame->sp == sp_of(fault);
}

static bool frames_show_handler(const struct sighting *fault, const struct sighting *now,
				const struct frame *frames, size_t frame_count, bool complete)
{
	uint64_t understood_to = sp_of(now);

	for (size_t i = 1; i < frame_count; i++) {
		if (is_the_fault(&frames[i], fault))
			return true;
		/* A dead signal frame can linger in the unused part of a live one. */
		if (frames[i].guessed)
			complete = false;
		else if (understood_to == frames[i - 1].sp)
			understood_to = frames[i].sp;
	}
	if (complete)
		return false;
	if (has_signal_frame(&now->thread.stack, understood_to, fault))
		return true;
	return !would_show_signal_frame(fault, now) && looks_running(fault, now);
}

bool handler_is_running(struct capture *capture, struct process *process,
			const struct sighting *fault, const struct sighting *now)
{
	struct frame frames[STACK_MAX_FRAMES];
	bool complete = false;

	/* What most recovered faults look like, and it needs no unwinding. */
	if (!now->on_signal_stack && !fault->on_signal_stack && sp_of(now) >= sp_of(fault))
		return false;

	size_t count = capture_unwind(capture, process, &now->thread, frames, &complete);

	return frames_show_handler(fault, now, frames, count, complete);
}

bool handler_is_returning(struct capture *capture, struct process *process,
			  const struct sighting *fault, const struct sighting *now)
{
	struct frame frames[STACK_MAX_FRAMES];
	bool complete = false;

	/* Only the trampoline that calls sigreturn is left above the interrupted frame. */
	return capture_unwind(capture, process, &now->thread, frames, &complete) > 1 &&
	       is_the_fault(&frames[1], fault);
}

bool handler_fixed_nothing(const struct sighting *fault, const struct sighting *now)
{
	const struct regs *before = &fault->thread.regs;
	const struct regs *after = &now->thread.regs;

	return before->pc == after->pc &&
	       memcmp(before->value, after->value, sizeof(before->value)) == 0;
}

bool handler_fault_recurs(const struct sighting *fault, const struct sighting *next)
{
	const struct memory *before = &fault->thread.stack;
	const struct memory *after = &next->thread.stack;
	size_t size = MIN(MIN(before->size, after->size), COMPARED_STACK_BYTES);

	return fault->fault.signal == next->fault.signal && fault->fault.code > SI_USER &&
	       fault->fault.address == next->fault.address && handler_fixed_nothing(fault, next) &&
	       (!size || memcmp(before->bytes, after->bytes, size) == 0);
}
