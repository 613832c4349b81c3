#include "daemon/history/record_writer.h"

#include "daemon/history/step.h"
#include "lib/base/vec.h"

/* An object's relatives may overdraw the limits by this factor: half a family misleads. */
#define OVERDRAFT 2

struct numbering {
	struct table_node node;
	uint32_t index;
};

struct chosen {
	uint64_t address;
	struct generation *object;
};

struct record_writer {
	const struct history *history;
	const struct catalog *catalog;
	struct record *record;
	VEC(struct chosen) chosen; /* in the order of record->objects */
	size_t event_count;
	uint32_t *probe_numbers;
	uint32_t *type_numbers;
	struct account scratch;
	struct table object_numbers; /* by id */
	struct table stack_numbers;  /* by the address of the struct stack */
	struct table caller_numbers;
};

static uint32_t number_of(const struct table *table, uint64_t key)
{
	const struct numbering *found = table_find(table, key);

	return found ? found->index : NO_INDEX;
}

static void set_number(struct record_writer *writer, struct table *table, uint64_t key,
		       size_t index)
{
	struct numbering *numbering = xnew(struct numbering);

	numbering->node.key = key;
	numbering->index = index;
	table_add(table, &writer->scratch, &numbering->node);
}

static void free_numbers(struct table *table)
{
	for (size_t i = 0; i < table->used; i++) {
		for (struct table_node *node = table->buckets[i], *next; node; node = next) {
			next = node->next;
			free(node);
		}
	}
	free((void *)table->buckets);
}

static uint32_t *unnumbered(size_t count)
{
	return memset(xcalloc(count, sizeof(uint32_t)), 0xff, count * sizeof(uint32_t));
}

struct record_writer *record_writer_new(const struct history *history, struct record *record)
{
	struct record_writer *writer = xnew(struct record_writer);

	writer->history = history;
	writer->catalog = history->context.catalog;
	writer->record = record;
	writer->probe_numbers = unnumbered(writer->catalog->probes.count);
	writer->type_numbers = unnumbered(writer->catalog->types.count);
	return writer;
}

static struct object_ref parent_of(const struct history *history, const struct generation *object)
{
	return identity_revise(history, object->parent, event_log_pinned(&object->log, PIN_CREATE));
}

static struct object_ref queue_of(const struct history *history, const struct generation *object)
{
	return identity_revise(history, object->queue, event_log_pinned(&object->log, PIN_POST));
}

static void add_chosen(struct record_writer *writer, uint64_t address, struct generation *object)
{
	set_number(writer, &writer->object_numbers, object->id, writer->chosen.count);
	*vec_push(&writer->chosen) = (struct chosen){ address, object };
	writer->event_count += object->log.count;
}

static void choose(struct record_writer *writer, uint64_t address, size_t allowance)
{
	const struct place *place = objects_find(&writer->history->objects, address);

	if (!place || writer->chosen.count >= allowance * RECORD_MAX_OBJECTS ||
	    writer->event_count >= allowance * RECORD_MAX_EVENTS ||
	    number_of(&writer->object_numbers, place->newest->id) != NO_INDEX)
		return;
	for (struct generation *object = place->newest; object; object = object->older)
		add_chosen(writer, address, object);
}

void record_writer_keep_copy(struct record_writer *writer, uint64_t address,
			     struct generation *copy)
{
	if (number_of(&writer->object_numbers, copy->id) == NO_INDEX)
		add_chosen(writer, address, copy);
}

void record_writer_keep(struct record_writer *writer, uint64_t address)
{
	/* A long chain of relatives must not crowd out the next suspect. */
	const size_t most_relatives = 48;
	size_t first = writer->chosen.count;

	choose(writer, address, 1);
	for (size_t i = first; i < writer->chosen.count && i < first + most_relatives; i++) {
		const struct generation *object = writer->chosen.items[i].object;
		const struct entry *destroy = event_log_pinned(&object->log, PIN_DESTROY);

		if (object->parent.pointer)
			choose(writer, object->parent.pointer, OVERDRAFT);
		if (object->queue.pointer)
			choose(writer, object->queue.pointer, OVERDRAFT);
		if (destroy && destroy->within.id)
			choose(writer, destroy->within.pointer, OVERDRAFT);
	}
}

uint32_t record_writer_type(struct record_writer *writer, uint32_t type)
{
	if (type == NO_INDEX)
		return NO_INDEX;
	if (writer->type_numbers[type] == NO_INDEX) {
		struct catalog *catalog = &writer->record->catalog;
		struct object_type *copy = vec_push(&catalog->types);

		*copy = writer->catalog->types.items[type];
		copy->pack = xstrdup(copy->pack);
		copy->name = xstrdup(copy->name);
		writer->type_numbers[type] = catalog->types.count - 1;
	}
	return writer->type_numbers[type];
}

static struct field copy_field(const struct field *field)
{
	struct field copy = {
		.name = xstrdup(field->name),
		.format = field->format,
		.void_on_failure = field->void_on_failure,
	};

	vec_for_each(name, &field->names)
		*vec_push(&copy.names) = (struct value_name){ name->value, xstrdup(name->name) };
	return copy;
}

