#include "daemon/capture/watches.h"

#include "daemon/capture/links.h"
#include "lib/base/clock.h"
#include "lib/base/vec.h"

/* Measured against an empty probe: the program's own work, and its copy of a stack. */
#define EVENT_COST_NS 150
#define STACK_KIB_COST_NS 40

uint32_t rows_take(struct rows *rows, uint32_t limit)
{
	if (rows->returned.count)
		return rows->returned.items[--rows->returned.count];
	return rows->used + 1 < limit ? ++rows->used : NO_INDEX;
}

void rows_return(struct rows *rows, uint32_t row)
{
	*vec_push(&rows->returned) = row;
}

struct watch *watches_get(struct process *process, uint32_t function)
{
	vec_for_each(watch, &process->watches)
		if ((*watch)->function == function)
			return *watch;

	struct watch *watch = xnew(struct watch);

	*watch = (struct watch){ .function = function, .meter = NO_INDEX };
	*vec_push(&process->watches) = watch;
	return watch;
}

static bool give_meter(struct capture *capture, struct process *process, struct watch *watch)
{
	watch->meter = rows_take(&capture->meter_rows, WIRE_MAX_METERS);
	if (watch->meter == NO_INDEX)
		return false;
	while (capture->meters.count <= watch->meter)
		vec_push(&capture->meters);
	capture->meters.items[watch->meter] =
		(struct meter_owner){ .process = process, .watch = watch };
	/* Muted until all its sites are in, or a call's entry could be seen and its result missed.
	 */
	capture->kernel.tables->meters[watch->meter] =
		(struct wire_meter){ .pid = process->identity.pid, .muted = true };
	return true;
}

bool watches_bind(struct capture *capture, struct process *process, struct binding binding)
{
	vec_for_each(known, &process->bindings)
		if (known->file == binding.file && known->offset == binding.offset &&
		    known->site == binding.site)
			return true;
	if (binding.watch->meter == NO_INDEX && !give_meter(capture, process, binding.watch))
		return false;
	file_ref(binding.file);
	*vec_push(&process->bindings) = binding;
	return true;
}

static void report_gap(struct capture *capture, struct process *process, const struct watch *watch,
		       struct gap gap)
{
	const struct book_function *function = function_of(capture, watch);

	for (uint32_t i = 0; process->selected && i < function->rule_count; i++) {
		gap.probe = capture->book.rules.items[function->first_rule + i].probe;
		if (gap.probe == NO_INDEX)
			continue;
		capture->sink.gap_began(capture->sink.context, process, gap);
		gap.count = 0; /* the function lost them once, however many rules it has */
	}
}

void watches_begin_gap(struct capture *capture, struct process *process, struct watch *watch,
		       enum gap_kind kind, uint64_t from_ns)
{
	if (!(watch->open_gaps & 1U << kind))
		report_gap(capture, process, watch,
			   (struct gap){ .kind = kind, .from_ns = from_ns });
	watch->open_gaps |= 1U << kind;
}

static void end_gap(struct capture *capture, struct process *process, struct watch *watch,
		    enum gap_kind kind)
{
	const struct book_function *function = function_of(capture, watch);

	if (!(watch->open_gaps & 1U << kind))
		return;
	watch->open_gaps &= ~(1U << kind);
	for (uint32_t i = 0; process->selected && i < function->rule_count; i++) {
		uint32_t probe = capture->book.rules.items[function->first_rule + i].probe;

		if (probe != NO_INDEX)
			capture->sink.gap_ended(capture->sink.context, process, kind, probe,
						monotonic_ns());
	}
}

static void complain(struct capture *capture, const struct process *process,
		     const struct watch *watch)
{
	struct book_function *function = function_of(capture, watch);
	const struct pack *pack = function->pack->pack;

	if (function->complained)
		return;
	function->complained = true;
	log_line(
		"%s:%u: %s is not probed in %s (%s); 'obsctl rules coverage' on its library says more",
		pack->path, function->function->line, function->function->name,
		process->identity.exe ? process->identity.exe : "a process", watch->trouble);
}

