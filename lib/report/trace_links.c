/* From the origins that the code gives to clues with values. */
#include "lib/analysis/facts.h"
#include "lib/base/vec.h"
#include "lib/report/trace_private.h"

static bool is_known(const struct evidence *evidence, const struct clue *clue, bool exactly)
{
	vec_for_each(known, &evidence->clues)
		if (known->source == clue->source && known->value == clue->value &&
		    (clue->source == CLUE_OPERAND || known->frame == clue->frame) &&
		    (!exactly || (known->frame == clue->frame && known->offset == clue->offset &&
				  known->certain >= clue->certain)))
			return true;
	return false;
}

void trace_add_clue(struct trace *trace, struct clue clue, uint64_t value, bool exact)
{
	clue.value = value & trace->gathering->cpu->address_mask;
	if (!is_known(trace->gathering->evidence, &clue, exact))
		*vec_push(&trace->gathering->evidence->clues) = clue;
}

/* Memory may have changed since the load, so it only stands in for a link with no register. */
static void add_from_memory(struct trace *trace, struct clue clue, uint64_t word)
{
	const struct evidence *evidence = trace->gathering->evidence;

	for (size_t i = trace->first_clue; i < evidence->clues.count; i++)
		if (evidence->clues.items[i].loads == clue.loads &&
		    evidence->clues.items[i].certain && !evidence->clues.items[i].indexed)
			return;
	clue.reg = NO_REGISTER;
	trace_add_clue(trace, clue, word, false);
}

struct clue trace_extend(const struct clue *inner, const struct origin *origin,
			 const struct scope *scope, uint64_t bias)
{
	struct clue clue = *inner;

	if (clue.source == CLUE_OPERAND)
		clue.frame = scope->frame;
	clue.reg =
		origin->kind == ORIGIN_REGISTER && !origin->slot_offset ? origin->reg : NO_REGISTER;
	clue.certain &= origin->certain;
	if (!origin->loads) {
		clue.offset = (int64_t)((uint64_t)clue.offset + (uint64_t)origin->offset);
		clue.indexed |= origin->indexed;
		return clue;
	}
	clue.loads =
		origin->loads > UINT8_MAX - clue.loads ? UINT8_MAX : clue.loads + origin->loads;
	clue.offset = origin->offset;
	clue.indexed = origin->indexed;
	clue.load_frame = scope->frame;

	bool across_call =
		origin->across_call || (inner->load_pc && inner->load_frame == scope->frame);

	clue.load_pc = across_call && !scope->left_no_frame ? bias + origin->load_address : 0;
	/* What an accessor loaded was loaded at the call, as far as its caller can tell. */
	for (; scope->caller; scope = scope->caller)
		clue.load_pc = scope->caller->left_no_frame ? 0 : scope->return_address - 1;
	return clue;
}

/* The register of the next link may have been overwritten, but memory still has its value. */
static void add_loaded(struct trace *trace, const struct clue *inner, const struct origin *origin,
		       struct clue clue, uint64_t value)
{
	uint64_t word;

	if (!origin->loads || origin->indexed ||
	    !snapshot_read_word(trace->gathering->snapshot, value + (uint64_t)origin->offset,
				&word))
		return;
	if (origin->loads == 1) {
		clue.offset = inner->offset;
		clue.indexed = inner->indexed;
		clue.load_frame = inner->load_frame;
		clue.load_pc = inner->load_pc;
	} else {
		clue.offset = 0;
	}
	clue.loads--;
	add_from_memory(trace, clue, word);
}

bool trace_value_of(const struct trace *trace, const struct scope *scope,
		    const struct origin *origin, uint64_t bias, uint64_t *value)
{
	const struct snapshot *snapshot = trace->gathering->snapshot;

	if (origin->kind == ORIGIN_ADDRESS) {
		*value = bias + origin->address;
		return true;
	}
	if (origin->kind == ORIGIN_GLOBAL)
		return snapshot_read_word(snapshot, bias + origin->address, value);
	if ((origin->kind != ORIGIN_REGISTER && origin->kind != ORIGIN_STACK_SLOT) ||
	    !scope->regs || !regs_has(scope->regs, origin->reg))
		return false;
	*value = scope->regs->value[origin->reg] + (uint64_t)origin->slot_offset;
	return origin->kind == ORIGIN_REGISTER || snapshot_read_word(snapshot, *value, value);
}

