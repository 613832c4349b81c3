/* Which exit handler is running, and what is known of the statics near the clues. */
#include "lib/analysis/analysis.h"
#include "lib/analysis/facts.h"
#include "lib/base/vec.h"
#include "lib/report/gather.h"
#include "lib/report/reach.h"

#define MAX_LIBRARY_FRAMES 8

/* The frames of the exiting thread that could be the function that exit called. */
struct running {
	const struct thread_evidence *thread;
	size_t first;
	size_t end;
	bool recognised; /* `first` is that function: it is not the C library's */
};

static const struct place *place_at(struct gathering *gathering, const struct running *running,
				    size_t frame)
{
	return place_of_frame(gathering->map, &running->thread->frames.items[frame].frame,
			      gathering->now);
}

static bool is_handler(const struct record *record, uint64_t function)
{
	vec_for_each(handler, &record->exit_handlers)
		if (function && handler->function == function)
			return true;
	return false;
}

static size_t find_exit_caller(const struct gathering *gathering,
			       const struct thread_evidence *thread)
{
	const struct event *phase = gathering->evidence->exit.phase;
	const struct call_stack *stack =
		phase->stack == NO_INDEX ? NULL
					 : &gathering->snapshot->record.stacks.items[phase->stack];

	for (size_t i = 1; stack && stack->pcs.count && i < thread->frames.count; i++)
		if (thread->frames.items[i].frame.pc == stack->pcs.items[0])
			return i;
	return 0;
}

static bool find_running(struct gathering *gathering, struct running *running)
{
	const struct evidence_frame *frames = running->thread->frames.items;
	size_t caller = find_exit_caller(gathering, running->thread);

	for (size_t i = caller ? caller - 1 : running->thread->frames.count; i-- > 0;) {
		/* Destructors of thread-local objects run before any handler does. */
		if (reach_names("__call_tls_dtors", place_at(gathering, running, i)))
			return false;
		if (is_handler(&gathering->snapshot->record, frames[i].site.start) ||
		    (caller && frames[i].site.module != frames[caller - 1].site.module)) {
			*running = (struct running){ running->thread, i, i + 1, true };
			return true;
		}
	}
	running->end = caller ? caller - 1 : 0;
	running->first = running->end > MAX_LIBRARY_FRAMES ? running->end - MAX_LIBRARY_FRAMES : 0;
	return running->end;
}

static enum handler_match match_handler(struct gathering *gathering, const struct running *running,
					uint64_t function)
{
	uint32_t module = snapshot_module_at(gathering->snapshot, function, gathering->now);
	enum handler_match match = HANDLER_UNRELATED;

	if (module == NO_INDEX)
		return HANDLER_POSSIBLE;

	struct code_target target = { function - code_map_file(gathering->map, module)->bias,
				      NULL };

	for (size_t i = running->first; i < running->end; i++) {
		enum reach reach =
			reach_from(gathering->map, module, target, place_at(gathering, running, i));

		if (reach >= REACH_BY_JUMP)
			return HANDLER_MATCHES;
		if (reach == REACH_MAYBE)
			match = HANDLER_POSSIBLE;
	}
	return match;
}

/* The latest that matches is the one that counts, so the earlier ones need not be read. */
static void match_handlers(struct gathering *gathering, const struct running *running)
{
	const struct exit_handler *handlers = gathering->snapshot->record.exit_handlers.items;
	struct exit_evidence *exit = &gathering->evidence->exit;
	uint64_t matched = 0;

	for (size_t i = exit->entries.count; i-- > 0;) {
		struct exit_entry *entry = &exit->entries.items[i];

		if (!matched)
			entry->outer = match_handler(gathering, running, handlers[i].function);
		else if (handlers[i].function == matched)
			entry->outer = HANDLER_MATCHES;
		if (entry->outer == HANDLER_MATCHES && !matched) {
			matched = handlers[i].function;
			exit->running =
				code_map_place(gathering->map, matched, false, gathering->now)
					->label;
		}
		for (size_t j = 1; j < running->first; j++)
			entry->inner |= running->thread->frames.items[j].site.runtime &&
					running->thread->frames.items[j - 1].site.start ==
						handlers[i].function;
	}
}

