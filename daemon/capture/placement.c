#include "daemon/capture/placement.h"

#include "daemon/capture/plans.h"
#include "daemon/capture/watches.h"
#include "lib/base/text.h"
#include "lib/base/vec.h"

typedef VEC(const struct loaded_pack *) pack_vec;

static struct plan_mark *find_mark(struct process *process, const struct file_plan *plan)
{
	vec_for_each(mark, &process->plan_marks)
		if (mark->serial == plan->serial)
			return mark;
	return NULL;
}

static bool suits_program(const struct loaded_pack *loaded, const struct process *process)
{
	const string_vec *programs = &loaded->pack->programs;
	const char *exe = process->identity.exe;

	return loaded->current &&
	       (!programs->count || (exe && text_matches_any(programs, text_base_name(exe))));
}

static bool contains(const pack_vec *packs, const struct loaded_pack *pack)
{
	vec_for_each(each, packs)
		if (*each == pack)
			return true;
	return false;
}

/* Whether the process will be stopped until its new code is probed, so that there is no gap. */
static bool will_wait(struct capture *capture, const struct process *process)
{
	/* A file that was opened late has been running since it was mapped. */
	if (!capture->tree_pid || process->stalled || process->stalls)
		return false;
	vec_for_each(watch, &process->watches)
		if (function_of(capture, *watch)->is_loader && (*watch)->state == WATCH_ATTACHED)
			return true;
	return process->starting;
}

static void expect(struct capture *capture, struct process *process, uint32_t function,
		   uint64_t since_ns, bool waits)
{
	if (!capture->book.functions.items[function].rule_count)
		return;

	struct watch *watch = watches_get(process, function);

	if (!waits)
		watches_begin_gap(capture, process, watch, GAP_LATE, since_ns);
}

/* From here until the probes are attached, calls may go unseen. */
static struct plan_mark *begin(struct capture *capture, struct process *process,
			       const struct mapping *mapping, const struct file_plan *plan,
			       uint64_t since_ns, bool waits)
{
	const struct pack *pack = plan->pack->pack;
	uint32_t first = plan->pack->first_function;

	if (plan->request.kind != PLAN_PACK)
		expect(capture, process, first + plan->request.function, since_ns, waits);
	for (uint32_t i = 0; plan->request.kind == PLAN_PACK && i < pack->functions.count; i++)
		if (pack_function_in(pack, &pack->functions.items[i],
				     text_base_name(mapping->file->path)))
			expect(capture, process, first + i, since_ns, waits);

	struct plan_mark *mark = vec_push(&process->plan_marks);

	*mark = (struct plan_mark){ .serial = plan->serial, .ambient = pack_is_ambient(pack) };
	return mark;
}

static bool is_alias(struct capture *capture, const struct process *process,
		     const struct watch *watch, const struct file *file, uint64_t function_offset)
{
	vec_for_each(binding, &process->bindings)
		if (binding->file == file && binding->function_offset == function_offset &&
		    binding->watch != watch &&
		    rulebook_alike(&capture->book, binding->watch->function, watch->function))
			return true;
	return false;
}

/* Two probes on one instruction run in no promised order, so an entry does its own exit's work. */
static enum site_role role_sharing_entry(const struct site *sites, uint32_t count)
{
	for (uint32_t i = 1; i < count && sites[0].role == SITE_ENTRY; i++)
		if (sites[i].offset == sites[0].offset)
			return sites[i].role;
	return SITE_ENTRY;
}

static void bind_sites(struct capture *capture, struct process *process, struct watch *watch,
		       struct file *file, const struct placement *placement,
		       const struct site *sites)
{
	bool awaits_return = function_of(capture, watch)->awaits_return;
	uint32_t count = awaits_return ? placement->site_count : 1;

	for (uint32_t i = 0; i < count; i++) {
		if (i && sites[i].offset == sites[0].offset)
			continue;

		int row = rulebook_site(&capture->book, watch->function, &sites[i],
					i ? SITE_ENTRY : role_sharing_entry(sites, count));
		struct binding binding = { watch, file, sites[i].offset, placement->offset,
					   row,	  NULL };

		if (row < 0 || !watches_bind(capture, process, binding))
			watches_fail(capture, process, watch, "obsd's tables of probes are full");
	}
}

