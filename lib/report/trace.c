#include "lib/report/trace.h"

#include "lib/analysis/facts.h"
#include "lib/base/text.h"
#include "lib/base/vec.h"
#include "lib/report/reach.h"

/* Each question analyses a whole function, and a chain can fork at every frame. */
#define OPERAND_QUESTIONS 24
#define ARGUMENT_QUESTIONS 5
#define SHORT_LOOP_BYTES 32
/* How far from its pointer a string function reads in one step. */
#define VECTOR_REACH_BYTES 512

struct trace {
	struct gathering *gathering;
	struct thread_evidence *thread;
	unsigned int questions_left;
	size_t first_clue; /* of those that this trace has added */
};

/* The function that some origins were found in. */
struct scope {
	uint32_t frame;
	uint32_t module;
	const struct regs *regs; /* NULL if it has jumped away, and only its arguments are known */
	bool left_no_frame;	 /* it was called by `frame` + 1, and jumped to `frame` */
};

static void follow(struct trace *trace, const struct scope *scope, const struct clue *inner,
		   origin_vec *origins);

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

static void add_clue(struct trace *trace, struct clue clue, uint64_t value, bool exact)
{
	clue.value = value & trace->gathering->cpu->address_mask;
	if (!is_known(trace->gathering->evidence, &clue, exact))
		*vec_push(&trace->gathering->evidence->clues) = clue;
}

/* Memory may have changed since the load, so it only stands in for a link that no register holds.
 */
static void add_from_memory(struct trace *trace, struct clue clue, uint64_t word)
{
	const struct evidence *evidence = trace->gathering->evidence;

	for (size_t i = trace->first_clue; i < evidence->clues.count; i++)
		if (evidence->clues.items[i].loads == clue.loads &&
		    evidence->clues.items[i].certain && !evidence->clues.items[i].indexed)
			return;
	clue.reg = NO_REGISTER;
	add_clue(trace, clue, word, false);
}

