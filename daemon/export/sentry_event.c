#include "daemon/export/sentry_event.h"

#include <string.h>
#include <sys/param.h>

#include "daemon/export/incident.h"
#include "lib/base/text.h"
#include "lib/base/vec.h"

#define THREAD_LIMIT 32
#define BREADCRUMB_LIMIT 100
#define BREADCRUMB_FRAMES 8
#define TAG_LIMIT 199

/* Sets `key` to a value of ours, if there is one. */
static void copy(json_t *to, const char *key, const json_t *from, const char *path)
{
	json_t *value = incident_get(from, path);
	CLEANUP(free) char *text = json_is_string(value) ? incident_printable(from, path) : NULL;

	if (value)
		json_object_set_new(to, key, text ? json_string(text) : json_incref(value));
}

/* Sentry lists frames outermost first. */
static json_t *make_stacktrace(const json_t *stack)
{
	json_t *frames = json_array();

	for (size_t i = json_array_size(stack); i--;) {
		const json_t *ours = json_array_get(stack, i);
		const json_t *inner = i ? json_array_get(stack, i - 1) : NULL;
		json_t *frame = json_object();

		/* Given debug files Sentry expands an address again, so name each only once. */
		if (!json_is_true(incident_get(inner, "inlined")))
			copy(frame, "instruction_addr", ours, "address");
		copy(frame, "function", ours, "function");
		copy(frame, "package", ours, "module");
		copy(frame, "filename", ours, "file");
		copy(frame, "lineno", ours, "line");
		json_array_append_new(frames, frame);
	}
	return json_pack("{so}", "frames", frames);
}

static void add_stacktrace(json_t *to, const json_t *stack)
{
	if (json_array_size(stack))
		json_object_set_new(to, "stacktrace", make_stacktrace(stack));
}

static json_t *make_mechanism(const json_t *incident)
{
	const char *name = incident_text(incident, "signal");
	json_t *signal = json_object();

	if (!name)
		return json_pack("{ss sb so}", "type", "snapshot", "handled", true, "meta", signal);
	for (int number = 1; number < 32; number++)
		if (strncmp(name, "SIG", 3) == 0 && strcmp(name + 3, sigabbrev_np(number)) == 0)
			json_object_set_new(signal, "number", json_integer(number));
	copy(signal, "name", incident, "signal");
	copy(signal, "code_name", incident, "signal_code");
	return json_pack("{ss sb s{so}}", "type", "obsd", "handled", false, "meta", "signal",
			 signal);
}

static json_t *make_exceptions(const json_t *incident)
{
	json_t *crash = json_pack("{so}", "mechanism", make_mechanism(incident));

	copy(crash, "type", incident, "verdict.kind");
	copy(crash, "value", incident, "verdict.summary");
	copy(crash, "thread_id", incident, "tid");
	add_stacktrace(crash, incident_get(incident, "backtrace"));
	return json_pack("{s[o]}", "values", crash);
}

/* Among the threads Sentry shows and symbolises the destroy's stack, and still titles the crash. */
static json_t *make_destroyer(const json_t *destroy)
{
	CLEANUP(free) char *symbol = incident_printable(destroy, "symbol");
	json_t *name =
		json_sprintf("%s, earlier, on thread %" JSON_INTEGER_FORMAT, symbol ? symbol : "?",
			     json_integer_value(incident_get(destroy, "tid")));
	json_t *thread = json_pack("{so sb}", "name", name, "crashed", false);

	copy(thread, "id", destroy, "event");
	add_stacktrace(thread, incident_get(destroy, "stack"));
	return thread;
}

static json_t *make_threads(const json_t *incident)
{
	const json_t *threads = incident_get(incident, "threads");
	const json_t *destroy = incident_destroy_event(incident);
	json_t *values = json_array();

	for (size_t i = 0; i < MIN(json_array_size(threads), THREAD_LIMIT); i++) {
		const json_t *ours = json_array_get(threads, i);
		json_t *thread = json_object();

		copy(thread, "id", ours, "tid");
		copy(thread, "name", ours, "name");
		copy(thread, "crashed", ours, "crashed");
		add_stacktrace(thread, incident_get(ours, "backtrace"));
		json_array_append_new(values, thread);
	}
	if (destroy)
		json_array_insert_new(values, MIN(1, json_array_size(values)),
				      make_destroyer(destroy));
	return json_pack("{so}", "values", values);
}

