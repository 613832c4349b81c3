/*
 * OTLP/HTTP logs in the JSON encoding. Each incident is one log record in a request of its own, so
 * that a refusal or a partial success names exactly what was lost. Attributes are few and short,
 * for finding the record; its body is the incident's JSON.
 */
#include <inttypes.h>
#include <string.h>

#include "daemon/export/http.h"
#include "daemon/export/incident.h"
#include "daemon/export/sink.h"
#include "lib/base/clock.h"

#define BODY_LIMIT 250000    /* Loki refuses a line over 256 KB */
#define ATTRIBUTE_LIMIT 2000 /* and more than 64 KB of attributes */
#define SEVERITY_INFO 9
#define SEVERITY_FATAL 21

struct attribute {
	const char *key;
	const char *path;
};

static const struct attribute resource_attributes[] = {
	{ "host.name", "host" },
};

static const struct attribute record_attributes[] = {
	{ "obsd.incident.id", "id" },
	{ "obsd.incident.uuid", "uuid" },
	{ "obsd.verdict", "verdict.kind" },
	{ "obsd.confidence", "verdict.confidence" },
	{ "obsd.summary", "verdict.summary" },
	{ "obsd.signature", "signature" },
	{ "obsd.signal", "signal" },
	{ "obsd.outcome", "outcome" },
	{ "obsd.unit", "unit" },
	{ "obsd.slurm_job", "slurm_job" },
	{ "obsd.rank", "rank" },
	{ "process.pid", "pid" },
	{ "process.executable.name", "comm" },
	{ "process.executable.path", "exe" },
	{ "thread.id", "tid" },
	{ "thread.name", "thread_name" },
	{ "container.id", "container" },
	{ "k8s.pod.uid", "pod_uid" },
	{ "code.function.name", "backtrace.0.function" },
};

static void add_attribute(json_t *list, const char *key, const char *type, json_t *value)
{
	json_array_append_new(list, json_pack("{ss s{so}}", "key", key, "value", type, value));
}

static void add_text(json_t *list, const char *key, const char *text)
{
	size_t length = strnlen(text, ATTRIBUTE_LIMIT);

	while (((unsigned char)text[length] & 0xc0) == 0x80)
		length--;
	add_attribute(list, key, "stringValue", json_stringn(text, length));
}

static json_t *collect(const json_t *incident, const struct attribute *attributes, size_t count)
{
	json_t *list = json_array();

	for (size_t i = 0; i < count; i++) {
		CLEANUP(free) char *text = incident_printable(incident, attributes[i].path);

		if (json_is_integer(incident_get(incident, attributes[i].path)))
			add_attribute(list, attributes[i].key, "intValue", json_string(text));
		else if (text)
			add_text(list, attributes[i].key, text);
	}
	return list;
}

static json_t *make_record(json_t *incident)
{
	json_t *attributes = collect(incident, record_attributes, ARRAY_SIZE(record_attributes));
	CLEANUP(free) char *id = incident_delivery_id(incident);
	bool crash = incident_is_crash(incident);

	add_text(attributes, "log.record.uid", id);
	if (incident_fit(incident, BODY_LIMIT))
		add_attribute(attributes, "obsd.abridged", "boolValue", json_true());

	CLEANUP(free) char *body = incident_dump(incident);

	return json_pack("{so so si ss s{ss} so}", "timeUnixNano",
			 json_sprintf("%" PRIu64, incident_time_ns(incident, "time")),
			 "observedTimeUnixNano", json_sprintf("%" PRIu64, realtime_ns()),
			 "severityNumber", crash ? SEVERITY_FATAL : SEVERITY_INFO, "severityText",
			 crash ? "FATAL" : "INFO", "body", "stringValue", body, "attributes",
			 attributes);
}

static char *make_request(json_t *incident)
{
	json_t *resource = collect(incident, resource_attributes, ARRAY_SIZE(resource_attributes));

	add_text(resource, "service.name", "obsd");
	add_text(resource, "service.version", OBSD_VERSION);

	json_t *scope_logs = json_pack("{s{ss ss} s[o]}", "scope", "name", "obsd", "version",
				       OBSD_VERSION, "logRecords", make_record(incident));
	json_auto_t *request = json_pack("{s[{s{so} s[o]}]}", "resourceLogs", "resource",
					 "attributes", resource, "scopeLogs", scope_logs);

	return incident_dump(request);
}

/* A URL with no path names a collector; any other is the full address. */
static void complete_path(struct endpoint *endpoint)
{
	CLEANUP(free) char *path = endpoint_part(endpoint, CURLUPART_PATH);

	if (strcmp(path, "/") == 0)
		curl_url_set(endpoint->url, CURLUPART_PATH, "/v1/logs", 0);
}

/* A partial success that rejects no record is only a warning. */
static bool record_rejected(const struct http_reply *reply)
{
	json_auto_t *answer = json_loads(reply->body, 0, NULL);
	CLEANUP(free) char *count = incident_printable(answer, "partialSuccess.rejectedLogRecords");

	return count && strtoll(count, NULL, 10) > 0;
}

static struct receipt otlp_send(const struct sink_config *config, struct http *http,
				json_t *incident)
{
	CLEANUP(endpoint_free) struct endpoint *endpoint = NULL;
	struct receipt receipt = { .result = SINK_RETRY };
	struct http_reply reply;

	if (endpoint_load(config, &endpoint, &receipt.why))
		return receipt;
	complete_path(endpoint);

	CLEANUP(free) char *body = make_request(incident);

	if (http_post(http, endpoint, "application/json", body, NULL, &reply, &receipt.why))
		return receipt;
	if (reply.status == 429 || http_unavailable(&reply)) {
		receipt.pause_ns = reply.retry_after_ns;
	} else if (!http_succeeded(&reply)) {
		receipt.result = SINK_REJECTED;
	} else if (record_rejected(&reply)) {
		receipt.result = SINK_REJECTED;
		error_set(&receipt.why, 0, "the receiver rejected the record in a partial success");
	} else {
		receipt.result = SINK_DELIVERED;
	}
	return receipt;
}

const struct sink otlp_sink = {
	.uses_http = true,
	.takes_revisions = true,
	.check = endpoint_check,
	.send = otlp_send,
};
