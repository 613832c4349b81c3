/* Lifetime bugs between threads. Semaphores force the order that a race would sometimes take. */
#include <pthread.h>
#include <semaphore.h>
#include <unistd.h>

#include "corpus.h"

static sem_t entered, destroyed;

static void *retire_thread(void *session)
{
	retire_session(session);
	return NULL;
}

static void *serve_thread(void *session)
{
	sink = serve(session);
	return NULL;
}

static void wait_for_destroy(void)
{
	sem_post(&entered);
	sem_wait(&destroyed);
}

static __attribute__((noinline)) void go_on_working(void)
{
	volatile char locals[1024];

	for (size_t i = 0; i < sizeof(locals); i++)
		locals[i] = 1;
}

/* It stays alive, so nothing but its overwritten stack shows that the destroy has ended. */
static void *reaper(void *session)
{
	sem_wait(&entered);
	retire_session(session);
	go_on_working();
	sem_post(&destroyed);
	for (;;)
		pause();
	return NULL;
}

static struct session *start_reaper(struct session *victim)
{
	pthread_t thread;

	sem_init(&entered, 0, 0);
	sem_init(&destroyed, 0, 0);
	pthread_create(&thread, NULL, reaper, victim);
	return victim;
}

PROGRAM(freed_by_a_thread_that_ended)
{
	struct session *session = new_session();

	on_thread(retire_thread, session);
	sink = serve(session);
}

PROGRAM(used_by_a_later_thread)
{
	struct session *session = new_session();

	retire_session(session);
	on_thread(serve_thread, session);
}

PROGRAM(freed_between_two_calls)
{
	struct session *session = start_reaper(new_session());

	sink = serve(session);
	wait_for_destroy();
	sink = serve(session);
}

PROGRAM(freed_during_a_call)
{
	sink = session_wait(start_reaper(new_session()), wait_for_destroy);
}

PROGRAM(freed_by_two_threads)
{
	struct session *session = start_reaper(new_session());

	wait_for_destroy();
	expire_session(session);
	NO_TAIL_CALL();
}

static long crash_later(void)
{
	wait_for_destroy();
	return *nowhere;
}

static void crash_while_waiting(void)
{
	sink = crash_later();
}

/* No lifetime bug: what the other thread destroys is another session. */
PROGRAM(neighbour_freed_during_a_call)
{
	start_reaper(new_session());
	sink = session_wait(new_session(), crash_while_waiting);
}

/* It survives. */
PROGRAM(stale_read_on_another_thread)
{
	struct session *session = start_reaper(new_session());

	wait_for_destroy();
	sink = session_flags(session);
}
