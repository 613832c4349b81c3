#include "daemon/capture/events.h"

#include "daemon/capture/processes.h"
#include "daemon/capture/unwinding.h"
#include "daemon/capture/watches.h"

#define CACHE_LINE_BYTES 64
#define PREFETCH_BYTES (8 << 10)

static const enum observation_moment moments[] = {
	[WIRE_AT_ENTRY] = SEEN_AT_ENTRY,   [WIRE_PENDING] = SEEN_PENDING,
	[WIRE_SUCCEEDED] = SEEN_SUCCEEDED, [WIRE_CALL_FAILED] = SEEN_FAILED,
	[WIRE_AT_RETURN] = SEEN_AT_RETURN,
};

/* Hits on other CPUs come in between one hit's events, so each thread gets a slot. */
static struct event_stack *stack_slot(struct capture *capture, uint32_t tid)
{
	return &capture->stacks[tid % EVENT_STACK_SLOTS];
}

/* Finds the caller among the frames, which begin in the probed function. */
static bool find_caller(struct event_stack *stack, const struct wire_event *event)
{
	for (stack->first = 0; stack->first < stack->count; stack->first++)
		if (stack->frames[stack->first].sp == event->return_sp &&
		    stack->frames[stack->first].pc == event->return_address)
			return true;
	return false;
}

static void unwind_event(struct capture *capture, const struct process *process,
			 const struct wire_stack_event *record)
{
	const struct cpu *cpu = cpu_describe(CPU_NATIVE);
	const struct wire_event *event = &record->valued.event;
	struct event_stack *stack = stack_slot(capture, event->header.tid);
	struct memory memory = { record->stack.address, record->stack.size,
				 (uint8_t *)(record + 1) };
	struct regs regs;

	/* Another processor wrote these lines, and each frame would wait for its own in turn. */
	for (size_t at = 0; at < memory.size && at < PREFETCH_BYTES; at += CACHE_LINE_BYTES)
		__builtin_prefetch(memory.bytes + at);
	stack->tid = event->header.tid;
	stack->time_ns = event->header.time_ns;
	kernel_decode_regs(record->stack.regs, &regs);
	if (regs.value[cpu->sp] + cpu->call_push_bytes < event->return_sp) {
		stack->count = unwinding_run(capture->unwinding, process, &regs, &memory,
					     stack->frames, &stack->complete);
		if (find_caller(stack, event))
			return;
	}
	/* With no frame of its own on the stack, the function has saved nothing of its caller's. */
	regs.pc = event->return_address - 1;
	regs.value[cpu->sp] = event->return_sp;
	regs.known = cpu->callee_saved | 1U << cpu->sp;
	stack->count = unwinding_run(capture->unwinding, process, &regs, &memory, stack->frames,
				     &stack->complete);
	stack->first = 0;
	stack->frames[0] = (struct frame){ .pc = event->return_address, .sp = event->return_sp };
}

static uint64_t value_of(const struct wire_valued_event *record, enum wire_value which)
{
	return record->event.known & 1U << which ? record->values[which] : 0;
}

static void read_values(const struct wire_valued_event *record, struct observation *observation)
{
	observation->parent = value_of(record, WIRE_PARENT);
	observation->queue = value_of(record, WIRE_QUEUE);
	observation->size = value_of(record, WIRE_SIZE);
	observation->failed = value_of(record, WIRE_FAILED) != 0;
	observation->known_fields = record->event.known >> WIRE_FIELD;
	for (int i = 0; i < WIRE_FIELDS; i++)
		observation->fields[i] = value_of(record, WIRE_FIELD + i);
}

void events_deliver(struct capture *capture, const struct wire_event *event, size_t size)
{
	struct process *process = processes_find(capture, event->header.pid);
	const struct book_rule *rule = &capture->book.rules.items[event->rule];
	bool has_stack = size >= sizeof(struct wire_stack_event);

	capture->health.events++;
	if (!process || !process->selected || rule->probe == NO_INDEX)
		return;
	if (!process->reviewed && capture->book.catalog.probes.items[rule->probe].type != NO_INDEX)
		watches_review(capture, process);

	struct observation observation = {
		.probe = rule->probe,
		.function = rule->function + 1,
		.tid = event->header.tid,
		.moment = moments[event->moment],
		.same_hit = event->flags & WIRE_SAME_HIT,
		.time_ns = rule->dated_at_return ? event->header.time_ns : event->entry_ns,
		.entered_ns = event->entry_ns,
		.return_address = event->return_address,
		.return_sp = event->return_sp,
		.pointer = event->pointer,
	};

	if (size >= sizeof(struct wire_valued_event))
		read_values((const void *)event, &observation);
	if (has_stack) {
		const struct wire_stack_event *record = (const void *)event;

		observation.ended_sp = record->ended_sp;
		unwind_event(capture, process, record);
	}

	const struct event_stack *stack = stack_slot(capture, event->header.tid);

	if ((has_stack || (event->flags & WIRE_SAME_STACK)) && stack->tid == event->header.tid &&
	    stack->time_ns == event->header.time_ns) {
		observation.frames = &stack->frames[stack->first];
		observation.frame_count = stack->count - stack->first;
		observation.frames_complete = stack->complete;
	}
	capture->sink.observed(capture->sink.context, process, &observation);
}
