/*
 * A background thread that sleeps until it is woken or told to stop. It takes no signals. Its owner
 * never waits long for it: one that is stuck in a call we cannot interrupt is left behind.
 */
#pragma once

#include <pthread.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stdint.h>

#include "lib/base/error.h"

struct thread {
	pthread_t handle;
	bool started;
	int wake_fd;
	int stop_fd; /* readable from thread_ask_stop() on, for waits on other things */
	atomic_bool stopping;
};

int thread_start(struct thread *thread, const char *name, void *(*run)(void *), void *context,
		 struct error *error);

/* These three do nothing to a zeroed thread. */
void thread_wake(struct thread *thread);
void thread_ask_stop(struct thread *thread);
/* False if the thread outlived the deadline (CLOCK_REALTIME): what it uses must not be freed. */
bool thread_join(struct thread *thread, uint64_t deadline_ns);

/* For the thread itself. A stop ends both; only the first also ends at thread_wake(). */
void thread_await(struct thread *thread, uint64_t timeout_ns);
void thread_pause(struct thread *thread, uint64_t duration_ns);
