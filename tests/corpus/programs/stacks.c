/* Lifetime bugs on awkward stacks: deep ones, tail calls, callbacks and coroutines. */
#include <stdbool.h>
#include <ucontext.h>

#include "corpus.h"

APART static void dive(struct session *session, int depth, bool destroy)
{
	volatile char frame[1000];

	frame[0] = 0;
	if (depth)
		dive(session, depth - 1, destroy);
	else if (destroy)
		retire_session(session);
	else
		sink = serve(session);
	frame[1] = frame[0];
}

PROGRAM(destroyed_deep_in_the_stack)
{
	struct session *session = new_session();

	dive(session, 400, true);
	sink = serve(session);
}

PROGRAM(used_deep_in_the_stack)
{
	struct session *session = new_session();

	retire_session(session);
	dive(session, 400, false);
	NO_TAIL_CALL();
}

/* Each jumps to the library, so all its calls return to one place in run_tasks(). */
static void free_task(void *session)
{
	session_free(session);
}

static void run_task(void *session)
{
	session_run(session);
}

APART static void run_tasks(void (*const *tasks)(void *), void *session)
{
	for (; *tasks; tasks++)
		(*tasks)(session);
}

PROGRAM(task_queue_runs_after_free)
{
	run_tasks((void (*[])(void *)){ run_task, free_task, run_task, NULL }, new_session());
}

PROGRAM(task_queue_frees_twice)
{
	run_tasks((void (*[])(void *)){ run_task, free_task, free_task, NULL }, new_session());
}

static struct session *current;
static ucontext_t scheduler, coroutine;

static void retire_current(void)
{
	retire_session(current);
}

PROGRAM(freed_by_its_own_callback)
{
	current = new_session();
	sink = session_wait(current, retire_current);
}

static void yield(void)
{
	swapcontext(&coroutine, &scheduler);
}

static void wait_on_current(void)
{
	sink = session_wait(current, yield);
}

PROGRAM(freed_while_a_coroutine_waits)
{
	static char stack[1 << 16];

	current = new_session();
	getcontext(&coroutine);
	coroutine.uc_stack = (stack_t){ .ss_sp = stack, .ss_size = sizeof(stack) };
	makecontext(&coroutine, wait_on_current, 0);
	swapcontext(&scheduler, &coroutine);
	retire_session(current);
	swapcontext(&scheduler, &coroutine);
	NO_TAIL_CALL();
}

static void use_current(struct session *closing)
{
	sink = serve(current);
}

PROGRAM(destroy_uses_a_destroyed_sibling)
{
	struct session *sessions[] = { new_session(), new_session() };

	current = sessions[0];
	sessions[1]->on_close = use_current;
	for (volatile int i = 0; i < 2; i++)
		retire_session(sessions[i]);
}
