/* A value that a function was given: by its caller, or by a function that jumped to it. */
#include "lib/base/vec.h"
#include "lib/report/reach.h"
#include "lib/report/trace_private.h"

/* An indirect call may have gone elsewhere first, so what it passed must be what arrived. */
static bool contradicts_callee(const struct trace *trace, const struct scope *scope,
			       const struct clue *inner, const origin_vec *origins)
{
	const struct evidence *evidence = trace->gathering->evidence;
	bool compared = false;
	uint64_t value;

	vec_for_each(origin, origins) {
		struct clue link = trace_extend(inner, origin, scope, 0);

		if (origin->kind > ORIGIN_STACK_SLOT || !link.certain || link.indexed ||
		    !trace_value_of(trace, scope, origin, 0, &value))
			continue;
		for (size_t i = trace->first_clue; i < evidence->clues.count; i++) {
			const struct clue *seen = &evidence->clues.items[i];

			if (seen->loads != link.loads || seen->reg == NO_REGISTER ||
			    !seen->certain || seen->indexed)
				continue;
			if (seen->value + (uint64_t)seen->offset ==
			    (value & trace->gathering->cpu->address_mask) + (uint64_t)link.offset)
				return false;
			compared = true;
		}
	}
	return compared;
}

void trace_ask_caller(struct trace *trace, uint32_t frame, uint8_t reg, const struct clue *inner)
{
	const struct evidence_frame *caller = &trace->thread->frames.items[frame];
	struct scope scope = { .frame = frame,
			       .module = caller->site.module,
			       .regs = &trace->gathering->regs[frame] };
	origin_vec origins = { 0 };
	uint64_t pc;
	struct elf_file *file = trace_ask_about_frame(trace, caller, &pc);

	if (!file || caller->frame.interrupted)
		return;
	origins_of_call_argument(file, pc, reg, &origins);

	if (trace->indirect_calls && contradicts_callee(trace, &scope, inner, &origins))
		vec_free(&origins);
	trace_follow(trace, &scope, inner, &origins);
}

/* The function that the call made by `frame` names, and the jumps by which it leaves. */
static bool read_jumps(struct trace *trace, uint32_t frame, struct scope *scope,
		       code_jump_vec *jumps)
{
	struct code_map *map = trace->gathering->map;
	const struct evidence_frame *caller = &trace->thread->frames.items[frame];
	struct code_target target;

	*scope = (struct scope){ .frame = frame - 1,
				 .module = caller->site.module,
				 .left_no_frame = true };
	if (!reach_call_target(map, caller, &target) ||
	    !trace_find_callee(trace, caller[-1].site.module, &target, scope))
		return false;

	struct elf_file *file = trace_ask_about(trace, scope->module, target.address);

	return file && code_tail_jumps(file, target.address, jumps) == 0;
}

static bool is_indirect(const struct code_jump *jump)
{
	return !jump->target.address && !jump->target.symbol;
}

/* Keeps the jumps that lead straight to `to`, or else those that could lead anywhere. */
static void keep_jumps_to(struct trace *trace, uint32_t module, const struct place *to,
			  code_jump_vec *jumps)
{
	size_t kept = 0;

	for (int indirect = !to; indirect < 2 && !kept; indirect++)
		vec_for_each(jump, jumps)
			if (indirect ? is_indirect(jump)
				     : reach_from(trace->gathering->map, module, jump->target,
						  to) == REACH_SAME)
				jumps->items[kept++] = *jump;
	jumps->count = kept;
}

void trace_ask_jumper(struct trace *trace, uint32_t frame, const struct place *to, uint8_t reg,
		      struct clue inner)
{
	code_jump_vec jumps = { 0 };
	struct scope scope;
	struct regs regs = trace->gathering->regs[0];

	if (read_jumps(trace, frame, &scope, &jumps))
		keep_jumps_to(trace, scope.module, to, &jumps);
	if (!to)
		scope.regs = &regs;
	inner.certain &= jumps.count == 1;
	vec_for_each(jump, &jumps) {
		struct elf_file *file = trace_ask_about(trace, scope.module, jump->at);
		origin_vec origins = { 0 };

		if (file && to)
			origins_of_jump_argument(file, jump->at, reg, &origins);
		else if (file)
			origins_of_fault(file, jump->at, &origins);
		trace_follow(trace, &scope, &inner, &origins);
	}
	vec_free(&jumps);
}

void trace_follow_argument(struct trace *trace, const struct scope *scope, uint8_t reg,
			   const struct clue *clue)
{
	struct gathering *gathering = trace->gathering;
	uint32_t above = scope->frame + 1;
	struct code_target target;

	if (above >= trace->thread->frames.count || !trace->questions_left)
		return;

	const struct evidence_frame *caller = &trace->thread->frames.items[above];
	const struct place *place =
		place_of_frame(gathering->map, &caller[-1].frame, gathering->now);
	bool direct = reach_call_target(gathering->map, caller, &target);

	trace->indirect_calls += !direct;
	if (!direct || scope->left_no_frame ||
	    reach_from(gathering->map, caller->site.module, target, place) == REACH_SAME)
		trace_ask_caller(trace, above, reg, clue);
	else
		trace_ask_jumper(trace, above, place, reg, *clue);
	trace->indirect_calls -= !direct;
}