/* `inner` was reached from the value that `origin` leads to. */
static struct clue extend(const struct clue *inner, const struct origin *origin,
			  const struct scope *scope, uint64_t bias)
{
	struct clue clue = *inner;

	if (clue.source == CLUE_OPERAND)
		clue.frame = scope->frame;
	clue.reg = origin->kind == ORIGIN_REGISTER ? origin->reg : NO_REGISTER;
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
	clue.load_pc =
		origin->across_call && !scope->left_no_frame ? bias + origin->load_address : 0;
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

static bool value_of(const struct trace *trace, const struct scope *scope,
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
	*value = scope->regs->value[origin->reg];
	return origin->kind == ORIGIN_REGISTER ||
	       snapshot_read_word(snapshot, *value + (uint64_t)origin->slot_offset, value);
}

/* Spends one question on the function that `address`, the file's own, is in. */
static struct elf_file *ask_about(struct trace *trace, uint32_t module, uint64_t address)
{
	if (!trace->questions_left || !code_map_may_read(trace->gathering->map, module, address))
		return NULL;
	trace->questions_left--;
	return code_map_file(trace->gathering->map, module)->file;
}

static struct elf_file *ask_about_frame(struct trace *trace, const struct evidence_frame *frame,
					uint64_t *pc)
{
	const struct mapped_file *mapped = code_map_file(trace->gathering->map, frame->site.module);

	*pc = frame->frame.pc - (mapped ? mapped->bias : 0);
	return ask_about(trace, frame->site.module, *pc - !frame->frame.interrupted);
}

/* The value that the origins were asked about, if some register or slot still has it. */
static bool find_value(const struct trace *trace, const struct scope *scope,
		       const origin_vec *origins, const struct origin *link, uint64_t *value)
{
	vec_for_each(origin, origins) {
		if (origin->loads != link->loads || origin->load_address != link->load_address ||
		    !origin->certain || origin->indexed || origin->kind > ORIGIN_STACK_SLOT ||
		    !value_of(trace, scope, origin, 0, value))
			continue;
		*value += (uint64_t)origin->offset - (uint64_t)link->offset;
		return true;
	}
	return false;
}

/* An indirect call may have gone elsewhere first, so what it passed must be what was `received`. */
static void ask_caller(struct trace *trace, uint32_t frame, uint8_t reg, const struct clue *inner,
		       const uint64_t *received)
{
	const struct evidence_frame *caller = &trace->thread->frames.items[frame];
	struct scope scope = { frame, caller->site.module, &trace->gathering->regs[frame], false };
	origin_vec origins = { 0 };
	uint64_t pc, passed;
	struct elf_file *file = ask_about_frame(trace, caller, &pc);

	if (!file || caller->frame.interrupted)
		return;
	origins_of_call_argument(file, pc, reg, &origins);

	if (received && find_value(trace, &scope, &origins, &(struct origin){ 0 }, &passed) &&
	    passed != *received)
		vec_free(&origins);
	follow(trace, &scope, inner, &origins);
}

/* The function that the call made by `frame` names, and the jumps by which it leaves. */
static bool read_jumps(struct trace *trace, uint32_t frame, struct scope *scope,
		       code_jump_vec *jumps)
{
	struct code_map *map = trace->gathering->map;
	const struct evidence_frame *caller = &trace->thread->frames.items[frame];
	struct code_target target;

	*scope = (struct scope){ frame - 1, caller->site.module, NULL, true };
	if (!reach_call_target(map, caller, &target))
		return false;
	if (!target.address) {
		scope->module = code_map_find_module(map, caller[-1].site.module, target.symbol);
		if (scope->module == NO_INDEX)
			return false;
		target.address = code_map_find(map, scope->module, target.symbol)->items[0].address;
	}

	struct elf_file *file = ask_about(trace, scope->module, target.address);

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

/* `to` is the function jumped to, whose argument `reg` is wanted; with none, the jump's target is.
 */
static void ask_jumper(struct trace *trace, uint32_t frame, const struct place *to, uint8_t reg,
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
		struct elf_file *file = ask_about(trace, scope.module, jump->at);
		origin_vec origins = { 0 };

		if (file && to)
			origins_of_jump_argument(file, jump->at, reg, &origins);
		else if (file)
			origins_of_fault(file, jump->at, &origins);
		follow(trace, &scope, &inner, &origins);
	}
	vec_free(&jumps);
}

/* A function that was jumped to has its arguments from the jumper, not from the frame above. */
static void follow_argument(struct trace *trace, const struct scope *scope, uint8_t reg,
			    const struct clue *clue, const uint64_t *received)
{
	struct gathering *gathering = trace->gathering;
	uint32_t above = scope->frame + 1;
	struct code_target target;

	if (above >= trace->thread->frames.count || !trace->questions_left)
		return;

	const struct evidence_frame *caller = &trace->thread->frames.items[above];
	const struct place *place =
		place_of_frame(gathering->map, &caller[-1].frame, gathering->now);

	if (!reach_call_target(gathering->map, caller, &target))
		ask_caller(trace, above, reg, clue, received);
	else if (scope->left_no_frame ||
		 reach_from(gathering->map, caller->site.module, target, place) == REACH_SAME)
		ask_caller(trace, above, reg, clue, NULL);
	else
		ask_jumper(trace, above, place, reg, *clue);
}

static const struct event *latest_call_returning_to(const struct trace *trace, uint64_t pc)
{
	const struct record *record = &trace->gathering->snapshot->record;
	const struct thread_record *thread = record_thread(record, trace->thread->thread->tid);
	const struct event *found = NULL;

	for (size_t i = 0; thread && i < thread->latest.count; i++) {
		const struct event *event = &thread->latest.items[i];

		if (event->stack != NO_INDEX && record->stacks.items[event->stack].pcs.count &&
		    record->stacks.items[event->stack].pcs.items[0] == pc &&
		    event->first_ns <= trace->gathering->now)
			found = event;
	}
	return found && !record_may_lack(record, found, trace->gathering->now) ? found : NULL;
}

/* A getter on a dead object returns rubbish, and what one returned earlier may have died with it.
 */
static void add_getter(struct trace *trace, struct clue clue, uint64_t return_address)
{
	const struct snapshot *snapshot = trace->gathering->snapshot;
	const struct event *event = latest_call_returning_to(trace, return_address);

	if (!event || event->object == NO_INDEX ||
	    snapshot->record.catalog.probes.items[event->probe].kind != EVENT_USE ||
	    snapshot->record.objects.items[event->object].destroy == NO_INDEX)
		return;
	if (!(event->flags & EVENT_STALE) && clue.loads)
		return;
	add_clue(trace,
		 (struct clue){ .source = CLUE_OPERAND,
				.frame = clue.frame,
				.reg = NO_REGISTER,
				.certain = clue.certain && (event->flags & EVENT_STALE),
				.getter = event },
		 event->pointer, true);
}

static void follow_result(struct trace *trace, const struct scope *scope, const struct clue *link,
			  uint64_t return_address)
{
	struct gathering *gathering = trace->gathering;
	struct evidence_frame call = { .frame.pc = return_address, .site.module = scope->module };
	struct code_target target;

	if (link->source == CLUE_OPERAND)
		add_getter(trace, *link, return_address);
	if (!reach_call_target(gathering->map, &call, &target) || !target.symbol ||
	    !text_matches_any(&gathering->snapshot->record.catalog.allocators, target.symbol))
		return;
	for (size_t i = trace->first_clue; i < gathering->evidence->clues.count; i++) {
		struct clue *clue = &gathering->evidence->clues.items[i];

		if (clue->loads == link->loads && clue->offset <= link->offset && !clue->getter) {
			clue->allocated_pc = return_address;
			clue->allocated_frame = scope->frame;
		}
	}
}

static void add_link(struct trace *trace, const struct origin *origin, struct clue clue,
		     uint64_t value)
{
	if (origin->kind == ORIGIN_GLOBAL)
		add_from_memory(trace, clue, value);
	else
		add_clue(trace, clue, value, true);
}

/* Frees the origins. */
static void follow(struct trace *trace, const struct scope *scope, const struct clue *inner,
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
		struct clue clue = extend(inner, origin, scope, bias);

		if (value_of(trace, scope, origin, bias, &value))
			add_link(trace, origin, clue, value);
		if (clue.source == CLUE_OPERAND && clue.certain && !clue.indexed &&
		    origin->kind == ORIGIN_GLOBAL && !clue.loads)
			evidence->operand_explained = true;
	}
	vec_for_each(origin, origins) {
		struct clue clue = extend(inner, origin, scope, bias);

		if (origin->kind == ORIGIN_ARGUMENT)
			follow_argument(
				trace, scope, origin->reg, &clue,
				origin->certain && !origin->indexed &&
						find_value(trace, scope, origins, origin, &value)
					? &value
					: NULL);
		else if (origin->kind == ORIGIN_RESULT)
			follow_result(trace, scope, &clue, bias + origin->address);
		else if (value_of(trace, scope, origin, bias, &value))
			add_loaded(trace, inner, origin, clue, value);
	}
	vec_free(origins);
}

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
	struct elf_file *file = ask_about_frame(trace, caller, &pc);
	struct regs regs = trace->gathering->regs[0];
	struct scope scope = { 1, caller->site.module, &regs, false };
	origin_vec origins = { 0 };

	if (!file)
		return;
	regs.value[trace->gathering->cpu->sp] = caller->frame.sp;
	if (origins_of_wild_call(file, pc, &origins) < 0)
		ask_jumper(trace, 1, NULL, NO_REGISTER, clue);
	else if (leads_to(&origins, &regs))
		follow(trace, &scope, &clue, &origins);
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
				       : fault->code == CODE_KERNEL && value >> 48)
			*vec_push(origins) = (struct origin){ .kind = ORIGIN_ARGUMENT,
							      .reg = reg,
							      .certain = true };
	}
}

