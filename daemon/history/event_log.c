#include "daemon/history/event_log.h"

#include <sys/param.h>

#include "lib/base/vec.h"

/* A field with named values is a state or a status, so each value is worth an entry. */
static bool same_states(const struct probe *probe, const struct entry *a, const struct entry *b)
{
	for (size_t i = 0; i < probe->fields.count; i++)
		if (probe->fields.items[i].names.count && a->fields[i] != b->fields[i])
			return false;
	return true;
}

static inline bool alike(const struct log_context *context, const struct entry *a,
			 const struct entry *b)
{
	return a->caller == b->caller && a->object.id == b->object.id && a->tid == b->tid &&
	       a->probe == b->probe && a->flags == b->flags && a->stack == b->stack &&
	       a->object.pointer == b->object.pointer && a->known_fields == b->known_fields &&
	       (!a->known_fields || same_states(&context->catalog->probes.items[a->probe], a, b));
}

/* Run numbers wrap. */
static bool run_before(uint32_t a, uint32_t b)
{
	return (int32_t)(a - b) < 0;
}

static bool older(const struct entry *a, const struct entry *b)
{
	return a->time_ns != b->time_ns ? a->time_ns < b->time_ns : run_before(a->run, b->run);
}

/* A barrier folds only into its own repetition, with nothing between the two. */
static struct entry *find_repeated(const struct event_log *log, const struct log_context *context,
				   const struct entry *entry, uint32_t run)
{
	struct entry *previous = NULL;

	vec_for_each(other, log)
		if (run_before(other->run, run) &&
		    (!previous || run_before(previous->run, other->run)))
			previous = other;
	return previous && alike(context, previous, entry) ? previous : NULL;
}

static struct entry *find_like(const struct event_log *log, const struct log_context *context,
			       const struct entry *entry, uint32_t run)
{
	if (entry->flags & EVENT_PENDING)
		return NULL;
	if (entry->flags & ENTRY_BARRIER)
		return find_repeated(log, context, entry, run);
	for (uint32_t i = 0, at = log->latest; i < log->count; i++, at++) {
		if (at >= log->count)
			at = 0;

		struct entry *other = &log->items[at];

		if (other->run == run && other != entry && alike(context, other, entry))
			return other;
	}
	return NULL;
}

static void fold(struct entry *into, const struct entry *entry)
{
	into->count += entry->count;
	into->pins |= entry->pins;
	into->first_ns = MIN(into->first_ns, entry->first_ns);
	if (entry->time_ns >= into->time_ns) {
		into->time_ns = entry->time_ns;
		memcpy(into->fields, entry->fields, sizeof(into->fields));
	}
}

static void take_pins(struct event_log *log, const struct entry *taker)
{
	vec_for_each(other, log)
		if (other != taker &&
		    (!(taker->flags & EVENT_PENDING) || (other->flags & EVENT_PENDING)))
			other->pins &= ~taker->pins;
}

static bool drop_oldest(struct event_log *log, const struct log_context *context)
{
	struct entry *oldest = NULL;

	vec_for_each(entry, log)
		if (!entry->pins && (!oldest || older(entry, oldest)))
			oldest = entry;
	if (!oldest)
		return false;
	log->dropped += oldest->count;
	event_log_remove(log, context, oldest);
	return true;
}

static struct entry *make_room(struct event_log *log, const struct log_context *context,
			       uint32_t limit)
{
	while (log->count >= limit && drop_oldest(log, context))
		continue;
	if (log->count == log->capacity) {
		/* Most objects see two or three events, so begin exactly. */
		uint32_t wanted = log->count < 4 ? log->count + 1 : 2 * log->count;
		uint32_t capacity = MAX(MIN(wanted, limit), log->count + 1);

		log->items = account_resize(context->account, log->items,
					    log->capacity * sizeof(*log->items),
					    capacity * sizeof(*log->items));
		log->capacity = capacity;
	}
	return &log->items[log->count++];
}

void event_log_add(struct event_log *log, const struct log_context *context,
		   const struct entry *entry, uint32_t limit)
{
	bool barrier = entry->flags & ENTRY_BARRIER;
	uint32_t run = log->run + barrier;
	struct entry *slot = find_like(log, context, entry, run);

	if (entry->pins)
		take_pins(log, entry);
	if (slot) {
		fold(slot, entry);
	} else {
		stack_hold(entry->stack);
		slot = make_room(log, context, limit);
		*slot = *entry;
		slot->run = run;
		log->run = run + barrier;
	}
	log->latest = slot - log->items;
}

void event_log_settle(struct event_log *log, const struct log_context *context, struct entry *entry,
		      bool succeeded)
{
	entry->flags &= ~EVENT_PENDING;
	if (!succeeded) {
		entry->flags = (entry->flags | EVENT_FAILED) & ~(EVENT_INFERRED | EVENT_DEFERRED);
		entry->pins = 0;
	}
	if (entry->pins)
		take_pins(log, entry);

	struct entry *like = find_like(log, context, entry, entry->run);

	if (like) {
		fold(like, entry);
		event_log_remove(log, context, entry);
	}
}

struct entry *event_log_find(const struct event_log *log, const struct entry *event)
{
	vec_for_each(entry, log)
		if (entry->time_ns == event->time_ns && entry->probe == event->probe &&
		    entry->tid == event->tid && entry->object.pointer == event->object.pointer)
			return entry;
	return NULL;
}

struct entry *event_log_pinned(const struct event_log *log, enum pin pin)
{
	struct entry *latest = NULL;

	vec_for_each(entry, log)
		if ((entry->pins & pin) && (!latest || older(latest, entry)))
			latest = entry;
	return latest;
}

void event_log_remove(struct event_log *log, const struct log_context *context, struct entry *entry)
{
	stack_release(context->stacks, entry->stack);
	*entry = log->items[--log->count];
}

static int compare_entries(const void *a, const void *b)
{
	return older(b, a) - older(a, b);
}

void event_log_sort(struct event_log *log)
{
	vec_sort(log, compare_entries);
}

struct event_log event_log_copy(const struct event_log *log, const struct log_context *context)
{
	struct event_log copy = *log;
	size_t bytes = log->count * sizeof(*log->items);

	copy.capacity = log->count;
	copy.items =
		bytes ? memcpy(account_alloc(context->account, bytes), log->items, bytes) : NULL;
	vec_for_each(entry, log)
		stack_hold(entry->stack);
	return copy;
}

void event_log_free(struct event_log *log, const struct log_context *context)
{
	vec_for_each(entry, log)
		stack_release(context->stacks, entry->stack);
	account_free(context->account, log->items, log->capacity * sizeof(*log->items));
	*log = (struct event_log){ 0 };
}
