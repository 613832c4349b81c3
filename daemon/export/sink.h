/*
 * A kind of destination for incidents. A sink knows one protocol: what to send and what the answer
 * means. Threads, the outbox and waiting between tries are the courier's.
 */
#pragma once

#include <jansson.h>

#include "lib/base/error.h"
#include "lib/config/config.h"

struct http;

enum sink_result {
	SINK_DELIVERED,
	SINK_RETRY,	 /* the receiver is in trouble: send the same incident again */
	SINK_RETRY_LAST, /* the incident may be the trouble: let the others go first */
	SINK_REJECTED,	 /* never send it again */
};

struct receipt {
	enum sink_result result;
	uint64_t pause_ns; /* the receiver asked for silence this long, even after a success */
	struct error why;  /* unless delivered; holds no secret and nothing the receiver wrote */
};

struct sink {
	bool uses_http;
	bool takes_revisions; /* a hung incident is sent again when the process dies */
	int (*check)(const struct sink_config *config, struct error *error);
	/* May change `incident`. `http` is NULL unless `uses_http`. */
	struct receipt (*send)(const struct sink_config *config, struct http *http,
			       json_t *incident);
};

extern const struct sink otlp_sink;
extern const struct sink sentry_sink;
extern const struct sink webhook_sink;
extern const struct sink journal_sink;
