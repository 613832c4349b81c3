/* The verdicts that blame a destroy, each beside the innocent cases that resemble it. */
#include "tests/unit/scene_test.h"

static uint32_t destroyed_session(struct scene *s, uint32_t tid)
{
	uint32_t session = scene_create(s, SESSION, HERE);

	scene_event(s, session, EVENT_DESTROY, tid, 0);
	return session;
}

static void call(struct scene *s, uint32_t object, enum event_kind kind)
{
	scene_open(s, scene_event(s, object, kind, CRASHER, 0), 2);
}

static void a_stale_open_call_is_blamed(void **state)
{
	struct scene *s = *state;
	uint32_t session = destroyed_session(s, OTHER);

	call(s, session, EVENT_USE);
	assert_verdict(s, "use-after-destroy");
	assert_confidence(s, "high");
	assert_false(s->diagnosis.inferred);
	assert_int_equal(suspect_at(s, 0), session);
	assert_string_equal(
		s->diagnosis.summary,
		"session 0x600000001000 was destroyed by thread 200 in work (session_destroy), 1.0 µs before thread 100 in work passed it to session_use.");
}

static void a_call_that_has_returned_is_not(void **state)
{
	struct scene *s = *state;

	call(s, destroyed_session(s, OTHER), EVENT_USE);
	s->snapshot.record.threads.items[0].calls.items[0].return_sp += 8;
	assert_verdict(s, "null-dereference");
}

static void a_slot_stands_in_for_frames_that_were_not_reached(void **state)
{
	struct scene *s = *state;
	struct thread_evidence *thread = s->evidence.threads.items;
	const struct frame *caller = &thread->frames.items[2].frame;

	call(s, destroyed_session(s, OTHER), EVENT_USE);
	memcpy(s->snapshot.threads.items[0].stack.bytes + (caller->sp - 8 - SCENE_SP), &caller->pc,
	       8);
	thread->frames.count = 1;
	assert_verdict(s, "null-dereference");
	thread->complete = false;
	assert_verdict(s, "use-after-destroy");
	assert_confidence(s, "medium");
}

static void weak_evidence_is_listed_and_never_blamed(void **state)
{
	struct scene *s = *state;
	uint32_t session = destroyed_session(s, OTHER);
	struct clue *clue = scene_clue(s, CLUE_MEMORY, HERE);

	for (; clue->source <= CLUE_STACK_WORD; clue->source++) {
		assert_verdict(s, "null-dereference");
		assert_int_equal(suspect_at(s, 0), session);
		assert_true(scene_says(s, "is not blamed"));
	}
}

static void the_operand_must_have_come_from_inside_the_object(void **state)
{
	struct scene *s = *state;
	struct clue *clue = scene_clue(s, CLUE_OPERAND, HERE + 16);

	destroyed_session(s, OTHER);
	assert_verdict(s, "use-after-destroy");
	clue->offset = SCENE_OBJECT_BYTES;
	assert_verdict(s, "null-dereference");
	clue->offset = 0;
	s->snapshot.record.catalog.types.items[SESSION].opaque = true;
	assert_verdict(s, "null-dereference");
}

static void a_value_read_before_the_destroy_is_innocent(void **state)
{
	struct scene *s = *state;
	struct clue *clue = scene_clue(s, CLUE_OPERAND, HERE);

	destroyed_session(s, CRASHER);
	clue->load_frame = 2;
	clue->load_pc = scene_site(s, 2)->start + 0x50;
	assert_verdict(s, "use-after-destroy");
	clue->load_pc = scene_site(s, 2)->start + 0x30;
	assert_verdict(s, "null-dereference");
	assert_true(scene_says(s, "before the destroy"));
}

static void an_argument_counts_only_where_the_operand_was_lost(void **state)
{
	struct scene *s = *state;

	destroyed_session(s, OTHER);
	scene_clue(s, CLUE_ARGUMENT, HERE);
	assert_verdict(s, "use-after-destroy");
	assert_confidence(s, "low");
	s->evidence.traced_frames = 3;
	assert_verdict(s, "null-dereference");
	s->evidence.traced_frames = 0;
	scene_signal(s, SIGNAL_ABRT, -6, 0);
	assert_verdict(s, "abort");
}