/* Statics of one class share a destructor, and only its argument tells which it runs on. */
static void tell_instances_apart(struct gathering *gathering, const struct running *running)
{
	const struct exit_handler *handlers = gathering->snapshot->record.exit_handlers.items;
	struct evidence *evidence = gathering->evidence;
	struct exit_entry *entries = evidence->exit.entries.items;
	uint64_t argument = gathering->first_arguments[running->first];
	size_t held = evidence->exit.entries.count;

	if (!running->recognised || running->thread != &evidence->threads.items[evidence->focus] ||
	    !argument)
		return;
	for (size_t i = 0; i < evidence->exit.entries.count; i++)
		if (entries[i].outer == HANDLER_MATCHES && handlers[i].event.pointer == argument)
			held = i;
	for (size_t i = held + 1; i < evidence->exit.entries.count; i++)
		entries[i].outer = HANDLER_UNRELATED;
}

/* A destructor may come from another library, but a static is registered by its own. */
static uint32_t find_static_module(struct gathering *gathering, const struct exit_handler *handler)
{
	const struct event *event = &handler->event;
	const struct record *record = &gathering->snapshot->record;
	uint64_t pcs[] = { handler->function, handler->function };

	if (event->stack != NO_INDEX && record->stacks.items[event->stack].pcs.count)
		pcs[0] = record->stacks.items[event->stack].pcs.items[0] - 1;
	for (size_t i = 0; event->pointer && i < ARRAY_SIZE(pcs); i++) {
		uint32_t module = snapshot_module_at(gathering->snapshot, pcs[i], event->time_ns);
		const struct mapped_file *mapped = code_map_file(gathering->map, module);

		if (mapped && event->pointer >= mapped->start && event->pointer < mapped->end)
			return module;
	}
	/* A function that ends by registering one may have jumped there from any module. */
	for (uint32_t i = 0; event->pointer && i < gathering->snapshot->modules.count; i++)
		if (code_map_has_opened(gathering->map, i) &&
		    event->pointer >= code_map_file(gathering->map, i)->start &&
		    event->pointer < code_map_file(gathering->map, i)->end)
			return i;
	return NO_INDEX;
}

static void describe_static(struct gathering *gathering, const struct exit_handler *handler,
			    struct exit_entry *entry)
{
	const struct place *destructor =
		code_map_place(gathering->map, handler->function, false, gathering->now);
	const struct mapped_file *mapped = code_map_file(gathering->map, destructor->site.module);
	uint64_t pointer = handler->event.pointer;
	struct symbol symbol;

	entry->destructor = destructor->label;
	entry->name = code_map_symbol(gathering->map, entry->module, pointer, &symbol);
	if (entry->name)
		entry->size = code_map_file(gathering->map, entry->module)->bias + symbol.address +
			      symbol.size - pointer;
	else if (mapped && mapped->file)
		code_argument_extent(mapped->file, handler->function - mapped->bias,
				     gathering->cpu->arg_regs[0], &entry->size);
}

static void describe_static_below(struct gathering *gathering, uint64_t address)
{
	const struct exit_handler *handlers = gathering->snapshot->record.exit_handlers.items;
	struct exit_evidence *exit = &gathering->evidence->exit;
	size_t nearest = exit_find_static(gathering->evidence, address);

	if (nearest != SIZE_MAX && !exit->entries.items[nearest].destructor &&
	    address < code_map_file(gathering->map, exit->entries.items[nearest].module)->end)
		describe_static(gathering, &handlers[nearest], &exit->entries.items[nearest]);
}

void gather_exit(struct gathering *gathering)
{
	struct evidence *evidence = gathering->evidence;
	struct running running = { 0 };

	vec_for_each(thread, &evidence->threads)
		if (evidence->exit.phase && thread->thread->tid == evidence->exit.tid)
			running.thread = thread;
	if (!running.thread || !find_running(gathering, &running))
		return;
	if (running.recognised)
		evidence->exit.running = place_at(gathering, &running, running.first)->label;
	vec_for_each(handler, &gathering->snapshot->record.exit_handlers)
		vec_push(&evidence->exit.entries)->module = find_static_module(gathering, handler);
	match_handlers(gathering, &running);
	tell_instances_apart(gathering, &running);
	vec_for_each(clue, &evidence->clues)
		if (clue->source <= CLUE_ARGUMENT)
			describe_static_below(gathering, clue->value + (uint64_t)clue->offset);
}
