/* A value that a call returned: from an allocator, or from a function on some object. */
#include "lib/analysis/facts.h"
#include "lib/base/text.h"
#include "lib/base/vec.h"
#include "lib/report/reach.h"
#include "lib/report/trace_private.h"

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

/* A getter on a dead object returns rubbish, and an earlier result may have died with it. */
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
	trace_add_clue(trace,
		       (struct clue){ .source = CLUE_OPERAND,
				      .frame = clue.frame,
				      .reg = NO_REGISTER,
				      .certain = clue.certain && (event->flags & EVENT_STALE),
				      .getter = event },
		       event->pointer, true);
}

/* What a function returns has often been read from its first argument, but need not have been. */
static void follow_accessor(struct trace *trace, const struct scope *scope, uint64_t return_address)
{
	struct evidence_frame call = { .frame.pc = return_address, .site.module = scope->module };
	struct clue inner = { .source = CLUE_OPERAND,
			      .loads = 1,
			      .load_frame = scope->frame,
			      .load_pc = return_address - 1 };
	origin_vec origins = { 0 };
	uint64_t pc;
	struct elf_file *file = trace_ask_about_frame(trace, &call, &pc);

	if (file)
		origins_of_call_argument(file, pc, trace->gathering->cpu->arg_regs[0], &origins);
	trace_follow(trace, scope, &inner, &origins);
}

/* A singleton's accessor returns the same address every time, so its code has the value. */
static bool follow_singleton(struct trace *trace, const struct scope *scope,
			     const struct clue *link, uint64_t return_address)
{
	struct code_map *map = trace->gathering->map;
	struct evidence_frame call = { .frame.pc = return_address, .site.module = scope->module };
	struct scope callee = { .frame = scope->frame, .module = scope->module };
	struct origin origin = { .kind = ORIGIN_ADDRESS, .certain = true };
	struct code_target target;
	origin_vec origins = { 0 };

	if (!reach_call_target(map, &call, &target))
		return false;
	if (!target.address) {
		callee.module = code_map_find_module(map, scope->module, target.symbol);
		if (callee.module == NO_INDEX)
			return false;
		target.address = code_map_find(map, callee.module, target.symbol)->items[0].address;
	}

	struct elf_file *file = trace_ask_about(trace, callee.module, target.address);

	if (!file || code_constant_result(file, target.address, &origin.address))
		return false;
	*vec_push(&origins) = origin;
	trace_follow(trace, &callee, link, &origins);
	return true;
}

void trace_follow_result(struct trace *trace, const struct scope *scope, const struct clue *link,
			 uint64_t return_address)
{
	struct gathering *gathering = trace->gathering;
	struct evidence_frame call = { .frame.pc = return_address, .site.module = scope->module };
	struct code_target target;

	if (!reach_call_target(gathering->map, &call, &target) || !target.symbol ||
	    !text_matches_any(&gathering->snapshot->record.catalog.allocators, target.symbol)) {
		if (follow_singleton(trace, scope, link, return_address) ||
		    link->source != CLUE_OPERAND || !link->certain)
			return;
		if (latest_call_returning_to(trace, return_address))
			add_getter(trace, *link, return_address);
		else if (!link->loads)
			follow_accessor(trace, scope, return_address);
		return;
	}
	for (size_t i = trace->first_clue; i < gathering->evidence->clues.count; i++) {
		struct clue *clue = &gathering->evidence->clues.items[i];

		if (clue->loads == link->loads && clue->offset <= link->offset && !clue->getter) {
			clue->allocated_pc = return_address;
			clue->allocated_frame = scope->frame;
		}
	}
}
