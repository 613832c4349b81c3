/*
 * Sends stored incidents to the configured sinks and serves metrics. All of it runs on threads of
 * its own with their own database connections: no call here waits for a receiver or for the disk.
 * A NULL exporter does nothing.
 */
#pragma once

#include "lib/config/config.h"
#include "lib/model/health.h"

struct exporter;

/* Copies what it needs. With nothing configured it starts no thread. */
int exporter_start(const struct export_config *config, const char *db_path,
		   struct exporter **exporter, struct error *error);

/* Whether exporter_start() could use this configuration: URLs, secrets and addresses. */
int exporter_check(const struct export_config *config, struct error *error);

/* An incident was stored. */
void exporter_notify(struct exporter *exporter);
void exporter_set_health(struct exporter *exporter, const struct health *health);

/* The one call that waits: until each sink has sent everything or has had to back off. */
void exporter_drain(struct exporter *exporter, uint64_t patience_ns);

/* Abandons requests in flight; the outbox still has them. Returns within a second. */
void exporter_stop(struct exporter *exporter);
