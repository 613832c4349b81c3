/* The cap, forks, gaps, and what a snapshot keeps. */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#include "lib/base/vec.h"
#include "tests/unit/history_world.h"

#define A 0x10000
#define MANY 0x1000000
#define CAP (1 << 20)

static void churn(struct world *world, uint64_t count, bool destroy)
{
	for (uint64_t i = 0; i < count; i++) {
		CALL(world, P_NEW, MANY + i * 64, SEEN_AT_RETURN);
		if (destroy)
			CALL(world, P_FREE, MANY + i * 64);
		assert_in_range(history_pool_usage(world->pool).bytes, 0, CAP);
	}
}

static bool knows(struct world *world, uint64_t pointer)
{
	world_look(world, pointer);
	return world_object(world, T_THING, pointer);
}

static void the_dead_are_evicted_before_the_living_and_their_parents(void **state)
{
	struct world *world = *state;

	CALL(world, P_NEW, A, SEEN_AT_RETURN);
	CALL(world, P_NEW, A + 64, SEEN_AT_RETURN, .extra.parent = A);
	CALL(world, P_FREE, A);
	churn(world, 10000, true);
	assert_true(knows(world, A + 64));
	assert_int_not_equal(world_object(world, T_THING, A + 64)->parent, NO_INDEX);
	assert_false(knows(world, MANY));

	const struct gap *gap = world->snapshot->record.gaps.items;
	struct history_usage usage = history_usage(world->history);

	assert_int_equal(gap->kind, GAP_EVICTED);
	assert_int_equal(gap->count, usage.evicted);
	assert_int_equal(usage.objects + usage.evicted, 10002);
}

static void a_leak_blinds_neither_its_own_process_nor_another(void **state)
{
	struct world *world = *state;
	struct history *quiet = world->history;

	CALL(world, P_NEW, A, SEEN_AT_RETURN);
	world->history = history_new(world->pool);
	churn(world, 5000, false);
	CALL(world, P_NEW, A, SEEN_AT_RETURN);
	CALL(world, P_FREE, A);
	churn(world, 100, false);
	CALL(world, P_USE, A);
	assert_int_equal(world->violations, 1);
	assert_int_equal(history_usage(quiet).evicted, 0);
}

static void threads_and_exit_handlers_keep_to_the_cap(void **state)
{
	struct world *world = *state;

	for (uint32_t i = 0; i < 20000; i++) {
		CALL(world, P_USE, A, .tid = 2 + i);
		CALL(world, P_AT_EXIT, A, .no_frames = true);
	}
	assert_in_range(history_pool_usage(world->pool).bytes, 0, CAP);
	history_pool_set_limits(world->pool, (struct history_limits){ 8, CAP / 2 });
	assert_in_range(history_pool_usage(world->pool).bytes, 0, CAP / 2);
	assert_int_not_equal(world_look(world, 0)->gaps.count, 0);
}

static void a_fork_copies_no_object(void **state)
{
	struct world *world = *state;
	struct history *parent = world->history;

	churn(world, 1500, false);
	CALL(world, P_FREE, MANY);

	uint64_t bytes = history_pool_usage(world->pool).bytes;

	world->history = history_fork(parent, WORLD_MAIN_TID, 2, world->now_ns);
	assert_in_range(history_pool_usage(world->pool).bytes - bytes, 0, 8192);

	const struct record *record = world_look(world, MANY);

	assert_int_equal(record->threads.items[0].tid, 2);
	assert_int_equal(record->threads.items[0].calls.items[0].event.flags, EVENT_INHERITED);
	assert_int_equal(record->census.items[0].live, 1499);
	history_free(world->history);
	assert_int_equal(history_pool_usage(world->pool).bytes, bytes);
	assert_int_equal(history_usage(parent).evicted, 0);
}

static void an_evicted_object_does_not_fall_back_to_its_inherited_state(void **state)
{
	struct world *world = *state;

	CALL(world, P_NEW, A, SEEN_AT_RETURN);
	CALL(world, P_FREE, A);
	world->history = history_fork(world->history, WORLD_MAIN_TID, 2, world->now_ns);
	CALL(world, P_NEW, A, SEEN_AT_RETURN);
	churn(world, 5000, false);
	CALL(world, P_USE, A);
	assert_int_equal(world->violations, 0);
}

static void a_line_of_forks_leaves_nothing_behind(void **state)
{
	struct world *world = *state;

	churn(world, 10, true);
	for (int i = 0; i < 2000; i++) {
		struct history *parent = world->history;

		world->history =
			history_fork(parent, WORLD_MAIN_TID, WORLD_MAIN_TID, world->now_ns);
		history_free(parent);
	}
	assert_in_range(history_pool_usage(world->pool).bytes, 0, 20000);
	assert_true(knows(world, MANY));
}

