/* Which calls on a destroyed object are violations, and which are innocent. */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#include "lib/base/vec.h"
#include "tests/unit/history_world.h"

#define A 0x10000
#define B 0x20000

static const struct object *look(struct world *world, enum world_type type, uint64_t pointer)
{
	world_look(world, pointer);

	const struct object *object = world_object(world, type, pointer);

	assert_non_null(object);
	return object;
}

static uint32_t last_flags(const struct object *object)
{
	return object->events.items[object->events.count - 1].flags;
}

static struct frame make_and_destroy(struct world *world, uint64_t pointer)
{
	CALL(world, P_NEW, pointer, SEEN_AT_RETURN, .pc = 1);
	return CALL(world, P_FREE, pointer, .pc = 2);
}

static void violations_are_counted_by_site(void **state)
{
	struct world *world = *state;

	for (uint64_t i = 0; i < 10; i++) {
		make_and_destroy(world, A + i * 64);
		CALL(world, P_USE, A + i * 64, .pc = 7, .depth = 2);
	}
	assert_int_equal(world->violations, 1);
	assert_int_equal(history_violation_count(world->history, 1), 10);

	const struct violation *violation = world_look(world, 0)->violations.items;

	assert_int_equal(violation->event.pointer, A);
	assert_int_equal(world_probe_of(world, &violation->destroy), P_FREE);
	for (int i = 0; i < 1000; i++)
		CALL(world, P_USE, A);
	assert_int_equal(world_look(world, 0)->violations.count, 64);
}

static void a_violation_is_reported_as_it_was(void **state)
{
	struct world *world = *state;
	struct snapshot *snapshot = xnew(struct snapshot);

	make_and_destroy(world, A);
	CALL(world, P_USE, A);
	for (int i = 0; i < 30; i++)
		make_and_destroy(world, A);
	snapshot->outcome = OUTCOME_VIOLATION;
	snapshot->violation_serial = 1;

	const struct record *record = world_collect(world, snapshot);
	uint32_t object = record->violations.items[0].event.object;

	assert_int_not_equal(object, NO_INDEX);
	assert_int_equal(record->objects.items[object].events.count, 3);
	assert_int_equal(record->latest_destroys.count, 0);
}

static void calls_inside_the_destroy_are_nested(void **state)
{
	struct world *world = *state;
	struct frame destroy = make_and_destroy(world, A);

	CALL(world, P_USE, A, .pc = destroy.pc, .extra.same_hit = true);
	CALL(world, P_USE, A, .inside = &destroy);
	CALL(world, P_USE, A, .inside = &destroy, .no_frames = true);
	CALL(world, P_FREE, A, .inside = &destroy);
	CALL(world, P_TERM, A, .pc = destroy.pc);

	const struct object *object = look(world, T_THING, A);

	for (size_t i = 2; i < 7; i++)
		assert_int_equal(object->events.items[i].flags, EVENT_NESTED);
	assert_int_equal(object->destroy, 1);
	assert_int_equal(world->violations, 0);
}

static void the_same_destroy_from_the_same_place_is_a_second(void **state)
{
	struct world *world = *state;

	make_and_destroy(world, A);
	CALL(world, P_FREE, A, .pc = 2);
	assert_int_equal(last_flags(look(world, T_THING, A)), EVENT_STALE);
	assert_int_equal(world->violations, 1);
}

static void the_next_destroy_of_a_loop_shelters_nothing(void **state)
{
	struct world *world = *state;

	CALL(world, P_NEW, B, SEEN_AT_RETURN);
	make_and_destroy(world, A);

	struct frame second = CALL(world, P_FREE, B, .pc = 2);

	CALL(world, P_USE, A, .inside = &second);
	assert_int_equal(world->violations, 1);
}

static void a_use_from_the_destroys_own_site_is_only_suspect(void **state)
{
	struct world *world = *state;

	CALL(world, P_USE, A, .pc = make_and_destroy(world, A).pc);
	assert_int_equal(last_flags(look(world, T_THING, A)), EVENT_STALE);
	assert_int_equal(world->violations, 0);
}

static void a_transfer_shelters_calls_but_not_after_a_destroy(void **state)
{
	struct world *world = *state;

	CALL(world, P_NEW, A, SEEN_AT_RETURN);

	struct frame send = CALL(world, P_SEND, A);

	CALL(world, P_FREE, A, .inside = &send);
	assert_int_equal(last_flags(look(world, T_THING, A)), EVENT_NESTED);
	assert_int_equal(look(world, T_THING, A)->destroy, 2);
	CALL(world, P_USE, A, .inside = &send);
	assert_int_equal(world->violations, 1);
}

