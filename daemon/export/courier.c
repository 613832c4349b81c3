#include "daemon/export/courier.h"

#include <errno.h>
#include <inttypes.h>
#include <string.h>
#include <sys/param.h>
#include <sys/random.h>

#include "daemon/export/http.h"
#include "lib/base/clock.h"
#include "lib/render/redact.h"
#include "lib/store/outbox.h"

#define FIRST_BACKOFF_NS (500 * NS_PER_MS)
#define LONGEST_BACKOFF_NS (30 * NS_PER_S)
/* Another observer on the same database stores incidents without telling us. */
#define LOOK_INTERVAL_NS (60 * NS_PER_S)
#define DATABASE_RETRY_NS NS_PER_S
#define OVERFLOW_LOG_INTERVAL_NS (10 * NS_PER_S)

/* What only the thread touches. */
struct route {
	struct courier *courier;
	const char *name;
	struct http *http;
	uint64_t resume_ns;	       /* send nothing before this */
	uint64_t backoff_ns;	       /* for the next failure; 0 after a success */
	uint64_t overflow_ns;	       /* log no overflow before this */
	struct error receiver_trouble; /* as last logged, so that an outage is one line */
	struct error database_trouble;
	unsigned database_failures;  /* in a row */
	struct outbox_item answered; /* its fate is known, but not yet in the database */
	enum outbox_fate fate;
};

static void log_trouble(const struct route *route, struct error *logged, const struct error *why)
{
	if (strcmp(logged->message, why->message) != 0)
		log_line("sink %s: %s; will try again", route->name, why->message);
	*logged = *why;
}

/* Between half and all of the backoff, so that a fleet does not come back in step. */
static uint64_t next_backoff(struct route *route)
{
	uint64_t full_ns = MAX(route->backoff_ns, FIRST_BACKOFF_NS);
	uint64_t chance = 0;

	route->backoff_ns = MIN(2 * full_ns, LONGEST_BACKOFF_NS);
	if (getrandom(&chance, sizeof(chance), GRND_NONBLOCK) < 0)
		return full_ns;
	return full_ns - chance % (full_ns / 2);
}

/* Refusals slow us down too, so that a wrong token does not empty the outbox in seconds. */
static void schedule(struct route *route, const struct receipt *receipt)
{
	bool delivered = receipt->result == SINK_DELIVERED;
	uint64_t backoff_ns = delivered ? 0 : next_backoff(route);

	if (delivered)
		route->backoff_ns = 0;
	route->resume_ns = monotonic_ns() + MAX(backoff_ns, receipt->pause_ns);
	route->courier->failures += !delivered;
	route->courier->failing = !delivered;
}

static void log_receipt(struct route *route, int64_t incident_id, const struct receipt *receipt)
{
	if (receipt->result == SINK_REJECTED) {
		log_line("sink %s: dropped incident %" PRId64 ": %s", route->name, incident_id,
			 receipt->why.message);
	} else if (receipt->result != SINK_DELIVERED) {
		log_trouble(route, &route->receiver_trouble, &receipt->why);
	} else if (*route->receiver_trouble.message) {
		log_line("sink %s: delivering again", route->name);
		*route->receiver_trouble.message = '\0';
	}
	if (receipt->pause_ns > LONGEST_BACKOFF_NS)
		log_line("sink %s: the receiver asks for a pause of %" PRIu64 " s", route->name,
			 receipt->pause_ns / NS_PER_S);
}

static int keep_report(void *context, json_t *report)
{
	*(json_t **)context = json_incref(report);
	return 0;
}

static int drop_pruned(struct route *route, struct store *store, const struct outbox_item *item,
		       struct error *error)
{
	uint64_t count = 0;
	int err = outbox_drop_pruned(store, route->name, &count, error);

	if (err)
		return err;
	if (!count) {
		log_line("sink %s: dropped incident %" PRId64 ": its report cannot be read",
			 route->name, item->incident_id);
		return outbox_settle(store, route->name, item, OUTBOX_REJECTED, error);
	}
	log_line("sink %s: dropped %" PRIu64 " that were pruned while they waited, from incident "
		 "%" PRId64,
		 route->name, count, item->incident_id);
	return 0;
}

/* A busy or full database is no reason to send twice. After other errors it may be a new file. */
static int settle(struct route *route, struct store *store, struct error *error)
{
	if (!route->answered.position)
		return 0;

	int err = outbox_settle(store, route->name, &route->answered, route->fate, error);

	if (err != -EBUSY && err != -ENOSPC)
		route->answered.position = 0;
	return err;
}