static void merged_gaps_still_cover_every_one(void **state)
{
	struct world *world = *state;

	for (uint64_t i = 1; i <= 3000; i++)
		history_add_gap(world->history, (struct gap){ GAP_LOST + i % 2, i / 2 % P_COUNT,
							      i * 10, i * 10 + 3, 2 });

	const struct record *record = world_look(world, 0);
	uint64_t total = 0;

	assert_in_range(record->gaps.count, 1, 2 * 4 * P_COUNT);
	for (uint64_t i = 1; i <= 3000; i++) {
		bool covered = false;

		vec_for_each(gap, &record->gaps)
			covered |= gap->kind == GAP_LOST + i % 2 && gap->from_ns <= i * 10 &&
				   gap->to_ns >= i * 10 + 3 &&
				   world_probe_of(world, &(struct event){ .probe = gap->probe }) ==
					   i / 2 % P_COUNT;
		assert_true(covered);
	}
	vec_for_each(gap, &record->gaps)
		total += gap->count;
	assert_int_equal(total, 6000);
}

static void exit_handlers_appear_once_exit_has_begun(void **state)
{
	struct world *world = *state;

	for (uint64_t i = 0; i < 1000; i++)
		CALL(world, P_AT_EXIT, A + i,
		     .extra = { .known_fields = 1, .fields = { 500 + i } });
	assert_int_equal(world_look(world, 0)->exit_handlers.count, 0);
	world->history = history_fork(world->history, WORLD_MAIN_TID, 2, world->now_ns);
	CALL(world, P_EXIT, .tid = 2);

	const struct record *record = world_look(world, 0);

	assert_int_equal(record->exit_handlers.count, 1000);
	assert_int_equal(record->exit_handlers.items[7].function, 507);
	assert_int_equal(record->exit_handlers.items[7].event.pointer, A + 7);
	assert_int_equal(record->phases.count, 1);
}

static struct memory words_at(uint64_t address, const uint64_t *words, size_t count)
{
	return (struct memory){ address, count * 8, xmemdup(words, count * 8) };
}

static void a_snapshot_keeps_what_its_words_point_into(void **state)
{
	struct world *world = *state;
	struct snapshot *snapshot = xnew(struct snapshot);
	struct thread *thread = vec_push(&snapshot->threads);

	for (uint64_t i = 0; i < 8; i++)
		CALL(world, P_NEW, A + i * 256, SEEN_AT_RETURN, .extra.size = 128);
	CALL(world, P_POST, 77, .extra.queue = A + 5 * 256);
	CALL(world, P_FLUSH, A + 5 * 256);
	history_thread_ended(world->history, WORLD_MAIN_TID);

	snapshot->host.cpu = CPU_ARM64;
	snapshot->fault = (struct fault){ .signal = 11, .has_address = true, .address = A + 8 };
	thread->regs =
		(struct regs){ .known = 1, .value = { 0xb4ULL << 56 | (A + 256), A + 1536 } };
	thread->stack = words_at(0x7000, (uint64_t[]){ A + 512 + 127, A + 768 + 128 }, 2);
	*vec_push(&snapshot->memory) = words_at(0x9000, (uint64_t[]){ A + 1024 }, 1);

	const struct record *record = world_collect(world, snapshot);

	for (uint64_t i = 0; i < 8; i++)
		assert_int_equal(!!world_object(world, T_THING, A + i * 256), 0x37 >> i & 1);
	assert_non_null(world_object(world, T_REQUEST, 77));
	assert_int_equal(record->catalog.types.count, 2);
	assert_int_equal(record->catalog.probes.count, P_FLUSH + 1 + 2);
}

static void a_snapshot_of_a_large_process_is_small(void **state)
{
	struct world *world = *state;
	struct snapshot *snapshot = xnew(struct snapshot);
	struct thread *thread = vec_push(&snapshot->threads);
	uint64_t words[4096];

	history_pool_set_limits(world->pool, (struct history_limits){ 32, 64 << 20 });
	for (uint32_t i = 0; i < ARRAY_SIZE(words); i++) {
		words[i] = MANY + i * 64;
		for (int use = 0; use < 10; use++)
			CALL(world, P_USE, words[i], .tid = 2 + i % 1000);
	}
	snapshot->outcome = OUTCOME_SNAPSHOT;
	thread->regs = (struct regs){ .known = 1, .value = { MANY } };
	thread->stack = words_at(0x7000, words, ARRAY_SIZE(words));
	assert_in_range(world_collect(world, snapshot)->objects.count, 100, 768);
	assert_non_null(world_object(world, T_THING, MANY));
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		WORLD_TEST(the_dead_are_evicted_before_the_living_and_their_parents),
		WORLD_TEST(a_leak_blinds_neither_its_own_process_nor_another),
		WORLD_TEST(threads_and_exit_handlers_keep_to_the_cap),
		WORLD_TEST(a_fork_copies_no_object),
		WORLD_TEST(an_evicted_object_does_not_fall_back_to_its_inherited_state),
		WORLD_TEST(a_line_of_forks_leaves_nothing_behind),
		WORLD_TEST(merged_gaps_still_cover_every_one),
		WORLD_TEST(exit_handlers_appear_once_exit_has_begun),
		WORLD_TEST(a_snapshot_keeps_what_its_words_point_into),
		WORLD_TEST(a_snapshot_of_a_large_process_is_small),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
