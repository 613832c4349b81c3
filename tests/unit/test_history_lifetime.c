/* What events do to objects: logs, generations, counts, parents and requests. */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#include "lib/base/vec.h"
#include "tests/unit/history_world.h"

#define A 0x10000
#define B 0x20000
#define C 0x30000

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

static void uses_never_evict_the_lifetime(void **state)
{
	struct world *world = *state;

	CALL(world, P_NEW, A, SEEN_AT_RETURN, .depth = 3);
	CALL(world, P_SEND, A);
	CALL(world, P_FLUSH, A);
	CALL(world, P_FREE, A);
	for (int i = 0; i < 100; i++)
		CALL(world, P_USE, A);

	const struct object *object = look(world, T_THING, A);
	const struct record *record = &world->snapshot->record;

	assert_int_equal(object->events.count, 8);
	assert_int_equal(object->dropped_events, 96);
	assert_int_equal(object->create, 0);
	assert_int_equal(object->transfer, 1);
	assert_int_equal(object->flush, 2);
	assert_int_equal(object->destroy, 3);
	assert_int_equal(record->stacks.items[object->events.items[0].stack].pcs.count, 5);
	assert_int_equal(object->events.items[7].time_ns, world->now_ns);
}

static void threads_taking_turns_fold_without_allocating(void **state)
{
	struct world *world = *state;
	uint64_t bytes = 0;

	CALL(world, P_NEW, A, SEEN_AT_RETURN);
	CALL(world, P_OTHER_USE, A);
	for (uint32_t i = 0; i < 3000; i++) {
		CALL(world, P_USE, A, .tid = 2 + i % 3, .pc = 7);
		if (i == 5)
			bytes = history_pool_usage(world->pool).bytes;
	}
	assert_int_equal(history_pool_usage(world->pool).bytes, bytes);

	const struct object *object = look(world, T_THING, A);
	const struct event *use = &object->events.items[4];

	assert_int_equal(object->events.count, 5);
	assert_int_equal(use->count, 1000);
	assert_int_equal(use->time_ns - use->first_ns, 999 * 30);
	assert_int_equal(world->snapshot->record.stacks.items[use->stack].pcs.count, 1);
}

static void one_threads_uses_keep_their_order(void **state)
{
	struct world *world = *state;

	CALL(world, P_USE, A, .pc = 7);
	CALL(world, P_USE, A, .pc = 7);
	CALL(world, P_OTHER_USE, A, .pc = 8);
	CALL(world, P_USE, A, .pc = 7);

	const struct object *object = look(world, T_THING, A);

	assert_int_equal(object->events.count, 3);
	assert_int_equal(object->events.items[0].count, 2);
	assert_int_equal(world_probe_of(world, &object->events.items[1]), P_OTHER_USE);
	assert_int_equal(object->events.items[2].count, 1);
}

static void nothing_folds_across_a_change_of_state(void **state)
{
	struct world *world = *state;
	struct observation ready = { .known_fields = 1, .fields = { 1 } };
	struct observation broken = { .known_fields = 1, .fields = { 2 } };

	CALL(world, P_USE, A, .pc = 7);
	CALL(world, P_SEND, A);
	CALL(world, P_USE, A, .pc = 7);
	CALL(world, P_OTHER_USE, A, .pc = 8, .extra = ready);
	CALL(world, P_OTHER_USE, A, .pc = 8, .extra = broken);
	assert_int_equal(look(world, T_THING, A)->events.count, 5);
}

static void a_reused_address_keeps_three_generations(void **state)
{
	struct world *world = *state;

	for (int i = 0; i < 5; i++) {
		CALL(world, P_NEW, A, SEEN_AT_RETURN, .pc = 7);
		CALL(world, P_FREE, A, .pc = 8);
	}
	assert_int_equal(look(world, T_THING, A)->generation, 5);
	assert_int_equal(world->snapshot->record.objects.count, 3);
	vec_for_each(object, &world->snapshot->record.objects)
		assert_int_equal(object->replaced_ns == 0, object->generation == 5);
	assert_int_equal(world->snapshot->record.census.items[0].destroyed, 5);
}

static void a_create_replaces_only_the_dead_of_other_types(void **state)
{
	struct world *world = *state;

	CALL(world, P_MALLOC, A, SEEN_AT_RETURN);
	CALL(world, P_NEW, A, SEEN_AT_RETURN);
	assert_int_equal(look(world, T_BLOCK, A)->replaced_ns, 0);
	CALL(world, P_FREE, A);
	CALL(world, P_BLOCK_FREE, A);
	CALL(world, P_MALLOC, A, SEEN_AT_RETURN);
	assert_int_equal(look(world, T_THING, A)->replaced_ns, world->now_ns);
}

