/* Every value of the focus that could point at an object, best first. */
#include "lib/analysis/facts.h"
#include "lib/base/vec.h"
#include "lib/report/trace.h"

#define NEAREST_CALLS 3
#define MAX_CALLS 6
#define NEAR_WORDS 32
#define FAR_WORDS 8
#define REGISTER_FRAMES 16
#define STACK_WORDS 256
#define WORD_BYTES sizeof(uint64_t)

static const struct thread_evidence *focus_of(const struct gathering *gathering)
{
	return &gathering->evidence->threads.items[gathering->evidence->focus];
}

static void add_word(struct gathering *gathering, struct clue clue)
{
	clue.value &= gathering->cpu->address_mask;
	if (clue.value < NULL_PAGE_BYTES)
		return;
	vec_for_each(known, &gathering->evidence->clues)
		if (known->value == clue.value && !known->offset)
			return;
	*vec_push(&gathering->evidence->clues) = clue;
}

/* The nearest calls, and those further out that enter a library or a probed function. */
static void add_arguments(struct gathering *gathering)
{
	const struct thread_evidence *thread = focus_of(gathering);
	size_t calls = 0;

	for (uint32_t i = 1; i < thread->frames.count && calls < MAX_CALLS; i++) {
		const struct evidence_frame *caller = &thread->frames.items[i];
		bool enters = caller->site.module != caller[-1].site.module ||
			      caller[-1].probe != NO_INDEX;

		if (caller->site.runtime || (!enters && calls >= NEAREST_CALLS))
			continue;
		for (uint8_t argument = 0, count = enters ? 4 : 2; argument < count; argument++)
			trace_argument(gathering, i, argument);
		calls++;
	}
}

static void add_words_at(struct gathering *gathering, struct clue from, enum clue_source source)
{
	const struct memory *stack = &focus_of(gathering)->thread->stack;
	bool near = source == CLUE_MEMORY && from.value - stack->address >= stack->size;
	struct clue clue = { .source = source, .frame = from.frame, .reg = from.reg };

	for (size_t i = 0; i < (near ? NEAR_WORDS : FAR_WORDS); i++) {
		if (!snapshot_read_word(gathering->snapshot, from.value + i * WORD_BYTES,
					&clue.value))
			return;
		add_word(gathering, clue);
	}
}

static void add_memory(struct gathering *gathering)
{
	const struct evidence *evidence = gathering->evidence;

	for (size_t i = 0, count = evidence->clues.count; i < count; i++)
		if (evidence->clues.items[i].reg != gathering->cpu->sp)
			add_words_at(gathering, evidence->clues.items[i], CLUE_MEMORY);
	vec_for_each(open, &focus_of(gathering)->calls)
		add_words_at(
			gathering,
			(struct clue){ .value = open->call->event.pointer, .frame = open->frame },
			CLUE_MEMORY);
}

static void add_registers(struct gathering *gathering)
{
	const struct evidence *evidence = gathering->evidence;
	size_t first = evidence->clues.count;

	for (uint32_t i = 0; i < focus_of(gathering)->frames.count && i < REGISTER_FRAMES; i++)
		for (uint8_t reg = 0; reg < gathering->cpu->reg_count; reg++)
			if (regs_has(&gathering->regs[i], reg) && reg != gathering->cpu->sp)
				add_word(gathering,
					 (struct clue){ .source = CLUE_REGISTER,
							.value = gathering->regs[i].value[reg],
							.frame = i,
							.reg = reg });
	for (size_t i = first, count = evidence->clues.count; i < count; i++)
		add_words_at(gathering, evidence->clues.items[i], CLUE_FAR_MEMORY);
}

static void add_stack_words(struct gathering *gathering)
{
	const struct thread *thread = focus_of(gathering)->thread;
	struct clue clue = { .source = CLUE_STACK_WORD, .reg = NO_REGISTER };
	uint64_t sp = thread->regs.value[gathering->cpu->sp];

	for (size_t i = 0; i < STACK_WORDS; i++)
		if (memory_read_word(&thread->stack, sp + i * WORD_BYTES, &clue.value))
			add_word(gathering, clue);
}

void gather_clues(struct gathering *gathering)
{
	const struct fault *fault = &gathering->snapshot->fault;
	bool stuck_in_exit = !fault->signal && gathering->evidence->exit.phase;

	if (!gathering->evidence->threads.count || !focus_of(gathering)->frames.count ||
	    fault->sent_by_other || (!fault->signal && !stuck_in_exit))
		return;
	/* For the other signals the address is that of the instruction. */
	if (fault->has_address && (fault->signal == SIGNAL_SEGV || fault->signal == SIGNAL_BUS))
		add_word(gathering, (struct clue){ .source = CLUE_FAULT_ADDRESS,
						   .value = fault->address,
						   .reg = NO_REGISTER,
						   .certain = true });
	if (fault_is_from_instruction(fault) || stuck_in_exit)
		trace_operand(gathering);
	add_arguments(gathering);
	add_memory(gathering);
	add_registers(gathering);
	add_stack_words(gathering);
}
