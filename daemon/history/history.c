/* The pool and its histories: their beginnings and ends, and the cap that they share. */
#include <sys/param.h>
#include <utlist.h>

#include "daemon/history/state.h"
#include "lib/base/vec.h"

/* Fractions of the cap. Objects get whatever these leave. */
#define THREADS_SHARE 4
#define REGISTRATIONS_SHARE 8
#define FRAGMENTATION_SHARE 16 /* never used: it stands for the holes between chunks */

#define VICTIM_MIN_TURNS 16

struct history_pool *history_pool_new(const struct catalog *catalog, struct history_limits limits)
{
	struct account account = { 0 };
	struct history_pool *pool = account_alloc(&account, sizeof(*pool));

	pool->catalog = catalog;
	pool->limits = limits;
	pool->account = account;
	pool->thread_account.parent = &pool->account;
	pool->registration_account.parent = &pool->account;
	pool->stacks.account = &pool->account;
	return pool;
}

void history_pool_set_limits(struct history_pool *pool, struct history_limits limits)
{
	pool->limits = limits;
	history_pool_trim(pool);
}

struct history_usage history_usage(const struct history *history)
{
	return (struct history_usage){
		.bytes = history->account.bytes + history->thread_account.bytes,
		.objects = history->objects.count,
		.evicted = history->objects.evicted.count,
	};
}

struct history_usage history_pool_usage(const struct history_pool *pool)
{
	struct history_usage usage = { pool->account.bytes, .evicted = pool->evicted_from_freed };

	for (const struct history *history = pool->histories; history; history = history->next) {
		usage.objects += history->objects.count;
		usage.evicted += history->objects.evicted.count;
	}
	return usage;
}

void history_pool_free(struct history_pool *pool)
{
	if (!pool)
		return;
	/* The newest has no heir. */
	while (pool->histories)
		history_free(pool->histories->prev);
	free(pool);
}

static size_t evictable(const struct history *history, bool threads)
{
	return threads ? history->threads.table.count : history->objects.places.count;
}

/*
 * The largest history pays, so that one process cannot blind the others. It pays for several turns,
 * which keeps the cost of finding it constant.
 */
static struct history *choose_victim(struct history_pool *pool, bool threads)
{
	if (!pool->victim || !pool->victim_turns || !evictable(pool->victim, threads)) {
		pool->victim = pool->histories;
		pool->victim_turns = MAX(pool->history_count / 4, VICTIM_MIN_TURNS);
		for (struct history *other = pool->histories; other; other = other->next)
			if (evictable(other, threads) > evictable(pool->victim, threads))
				pool->victim = other;
	}
	pool->victim_turns--;
	return pool->victim;
}

static bool evict_thread(struct history_pool *pool)
{
	struct history *victim = choose_victim(pool, true);

	if (!victim || !threads_evict(&victim->threads, pool->now_ns))
		return false;
	gaps_add(&victim->gaps, &victim->account,
		 (struct gap){ GAP_EVICTED, NO_INDEX, pool->now_ns, pool->now_ns, 1 });
	return true;
}

static bool evict_place(struct history_pool *pool)
{
	struct history *victim = choose_victim(pool, false);

	return victim && objects_evict(&victim->objects, pool->now_ns);
}

void history_pool_trim(struct history_pool *pool)
{
	uint64_t cap = pool->limits.max_bytes;

	while (pool->account.bytes > cap - cap / FRAGMENTATION_SHARE) {
		if (pool->thread_account.bytes > cap / THREADS_SHARE && evict_thread(pool))
			continue;
		if (!evict_place(pool))
			return;
	}
}

struct history *history_new(struct history_pool *pool)
{
	struct account account = { .parent = &pool->account };
	struct history *history = account_alloc(&account, sizeof(*history));

	history->pool = pool;
	history->account = account;
	history->context = (struct log_context){ pool->catalog, &pool->stacks, &history->account };
	history->objects.context = &history->context;
	history->thread_account.parent = &pool->thread_account;
	history->thread_context = history->context;
	history->thread_context.account = &history->thread_account;
	history->threads.context = &history->thread_context;
	DL_APPEND(pool->histories, history);
	pool->history_count++;
	history_pool_trim(pool);
	return history;
}