static const char *text_or_blank(const json_t *value, const char *path)
{
	const char *text = incident_text(value, path);

	return text ? text : "";
}

static json_t *printable(const char *text)
{
	CLEANUP(free) char *safe = text_printable(text);

	return json_string(safe);
}

static json_t *make_callers(const json_t *stack)
{
	json_t *callers = json_array();

	for (size_t i = 0; i < MIN(json_array_size(stack), BREADCRUMB_FRAMES); i++) {
		const json_t *frame = json_array_get(stack, i);
		const char *function = incident_text(frame, "function");

		json_array_append_new(
			callers, printable(function ? function : text_or_blank(frame, "address")));
	}
	return callers;
}

static json_t *make_breadcrumb(const json_t *event)
{
	const char *kind = text_or_blank(event, "event");
	const char *object = text_or_blank(event, "object");
	CLEANUP(free)
	char *message = xasprintf("%s%s%s %s", text_or_blank(event, "symbol"), *object ? ": " : "",
				  object, text_or_blank(event, "pointer"));
	json_t *data = json_pack("{so}", "callers", make_callers(incident_get(event, "stack")));
	json_t *crumb =
		json_pack("{ss so ss so}", "type", "default", "message", printable(message),
			  "level", strcmp(kind, "destroy") == 0 ? "warning" : "info", "data", data);

	copy(crumb, "timestamp", event, "time");
	copy(crumb, "category", event, "event");
	copy(data, "tid", event, "tid");
	copy(data, "count", event, "count");
	copy(data, "label", event, "label");
	if (json_object_size(incident_get(event, "fields")))
		copy(data, "fields", event, "fields");
	if (json_array_size(incident_get(event, "flags")))
		copy(data, "flags", event, "flags");
	return crumb;
}

struct dated_event {
	uint64_t time_ns;
	const json_t *event;
};

typedef VEC(struct dated_event) history_vec;

static int by_time(const void *left, const void *right)
{
	const struct dated_event *a = left;
	const struct dated_event *b = right;

	return (a->time_ns > b->time_ns) - (a->time_ns < b->time_ns);
}

static bool has_event(const history_vec *history, const json_t *event)
{
	vec_for_each(known, history)
		if (json_equal(known->event, event))
			return true;
	return false;
}

/* Newest first, and in a long history the creates and destroys before the uses. */
static void gather(history_vec *history, const json_t *events)
{
	for (int uses = 0; uses <= 1; uses++) {
		for (size_t i = json_array_size(events);
		     i-- && history->count < BREADCRUMB_LIMIT;) {
			const json_t *event = json_array_get(events, i);

			if ((strcmp(text_or_blank(event, "event"), "use") == 0) == uses &&
			    !has_event(history, event))
				*vec_push(history) =
					(struct dated_event){ incident_time_ns(event, "time"),
							      event };
		}
	}
}

static json_t *make_breadcrumbs(const json_t *incident)
{
	static const char *const sources[] = {
		"suspects.0.events", "suspects.1.events", "phases",
		"latest_destroys",   "latest_events",
	};
	history_vec history = { 0 };
	json_t *values = json_array();

	for (size_t i = 0; i < ARRAY_SIZE(sources); i++)
		gather(&history, incident_get(incident, sources[i]));
	vec_sort(&history, by_time);
	vec_for_each(dated, &history)
		json_array_append_new(values, make_breadcrumb(dated->event));
	vec_free(&history);
	return json_pack("{so}", "values", values);
}

/* The build id's first 16 bytes, padded with zeros, read as a little-endian GUID. */
static json_t *make_debug_id(const char *build_id)
{
	char hex[32];

	memset(hex, '0', sizeof(hex));
	memcpy(hex, build_id, strnlen(build_id, sizeof(hex)));
	return json_sprintf("%.2s%.2s%.2s%.2s-%.2s%.2s-%.2s%.2s-%.4s-%.12s", hex + 6, hex + 4,
			    hex + 2, hex, hex + 10, hex + 8, hex + 14, hex + 12, hex + 16,
			    hex + 20);
}