uint32_t record_writer_probe(struct record_writer *writer, uint32_t probe)
{
	if (probe == NO_INDEX)
		return NO_INDEX;
	if (writer->probe_numbers[probe] == NO_INDEX) {
		const struct probe *original = &writer->catalog->probes.items[probe];
		struct catalog *catalog = &writer->record->catalog;
		struct probe copy = *original;

		copy.pack = xstrdup(copy.pack);
		copy.symbol = xstrdup(copy.symbol);
		copy.type = record_writer_type(writer, copy.type);
		copy.label = xstrdup(copy.label);
		copy.by = xstrdup(copy.by);
		copy.to = xstrdup(copy.to);
		memset(&copy.fields, 0, sizeof(copy.fields));
		vec_for_each(field, &original->fields)
			*vec_push(&copy.fields) = copy_field(field);
		writer->probe_numbers[probe] = catalog->probes.count;
		*vec_push(&catalog->probes) = copy;
	}
	return writer->probe_numbers[probe];
}

static uint32_t write_stack(struct record_writer *writer, const struct entry *entry)
{
	const struct stack *stack = entry->stack;
	struct table *numbers = stack ? &writer->stack_numbers : &writer->caller_numbers;
	uint64_t key = stack ? (uintptr_t)stack : entry->caller;

	if (key && number_of(numbers, key) == NO_INDEX) {
		set_number(writer, numbers, key, writer->record->stacks.count);

		struct call_stack *copy = vec_push(&writer->record->stacks);

		copy->truncated = !stack || stack->truncated;
		for (size_t i = 0; i < (stack ? stack->count : 1); i++)
			*vec_push(&copy->pcs) = stack ? stack->pcs[i] : entry->caller;
	}
	return number_of(numbers, key);
}

struct event record_writer_event(struct record_writer *writer, const struct entry *entry)
{
	struct event event = {
		.probe = record_writer_probe(writer, entry->probe),
		.flags = entry->flags & ENTRY_PUBLIC_FLAGS,
		.tid = entry->tid,
		.stack = write_stack(writer, entry),
		.object = number_of(&writer->object_numbers, entry->object.id),
		.within = number_of(&writer->object_numbers, entry->within.id),
		.pointer = entry->object.pointer,
		.first_ns = entry->first_ns,
		.time_ns = entry->time_ns,
		.count = entry->count,
		.known_fields = entry->known_fields,
	};

	if (entry->time_ns <= writer->history->forked_ns)
		event.flags |= EVENT_INHERITED;
	for (size_t i = 0; i < PROBE_MAX_FIELDS; i++)
		event.fields[i] = entry->known_fields & BIT(i) ? entry->fields[i] : 0;
	return event;
}

static uint32_t pinned_index(const struct event_log *log, enum pin pin)
{
	const struct entry *pinned = event_log_pinned(log, pin);
	uint32_t index = 0;

	for (const struct entry *entry = log->first; pinned && entry != pinned; entry = entry->next)
		index++;
	return pinned ? index : NO_INDEX;
}

static void write_object(struct record_writer *writer, const struct chosen *chosen)
{
	const struct history *history = writer->history;
	struct generation *object = chosen->object;
	struct event_log *log = &object->log;

	event_log_sort(log);

	struct object copy = {
		.type = record_writer_type(writer, object->type),
		.generation = object->number,
		.pointer = chosen->address,
		.size = object->size,
		.parent = number_of(&writer->object_numbers, parent_of(history, object).id),
		.queue = number_of(&writer->object_numbers, queue_of(history, object).id),
		.replaced_ns = object->replaced_ns,
		.refs_known = lifetime_refs_known(history, object),
		.refs = object->refs,
		.posts_outstanding = object->posts_outstanding,
		.dropped_events = log->dropped,
		.create = pinned_index(log, PIN_CREATE),
		.destroy = pinned_index(log, PIN_DESTROY),
		.transfer = pinned_index(log, PIN_TRANSFER),
		.post = pinned_index(log, PIN_POST),
		.flush = pinned_index(log, PIN_FLUSH),
	};

	event_log_for_each(entry, log)
		*vec_push(&copy.events) = record_writer_event(writer, entry);
	*vec_push(&writer->record->objects) = copy;
}

void record_writer_finish(struct record_writer *writer)
{
	const struct catalog *catalog = writer->catalog;

	vec_for_each(chosen, &writer->chosen)
		write_object(writer, chosen);
	/* Every probe of each type, so that analysis can tell what would have been seen. */
	for (uint32_t i = 0; i < catalog->probes.count; i++) {
		uint32_t type = catalog->probes.items[i].type;

		if (type != NO_INDEX && writer->type_numbers[type] != NO_INDEX)
			record_writer_probe(writer, i);
	}
	vec_for_each(glob, &catalog->allocators)
		string_vec_add(&writer->record->catalog.allocators, *glob);

	free_numbers(&writer->object_numbers);
	free_numbers(&writer->stack_numbers);
	free_numbers(&writer->caller_numbers);
	free(writer->probe_numbers);
	free(writer->type_numbers);
	vec_free(&writer->chosen);
	free(writer);
}