static void a_newer_object_takes_the_address(void **state)
{
	struct scene *s = *state;

	destroyed_session(s, OTHER);
	scene_clue(s, CLUE_OPERAND, HERE);
	scene_create(s, CONTEXT, HERE - 8);
	assert_verdict(s, "null-dereference");
}

static void a_destroy_after_the_fault_explains_nothing(void **state)
{
	struct scene *s = *state;
	uint32_t session = scene_create(s, SESSION, HERE);

	call(s, session, EVENT_USE);
	s->snapshot.time_ns = s->clock_ns + 1;
	scene_event(s, session, EVENT_DESTROY, OTHER, 0);
	assert_verdict(s, "null-dereference");
}

static void lost_uses_weaken_nothing_and_lost_creates_do(void **state)
{
	struct scene *s = *state;
	uint32_t session = destroyed_session(s, OTHER);

	scene_gap(s, GAP_THROTTLED, SCENE_PROBE(SESSION, EVENT_USE));
	call(s, session, EVENT_USE);
	assert_verdict(s, "use-after-destroy");
	assert_confidence(s, "high");
	s->snapshot.record.gaps.items[0].probe = SCENE_PROBE(SESSION, EVENT_CREATE);
	assert_verdict(s, "null-dereference");
	assert_int_equal(suspect_at(s, 0), session);
	assert_true(scene_says(s, "may have been missed"));
	s->snapshot.record.gaps.items[0].kind = GAP_UNATTACHED;
	assert_verdict(s, "use-after-destroy");
	assert_confidence(s, "medium");
}

static void a_first_destroy_is_innocent_and_a_second_is_not(void **state)
{
	struct scene *s = *state;
	uint32_t session = scene_create(s, SESSION, HERE);

	scene_event(s, session, EVENT_DESTROY, CRASHER, EVENT_FAILED);
	call(s, session, EVENT_DESTROY);
	scene_clue(s, CLUE_OPERAND, HERE);
	assert_verdict(s, "null-dereference");
	assert_true(scene_says(s, "first and only destroy"));
	call(s, session, EVENT_DESTROY);
	assert_verdict(s, "double-destroy");
}

static void the_first_of_two_racing_destroys_may_be_the_one_to_crash(void **state)
{
	struct scene *s = *state;
	uint32_t session = scene_create(s, SESSION, HERE);

	call(s, session, EVENT_DESTROY);
	scene_open(s, scene_event(s, session, EVENT_DESTROY, OTHER, 0), 2);
	assert_verdict(s, "double-destroy");
	assert_true(scene_says(s, "had not returned"));
}

static void an_allocator_may_notice_a_second_destroy_late(void **state)
{
	struct scene *s = *state;

	scene_event(s, destroyed_session(s, CRASHER), EVENT_DESTROY, CRASHER, 0);
	scene_signal(s, SIGNAL_ABRT, -6, 0);
	assert_verdict(s, "abort");
	scene_site(s, 0)->allocator = true;
	assert_verdict(s, "double-destroy");
	assert_true(s->diagnosis.inferred);
}

static void a_destroy_during_a_call_needs_that_call_to_be_certain(void **state)
{
	struct scene *s = *state;
	uint32_t session = scene_create(s, SESSION, HERE);

	call(s, session, EVENT_USE);
	scene_event(s, session, EVENT_DESTROY, OTHER, 0);
	assert_verdict(s, "destroy-during-call");
	scene_gap(s, GAP_THROTTLED, SCENE_PROBE(SESSION, EVENT_USE));
	assert_verdict(s, "null-dereference");
	scene_clue(s, CLUE_OPERAND, HERE);
	assert_verdict(s, "destroy-during-call");
}