static int deliver(struct route *route, struct store *store, const struct outbox_item *item,
		   struct error *error)
{
	static const enum outbox_fate fates[] = {
		[SINK_DELIVERED] = OUTBOX_DELIVERED,
		[SINK_RETRY_LAST] = OUTBOX_POSTPONED,
		[SINK_REJECTED] = OUTBOX_REJECTED,
	};
	const struct courier *courier = route->courier;
	struct store_filter filter = { .id = item->incident_id };
	json_auto_t *stored = NULL;
	int err = store_each(store, &filter, keep_report, &stored, error);

	if (err)
		return err;
	if (!stored)
		return drop_pruned(route, store, item, error);

	json_auto_t *incident =
		courier->config->redact ? redact_report(stored) : json_incref(stored);
	struct receipt receipt = courier->sink->send(courier->config, route->http, incident);

	if (receipt.result == SINK_RETRY && courier->thread.stopping)
		return 0;
	schedule(route, &receipt);
	log_receipt(route, item->incident_id, &receipt);
	if (receipt.result == SINK_RETRY)
		return 0;
	route->answered = *item;
	route->fate = fates[receipt.result];
	return settle(route, store, error);
}

static int log_overflow(struct route *route, struct store *store, struct error *error)
{
	uint64_t count = 0;
	int64_t last_id = 0;

	if (monotonic_ns() < route->overflow_ns)
		return 0;

	int err = outbox_take_overflow(store, route->name, &count, &last_id, error);

	if (!err && count) {
		log_line("sink %s: the outbox is full (%" PRIu64 "); dropped the oldest %" PRIu64
			 ", up to incident %" PRId64 ", which `obsctl export` still has",
			 route->name, route->courier->outbox_limit, count, last_id);
		route->overflow_ns = monotonic_ns() + OVERFLOW_LOG_INTERVAL_NS;
	}
	return err;
}

/* Sends until the outbox is empty or we must wait. */
static int make_round(struct route *route, struct error *error)
{
	struct courier *courier = route->courier;
	CLEANUP(store_close) struct store *store = NULL;
	struct outbox_sink sink = {
		.name = route->name,
		.limit = courier->outbox_limit,
		.takes_revisions = courier->sink->takes_revisions,
		.since_us = courier->since_us,
	};
	int err = store_open(courier->db_path, STORE_UPDATE, &store, error);

	if (!err)
		err = outbox_serve(store, &sink, (int64_t)(realtime_ns() / NS_PER_US), error);
	if (!err)
		err = settle(route, store, error);
	while (!err && !courier->thread.stopping) {
		struct outbox_item item = { 0 };

		err = log_overflow(route, store, error);
		if (!err && monotonic_ns() >= route->resume_ns)
			err = outbox_peek(store, route->name, &item, error);
		if (err || !item.position)
			break;
		err = deliver(route, store, &item, error);
	}
	return err;
}

/* One failure is usually just another writer, and not worth a line. */
static void note_database(struct route *route, int err, const struct error *why)
{
	route->database_failures = err ? route->database_failures + 1 : 0;
	if (!err)
		*route->database_trouble.message = '\0';
	else if (route->database_failures > 1)
		log_trouble(route, &route->database_trouble, why);
}

/* Until the next thing that the round which began at `began_ns` may have had to leave. */
static uint64_t time_to_sleep(const struct route *route, uint64_t began_ns)
{
	uint64_t now_ns = monotonic_ns();
	uint64_t next_ns =
		now_ns + (route->database_failures ? DATABASE_RETRY_NS : LOOK_INTERVAL_NS);

	if (route->resume_ns > began_ns)
		next_ns = MIN(next_ns, route->resume_ns);
	if (route->overflow_ns > began_ns)
		next_ns = MIN(next_ns, route->overflow_ns);
	return next_ns > now_ns ? next_ns - now_ns : 0;
}

static void *run(void *context)
{
	struct courier *courier = context;
	struct route route = { .courier = courier, .name = courier->config->name };
	struct error why;

	if (courier->sink->uses_http)
		route.http = http_open(courier->thread.stop_fd);
	do {
		uint64_t notices = courier->notices;
		uint64_t began_ns = monotonic_ns();

		note_database(&route, make_round(&route, &why), &why);
		if (route.database_failures != 1)
			courier->notices_handled = notices;
		thread_await(&courier->thread, time_to_sleep(&route, began_ns));
	} while (!courier->thread.stopping);
	if (route.http)
		http_close(route.http);
	return NULL;
}

int courier_start(struct courier *courier, struct error *error)
{
	courier->since_us = (int64_t)(realtime_ns() / NS_PER_US);
	courier->notices = 1;
	return thread_start(&courier->thread, "obsd-sink", run, courier, error);
}

void courier_notify(struct courier *courier)
{
	courier->notices++;
	thread_wake(&courier->thread);
}

bool courier_caught_up(const struct courier *courier)
{
	return courier->notices_handled == courier->notices;
}
