/*
 * POST over libcurl, for one thread, keeping its connection between requests. Certificates are
 * always verified and redirects never followed. Of a reply, 8 KiB of body is kept, and reading
 * stops there or after 64 KiB of headers.
 */
#pragma once

#include "daemon/export/endpoint.h"

struct http;

struct http_reply {
	long status;
	bool has_retry_after;
	uint64_t retry_after_ns;
	char header[1024]; /* the values of the header asked for, joined by commas */
	char body[8192];
};

/* A request is abandoned when `cancel_fd` becomes readable. */
struct http *http_open(int cancel_fd);
void http_close(struct http *http);

/*
 * Succeeds if the receiver answered with any status; `error` then names that status, for a caller
 * that dislikes it. `wanted_header` may be NULL.
 */
int http_post(struct http *http, struct endpoint *endpoint, const char *content_type,
	      const char *body, const char *wanted_header, struct http_reply *reply,
	      struct error *error);

static inline bool http_succeeded(const struct http_reply *reply)
{
	return reply->status >= 200 && reply->status < 300;
}

/* 502, 503 and 504: the request did not reach whoever it was meant for. */
static inline bool http_unavailable(const struct http_reply *reply)
{
	return reply->status >= 502 && reply->status <= 504;
}

/* Decimal seconds with an optional fraction, capped at a day. Returns what follows, or NULL. */
const char *http_parse_seconds(const char *text, uint64_t *ns);