/* An image needs a build id, and an unloaded one only counts if nothing took its place. */
static bool is_image(const json_t *modules, const json_t *module)
{
	uint64_t base = strtoull(text_or_blank(module, "base"), NULL, 16);
	uint64_t size = (uint64_t)json_integer_value(incident_get(module, "size"));
	const json_t *other;
	size_t i;

	if (!*text_or_blank(module, "build_id") || !size)
		return false;
	if (!json_is_true(incident_get(module, "unloaded")))
		return true;
	json_array_foreach(modules, i, other) {
		uint64_t start = strtoull(text_or_blank(other, "base"), NULL, 16);
		uint64_t end = start + (uint64_t)json_integer_value(incident_get(other, "size"));

		if (other != module && start < base + size && base < end)
			return false;
	}
	return true;
}

static json_t *make_images(const json_t *incident)
{
	const json_t *modules = incident_get(incident, "modules");
	json_t *images = json_array();
	const json_t *module;
	size_t i;

	json_array_foreach(modules, i, module) {
		if (!is_image(modules, module))
			continue;

		json_t *image = json_pack("{ss so*}", "type", "elf", "debug_id",
					  make_debug_id(incident_text(module, "build_id")));

		copy(image, "code_id", module, "build_id");
		copy(image, "code_file", module, "path");
		copy(image, "image_addr", module, "base");
		copy(image, "image_size", module, "size");
		json_array_append_new(images, image);
	}
	return json_pack("{so}", "images", images);
}

static json_t *make_tags(const json_t *incident)
{
	static const char *const tagged[][2] = {
		{ "verdict", "verdict.kind" },
		{ "confidence", "verdict.confidence" },
		{ "signal", "signal" },
		{ "outcome", "outcome" },
		{ "signature", "signature" },
		{ "program", "comm" },
		{ "unit", "unit" },
		{ "container", "container" },
		{ "pod_uid", "pod_uid" },
		{ "slurm_job", "slurm_job" },
	};
	json_t *tags = json_object();

	for (size_t i = 0; i < ARRAY_SIZE(tagged); i++) {
		CLEANUP(free) char *value = incident_printable(incident, tagged[i][1]);

		if (value && *value && strlen(value) <= TAG_LIMIT)
			json_object_set_new(tags, tagged[i][0], json_string(value));
	}
	return tags;
}

static json_t *make_contexts(const json_t *incident, bool abridged)
{
	static const char *const details[] = {
		"id",		"pid",		 "ns_pid",	"exe",
		"command_line", "fault_address", "instruction", "handler",
		"sender",	"abort_message", "mapped_file", "devices",
		"rank",		"verdict",	 "gaps",	"coverage",
	};
	json_t *os = json_pack("{ss}", "name", "Linux");
	json_t *device = json_object();
	json_t *ours = json_pack("{sb}", "abridged", abridged);

	copy(os, "kernel_version", incident, "kernel");
	copy(device, "arch", incident, "arch");
	for (size_t i = 0; i < ARRAY_SIZE(details); i++)
		copy(ours, details[i], incident, details[i]);
	return json_pack("{so so so}", "os", os, "device", device, "incident", ours);
}

json_t *sentry_event(const json_t *incident, bool abridged)
{
	json_t *event = json_pack("{ss ss ss s{ss ss} s[s]}", "platform", "native", "level",
				  incident_is_crash(incident) ? "fatal" : "info", "logger", "obsd",
				  "sdk", "name", "obsd", "version", OBSD_VERSION, "fingerprint",
				  text_or_blank(incident, "signature"));

	copy(event, "event_id", incident, "uuid");
	copy(event, "timestamp", incident, "time");
	copy(event, "server_name", incident, "host");
	json_object_set_new(event, "exception", make_exceptions(incident));
	json_object_set_new(event, "threads", make_threads(incident));
	json_object_set_new(event, "breadcrumbs", make_breadcrumbs(incident));
	json_object_set_new(event, "debug_meta", make_images(incident));
	json_object_set_new(event, "tags", make_tags(incident));
	json_object_set_new(event, "contexts", make_contexts(incident, abridged));
	return event;
}
