/*
 * The metrics, as Prometheus text. Counts of incidents and deliveries come from the database, so
 * they outlive a restart; the rest is what the daemon last told us. Any thread may call either.
 */
#pragma once

#include "daemon/export/courier.h"
#include "lib/model/health.h"

#define METRICS_CONTENT_TYPE "text/plain; version=0.0.4; charset=utf-8"

/* The pointers are borrowed. */
struct metrics {
	const char *db_path;
	const struct courier *couriers;
	size_t courier_count;
	pthread_mutex_t lock;
	struct health health;
	uint64_t health_ns; /* when it was set, since the epoch; 0: never */
};

/* True the first time. */
bool metrics_set_health(struct metrics *metrics, const struct health *health);

/* The caller frees the text. */
char *metrics_render(struct metrics *metrics);
