#include "lib/report/trace.h"

#include "lib/analysis/facts.h"
#include "lib/base/vec.h"
#include "lib/report/reach.h"
#include "lib/report/trace_private.h"

/* Each question analyses a whole function, and a chain can fork at every frame. */
#define OPERAND_QUESTIONS 24
#define ARGUMENT_QUESTIONS 5
#define OPERAND_ACCESSORS 32
#define ARGUMENT_ACCESSORS 4
#define SHORT_LOOP_BYTES 32
/* How far from its pointer a string function reads in one step. */
#define VECTOR_REACH_BYTES 512

/* Had the call gone to a function that jumped on, the registers would not be the call's. */
static bool leads_to(const origin_vec *origins, const struct regs *regs)
{
	vec_for_each(origin, origins)
		if (origin->kind == ORIGIN_REGISTER && !origin->loads &&
		    regs_has(regs, origin->reg) &&
		    regs->value[origin->reg] + (uint64_t)origin->offset != regs->pc)
			return false;
	return true;
}

static void trace_wild_call(struct trace *trace, struct clue clue)
{
	const struct evidence_frame *caller = &trace->thread->frames.items[1];
	uint64_t pc;
	struct elf_file *file = trace_ask_about_frame(trace, caller, &pc);
	struct regs regs = trace->gathering->regs[0];
	struct scope scope = { .frame = 1, .module = caller->site.module, .regs = &regs };
	origin_vec origins = { 0 };

	if (!file)
		return;
	regs.value[trace->gathering->cpu->sp] = caller->frame.sp;
	if (origins_of_wild_call(file, pc, &origins) < 0)
		trace_ask_jumper(trace, 1, NULL, NO_REGISTER, clue);
	else if (leads_to(&origins, &regs))
		trace_follow(trace, &scope, &clue, &origins);
	vec_free(&origins);
}

/* A NULL that is written in the code, or kept in a local variable, came from no object. */
static bool is_plain_null(const origin_vec *origins)
{
	bool in_slot = false;

	vec_for_each(origin, origins) {
		if (origin->loads || origin->kind == ORIGIN_ARGUMENT ||
		    origin->kind == ORIGIN_RESULT)
			return false;
		in_slot |= origin->kind == ORIGIN_STACK_SLOT;
	}
	return in_slot || !origins->count;
}

/*
 * The disassembler does not know every vector instruction that the C library's string functions
 * use. Those keep their pointers in the first two argument registers, so take the one that is bad.
 */
static void guess_origins(const struct gathering *gathering, origin_vec *origins)
{
	const struct fault *fault = &gathering->snapshot->fault;

	for (size_t i = 0; i < 2 && !origins->count; i++) {
		uint8_t reg = gathering->cpu->arg_regs[i];
		uint64_t value = gathering->regs[0].value[reg];

		if (fault->has_address ? fault->address - value + VECTOR_REACH_BYTES <
						 UINT64_C(2) * VECTOR_REACH_BYTES
				       : fault->code == CODE_KERNEL && value >> 48) {
			*vec_push(origins) = (struct origin){ .kind = ORIGIN_REGISTER,
							      .reg = reg,
							      .certain = true };
			*vec_push(origins) = (struct origin){ .kind = ORIGIN_ARGUMENT,
							      .reg = reg,
							      .certain = true };
		}
	}
}

/* A thread that spins is caught anywhere in its loop, so take the nearest access to memory. */
static void find_nearest_access(struct elf_file *file, uint64_t pc, origin_vec *origins)
{
	for (uint64_t distance = 0; distance <= SHORT_LOOP_BYTES && !origins->count; distance++)
		if (origins_of_fault(file, pc - distance, origins) < 0)
			origins_of_fault(file, pc + distance, origins);
}

static struct trace begin_trace(struct gathering *gathering, unsigned int questions,
				unsigned int accessors)
{
	struct evidence *evidence = gathering->evidence;

	return (struct trace){ .gathering = gathering,
			       .thread = &evidence->threads.items[evidence->focus],
			       .questions_left = questions,
			       .accessors_left = accessors,
			       .first_clue = evidence->clues.count };
}

void trace_operand(struct gathering *gathering)
{
	struct evidence *evidence = gathering->evidence;
	const struct fault *fault = &gathering->snapshot->fault;
	struct trace trace = begin_trace(gathering, OPERAND_QUESTIONS, OPERAND_ACCESSORS);
	const struct evidence_frame *frame = trace.thread->frames.items;
	uint64_t pc;
	struct elf_file *file = trace_ask_about_frame(&trace, frame, &pc);
	struct scope scope = { .module = frame->site.module, .regs = &gathering->regs[0] };
	struct clue clue = { .source = CLUE_OPERAND, .certain = true };
	origin_vec origins = { 0 };

	if (fault->has_address && fault->address == frame->frame.pc) {
		if (trace.thread->frames.count > 1)
			trace_wild_call(&trace, clue);
	} else if (file) {
		if (!fault->signal)
			find_nearest_access(file, pc, &origins);
		else if (origins_of_fault(file, pc, &origins) == 0)
			evidence->operand_explained =
				fault_is_null(fault) && is_plain_null(&origins);
		else if (frame->site.runtime)
			guess_origins(gathering, &origins);
		trace_follow(&trace, &scope, &clue, &origins);
	}
}

void trace_argument(struct gathering *gathering, uint32_t frame, uint8_t argument)
{
	struct trace trace = begin_trace(gathering, ARGUMENT_QUESTIONS, ARGUMENT_ACCESSORS);
	struct clue clue = {
		.source = CLUE_ARGUMENT, .frame = frame, .argument = argument, .certain = true
	};

	const struct evidence_frame *caller = &trace.thread->frames.items[frame];
	struct scope callee = { .frame = frame - 1 };
	uint8_t reg = gathering->cpu->arg_regs[argument];
	struct code_target target;

	/* What counts is the call that left the module, even if it was a helper's tail jump. */
	if (caller->site.module != caller[-1].site.module &&
	    reach_call_target(gathering->map, caller, &target) && target.address)
		trace_follow_argument(&trace, &callee, reg, &clue);
	else
		trace_ask_caller(&trace, frame, reg, &clue);
}
