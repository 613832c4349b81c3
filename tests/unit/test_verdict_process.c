/* The verdicts that need no product pack. */
#include "tests/unit/scene_test.h"

static void a_sent_signal_outranks_everything(void **state)
{
	struct scene *s = *state;
	uint32_t session = scene_create(s, SESSION, HERE);

	scene_event(s, session, EVENT_DESTROY, OTHER, 0);
	scene_open(s, scene_event(s, session, EVENT_USE, CRASHER, 0), 2);
	scene_signal(s, SIGNAL_SEGV, 0, 0);
	s->snapshot.fault.sent_by_other = true;
	s->snapshot.fault.sender_comm = xstrdup("watchdog");
	assert_verdict(s, "signal-sent");
	assert_true(scene_says(s, "watchdog"));
}

static void an_overflow_has_its_stack_above_it(void **state)
{
	struct scene *s = *state;
	struct thread *thread = s->snapshot.threads.items;
	uint64_t *sp = &thread->regs.value[cpu_describe(CPU_X86_64)->sp];

	scene_signal(s, SIGNAL_SEGV, CODE_NOT_MAPPED, SCENE_SP - 8);
	assert_verdict(s, "stack-overflow");
	*sp = SCENE_SP - (1 << 20);
	scene_signal(s, SIGNAL_SEGV, CODE_NOT_MAPPED, *sp + 5000);
	assert_verdict(s, "stack-overflow");
	scene_signal(s, SIGNAL_SEGV, CODE_NOT_MAPPED, SCENE_SP + thread->stack.size);
	assert_verdict(s, "unknown");
	*sp = WILD + 0x40;
	thread->stack.size = 0;
	scene_signal(s, SIGNAL_SEGV, CODE_NOT_MAPPED, *sp);
	assert_verdict(s, "unknown");
}

static void signal_codes_decide_the_plain_verdicts(void **state)
{
	struct scene *s = *state;

	scene_signal(s, SIGNAL_BUS, CODE_BUS_ADDRESS, WILD);
	assert_verdict(s, "mapped-file");
	scene_signal(s, SIGNAL_BUS, CODE_KERNEL, 0);
	assert_verdict(s, "unknown");
	scene_signal(s, SIGNAL_SEGV, CODE_KERNEL, 0);
	assert_verdict(s, "unknown");
	scene_signal(s, SIGNAL_SEGV, CODE_NOT_MAPPED, 4095);
	assert_verdict(s, "null-dereference");
	scene_signal(s, SIGNAL_SEGV, CODE_NOT_MAPPED, 4096);
	assert_verdict(s, "unknown");
	scene_signal(s, SIGNAL_ABRT, -6, 0);
	s->snapshot.fault.abort_message = xstrdup("free(): invalid size\n");
	assert_verdict(s, "abort");
	assert_true(scene_says(s, "free(): invalid size."));
}

static void a_null_handle_is_followed_back(void **state)
{
	struct scene *s = *state;
	uint32_t sender = scene_create(s, SESSION, HERE);
	struct event passed = scene_moment(s, SCENE_PROBE(SESSION, EVENT_TRANSFER), OTHER, 0);
	struct event used = scene_moment(s, SCENE_PROBE(SESSION, EVENT_USE), CRASHER, 0);

	*vec_push(&s->snapshot.record.threads.items[1].latest) = passed;
	scene_open(s, &used, 2);
	assert_verdict(s, "null-handle");
	assert_true(scene_says(s, "on entry to session_transfer"));
	assert_int_equal(suspect_at(s, 0), sender);
	scene_open(s, scene_event(s, sender, EVENT_USE, CRASHER, 0), 1);
	assert_verdict(s, "null-dereference");
}

static void a_library_is_gone_only_if_the_fault_says_so(void **state)
{
	struct scene *s = *state;
	uint64_t start = s->snapshot.modules.items[LIBRARY].start;
	struct event *unload = vec_push(&s->snapshot.record.phases);

	*unload = scene_moment(s, UNLOAD_PROBE, OTHER, start);
	*vec_push(&s->evidence.images) =
		(struct image){ LIBRARY, start, start, start + 0x20000, "libexample.so", NULL };
	scene_signal(s, SIGNAL_SEGV, CODE_NOT_PERMITTED, start + 0x18000);
	assert_verdict(s, "unknown");
	scene_signal(s, SIGNAL_SEGV, CODE_NOT_MAPPED, start + 0x18000);
	assert_verdict(s, "unloaded-code");
	assert_false(s->diagnosis.inferred);
	assert_ptr_equal(s->diagnosis.cause, unload);
	unload->pointer = WILD;
	assert_verdict(s, "unloaded-code");
	assert_true(s->diagnosis.inferred);
}

static void only_statics_registered_after_the_running_handler_are_gone(void **state)
{
	struct scene *s = *state;
	struct exit_evidence *exit = &s->evidence.exit;
	struct clue *clue = scene_clue(s, CLUE_OPERAND, HERE + 8);

	for (uint64_t i = 0; i < 3; i++) {
		vec_push(&s->snapshot.record.exit_handlers)->event =
			scene_moment(s, AT_EXIT_PROBE, CRASHER, HERE + i * 64);
		*vec_push(&exit->entries) = (struct exit_entry){ .size = 24,
								 .name = "registry",
								 .destructor = "~Registry" };
	}
	*vec_push(&s->snapshot.record.phases) = scene_moment(s, EXIT_PROBE, CRASHER, 0);
	exit->phase = s->snapshot.record.phases.items;
	exit->tid = CRASHER;
	exit->entries.items[1].outer = HANDLER_MATCHES;
	assert_verdict(s, "null-dereference");
	clue->value += 64;
	assert_verdict(s, "null-dereference");
	clue->value += 64;
	assert_verdict(s, "exit-order");
	assert_int_equal(suspect_at(s, 0), 2);
	assert_true(scene_says(s, "registry had already been destroyed by ~Registry"));
	clue->offset = 16;
	assert_verdict(s, "null-dereference");
}

static void a_live_process_lists_its_objects_and_oldest_call(void **state)
{
	struct scene *s = *state;
	uint32_t idle = scene_create(s, SESSION, HERE);
	uint32_t busy = scene_create(s, SESSION, THERE);

	scene_open(s, scene_event(s, busy, EVENT_USE, OTHER, 0), 2);
	s->snapshot.outcome = OUTCOME_SNAPSHOT;
	scene_signal(s, 0, 0, 0);
	assert_verdict(s, "unknown");
	assert_true(scene_says(s, "oldest open call is to session_use"));
	assert_int_equal(suspect_at(s, 0), busy);
	assert_int_equal(suspect_at(s, 1), idle);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		SCENE_TEST(a_sent_signal_outranks_everything),
		SCENE_TEST(an_overflow_has_its_stack_above_it),
		SCENE_TEST(signal_codes_decide_the_plain_verdicts),
		SCENE_TEST(a_null_handle_is_followed_back),
		SCENE_TEST(a_library_is_gone_only_if_the_fault_says_so),
		SCENE_TEST(only_statics_registered_after_the_running_handler_are_gone),
		SCENE_TEST(a_live_process_lists_its_objects_and_oldest_call),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