/* A thread that spins is caught anywhere in its loop, so take the nearest access to memory. */
static void find_nearest_access(struct elf_file *file, uint64_t pc, origin_vec *origins)
{
	for (uint64_t distance = 0; distance <= SHORT_LOOP_BYTES && !origins->count; distance++)
		if (origins_of_fault(file, pc - distance, origins) < 0)
			origins_of_fault(file, pc + distance, origins);
}

void trace_operand(struct gathering *gathering)
{
	struct evidence *evidence = gathering->evidence;
	const struct fault *fault = &gathering->snapshot->fault;
	struct trace trace = { gathering, &evidence->threads.items[evidence->focus],
			       OPERAND_QUESTIONS, evidence->clues.count };
	const struct evidence_frame *frame = trace.thread->frames.items;
	uint64_t pc;
	struct elf_file *file = ask_about_frame(&trace, frame, &pc);
	struct scope scope = { 0, frame->site.module, &gathering->regs[0], false };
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
		follow(&trace, &scope, &clue, &origins);
	}
}

void trace_argument(struct gathering *gathering, uint32_t frame, uint8_t argument)
{
	struct evidence *evidence = gathering->evidence;
	struct trace trace = { gathering, &evidence->threads.items[evidence->focus],
			       ARGUMENT_QUESTIONS, evidence->clues.count };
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
		follow_argument(&trace, &callee, reg, &clue, NULL);
	else
		ask_caller(&trace, frame, reg, &clue, NULL);
}
