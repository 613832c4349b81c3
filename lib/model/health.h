/* The observer's own state, for metrics. The counters run from its start. */
#pragma once

#include <stdint.h>

struct health {
	/* Gauges. */
	uint64_t processes_watched;
	uint64_t processes_probed;
	uint64_t probes_attached;
	uint64_t probes_throttled;
	uint64_t probes_blocked; /* 0 or 1 */
	uint64_t packs_loaded;
	uint64_t packs_failed;
	uint64_t history_bytes;
	uint64_t history_objects;
	uint64_t snapshots_pending;
	/* Counters. */
	uint64_t probe_hits;
	uint64_t probe_cost_ns;
	uint64_t events;
	uint64_t events_lost;
	uint64_t crashes_lost;
	uint64_t throttles;
	uint64_t objects_evicted;
	uint64_t faults_recovered;
};
