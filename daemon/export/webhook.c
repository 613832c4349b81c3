/* One POST for each incident, whose body is the incident's JSON. */
#include "daemon/export/http.h"
#include "daemon/export/incident.h"
#include "daemon/export/sink.h"

#define BODY_LIMIT 1000000 /* web servers commonly refuse more than 1 MiB */

static enum sink_result judge(const struct http_reply *reply)
{
	if (http_succeeded(reply))
		return SINK_DELIVERED;
	switch (reply->status) {
	case 400:
	case 409:
	case 410:
	case 413:
	case 415:
	case 422:
		return SINK_REJECTED;
	case 500:
		return SINK_RETRY_LAST;
	default:
		/* A wrong token or URL is no fault of the incident, and someone can mend it. */
		return SINK_RETRY;
	}
}

static struct receipt webhook_send(const struct sink_config *config, struct http *http,
				   json_t *incident)
{
	CLEANUP(endpoint_free) struct endpoint *endpoint = NULL;
	struct receipt receipt = { .result = SINK_RETRY };
	struct http_reply reply;

	if (endpoint_load(config, &endpoint, &receipt.why))
		return receipt;
	if (incident_fit(incident, BODY_LIMIT))
		endpoint_add_header(endpoint, "Obsd-Abridged: true");

	CLEANUP(free) char *id = incident_delivery_id(incident);
	CLEANUP(free) char *body = incident_dump(incident);

	endpoint_add_header(endpoint, "Idempotency-Key: %s", id);
	if (http_post(http, endpoint, "application/json", body, NULL, &reply, &receipt.why))
		return receipt;
	receipt.result = judge(&reply);
	receipt.pause_ns = http_succeeded(&reply) ? 0 : reply.retry_after_ns;
	return receipt;
}

const struct sink webhook_sink = {
	.uses_http = true,
	.takes_revisions = true,
	.check = endpoint_check,
	.send = webhook_send,
};
