#include "daemon/export/thread.h"

#include <errno.h>
#include <poll.h>
#include <signal.h>
#include <string.h>
#include <sys/eventfd.h>

#include "lib/base/clock.h"
#include "lib/base/file.h"

int thread_start(struct thread *thread, const char *name, void *(*run)(void *), void *context,
		 struct error *error)
{
	CLEANUP(close) int wake_fd = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);
	CLEANUP(close) int stop_fd = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);
	pthread_attr_t attributes;
	sigset_t all;

	if (wake_fd < 0 || stop_fd < 0)
		return error_set(error, -errno, "cannot start thread %s: %m", name);
	thread->wake_fd = wake_fd;
	thread->stop_fd = stop_fd;
	sigfillset(&all);
	pthread_attr_init(&attributes);
	pthread_attr_setsigmask_np(&attributes, &all);

	int err = pthread_create(&thread->handle, &attributes, run, context);

	pthread_attr_destroy(&attributes);
	if (err)
		return error_set(error, -err, "cannot start thread %s: %s", name, strerror(err));
	pthread_setname_np(thread->handle, name);
	thread->started = true;
	TAKE_FD(wake_fd);
	TAKE_FD(stop_fd);
	return 0;
}

void thread_wake(struct thread *thread)
{
	if (thread->started)
		eventfd_write(thread->wake_fd, 1);
}

void thread_ask_stop(struct thread *thread)
{
	thread->stopping = true;
	if (thread->started)
		eventfd_write(thread->stop_fd, 1);
}

bool thread_join(struct thread *thread, uint64_t deadline_ns)
{
	struct timespec deadline = to_timespec(deadline_ns);

	if (!thread->started)
		return true;
	if (pthread_timedjoin_np(thread->handle, NULL, &deadline)) {
		pthread_detach(thread->handle);
		return false;
	}
	close(thread->wake_fd);
	close(thread->stop_fd);
	thread->started = false;
	return true;
}

void thread_await(struct thread *thread, uint64_t timeout_ns)
{
	struct timespec timeout = to_timespec(timeout_ns);
	struct pollfd events[] = {
		{ .fd = thread->stop_fd, .events = POLLIN },
		{ .fd = thread->wake_fd, .events = POLLIN },
	};
	eventfd_t wakes;

	ppoll(events, ARRAY_SIZE(events), &timeout, NULL);
	eventfd_read(thread->wake_fd, &wakes);
}

void thread_pause(struct thread *thread, uint64_t duration_ns)
{
	struct timespec timeout = to_timespec(duration_ns);
	struct pollfd stop = { .fd = thread->stop_fd, .events = POLLIN };

	ppoll(&stop, 1, &timeout, NULL);
}