static void mute(struct capture *capture, const struct watch *watch, bool muted)
{
	if (watch->meter == NO_INDEX)
		return;

	struct wire_meter *meter = &capture->kernel.tables->meters[watch->meter];

	if (meter->muted && !muted)
		meter->unmuted_ns = monotonic_ns();
	__atomic_store_n(&meter->muted, muted, __ATOMIC_SEQ_CST);
}

void watches_fail(struct capture *capture, struct process *process, struct watch *watch,
		  const char *trouble)
{
	watch->failed = true;
	watch->trouble = trouble;
	watches_begin_gap(capture, process, watch, GAP_UNATTACHED, process->watched_since_ns);
	complain(capture, process, watch);
}

void watches_throttle(struct capture *capture, struct process *process, struct watch *watch,
		      uint64_t now_ns)
{
	watches_begin_gap(capture, process, watch, GAP_THROTTLED, now_ns);
	mute(capture, watch, true);
	watch->throttled = watch->alone = true;
	watch->state = WATCH_THROTTLED;
	capture->health.throttles++;
	process_touch(capture, process);
}

static enum watch_state state_of(struct capture *capture, const struct process *process,
				 const struct watch *watch)
{
	const struct book_function *function = function_of(capture, watch);
	size_t sites = 0;

	if (watch->throttled)
		return WATCH_THROTTLED;
	vec_for_each(binding, &process->bindings) {
		if (binding->watch == watch && !link_is_live(binding->link))
			return WATCH_WAITING;
		sites += binding->watch == watch;
	}
	if (watch->failed)
		return WATCH_FAILED;
	if (sites)
		return WATCH_ATTACHED;
	if (process->planning)
		return WATCH_WAITING;
	if (watch->is_alias || function->function->optional ||
	    function->function->source == FOUND_BY_RULE || function->pack->pack->everywhere)
		return WATCH_UNNEEDED;
	return WATCH_MISSING;
}

static void settle(struct capture *capture, struct process *process, struct watch *watch)
{
	watch->state = state_of(capture, process, watch);
	/* Not even a held process waits for its probes then. */
	if (watch->state == WATCH_WAITING && capture->blocker.present)
		watches_begin_gap(capture, process, watch, GAP_LATE, monotonic_ns());
	if (watch->state == WATCH_WAITING || watch->state == WATCH_THROTTLED)
		return;
	mute(capture, watch, false);
	end_gap(capture, process, watch, GAP_THROTTLED);
	if (watch->state == WATCH_ATTACHED)
		end_gap(capture, process, watch, GAP_UNATTACHED);
	if (process->planning)
		return;
	/* One thread's release can cancel another's stop, and then that one has run on. */
	if (watch->unheld_since_ns && !process->held)
		watches_begin_gap(capture, process, watch, GAP_LATE, watch->unheld_since_ns);
	watch->unheld_since_ns = 0;
	end_gap(capture, process, watch, GAP_LATE);
}

void watches_settle(struct capture *capture, struct process *process)
{
	vec_for_each(watch, &process->watches)
		settle(capture, process, *watch);
}

void watches_review(struct capture *capture, struct process *process)
{
	if (process->reviewed || process->planning)
		return;
	process->reviewed = true;
	vec_for_each(each, &process->watches) {
		struct watch *watch = *each;

		if (watch->state != WATCH_MISSING)
			continue;
		if (!watch->trouble)
			watch->trouble = placement_status_text(NOT_FOUND);
		watches_begin_gap(capture, process, watch, GAP_UNATTACHED,
				  process->watched_since_ns);
		complain(capture, process, watch);
	}
}

static void read_losses(struct capture *capture, struct meter_owner *meter)
{
	struct wire_meter *row = &capture->kernel.tables->meters[meter->watch->meter];
	uint32_t lost = __atomic_load_n(&row->lost, __ATOMIC_ACQUIRE) - meter->seen.lost;

	if (!lost)
		return;

	/* A probe that found the time still set leaves none; its loss came after our last look. */
	uint64_t from_ns = __atomic_exchange_n(&row->lost_since_ns, 0, __ATOMIC_SEQ_CST);
	struct gap gap = { GAP_LOST, NO_INDEX, from_ns ? from_ns : meter->seen.lost_since_ns,
			   monotonic_ns(), lost };

	meter->seen.lost += lost;
	meter->seen.lost_since_ns = gap.from_ns;
	meter->watch->lost += lost;
	capture->health.events_lost += lost;
	report_gap(capture, meter->process, meter->watch, gap);
}