static void realloc_in_place_is_a_new_generation(void **state)
{
	struct world *world = *state;

	CALL(world, P_MALLOC, A, SEEN_AT_RETURN);
	CALL(world, P_BLOCK_FREE, A, SEEN_PENDING, .pc = 7);
	CALL(world, P_MALLOC, A, SEEN_AT_RETURN, .pc = 7);
	CALL(world, P_BLOCK_FREE, A, SEEN_SUCCEEDED, .pc = 7, .extra.same_hit = true);
	assert_int_equal(look(world, T_BLOCK, A)->generation, 2);
	assert_int_equal(look(world, T_BLOCK, A)->destroy, NO_INDEX);
}

static void a_destroy_read_late_ends_the_generation_of_its_time(void **state)
{
	struct world *world = *state;

	CALL(world, P_NEW, A, SEEN_AT_RETURN);

	uint64_t entered_ns = world->now_ns + 1;

	CALL(world, P_NEW, A, SEEN_AT_RETURN, .tid = 2);
	CALL(world, P_FREE, A, SEEN_AT_RETURN, .extra.time_ns = entered_ns);
	CALL(world, P_USE, A, .tid = 2);
	assert_int_equal(look(world, T_THING, A)->destroy, NO_INDEX);
	assert_int_equal(world->snapshot->record.objects.items[1].destroy, 1);
}

static void creates_within_each_other_are_one(void **state)
{
	struct world *world = *state;
	struct frame wrapper = { .pc = 7, .sp = WORLD_STACK_TOP - (1 << 23) };

	CALL(world, P_NEW, A, SEEN_AT_RETURN, .inside = &wrapper, .extra.size = 48);
	CALL(world, P_NEW_WRAPPER, A, SEEN_AT_RETURN, .pc = 7);

	const struct object *object = look(world, T_THING, A);

	assert_int_equal(object->generation, 1);
	assert_int_equal(object->size, 48);
	assert_int_equal(object->events.count, 1);
	assert_int_equal(world_probe_of(world, object->events.items), P_NEW_WRAPPER);

	/* Two constructors under one name: the first jumps to the second, which calls a third. */
	CALL(world, P_NEW, B, .pc = 8, .extra.function = 1);
	wrapper = CALL(world, P_NEW, B, .pc = 8, .extra.function = 2);
	CALL(world, P_NEW, B, .inside = &wrapper);
	assert_int_equal(look(world, T_THING, B)->generation, 1);
	CALL(world, P_NEW, B, .pc = 8, .extra.function = 1);
	assert_int_equal(look(world, T_THING, B)->generation, 2);
}

static void adopting_creates_only_what_is_not_alive(void **state)
{
	struct world *world = *state;

	CALL(world, P_NEW, A, SEEN_AT_RETURN);
	CALL(world, P_ADOPT, A);
	assert_int_equal(look(world, T_THING, A)->events.count, 1);
	CALL(world, P_FREE, A);
	CALL(world, P_ADOPT, A);
	assert_int_equal(look(world, T_THING, A)->generation, 2);
}

static void null_is_kept_by_the_thread_alone(void **state)
{
	struct world *world = *state;

	CALL(world, P_NEW, 0, SEEN_AT_RETURN);
	CALL(world, P_FREE, 0);
	CALL(world, P_USE, 0);

	const struct record *record = world_look(world, 0);

	assert_int_equal(record->objects.count, 0);
	assert_int_equal(record->threads.items[0].latest.count, 3);
	assert_int_equal(record->threads.items[0].calls.count, 1);
	assert_int_equal(record->threads.items[0].calls.items[0].event.object, NO_INDEX);
}

static void failed_calls_change_nothing(void **state)
{
	struct world *world = *state;

	CALL(world, P_NEW, A, SEEN_AT_RETURN);
	CALL(world, P_SEND, A);
	CALL(world, P_SEND, A, SEEN_PENDING, .pc = 7);
	CALL(world, P_SEND, A, SEEN_FAILED, .pc = 7);
	for (int i = 0; i < 20; i++) {
		CALL(world, P_FREE, A, SEEN_PENDING, .pc = 8);
		CALL(world, P_FREE, A, SEEN_FAILED, .pc = 8);
	}

	const struct object *object = look(world, T_THING, A);

	assert_int_equal(object->events.count, 4);
	assert_int_equal(object->events.items[3].count, 20);
	assert_int_equal(last_flags(object), EVENT_FAILED);
	assert_int_equal(object->transfer, 1);
	assert_int_equal(object->destroy, NO_INDEX);
	assert_int_equal(world->snapshot->record.latest_destroys.count, 0);
}