static void another_thread_is_innocent_until_the_destroy_has_ended(void **state)
{
	struct world *world = *state;
	struct frame destroy = make_and_destroy(world, A);

	CALL(world, P_USE, A, .tid = 2);
	assert_int_equal(last_flags(look(world, T_THING, A)), EVENT_STALE);
	assert_int_equal(world->violations, 0);
	CALL(world, P_USE, A, .tid = 2, .extra.ended_sp = destroy.sp);
	assert_int_equal(world->violations, 1);
	CALL(world, P_USE, B);
	CALL(world, P_USE, A, .tid = 2);
	assert_int_equal(world->violations, 2);

	make_and_destroy(world, B);
	history_thread_ended(world->history, WORLD_MAIN_TID);
	CALL(world, P_USE, B, .tid = 2);
	assert_int_equal(world->violations, 3);
}

static void an_overwritten_slot_settles_a_doubt_about_nesting(void **state)
{
	struct world *world = *state;
	struct frame destroy = make_and_destroy(world, A);

	CALL(world, P_USE, A, .depth = 5, .no_frames = true);
	assert_int_equal(world->violations, 0);
	CALL(world, P_USE, A, .depth = 5, .no_frames = true, .extra.ended_sp = destroy.sp);
	assert_int_equal(world->violations, 1);
}

static void a_destroy_must_have_succeeded(void **state)
{
	struct world *world = *state;

	CALL(world, P_NEW, A, SEEN_AT_RETURN);
	CALL(world, P_FREE, A, SEEN_PENDING);
	CALL(world, P_USE, A); /* it threw */
	assert_int_equal(world->violations, 0);
	CALL(world, P_NEW, B, SEEN_AT_RETURN);
	CALL(world, P_FREE, B, SEEN_PENDING, .pc = 7);
	CALL(world, P_FREE, B, SEEN_SUCCEEDED, .pc = 7);
	CALL(world, P_USE, B, .tid = 2);
	assert_int_equal(world->violations, 1);
}

static void a_suspended_destroy_shelters_its_calls(void **state)
{
	struct world *world = *state;
	struct frame destroy = make_and_destroy(world, A);

	CALL(world, P_USE, A, .no_frames = true, .extra.return_sp = destroy.sp + (1 << 20));
	CALL(world, P_USE, B, .no_frames = true, .extra.return_sp = destroy.sp + 8192);
	CALL(world, P_USE, A, .tid = 2, .inside = &destroy);
	assert_int_equal(world->violations, 0);
}

static void a_constructor_may_use_its_object_at_an_old_address(void **state)
{
	struct world *world = *state;
	struct frame constructor = { .pc = 7, .sp = make_and_destroy(world, A).sp };

	CALL(world, P_USE, A, .inside = &constructor);
	CALL(world, P_NEW, A, SEEN_AT_RETURN, .pc = 7);
	assert_int_equal(history_violation_count(world->history, 1), 0);
	assert_int_equal(look(world, T_THING, A)->events.count, 2);

	/* This one starts a worker. */
	CALL(world, P_FREE, A);
	CALL(world, P_USE, B);

	uint64_t entered_ns = world->now_ns + 1;

	CALL(world, P_USE, A, .tid = 2);
	CALL(world, P_NEW, A, SEEN_AT_RETURN, .extra.entered_ns = entered_ns);

	const struct record *record = world_look(world, A);
	const struct event *worker = &record->threads.items[1].calls.items[0].event;

	assert_int_equal(record->violations.count, 0);
	assert_int_equal(worker->flags, 0);
	assert_int_equal(record->objects.items[worker->object].generation, 3);
}

static void a_constructor_may_give_up_and_destroy_its_object(void **state)
{
	struct world *world = *state;
	struct frame constructor = { .pc = 7, .sp = make_and_destroy(world, A).sp };

	CALL(world, P_FREE, A, .inside = &constructor);
	CALL(world, P_NEW, 0, SEEN_AT_RETURN, .pc = 7);
	assert_int_equal(look(world, T_THING, A)->generation, 2);
	assert_int_equal(world->snapshot->record.violations.count, 0);
}

static void a_later_create_does_not_excuse_a_stale_call(void **state)
{
	struct world *world = *state;

	for (int i = 0; i < 3; i++) {
		make_and_destroy(world, A);
		CALL(world, P_USE, A, .pc = 7, .depth = 1);
	}
	assert_int_equal(history_violation_count(world->history, 1), 3);
}