bool trace_find_callee(const struct trace *trace, uint32_t likely, struct code_target *target,
		       struct scope *callee)
{
	struct code_map *map = trace->gathering->map;

	if (target->address)
		return true;
	callee->module = code_map_find_module(map, likely, target->symbol);
	if (callee->module == NO_INDEX)
		return false;
	target->address = code_map_find(map, callee->module, target->symbol)->items[0].address;
	return true;
}

struct elf_file *trace_ask_about(struct trace *trace, uint32_t module, uint64_t address)
{
	if (!trace->questions_left || !code_map_may_read(trace->gathering->map, module, address))
		return NULL;
	trace->questions_left--;
	return code_map_file(trace->gathering->map, module)->file;
}

struct elf_file *trace_ask_about_frame(struct trace *trace, const struct evidence_frame *frame,
				       uint64_t *pc)
{
	const struct mapped_file *mapped = code_map_file(trace->gathering->map, frame->site.module);

	*pc = frame->frame.pc - (mapped ? mapped->bias : 0);
	return trace_ask_about(trace, frame->site.module, *pc - !frame->frame.interrupted);
}

static void add_link(struct trace *trace, const struct origin *origin, struct clue clue,
		     uint64_t value)
{
	if (origin->kind == ORIGIN_GLOBAL)
		add_from_memory(trace, clue, value);
	else
		trace_add_clue(trace, clue, value, true);
}

/* A link can be named twice: as the function's argument, and by the register that still has it. */
static void note_first_argument(struct trace *trace, const struct scope *scope,
				const origin_vec *origins, const struct origin *argument)
{
	uint64_t value;

	if (argument->kind != ORIGIN_ARGUMENT || !argument->certain || scope->left_no_frame ||
	    argument->reg != trace->gathering->cpu->arg_regs[0])
		return;
	vec_for_each(origin, origins)
		if (origin->kind == ORIGIN_REGISTER && origin->certain &&
		    origin->loads == argument->loads &&
		    origin->load_address == argument->load_address &&
		    origin->offset == argument->offset &&
		    trace_value_of(trace, scope, origin, 0, &value))
			trace->gathering->first_arguments[scope->frame] = value;
}

void trace_follow(struct trace *trace, const struct scope *scope, const struct clue *inner,
		  origin_vec *origins)
{
	struct evidence *evidence = trace->gathering->evidence;
	uint64_t value;

	if (!origins->count)
		return;

	uint64_t bias = code_map_file(trace->gathering->map, scope->module)->bias;

	if (inner->source == CLUE_OPERAND && evidence->traced_frames <= scope->frame)
		evidence->traced_frames = scope->frame + 1;
	vec_for_each(origin, origins) {
		struct clue clue = trace_extend(inner, origin, scope, bias);

		if (trace_value_of(trace, scope, origin, bias, &value))
			add_link(trace, origin, clue, value);
		if (clue.source == CLUE_OPERAND && clue.certain && !clue.indexed &&
		    origin->kind == ORIGIN_GLOBAL && !clue.loads)
			evidence->operand_explained = true;
	}
	vec_for_each(origin, origins) {
		struct clue clue = trace_extend(inner, origin, scope, bias);

		note_first_argument(trace, scope, origins, origin);
		if (origin->kind == ORIGIN_ARGUMENT && scope->caller)
			trace_follow_accessor_argument(trace, scope, origin->reg, &clue);
		else if (origin->kind == ORIGIN_ARGUMENT)
			trace_follow_argument(trace, scope, origin->reg, &clue);
		else if (origin->kind == ORIGIN_RESULT)
			trace_follow_result(trace, scope, &clue, bias + origin->address);
		else if (trace_value_of(trace, scope, origin, bias, &value))
			add_loaded(trace, inner, origin, clue, value);
	}
	vec_free(origins);
}