static void a_failed_destroy_clears_the_calls_made_meanwhile(void **state)
{
	struct world *world = *state;

	CALL(world, P_NEW, A, SEEN_AT_RETURN);
	CALL(world, P_FREE, A, SEEN_PENDING, .tid = 2, .pc = 7);
	CALL(world, P_USE, A);
	assert_int_equal(last_flags(look(world, T_THING, A)), EVENT_STALE);
	/* The coroutine that made the call resumed on another thread. */
	CALL(world, P_FREE, A, SEEN_FAILED, .tid = 3, .pc = 7);
	assert_int_equal(last_flags(look(world, T_THING, A)), 0);
	assert_int_equal(world->snapshot->record.threads.items[0].calls.items[0].event.flags, 0);
	assert_int_equal(world->violations, 0);
}

static void the_last_unref_is_a_destroy_if_none_was_missed(void **state)
{
	struct world *world = *state;

	CALL(world, P_COUNTED_NEW, A, SEEN_AT_RETURN);
	CALL(world, P_COUNTED_NEW, B, SEEN_AT_RETURN);
	for (int i = 0; i < 50; i++) {
		CALL(world, P_COUNTED_REF, A, .pc = 7);
		CALL(world, P_COUNTED_UNREF, A, .pc = 8);
	}
	CALL(world, P_COUNTED_UNREF, A, .pc = 8);
	history_add_gap(world->history,
			(struct gap){ GAP_THROTTLED, P_COUNTED_REF, world->now_ns + 1, 0, 0 });
	CALL(world, P_COUNTED_UNREF, B);

	const struct object *object = look(world, T_COUNTED, A);

	assert_true(object->refs_known);
	assert_int_equal(object->destroy, 3);
	assert_int_equal(last_flags(object), EVENT_INFERRED);
	assert_false(look(world, T_COUNTED, B)->refs_known);
	assert_int_equal(look(world, T_COUNTED, B)->destroy, NO_INDEX);
}

static void a_real_destroy_replaces_the_inferred_one(void **state)
{
	struct world *world = *state;

	CALL(world, P_SHARED_NEW, A, SEEN_AT_RETURN);

	struct frame unref = CALL(world, P_SHARED_UNREF, A);

	CALL(world, P_SHARED_FREE, A, .inside = &unref);

	const struct object *object = look(world, T_SHARED, A);

	assert_int_equal(object->destroy, 2);
	assert_int_equal(object->events.items[1].flags | last_flags(object), 0);
	assert_int_equal(world->snapshot->record.latest_destroys.count, 1);
	assert_int_equal(world->snapshot->record.census.items[0].destroyed, 1);
}

static void a_deferred_destroy_waits_for_the_last_child(void **state)
{
	struct world *world = *state;

	CALL(world, P_GRAPH_NEW, A, SEEN_AT_RETURN);
	CALL(world, P_NEW, B, SEEN_AT_RETURN, .extra.parent = A);
	CALL(world, P_NEW, C, SEEN_AT_RETURN, .extra.parent = A);
	CALL(world, P_GRAPH_FREE, A);
	CALL(world, P_FREE, B);
	assert_int_equal(last_flags(look(world, T_GRAPH, A)), EVENT_DEFERRED);
	CALL(world, P_GRAPH_USE, A);

	struct frame last = CALL(world, P_FREE, C, .tid = 2);

	CALL(world, P_GRAPH_USE, A, .tid = 2, .inside = &last);
	assert_int_equal(world->violations, 0);

	const struct object *graph = look(world, T_GRAPH, A);
	const struct event *end = &graph->events.items[graph->destroy];

	assert_int_equal(end->flags, EVENT_INFERRED);
	assert_int_equal(end->tid, 2);
	assert_int_equal(world->snapshot->record.objects.items[end->within].pointer, C);
	CALL(world, P_GRAPH_USE, A, .tid = 2);
	assert_int_equal(world->violations, 1);
}

static const struct object *parent_of(struct world *world, uint64_t child)
{
	uint32_t parent = look(world, T_THING, child)->parent;

	assert_int_not_equal(parent, NO_INDEX);
	return &world->snapshot->record.objects.items[parent];
}

static void a_child_keeps_the_parent_it_was_made_with(void **state)
{
	struct world *world = *state;

	CALL(world, P_MALLOC, A, SEEN_AT_RETURN);
	CALL(world, P_NEW, A, SEEN_AT_RETURN);
	CALL(world, P_NEW, B, SEEN_AT_RETURN, .extra.parent = A);
	for (int i = 0; i < 4; i++) {
		CALL(world, P_FREE, A);
		CALL(world, P_NEW, A, SEEN_AT_RETURN);
	}
	assert_int_equal(parent_of(world, B)->generation, 1);
	assert_int_equal(parent_of(world, B)->destroy, 1);
}

