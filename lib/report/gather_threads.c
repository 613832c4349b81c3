/* Every thread's frames and open calls, and the choice of the thread to examine. */
#include "lib/analysis/analysis.h"
#include "lib/analysis/facts.h"
#include "lib/base/text.h"
#include "lib/base/vec.h"
#include "lib/report/gather.h"
#include "lib/report/reach.h"
#include "lib/resolve/unwind.h"

#define MAX_RECOGNISED_FRAMES 64

struct unwinding {
	struct gathering *gathering;
	struct unwind_rule rule;
};

static const struct unwind_rule *rule_at(void *context, uint64_t pc)
{
	struct unwinding *unwinding = context;
	struct gathering *gathering = unwinding->gathering;
	const struct mapped_file *mapped = code_map_file(
		gathering->map, snapshot_module_at(gathering->snapshot, pc, gathering->now));

	if (!mapped || !mapped->file ||
	    unwind_rule_read(mapped->file, pc - mapped->bias, &unwinding->rule) < 0)
		return NULL;
	return &unwinding->rule;
}

static bool is_code(void *context, uint64_t pc)
{
	const struct gathering *gathering = ((struct unwinding *)context)->gathering;

	return snapshot_module_at(gathering->snapshot, pc, gathering->now) != NO_INDEX;
}

static size_t unwind_thread(struct gathering *gathering, const struct thread *thread,
			    struct frame *frames, struct regs *regs, bool *complete)
{
	struct unwinding unwinding = { .gathering = gathering };
	struct unwinder unwinder = { .cpu = gathering->cpu,
				     .memory = &thread->stack,
				     .memory_count = 1,
				     .rule_at = rule_at,
				     .is_code = is_code,
				     .context = &unwinding };

	*complete = false;
	if (!thread->regs.pc && !thread->regs.known)
		return 0;
	return unwind(&unwinder, &thread->regs, STACK_MAX_FRAMES, frames, regs, complete);
}

static const struct place *place_at(struct gathering *gathering,
				    const struct thread_evidence *thread, size_t frame)
{
	return place_of_frame(gathering->map, &thread->frames.items[frame].frame, gathering->now);
}

/* One place can call several functions in turn, through a pointer or a function that jumps on. */
static bool is_refuted(struct gathering *gathering, const struct thread_evidence *thread,
		       const struct open_call *open)
{
	if (open->frame == NO_INDEX)
		return false;

	const struct evidence_frame *caller = &thread->frames.items[open->frame];
	const struct place *callee = place_at(gathering, thread, open->frame - 1);
	const char *symbol =
		gathering->snapshot->record.catalog.probes.items[open->call->event.probe].symbol;
	struct code_target target;

	if (reach_names(symbol, callee) || caller->frame.guessed || caller->site.module == NO_INDEX)
		return false;
	if (reach_call_target(gathering->map, caller, &target) && target.symbol &&
	    strcmp(target.symbol, symbol) == 0)
		return false;
	return reach_from(gathering->map, caller->site.module,
			  (struct code_target){ .symbol = symbol }, callee) == REACH_NEVER;
}

static void gather_thread(struct gathering *gathering, const struct thread *thread)
{
	struct thread_evidence *found = vec_push(&gathering->evidence->threads);
	struct frame frames[STACK_MAX_FRAMES];
	size_t count = unwind_thread(gathering, thread, frames, NULL, &found->complete);

	found->thread = thread;
	for (size_t i = 0; i < count; i++)
		*vec_push(&found->frames) = (struct evidence_frame){
			.frame = frames[i],
			.site = place_of_frame(gathering->map, &frames[i], gathering->now)->site,
			.probe = NO_INDEX,
		};
	analysis_find_open_calls(gathering->snapshot, found);
	for (size_t i = found->calls.count; i-- > 0;)
		if (is_refuted(gathering, found, &found->calls.items[i]))
			vec_remove(&found->calls, i);
}

/* With no fault to point at one: a thread in a stale call, else the one that is exiting. */
static uint32_t choose_focus(const struct evidence *evidence)
{
	uint32_t focus = 0;

	for (uint32_t i = 0; !evidence->snapshot->fault.signal && i < evidence->threads.count;
	     i++) {
		vec_for_each(open, &evidence->threads.items[i].calls)
			if (open->call->event.flags & EVENT_STALE)
				return i;
		if (evidence->exit.phase &&
		    evidence->threads.items[i].thread->tid == evidence->exit.tid)
			focus = i;
	}
	return focus;
}

/* Of a function's several probes, a use says most about its arguments. */
static uint32_t find_probe(const struct catalog *catalog, const struct place *place,
			   const char *called)
{
	uint32_t found = NO_INDEX;

	for (uint32_t i = 0; i < catalog->probes.count; i++) {
		const struct probe *probe = &catalog->probes.items[i];

		if (probe->kind == EVENT_PHASE || !(reach_names(probe->symbol, place) ||
						    (called && strcmp(called, probe->symbol) == 0)))
			continue;
		if (probe->kind == EVENT_USE)
			return i;
		found = found == NO_INDEX ? i : found;
	}
	return found;
}

/* An exported function often jumps to an inner one with no name, but its caller names it. */
static void recognise_frames(struct gathering *gathering, struct thread_evidence *thread)
{
	const struct catalog *catalog = &gathering->snapshot->record.catalog;
	struct evidence_frame *frames = thread->frames.items;

	for (size_t i = 0; i < thread->frames.count && i < MAX_RECOGNISED_FRAMES; i++) {
		struct code_target target = { 0 };

		if (i + 1 < thread->frames.count &&
		    frames[i + 1].site.module != frames[i].site.module)
			reach_call_target(gathering->map, &frames[i + 1], &target);
		frames[i].probe =
			find_probe(catalog, place_at(gathering, thread, i), target.symbol);
		if (frames[i].site.runtime && target.symbol &&
		    text_matches_any(&catalog->allocators, target.symbol))
			frames[i].site.allocator = true;
	}
}

static uint64_t measure_frame(struct gathering *gathering, const struct regs *regs)
{
	struct unwinding unwinding = { .gathering = gathering };
	const struct unwind_rule *rule = rule_at(&unwinding, regs->pc);

	if (!rule || rule->cfa_indirect || !regs_has(regs, rule->cfa_reg))
		return 0;
	return regs->value[rule->cfa_reg] + (uint64_t)rule->cfa_offset -
	       regs->value[gathering->cpu->sp];
}

void gather_threads(struct gathering *gathering)
{
	struct evidence *evidence = gathering->evidence;
	struct frame frames[STACK_MAX_FRAMES];
	bool complete;

	vec_for_each(thread, &gathering->snapshot->threads)
		gather_thread(gathering, thread);
	if (!evidence->threads.count)
		return;
	evidence->focus = choose_focus(evidence);

	struct thread_evidence *focus = &evidence->threads.items[evidence->focus];

	unwind_thread(gathering, focus->thread, frames, gathering->regs, &complete);
	recognise_frames(gathering, focus);
	evidence->frame_size = measure_frame(gathering, &focus->thread->regs);
}
