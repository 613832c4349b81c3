/*
 * The two ways the metrics reach Prometheus, each with one thread. The listener answers GET and
 * HEAD on /metrics, to at most 32 clients at once, and hangs up on one that is silent for 10 s.
 */
#pragma once

#include "daemon/export/metrics.h"

struct prometheus {
	/* Set before prometheus_start(), and borrowed. Either string may be NULL. */
	struct metrics *metrics;
	const char *listen;
	const char *textfile;

	struct MHD_Daemon *server;
	struct thread server_thread;
	struct thread textfile_thread;
};

/* Binds nothing, since on a reload the port is still in use. */
int prometheus_check(const char *listen, const char *textfile, struct error *error);
int prometheus_start(struct prometheus *prometheus, struct error *error);