static void a_gap_on_creates_may_hide_a_new_object(void **state)
{
	struct world *world = *state;

	make_and_destroy(world, A);
	history_add_gap(world->history, (struct gap){ GAP_THROTTLED, P_NEW, world->now_ns, 0, 0 });
	history_end_gap(world->history, GAP_THROTTLED, P_NEW, world->now_ns + 1);
	CALL(world, P_USE, A);
	assert_int_equal(look(world, T_THING, A)->generation, 2);
	assert_int_equal(look(world, T_THING, A)->create, NO_INDEX);

	/* Neither that gap nor one on uses matters here. */
	make_and_destroy(world, B);
	history_add_gap(world->history, (struct gap){ GAP_THROTTLED, P_USE, world->now_ns, 0, 0 });
	CALL(world, P_USE, B);
	assert_int_equal(history_violation_count(world->history, 1), 1);
	history_add_gap(world->history,
			(struct gap){ GAP_LOST, NO_INDEX, world->now_ns - 5, world->now_ns, 3 });
	assert_int_equal(history_violation_count(world->history, 1), 0);
}

static void unseen_creators_silence_violations(void **state)
{
	struct world *world = *state;

	CALL(world, P_ORPHAN_FREE, B);
	CALL(world, P_ORPHAN_FREE, B);
	assert_int_equal(last_flags(look(world, T_ORPHAN, B)), EVENT_STALE);

	uint64_t second_ns = world->now_ns;

	CALL(world, P_ORPHAN_USE, B);

	const struct object *object = look(world, T_ORPHAN, B);

	assert_int_equal(object->generation, 2);
	assert_int_equal(object->events.items[object->destroy].time_ns, second_ns);

	CALL(world, P_FREE, B);
	make_and_destroy(world, A);
	CALL(world, P_USE, A);
	assert_int_equal(world->violations, 0);
}

static void a_count_of_zero_accuses_only_without_a_destroy_probe(void **state)
{
	struct world *world = *state;

	CALL(world, P_SHARED_NEW, A, SEEN_AT_RETURN);
	CALL(world, P_SHARED_UNREF, A);
	CALL(world, P_SHARED_USE, A);
	assert_int_equal(world->violations, 0);

	CALL(world, P_COUNTED_NEW, B, SEEN_AT_RETURN);
	CALL(world, P_COUNTED_REF, B);

	/* The first to enter an unref is the one that finalises. */
	struct frame slow = CALL(world, P_COUNTED_UNREF, B);

	CALL(world, P_COUNTED_UNREF, B, .tid = 2);
	history_thread_ended(world->history, 2);
	CALL(world, P_COUNTED_USE, B, .inside = &slow);
	assert_int_equal(world->violations, 0);
	CALL(world, P_COUNTED_USE, B);
	assert_int_equal(world->violations, 1);
}

static void freeing_raw_memory_again_is_only_suspect(void **state)
{
	struct world *world = *state;

	CALL(world, P_MALLOC, A, SEEN_AT_RETURN);
	CALL(world, P_BLOCK_FREE, A);
	CALL(world, P_BLOCK_FREE, A);
	assert_int_equal(last_flags(look(world, T_BLOCK, A)), EVENT_STALE);
	assert_int_equal(world->violations, 0);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		WORLD_TEST(violations_are_counted_by_site),
		WORLD_TEST(a_violation_is_reported_as_it_was),
		WORLD_TEST(calls_inside_the_destroy_are_nested),
		WORLD_TEST(the_same_destroy_from_the_same_place_is_a_second),
		WORLD_TEST(the_next_destroy_of_a_loop_shelters_nothing),
		WORLD_TEST(a_use_from_the_destroys_own_site_is_only_suspect),
		WORLD_TEST(a_transfer_shelters_calls_but_not_after_a_destroy),
		WORLD_TEST(another_thread_is_innocent_until_the_destroy_has_ended),
		WORLD_TEST(an_overwritten_slot_settles_a_doubt_about_nesting),
		WORLD_TEST(a_destroy_must_have_succeeded),
		WORLD_TEST(a_suspended_destroy_shelters_its_calls),
		WORLD_TEST(a_constructor_may_use_its_object_at_an_old_address),
		WORLD_TEST(a_constructor_may_give_up_and_destroy_its_object),
		WORLD_TEST(a_later_create_does_not_excuse_a_stale_call),
		WORLD_TEST(a_gap_on_creates_may_hide_a_new_object),
		WORLD_TEST(unseen_creators_silence_violations),
		WORLD_TEST(a_count_of_zero_accuses_only_without_a_destroy_probe),
		WORLD_TEST(freeing_raw_memory_again_is_only_suspect),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