struct history *history_fork(struct history *parent, uint32_t parent_tid, uint32_t child_tid,
			     uint64_t time_ns)
{
	struct history *child = history_new(parent->pool);

	child->forked_ns = time_ns;
	objects_fork(&child->objects, &parent->objects);
	threads_inherit(&child->threads, child_tid, &parent->threads, parent_tid);
	gaps_inherit(&child->gaps, &child->account, &parent->gaps, time_ns);
	vec_for_each(type, &parent->types)
		*account_push(&child->account, &child->types) = *type;
	child->phases = event_log_copy(&parent->phases, &child->context);
	child->destroys = event_log_copy(&parent->destroys, &child->context);
	child->registrations = parent->registrations;
	if (child->registrations)
		child->registrations->refs++;
	history_pool_trim(child->pool);
	return child;
}

static void release_registrations(struct history_pool *pool, struct registration *newest)
{
	while (newest && --newest->refs == 0) {
		struct registration *earlier = newest->earlier;

		account_free(&pool->registration_account, newest, sizeof(*newest));
		newest = earlier;
	}
}

/* With one heir, a freed history merges into it: a line of processes does not become a chain. */
static bool can_dissolve(const struct history *history)
{
	return history && history->freed &&
	       (!history->objects.heirs || !history->objects.heirs->next);
}

static void dissolve(struct history *history)
{
	struct history_pool *pool = history->pool;

	if (!history->objects.heirs)
		pool->evicted_from_freed += history->objects.evicted.count;
	objects_free(&history->objects);
	DL_DELETE(pool->histories, history);
	pool->history_count--;
	if (pool->victim == history)
		pool->victim = NULL;
	account_free(&pool->account, history, sizeof(*history));
}

void history_free(struct history *history)
{
	if (!history)
		return;

	struct history_pool *pool = history->pool;

	threads_free(&history->threads);
	violations_free(&history->violations, &history->context);
	account_free_vec(&history->account, &history->gaps);
	account_free_vec(&history->account, &history->types);
	event_log_free(&history->phases, &history->context);
	event_log_free(&history->destroys, &history->context);
	release_registrations(pool, TAKE(history->registrations));
	history->freed = true;
	while (can_dissolve(history)) {
		struct history *parent = (struct history *)history->objects.parent;

		dissolve(history);
		history = parent;
	}
	history_pool_trim(pool);
}

struct type_state *history_type_state(struct history *history, uint32_t type)
{
	while (history->types.count <= type)
		*account_push(&history->account, &history->types) = (struct type_state){ 0 };
	return &history->types.items[type];
}

void history_register_exit_handler(struct history *history, const struct observation *observation)
{
	struct history_pool *pool = history->pool;
	struct registration *earlier = history->registrations;
	uint32_t position = earlier ? earlier->position + 1 : 1;
	uint64_t time_ns = observation->time_ns;

	if (position > HISTORY_MAX_EXIT_HANDLERS ||
	    pool->registration_account.bytes > pool->limits.max_bytes / REGISTRATIONS_SHARE) {
		gaps_add(&history->gaps, &history->account,
			 (struct gap){ GAP_EVICTED, observation->probe, time_ns, time_ns, 1 });
		return;
	}
	history->registrations = account_alloc(&pool->registration_account, sizeof(*earlier));
	*history->registrations = (struct registration){
		.earlier = earlier,
		.refs = 1,
		.position = position,
		.probe = observation->probe,
		.tid = observation->tid,
		.function = observation->fields[0],
		.pointer = observation->pointer,
		.caller = observation->return_address,
		.time_ns = time_ns,
	};
}

void history_thread_ended(struct history *history, uint32_t tid)
{
	threads_remove(&history->threads, tid);
}

void history_add_gap(struct history *history, struct gap gap)
{
	gaps_add(&history->gaps, &history->account, gap);
	/* A loss is noticed only after the events around it. */
	violations_excuse(&history->violations, history->context.catalog, &gap);
	history_pool_trim(history->pool);
}

void history_end_gap(struct history *history, enum gap_kind kind, uint32_t probe, uint64_t time_ns)
{
	gaps_end(&history->gaps, kind, probe, time_ns);
}

uint64_t history_violation_count(const struct history *history, uint32_t serial)
{
	return violations_count(&history->violations, serial);
}
