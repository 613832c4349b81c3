#include "lib/report/gather.h"

#include "lib/analysis/facts.h"
#include "lib/base/vec.h"

/* How far a library's other segments may lie from its code, beyond the size of its file. */
#define IMAGE_SLACK_BYTES (16 << 20)

const struct place *gather_caller(struct code_map *map, const struct call_stack *stack,
				  uint64_t time_ns)
{
	const struct place *first = NULL;

	vec_for_each(pc, &stack->pcs) {
		const struct place *place = code_map_place(map, *pc, true, time_ns);

		if (!place->site.runtime && !place->site.allocator && !place->site.is_template)
			return place;
		first = first ? first : place;
	}
	return first;
}

static void name_caller(struct gathering *gathering, const struct event *event)
{
	if (event->stack == NO_INDEX || gathering->evidence->callers.items[event->stack].name)
		return;

	const struct place *place = gather_caller(
		gathering->map, &gathering->snapshot->record.stacks.items[event->stack],
		event->time_ns);

	if (place)
		gathering->evidence->callers.items[event->stack] = place->site;
}

static void name_callers(struct gathering *gathering, const event_vec *events)
{
	vec_for_each(event, events)
		name_caller(gathering, event);
}

static void gather_callers(struct gathering *gathering)
{
	const struct record *record = &gathering->snapshot->record;

	for (size_t i = 0; i < record->stacks.count; i++)
		vec_push(&gathering->evidence->callers)->module = NO_INDEX;
	vec_for_each(object, &record->objects)
		name_callers(gathering, &object->events);
	vec_for_each(thread, &record->threads) {
		name_callers(gathering, &thread->latest);
		vec_for_each(call, &thread->calls)
			name_caller(gathering, &call->event);
	}
	name_callers(gathering, &record->phases);
	name_callers(gathering, &record->latest_destroys);
	vec_for_each(violation, &record->violations)
		name_caller(gathering, &violation->event);
}

static void gather_images(struct gathering *gathering)
{
	const struct snapshot *snapshot = gathering->snapshot;
	uint64_t address = snapshot->fault.address;

	for (uint32_t i = 0; snapshot->fault.has_address && i < snapshot->modules.count; i++) {
		const struct module *module = &snapshot->modules.items[i];
		uint64_t distance =
			address > module->start ? address - module->start : module->start - address;
		struct symbol symbol;

		if (!module->path || module->path[0] != '/' ||
		    distance > module->end - module->start + module->file_size + IMAGE_SLACK_BYTES)
			continue;

		const struct mapped_file *mapped = code_map_file(gathering->map, i);

		if (mapped->is_program || address < mapped->start || address >= mapped->end)
			continue;
		*vec_push(&gathering->evidence->images) = (struct image){
			.module = i,
			.bias = mapped->bias,
			.start = mapped->start,
			.end = mapped->end,
			.name = mapped->base_name,
			.symbol = code_map_symbol(gathering->map, i, address, &symbol),
		};
	}
}

void gather_evidence(const struct snapshot *snapshot, struct code_map *map,
		     struct evidence *evidence)
{
	CLEANUP(free) struct gathering *gathering = xnew(struct gathering);

	*evidence = (struct evidence){ .snapshot = snapshot };
	gathering->snapshot = snapshot;
	gathering->cpu = cpu_describe(snapshot->host.cpu);
	gathering->map = map;
	gathering->evidence = evidence;
	gathering->now = snapshot_moment(snapshot);

	gather_callers(gathering);
	if (snapshot->outcome == OUTCOME_VIOLATION)
		return;
	vec_for_each(phase, &snapshot->record.phases)
		if (snapshot->record.catalog.probes.items[phase->probe].role == ROLE_EXIT &&
		    phase->first_ns <= gathering->now && !evidence->exit.phase)
			evidence->exit =
				(struct exit_evidence){ .phase = phase, .tid = phase->tid };
	gather_threads(gathering);
	gather_clues(gathering);
	gather_images(gathering);
	gather_exit(gathering);
}

void evidence_clear(struct evidence *evidence)
{
	vec_for_each(thread, &evidence->threads) {
		vec_free(&thread->frames);
		vec_free(&thread->calls);
	}
	vec_free(&evidence->threads);
	vec_free(&evidence->clues);
	vec_free(&evidence->callers);
	vec_free(&evidence->images);
	vec_free(&evidence->exit.entries);
}
