#include <poll.h>
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>
#include <sys/eventfd.h>
#include <unistd.h>

#include <cmocka.h>

#include "daemon/capture/errands.h"

#define STUCK_PID 7
#define OTHER_PID 8

/* A read of an eventfd, which blocks until the test gives it a value. */
struct reading {
	int fd;
	eventfd_t value;
	int *releases;
};

static void read_value(void *data)
{
	struct reading *reading = data;

	eventfd_read(reading->fd, &reading->value);
}

static void count_release(void *data)
{
	++*((struct reading *)data)->releases;
}

static const struct errand_kind kind = { sizeof(struct reading), read_value, count_release };

static void note_resumed(void *context, uint32_t pid)
{
	*(uint32_t *)context = pid;
}

static void assert_reads(struct errands *errands, uint32_t pid)
{
	int releases = 0;
	struct reading reading = { .fd = eventfd(42, 0), .releases = &releases };

	assert_true(errands_run(errands, pid, &kind, &reading));
	assert_int_equal(reading.value, 42);
	assert_int_equal(releases, 0);
	close(reading.fd);
}

static void an_overdue_errand_holds_up_only_its_own_process(void **state)
{
	struct pollfd wake = { .fd = eventfd(0, 0), .events = POLLIN };
	uint32_t resumed = 0;
	struct errands *errands = errands_new(wake.fd, note_resumed, &resumed);
	int silent = eventfd(0, 0);
	int ready = eventfd(1, 0);
	int releases = 0;
	eventfd_t wakes;

	(void)state;
	assert_reads(errands, STUCK_PID);
	assert_false(
		errands_run(errands, STUCK_PID, &kind, &(struct reading){ silent, 0, &releases }));
	assert_int_equal(releases, 0);

	assert_false(
		errands_run(errands, STUCK_PID, &kind, &(struct reading){ ready, 0, &releases }));
	assert_int_equal(releases, 1);
	assert_reads(errands, OTHER_PID);
	errands_collect(errands);
	assert_int_equal(resumed, 0);

	eventfd_read(wake.fd, &wakes);
	eventfd_write(silent, 1);
	assert_int_equal(poll(&wake, 1, 10000), 1);
	errands_collect(errands);
	assert_int_equal(resumed, STUCK_PID);
	assert_int_equal(releases, 2);
	assert_reads(errands, STUCK_PID);

	errands_free(errands);
	close(ready);
	close(silent);
	close(wake.fd);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(an_overdue_errand_holds_up_only_its_own_process),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