static void a_parent_may_be_seen_after_its_child(void **state)
{
	struct world *world = *state;
	struct frame constructor = { .pc = 7, .sp = WORLD_STACK_TOP - (1 << 23) };

	CALL(world, P_NEW, B, SEEN_AT_RETURN, .extra.parent = A);
	CALL(world, P_FREE, A);
	assert_int_equal(parent_of(world, B)->destroy, 0);

	CALL(world, P_NEW, C, SEEN_AT_RETURN, .inside = &constructor, .extra.parent = A);
	CALL(world, P_NEW, A, SEEN_AT_RETURN, .pc = 7);
	assert_int_equal(parent_of(world, C)->generation, 2);
}

static void requests_are_counted_by_id(void **state)
{
	struct world *world = *state;

	CALL(world, P_NEW, A, SEEN_AT_RETURN);
	for (int i = 0; i < 3; i++)
		CALL(world, P_POST, 0, .pc = 7, .extra.queue = A);
	CALL(world, P_COMPLETE, 0, SEEN_AT_RETURN, .extra.failed = true);

	const struct object *request = look(world, T_REQUEST, 0);

	assert_int_equal(request->posts_outstanding, 2);
	assert_int_equal(request->events.items[request->post].count, 3);
	assert_int_equal(last_flags(request), EVENT_FAILED);
	assert_int_equal(world->snapshot->record.objects.items[request->queue].pointer, A);

	uint64_t entered_ns = world->now_ns + 1;

	CALL(world, P_COMPLETE, 5, SEEN_AT_RETURN, .tid = 2);
	assert_int_equal(last_flags(look(world, T_REQUEST, 5)), EVENT_UNMATCHED);
	CALL(world, P_POST, 5, SEEN_AT_RETURN, .extra.time_ns = entered_ns);
	assert_int_equal(last_flags(look(world, T_REQUEST, 5)), 0);
	assert_int_equal(look(world, T_REQUEST, 5)->posts_outstanding, 0);
}

static size_t open_calls(struct world *world)
{
	return world_look(world, 0)->threads.items[0].calls.count;
}

static void calls_stay_until_proven_over(void **state)
{
	struct world *world = *state;
	struct frame outer = CALL(world, P_USE, A, .pc = 7);

	CALL(world, P_OTHER_USE, A, .pc = 7);
	assert_int_equal(open_calls(world), 2); /* a tail jump */
	CALL(world, P_USE, B, .inside = &outer, .no_frames = true);
	assert_int_equal(open_calls(world), 3);
	CALL(world, P_USE, B, .depth = 2);
	assert_int_equal(open_calls(world), 1); /* its frames show the others gone */
	CALL(world, P_USE, C, .no_frames = true, .extra.return_sp = outer.sp + (1 << 20));
	assert_int_equal(open_calls(world), 2); /* another stack */
	for (uint64_t i = 1; i < 1000; i++)
		CALL(world, P_USE, C, .no_frames = true, .extra.return_sp = outer.sp - 4096 * i);
	assert_int_equal(open_calls(world), 128);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		WORLD_TEST(uses_never_evict_the_lifetime),
		WORLD_TEST(threads_taking_turns_fold_without_allocating),
		WORLD_TEST(one_threads_uses_keep_their_order),
		WORLD_TEST(nothing_folds_across_a_change_of_state),
		WORLD_TEST(a_reused_address_keeps_three_generations),
		WORLD_TEST(a_create_replaces_only_the_dead_of_other_types),
		WORLD_TEST(realloc_in_place_is_a_new_generation),
		WORLD_TEST(a_destroy_read_late_ends_the_generation_of_its_time),
		WORLD_TEST(creates_within_each_other_are_one),
		WORLD_TEST(adopting_creates_only_what_is_not_alive),
		WORLD_TEST(null_is_kept_by_the_thread_alone),
		WORLD_TEST(failed_calls_change_nothing),
		WORLD_TEST(a_failed_destroy_clears_the_calls_made_meanwhile),
		WORLD_TEST(the_last_unref_is_a_destroy_if_none_was_missed),
		WORLD_TEST(a_real_destroy_replaces_the_inferred_one),
		WORLD_TEST(a_deferred_destroy_waits_for_the_last_child),
		WORLD_TEST(a_child_keeps_the_parent_it_was_made_with),
		WORLD_TEST(a_parent_may_be_seen_after_its_child),
		WORLD_TEST(requests_are_counted_by_id),
		WORLD_TEST(calls_stay_until_proven_over),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