static void a_destroy_from_a_callback_needs_a_pointer(void **state)
{
	struct scene *s = *state;
	uint32_t session = scene_create(s, SESSION, HERE);

	call(s, session, EVENT_USE);
	scene_event(s, session, EVENT_DESTROY, CRASHER, 0);
	assert_verdict(s, "null-dereference");
	scene_clue(s, CLUE_OPERAND, HERE);
	assert_verdict(s, "use-after-destroy");
	assert_true(scene_says(s, "from inside the open call"));
}

static void a_destroyed_ancestor_comes_before_the_child(void **state)
{
	struct scene *s = *state;
	uint32_t context = scene_create(s, CONTEXT, HERE);
	uint32_t session = scene_create(s, SESSION, THERE);
	uint32_t request = scene_create(s, REQUEST, THERE + 0x100);

	scene_object(s, session)->parent = context;
	scene_object(s, request)->parent = session;
	scene_event(s, context, EVENT_DESTROY, OTHER, EVENT_DEFERRED);
	call(s, request, EVENT_USE);
	assert_verdict(s, "null-dereference");
	scene_event(s, context, EVENT_DESTROY, OTHER, 0);
	assert_verdict(s, "parent-destroyed");
	assert_int_equal(suspect_at(s, 0), context);
	assert_int_equal(suspect_at(s, 1), request);
	s->snapshot.record.catalog.types.items[SESSION].outlives_parent = true;
	assert_verdict(s, "null-dereference");
}

static void a_lost_count_is_told_from_the_owner(void **state)
{
	struct scene *s = *state;
	uint32_t model = scene_create(s, CONTEXT, THERE);
	uint32_t session = scene_create(s, SESSION, HERE);

	scene_event(s, model, EVENT_REF, CRASHER, 0);
	scene_event(s, model, EVENT_UNREF, OTHER, 0);
	scene_event(s, session, EVENT_DESTROY, OTHER, 0)->within = model;
	scene_object(s, model)->refs_known = true;
	scene_object(s, model)->refs = 1;
	call(s, session, EVENT_USE);
	assert_verdict(s, "use-after-destroy");
	assert_int_equal(suspect_at(s, 1), model);
	assert_true(scene_says(s, "leave it 1 reference"));
	assert_true(scene_says(s, "changed by thread 200 in work and thread 100"));
}

static void a_violation_gets_the_verdict_of_its_events(void **state)
{
	struct scene *s = *state;
	uint32_t session = destroyed_session(s, OTHER);

	vec_push(&s->snapshot.record.violations)->event =
		*scene_event(s, session, EVENT_UNREF, OTHER, 0);
	s->snapshot.outcome = OUTCOME_VIOLATION;
	scene_signal(s, 0, 0, 0);
	assert_verdict(s, "double-destroy");
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		SCENE_TEST(a_stale_open_call_is_blamed),
		SCENE_TEST(a_call_that_has_returned_is_not),
		SCENE_TEST(a_slot_stands_in_for_frames_that_were_not_reached),
		SCENE_TEST(weak_evidence_is_listed_and_never_blamed),
		SCENE_TEST(the_operand_must_have_come_from_inside_the_object),
		SCENE_TEST(a_value_read_before_the_destroy_is_innocent),
		SCENE_TEST(an_argument_counts_only_where_the_operand_was_lost),
		SCENE_TEST(a_newer_object_takes_the_address),
		SCENE_TEST(a_destroy_after_the_fault_explains_nothing),
		SCENE_TEST(lost_uses_weaken_nothing_and_lost_creates_do),
		SCENE_TEST(a_first_destroy_is_innocent_and_a_second_is_not),
		SCENE_TEST(the_first_of_two_racing_destroys_may_be_the_one_to_crash),
		SCENE_TEST(an_allocator_may_notice_a_second_destroy_late),
		SCENE_TEST(a_destroy_during_a_call_needs_that_call_to_be_certain),
		SCENE_TEST(a_destroy_from_a_callback_needs_a_pointer),
		SCENE_TEST(a_destroyed_ancestor_comes_before_the_child),
		SCENE_TEST(a_lost_count_is_told_from_the_owner),
		SCENE_TEST(a_violation_gets_the_verdict_of_its_events),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
