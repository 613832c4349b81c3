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
static void add_getter(struct trace *trace, struct clue clue, const struct event *event)
{
	const struct snapshot *snapshot = trace->gathering->snapshot;

	if (event->object == NO_INDEX ||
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

static struct elf_file *file_of(const struct trace *trace, const struct scope *scope)
{
	return code_map_file(trace->gathering->map, scope->module)->file;
}

void trace_follow_accessor_argument(struct trace *trace, const struct scope *accessor, uint8_t reg,
				    const struct clue *link)
{
	const struct frame *frame = &trace->thread->frames.items[accessor->frame].frame;
	uint64_t bias = code_map_file(trace->gathering->map, accessor->caller->module)->bias;
	uint64_t call = accessor->return_address - bias;
	struct scope caller = *accessor->caller;
	struct code_moment now = { frame->pc - bias, !frame->interrupted };
	origin_vec origins = { 0 };

	/* With no frame it has no registers either, and any moment will do. */
	if (caller.caller || caller.left_no_frame) {
		now = (struct code_moment){ call, true };
		caller.regs = NULL;
	}
	origins_of_earlier_argument(file_of(trace, &caller), now, call, reg, &origins);
	trace_follow(trace, &caller, link, &origins);
}

/* What a function returns has often been read from its first argument, but need not have been. */
static void guess_accessor(struct trace *trace, const struct scope *accessor)
{
	struct clue link = { .source = CLUE_OPERAND,
			     .loads = 1,
			     .load_frame = accessor->frame,
			     .load_pc = accessor->return_address - 1 };

	trace_follow_accessor_argument(trace, accessor, trace->gathering->cpu->arg_regs[0], &link);
}

/* False if the code that was called cannot be found, or does not show what it returns. */
static bool read_accessor(struct trace *trace, struct scope accessor, struct code_target target,
			  const struct clue *link)
{
	struct code_map *map = trace->gathering->map;
	origin_vec origins = { 0 };

	if (!trace_find_callee(trace, accessor.module, &target, &accessor) ||
	    !code_map_may_read(map, accessor.module, target.address) ||
	    origins_of_result(file_of(trace, &accessor), target.address, &origins))
		return false;

	size_t kept = 0;

	/* Its other paths may be a long way from anything that an accessor does. */
	vec_for_each(origin, &origins)
		if (origin->certain)
			origins.items[kept++] = *origin;
	origins.count = kept;
	trace_follow(trace, &accessor, link, &origins);
	vec_free(&origins);
	return kept;
}

static void follow_callee(struct trace *trace, const struct scope *scope, const struct clue *link,
			  uint64_t return_address, const struct code_target *target)
{
	const struct event *event = latest_call_returning_to(trace, return_address);
	const struct catalog *catalog = &trace->gathering->snapshot->record.catalog;
	bool is_operand = link->source == CLUE_OPERAND && link->certain;
	struct scope accessor = { .frame = scope->frame,
				  .module = scope->module,
				  .caller = scope,
				  .return_address = return_address };

	if (event && catalog->probes.items[event->probe].kind == EVENT_USE) {
		if (is_operand)
			add_getter(trace, *link, event);
		return;
	}
	if (!trace->accessors_left)
		return;
	trace->accessors_left--;
	if (!(target && read_accessor(trace, accessor, *target, link)) && is_operand &&
	    !link->loads && !event && !scope->caller)
		guess_accessor(trace, &accessor);
}

void trace_follow_result(struct trace *trace, const struct scope *scope, const struct clue *link,
			 uint64_t return_address)
{
	struct gathering *gathering = trace->gathering;
	struct evidence_frame call = { .frame.pc = return_address, .site.module = scope->module };
	struct code_target target;
	bool direct = reach_call_target(gathering->map, &call, &target);

	if (!direct || !target.symbol ||
	    !text_matches_any(&gathering->snapshot->record.catalog.allocators, target.symbol)) {
		follow_callee(trace, scope, link, return_address, direct ? &target : NULL);
		return;
	}
	/* Whatever a callee allocated, it may have gone on to make an object there. */
	if (scope->caller)
		return;
	for (size_t i = trace->first_clue; i < gathering->evidence->clues.count; i++) {
		struct clue *clue = &gathering->evidence->clues.items[i];

		if (clue->loads == link->loads && clue->offset <= link->offset && !clue->getter) {
			clue->allocated_pc = return_address;
			clue->allocated_frame = scope->frame;
		}
	}
}