static void apply_placement(struct capture *capture, struct process *process, struct file *file,
			    const struct file_plan *plan, const struct placement *placement)
{
	uint32_t function = plan->pack->first_function + placement->function;

	if (!capture->book.functions.items[function].rule_count)
		return;

	struct watch *watch = watches_get(process, function);

	if (placement->status == NOT_FOUND || placement->status == LEARNED_AT_RUN_TIME)
		return;
	/* A table may hold anything, and a symbol that is no function cannot be called. */
	if (placement->status == NOT_A_FUNCTION)
		watch->trouble = placement_status_text(NOT_A_FUNCTION);
	else if (!placement->site_count)
		watches_fail(capture, process, watch, placement_status_text(placement->status));
	else if (is_alias(capture, process, watch, file, placement->offset))
		watch->is_alias = true;
	else
		bind_sites(capture, process, watch, file, placement,
			   &plan->plan.sites.items[placement->first_site]);
}

static void apply(struct capture *capture, struct process *process, struct file *file,
		  const struct file_plan *plan)
{
	vec_for_each(placement, &plan->plan.placements)
		apply_placement(capture, process, file, plan, placement);
	if (plan->trouble && plan->request.kind == PLAN_LANDING)
		watches_fail(
			capture, process,
			watches_get(process, plan->pack->first_function + plan->request.function),
			plan->trouble);
	else if (plan->trouble)
		vec_for_each(watch, &process->watches)
			if (function_of(capture, *watch)->pack == plan->pack &&
			    (*watch)->meter == NO_INDEX)
				(*watch)->trouble = plan->trouble;
	process->reviewed = false;
}

static void pursue(struct capture *capture, struct process *process, const struct mapping *mapping,
		   struct file_plan *plan)
{
	struct plan_mark *mark = find_mark(process, plan);

	if (!mark) {
		uint64_t since_ns = mapping->mapped_ns > process->watched_since_ns
					    ? mapping->mapped_ns
					    : process->watched_since_ns;

		mark = begin(capture, process, mapping, plan, since_ns,
			     will_wait(capture, process));
	}
	plans_ask(capture, mapping->file, plan, process->root);
	if (plan->state != PLAN_READY) {
		process->planning = true;
		return;
	}
	if (plan->abort_message && !process->abort_message_set) {
		kernel_set_abort_message(&capture->kernel, process->identity.pid,
					 mapping->region.start - mapping->region.file_offset +
						 plan->abort_message);
		process->abort_message_set = true;
	}
	if (mark->revision != plan->revision)
		apply(capture, process, mapping->file, plan);
	mark->revision = plan->revision;
}

void placement_update(struct capture *capture, struct process *process)
{
	pack_vec active = { 0 };

	process->planning = false;
	vec_for_each(mapping, &process->layout.live) {
		if (!mapping->file)
			continue;
		plans_list(capture, mapping->file, mapping->region.file_offset);
		vec_for_each(plan, &mapping->file->plans)
			if ((*plan)->request.kind == PLAN_PACK &&
			    suits_program((*plan)->pack, process) &&
			    !contains(&active, (*plan)->pack))
				*vec_push(&active) = (*plan)->pack;
	}
	vec_for_each(mapping, &process->layout.live) {
		if (!mapping->file)
			continue;
		vec_for_each(plan, &mapping->file->plans)
			if (contains(&active, (*plan)->pack) &&
			    ((*plan)->request.kind == PLAN_PACK ||
			     (*plan)->uid == process->identity.uid))
				pursue(capture, process, mapping, *plan);
	}
	vec_free(&active);
}

void placement_learn(struct capture *capture, struct process *process,
		     const struct wire_notice *notice)
{
	struct rulebook *book = &capture->book;
	bool is_landing = notice->kind == WIRE_ESCAPED;
	uint32_t function = is_landing ? notice->index : book->rules.items[notice->index].learns;
	struct loaded_pack *pack = book->functions.items[function].pack;

	if (!pack->current || !book->functions.items[function].rule_count)
		return;

	const struct mapping *mapping = layout_find(&process->layout, notice->value);
	struct file_plan *plan = NULL;

	if (mapping && mapping->file) {
		struct plan_request request = {
			.kind = is_landing ? PLAN_LANDING : PLAN_LEARNED,
			.function = function - pack->first_function,
			.offset = mapping_offset_of(mapping, notice->value),
		};

		plan = plans_teach(capture, mapping->file, pack, request, process->identity.uid);
	}
	if (!plan) {
		/* Code that was generated at run time cannot be probed, so these calls stay unseen.
		 */
		if (is_landing)
			watches_begin_gap(capture, process, watches_get(process, function),
					  GAP_LOST, notice->header.time_ns);
		return;
	}
	if (find_mark(process, plan))
		return;
	begin(capture, process, mapping, plan, notice->header.time_ns, capture->tree_pid);
	if (capture->tree_pid)
		watches_get(process, function)->unheld_since_ns = notice->header.time_ns;
	process_touch(capture, process);
}
