/* Transfers and completions. */
#include "tests/unit/scene_test.h"

static uint32_t handed_over(struct scene *s)
{
	uint32_t request = scene_create(s, REQUEST, HERE);

	scene_event(s, request, EVENT_TRANSFER, CRASHER, 0);
	return request;
}

static struct probe *request_probe(struct scene *s, enum event_kind kind)
{
	return &s->snapshot.record.catalog.probes.items[SCENE_PROBE(REQUEST, kind)];
}

static void the_giver_is_the_thread_and_module_that_handed_over(void **state)
{
	struct scene *s = *state;
	uint32_t request = handed_over(s);

	scene_open(s, scene_event(s, request, EVENT_USE, CRASHER, 0), 2);
	assert_verdict(s, "use-after-transfer");
	s->snapshot.record.threads.items[0].calls.items[0].event.stack = LIBRARY;
	assert_verdict(s, "null-dereference");
}

static void the_receiver_may_use_it(void **state)
{
	struct scene *s = *state;
	uint32_t request = scene_create(s, REQUEST, HERE);

	scene_event(s, request, EVENT_TRANSFER, OTHER, 0);
	scene_open(s, scene_event(s, request, EVENT_USE, CRASHER, 0), 2);
	assert_verdict(s, "null-dereference");
}

static void the_transfer_call_and_what_it_calls_may_use_it(void **state)
{
	struct scene *s = *state;
	uint32_t request = scene_create(s, REQUEST, HERE);

	scene_open(s, scene_event(s, request, EVENT_TRANSFER, CRASHER, 0), 3);
	scene_open(s, scene_event(s, request, EVENT_USE, CRASHER, EVENT_NESTED), 2);
	scene_clue(s, CLUE_OPERAND, HERE)->frame = 2;
	assert_verdict(s, "null-dereference");
}

static void it_outranks_the_receivers_destroy(void **state)
{
	struct scene *s = *state;
	uint32_t request = handed_over(s);

	scene_event(s, request, EVENT_DESTROY, OTHER, 0);
	scene_clue(s, CLUE_OPERAND, HERE)->frame = 2;
	assert_verdict(s, "use-after-transfer");
	assert_true(scene_says(s, "In between it was destroyed by thread 200"));
}

static void the_giver_may_have_destroyed_it_under_the_receiver(void **state)
{
	struct scene *s = *state;
	uint32_t request = scene_create(s, REQUEST, HERE);

	scene_event(s, request, EVENT_TRANSFER, OTHER, 0);
	scene_event(s, request, EVENT_DESTROY, OTHER, 0);
	scene_open(s, scene_event(s, request, EVENT_USE, CRASHER, 0), 2);
	assert_verdict(s, "use-after-transfer");
}

static void named_parties_decide(void **state)
{
	struct scene *s = *state;
	uint32_t request = handed_over(s);

	request_probe(s, EVENT_TRANSFER)->to = xstrdup("server");
	request_probe(s, EVENT_USE)->by = xstrdup("server");
	scene_open(s, scene_event(s, request, EVENT_USE, CRASHER, 0), 2);
	assert_verdict(s, "null-dereference");
	request_probe(s, EVENT_USE)->by[0] = 'S';
	assert_verdict(s, "use-after-transfer");
}

static uint32_t flushed_receive(struct scene *s)
{
	uint32_t queue = scene_create(s, CONTEXT, THERE);
	uint32_t request = scene_create(s, REQUEST, HERE);

	request_probe(s, EVENT_POST)->label = xstrdup("receive");
	scene_event(s, request, EVENT_POST, CRASHER, 0);
	scene_object(s, request)->queue = queue;
	scene_event(s, queue, EVENT_USE, OTHER, 0)->probe = FLUSH_PROBE;
	scene_object(s, queue)->flush = 1;
	return request;
}

static void a_flushed_receive_is_explained(void **state)
{
	struct scene *s = *state;
	uint32_t request = flushed_receive(s);
	struct thread_record *thread = s->snapshot.record.threads.items;

	*vec_push(&request_probe(s, EVENT_COMPLETE)->fields) =
		(struct field){ .name = xstrdup("opcode"), .void_on_failure = true };
	scene_event(s, request, EVENT_COMPLETE, CRASHER, EVENT_FAILED);
	thread->latest.items[thread->latest.count - 1].known_fields = 1;
	scene_clue(s, CLUE_OPERAND, HERE);
	assert_verdict(s, "failed-completion");
	assert_confidence(s, "high");
	assert_int_equal(suspect_at(s, 0), request);
	assert_true(scene_says(s, "posted as a receive"));
	assert_true(scene_says(s, "error state by thread 200"));
	assert_true(scene_says(s, "opcode (0) means nothing"));
}

static void an_error_that_was_dealt_with_is_not(void **state)
{
	struct scene *s = *state;
	uint32_t request = flushed_receive(s);

	scene_event(s, request, EVENT_COMPLETE, CRASHER, EVENT_FAILED);
	assert_verdict(s, "null-dereference");
	scene_clue(s, CLUE_OPERAND, HERE);
	scene_event(s, request, EVENT_POST, CRASHER, 0);
	scene_event(s, request, EVENT_COMPLETE, CRASHER, 0);
	assert_verdict(s, "null-dereference");
}

static void it_is_inferred_while_the_poll_is_off(void **state)
{
	struct scene *s = *state;

	flushed_receive(s);
	scene_clue(s, CLUE_OPERAND, HERE);
	assert_verdict(s, "null-dereference");
	scene_gap(s, GAP_THROTTLED, SCENE_PROBE(REQUEST, EVENT_COMPLETE));
	assert_verdict(s, "failed-completion");
	assert_true(s->diagnosis.inferred);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		SCENE_TEST(the_giver_is_the_thread_and_module_that_handed_over),
		SCENE_TEST(the_receiver_may_use_it),
		SCENE_TEST(the_transfer_call_and_what_it_calls_may_use_it),
		SCENE_TEST(it_outranks_the_receivers_destroy),
		SCENE_TEST(the_giver_may_have_destroyed_it_under_the_receiver),
		SCENE_TEST(named_parties_decide),
		SCENE_TEST(a_flushed_receive_is_explained),
		SCENE_TEST(an_error_that_was_dealt_with_is_not),
		SCENE_TEST(it_is_inferred_while_the_poll_is_off),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
