#include "daemon/history/event_log.h"

#include <string.h>
#include <sys/param.h>
#include <utlist.h>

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

/* A thread's uses of an object keep their order: one of another kind ends its run. */
static bool ends_run(const struct log_context *context, const struct entry *other,
		     const struct entry *entry)
{
	const struct probe *probes = context->catalog->probes.items;

	return other->tid == entry->tid && other->object.id == entry->object.id &&
	       probes[other->probe].kind == EVENT_USE && probes[entry->probe].kind == EVENT_USE;
}

/* Searches back from `from`. A barrier folds only into its own repetition, just before it. */
static struct entry *find_like(const struct event_log *log, const struct log_context *context,
			       const struct entry *entry, struct entry *from)
{
	if (entry->flags & EVENT_PENDING)
		return NULL;
	for (struct entry *other = from; other; other = other->prev) {
		if (alike(context, other, entry))
			return other;
		if (((other->flags | entry->flags) & ENTRY_BARRIER) || other == log->first ||
		    ends_run(context, other, entry))
			break;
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
	event_log_for_each(other, log)
		if (other != taker &&
		    (!(taker->flags & EVENT_PENDING) || (other->flags & EVENT_PENDING)))
			other->pins &= ~taker->pins;
}

static void unlink_entry(struct event_log *log, struct entry *entry)
{
	DL_DELETE(log->first, entry);
	log->count--;
}

static void append(struct event_log *log, struct entry *entry)
{
	DL_APPEND(log->first, entry);
	log->count++;
}

/* Returns an unlinked entry. It drops more than one only if the limit has been lowered. */
static struct entry *make_room(struct event_log *log, const struct log_context *context,
			       uint32_t limit)
{
	event_log_for_each(oldest, log) {
		if (log->count < limit)
			break;
		if (oldest->pins)
			continue;
		log->dropped += oldest->count;
		if (log->count == limit) {
			stack_release(context->stacks, oldest->stack);
			unlink_entry(log, oldest);
			return oldest;
		}
		event_log_remove(log, context, oldest);
	}
	return account_alloc(context->account, sizeof(struct entry));
}

void event_log_add(struct event_log *log, const struct log_context *context,
		   const struct entry *entry, uint32_t limit)
{
	struct entry *slot = log->first ? find_like(log, context, entry, log->first->prev) : NULL;

	if (entry->pins)
		take_pins(log, entry);
	if (slot) {
		fold(slot, entry);
		if (!slot->next)
			return;
		unlink_entry(log, slot);
	} else {
		stack_hold(entry->stack);
		slot = make_room(log, context, limit);
		*slot = *entry;
	}
	append(log, slot);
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

	struct entry *like =
		entry == log->first ? NULL : find_like(log, context, entry, entry->prev);

	if (like) {
		fold(entry, like);
		event_log_remove(log, context, like);
	}
}

struct entry *event_log_find(const struct event_log *log, const struct entry *event)
{
	for (struct entry *entry = log->first ? log->first->prev : NULL; entry;
	     entry = entry == log->first ? NULL : entry->prev)
		if (entry->time_ns == event->time_ns && entry->probe == event->probe &&
		    entry->tid == event->tid && entry->object.pointer == event->object.pointer)
			return entry;
	return NULL;
}

struct entry *event_log_pinned(const struct event_log *log, enum pin pin)
{
	struct entry *latest = NULL;

	event_log_for_each(entry, log)
		if ((entry->pins & pin) && (!latest || latest->time_ns <= entry->time_ns))
			latest = entry;
	return latest;
}

void event_log_remove(struct event_log *log, const struct log_context *context, struct entry *entry)
{
	stack_release(context->stacks, entry->stack);
	unlink_entry(log, entry);
	account_free(context->account, entry, sizeof(*entry));
}

static int compare_times(const struct entry *a, const struct entry *b)
{
	return (a->time_ns > b->time_ns) - (a->time_ns < b->time_ns);
}

void event_log_sort(struct event_log *log)
{
	DL_SORT(log->first, compare_times);
}

struct event_log event_log_copy(const struct event_log *log, const struct log_context *context)
{
	struct event_log copy = { .dropped = log->dropped };

	event_log_for_each(entry, log) {
		struct entry *twin = account_alloc(context->account, sizeof(*twin));

		*twin = *entry;
		stack_hold(twin->stack);
		append(&copy, twin);
	}
	return copy;
}

void event_log_free(struct event_log *log, const struct log_context *context)
{
	event_log_for_each(entry, log)
		event_log_remove(log, context, entry);
}
