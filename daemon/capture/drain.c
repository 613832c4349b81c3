#include "daemon/capture/drain.h"

#include "daemon/capture/events.h"
#include "daemon/capture/faults.h"
#include "daemon/capture/processes.h"
#include "daemon/capture/watches.h"
#include "lib/base/clock.h"

#define NEVER UINT64_MAX

static uint64_t next_time(struct ring *ring)
{
	size_t size;
	const struct wire_header *header = ring_peek(ring, &size);

	return header ? header->time_ns : NEVER;
}

static void deliver_events_until(struct capture *capture, uint64_t until_ns)
{
	struct ring *ring = &capture->kernel.events;
	const struct wire_event *event;
	size_t size;

	while ((event = ring_peek(ring, &size)) && event->header.time_ns <= until_ns) {
		/* The history must know of a lost create before it judges the use that follows. */
		if (capture->kernel.state->events_lost != capture->seen.events_lost &&
		    event->header.time_ns >= capture->losses_read_ns) {
			capture->losses_read_ns = monotonic_ns();
			watches_read_all_losses(capture);
		}
		events_deliver(capture, event, size);
		ring_skip(ring, size);
	}
}

static void deliver_notice(struct capture *capture)
{
	size_t size = 0;

	processes_on_notice(capture, ring_peek(&capture->kernel.notices, &size));
	ring_skip(&capture->kernel.notices, size);
}

static void deliver_crash(struct capture *capture)
{
	size_t size = 0;

	faults_deliver(capture, ring_peek(&capture->kernel.crashes, &size));
	ring_skip(&capture->kernel.crashes, size);
}

static uint64_t earlier(uint64_t a, uint64_t b)
{
	return a < b ? a : b;
}

static enum drain_result merge(struct capture *capture, uint64_t horizon_ns)
{
	struct kernel *kernel = &capture->kernel;

	for (;;) {
		const struct sideband_record *record = sideband_peek(capture->sideband);
		uint64_t notice_ns = next_time(&kernel->notices);
		uint64_t crash_ns = next_time(&kernel->crashes);
		uint64_t first_ns =
			earlier(earlier(notice_ns, crash_ns), record ? record->time_ns : NEVER);

		if (kernel->notices.blocked || kernel->crashes.blocked)
			return DRAIN_BLOCKED;
		deliver_events_until(capture, earlier(first_ns, horizon_ns));
		if (kernel->events.blocked)
			return DRAIN_BLOCKED;
		if (first_ns > horizon_ns)
			return first_ns == NEVER ? DRAINED : DRAINED_WITH_MORE;
		if (first_ns == notice_ns) {
			deliver_notice(capture);
		} else if (first_ns == crash_ns) {
			deliver_crash(capture);
		} else {
			processes_on_sideband(capture, record);
			sideband_skip(capture->sideband);
		}
	}
}

enum drain_result drain(struct capture *capture)
{
	struct ring *rings[] = { &capture->kernel.events, &capture->kernel.notices,
				 &capture->kernel.crashes };
	/* First, so that whatever happened before it is in the sources when we look. */
	uint64_t horizon_ns = monotonic_ns();
	bool mappings_lost = sideband_pull(capture->sideband);

	for (size_t i = 0; i < ARRAY_SIZE(rings); i++)
		ring_begin(rings[i]);

	enum drain_result result = merge(capture, horizon_ns);

	for (size_t i = 0; i < ARRAY_SIZE(rings); i++)
		ring_release(rings[i]);
	if (mappings_lost)
		hash_for_each(process, capture->processes)
			if (process->confirmed && !process->execing)
				processes_rescan(capture, process);
	return result;
}