void watches_read_all_losses(struct capture *capture)
{
	capture->seen.events_lost = capture->kernel.state->events_lost;
	vec_for_each(meter, &capture->meters)
		if (meter->watch)
			read_losses(capture, meter);
}

void watches_read_meter(struct capture *capture, struct meter_owner *meter)
{
	struct watch *watch = meter->watch;
	struct wire_meter now = capture->kernel.tables->meters[watch->meter];
	const uint64_t trap_ns[] = { capture->costs.emulated_ns, capture->costs.stepped_ns };
	uint64_t cost_ns = (uint64_t)(now.stack_kib - meter->seen.stack_kib) * STACK_KIB_COST_NS;
	uint64_t calls = 0;

	for (int leaving = 0; leaving < 2; leaving++) {
		for (int stepped = 0; stepped < 2; stepped++) {
			uint32_t traps =
				now.traps[leaving][stepped] - meter->seen.traps[leaving][stepped];

			cost_ns += traps * (trap_ns[stepped] + EVENT_COST_NS);
			calls += leaving ? 0 : traps;
			capture->health.probe_hits += traps;
		}
	}
	memcpy(meter->seen.traps, now.traps, sizeof(now.traps));
	meter->seen.stack_kib = now.stack_kib;
	if (cost_ns) {
		rate_add(&watch->call_rate, calls, monotonic_ns());
		rate_add(&watch->cost_rate, cost_ns, monotonic_ns());
	}
	watch->calls += calls;
	watch->cost_ns += cost_ns;
	watch->recent_cost_ns += cost_ns;
	capture->health.probe_cost_ns += cost_ns;
	read_losses(capture, meter);
}

static void drop(struct capture *capture, struct process *process, size_t index)
{
	struct watch *watch = process->watches.items[index];

	for (size_t i = process->bindings.count; i-- > 0;) {
		struct binding *binding = &process->bindings.items[i];

		if (binding->watch != watch)
			continue;
		/* A link serves one pack, and a pack's watches all go together. */
		if (binding->link)
			links_close(capture, process, binding->link);
		file_unref(binding->file);
		vec_remove(&process->bindings, i);
	}
	if (watch->meter != NO_INDEX) {
		watches_read_meter(capture, &capture->meters.items[watch->meter]);
		capture->meters.items[watch->meter].watch = NULL;
		rows_return(&capture->meter_rows, watch->meter);
	}
	for (enum gap_kind kind = 0; kind < GAP_KIND_COUNT; kind++)
		end_gap(capture, process, watch, kind);
	vec_remove(&process->watches, index);
	free(watch);
}

void watches_drop_retired(struct capture *capture, struct process *process)
{
	for (size_t i = process->watches.count; i-- > 0;)
		if (!function_of(capture, process->watches.items[i])->pack->current)
			drop(capture, process, i);
}

void watches_keep_ambient(struct capture *capture, struct process *process)
{
	bool intact = process->links.count != 0;

	for (size_t i = process->watches.count; i-- > 0;) {
		const struct watch *watch = process->watches.items[i];

		if (!pack_is_ambient(function_of(capture, watch)->pack->pack))
			drop(capture, process, i);
		else if (watch->open_gaps)
			intact = false;
	}
	for (size_t i = process->plan_marks.count; i-- > 0;)
		if (!process->plan_marks.items[i].ambient)
			vec_remove(&process->plan_marks, i);
	/* The new program's history would not know of the old one's gaps. */
	if (!intact)
		watches_drop_all(capture, process);
}

void watches_drop_all(struct capture *capture, struct process *process)
{
	while (process->watches.count)
		drop(capture, process, process->watches.count - 1);
	vec_free(&process->watches);
	vec_free(&process->bindings);
	vec_free(&process->links);
	vec_free(&process->plan_marks);
	process->planning = false;
}
