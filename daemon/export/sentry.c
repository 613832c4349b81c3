/* Sentry's envelope protocol: the DSN, the framing and the rate limits. */
#include <errno.h>
#include <string.h>
#include <sys/param.h>

#include "daemon/export/http.h"
#include "daemon/export/incident.h"
#include "daemon/export/sentry_event.h"
#include "daemon/export/sink.h"
#include "lib/base/clock.h"

#define EVENT_LIMIT 900000 /* Sentry refuses an event of 1 MB */
#define DEFAULT_PAUSE_NS (60 * NS_PER_S)

/* scheme://KEY@host/prefix/PROJECT becomes scheme://host/prefix/api/PROJECT/envelope/. */
static int load_dsn(const struct sink_config *config, struct endpoint **endpoint,
		    struct error *error)
{
	CLEANUP(endpoint_free) struct endpoint *dsn = NULL;
	int err = endpoint_load(config, &dsn, error);

	if (err)
		return err;

	CLEANUP(free) char *key = endpoint_part(dsn, CURLUPART_USER);
	CLEANUP(free) char *prefix = endpoint_part(dsn, CURLUPART_PATH);

	for (size_t end = strlen(prefix); end && prefix[end - 1] == '/'; end--)
		prefix[end - 1] = '\0';

	char *slash = strrchr(prefix, '/');

	if (!*key || !slash)
		return error_set(error, -EINVAL, "a Sentry DSN reads https://KEY@HOST/PROJECT");
	*slash = '\0';

	CLEANUP(free) char *path = xasprintf("%s/api/%s/envelope/", prefix, slash + 1);

	curl_url_set(dsn->url, CURLUPART_PATH, path, 0);
	curl_url_set(dsn->url, CURLUPART_USER, NULL, 0);
	curl_url_set(dsn->url, CURLUPART_PASSWORD, NULL, 0);
	endpoint_add_header(dsn,
			    "X-Sentry-Auth: Sentry sentry_version=7, sentry_key=%s, "
			    "sentry_client=obsd/" OBSD_VERSION,
			    key);
	*endpoint = TAKE(dsn);
	return 0;
}

static int sentry_check(const struct sink_config *config, struct error *error)
{
	CLEANUP(endpoint_free) struct endpoint *endpoint = NULL;

	return load_dsn(config, &endpoint, error);
}

static char *make_envelope(json_t *incident)
{
	bool abridged = incident_fit(incident, EVENT_LIMIT);
	json_auto_t *event = sentry_event(incident, abridged);
	json_auto_t *header = json_pack("{sO*}", "event_id", json_object_get(event, "event_id"));
	CLEANUP(free) char *header_line = incident_dump(header);
	CLEANUP(free) char *event_line = incident_dump(event);

	return xasprintf("%s\n{\"type\":\"event\",\"length\":%zu}\n%s\n", header_line,
			 strlen(event_line), event_line);
}

/* No category means all of them. An event with an exception counts as an error. */
static bool covers_errors(char *categories)
{
	if (!*categories)
		return true;
	while (categories)
		if (strcmp(strsep(&categories, ";"), "error") == 0)
			return true;
	return false;
}

/* The header lists limits, each "SECONDS:CATEGORY;CATEGORY:SCOPE:...". Takes it apart. */
static uint64_t longest_limit(char *limits)
{
	uint64_t longest_ns = 0;

	while (limits) {
		char *limit = strsep(&limits, ",");
		const char *seconds = strsep(&limit, ":");
		uint64_t ns = DEFAULT_PAUSE_NS;

		http_parse_seconds(seconds + strspn(seconds, " \t"), &ns);
		if (limit && covers_errors(strsep(&limit, ":")))
			longest_ns = MAX(longest_ns, ns);
	}
	return longest_ns;
}

static uint64_t pause_asked(struct http_reply *reply)
{
	if (*reply->header)
		return longest_limit(reply->header);
	if (reply->status == 429 && !reply->has_retry_after)
		return DEFAULT_PAUSE_NS;
	return http_succeeded(reply) ? 0 : reply->retry_after_ns;
}

static struct receipt sentry_send(const struct sink_config *config, struct http *http,
				  json_t *incident)
{
	CLEANUP(endpoint_free) struct endpoint *endpoint = NULL;
	struct receipt receipt = { .result = SINK_RETRY };
	struct http_reply reply;

	if (load_dsn(config, &endpoint, &receipt.why))
		return receipt;

	CLEANUP(free) char *body = make_envelope(incident);

	if (http_post(http, endpoint, "application/x-sentry-envelope", body, "X-Sentry-Rate-Limits",
		      &reply, &receipt.why))
		return receipt;
	receipt.pause_ns = pause_asked(&reply);
	/*
	 * An SDK discards an envelope on any error status. With an outbox we can afford to keep one
	 * that came at a bad time, and its id makes a second copy harmless.
	 */
	if (http_succeeded(&reply))
		receipt.result = SINK_DELIVERED;
	else if (reply.status != 429 && !http_unavailable(&reply))
		receipt.result = SINK_REJECTED;
	return receipt;
}

/* Sentry's events never change: it would discard a revision, or count a second crash. */
const struct sink sentry_sink = {
	.uses_http = true,
	.check = sentry_check,
	.send = sentry_send,
};
