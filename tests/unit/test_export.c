/* What the exporter decides without a receiver. tests/export has the rest. */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>
#include <string.h>

#include "daemon/export/exporter.h"
#include "daemon/export/incident.h"
#include "daemon/export/sentry_event.h"
#include "lib/base/file.h"

#define URL "http://127.0.0.1:1/s3cret"

static json_t *load_sample(void)
{
	json_t *incident = json_load_file("tests/data/incident.json", 0, NULL);

	assert_non_null(incident);
	return incident;
}

/* With `complaint` NULL the configuration must pass. */
static void assert_checks(const struct export_config *config, const char *complaint)
{
	struct error error = { "" };

	assert_int_equal(exporter_check(config, &error) < 0, complaint != NULL);
	if (complaint && !strstr(error.message, complaint))
		fail_msg("wanted \"%s\" in \"%s\"", complaint, error.message);
	assert_null(strstr(error.message, "s3cret"));
}

static void assert_sink_checks(struct sink_config sink, const char *complaint)
{
	sink.name = "one";
	assert_checks(&(struct export_config){ .sinks = { .items = &sink, .count = 1 } },
		      complaint);
}

static void urls_are_checked_and_never_quoted(void **state)
{
	static const struct {
		enum sink_kind kind;
		char *url;
		const char *complaint;
	} cases[] = {
		{ SINK_WEBHOOK, "HTTPS://[::1]:8443/s3cret?a=b", NULL },
		{ SINK_WEBHOOK, "file:///s3cret", "http:// or https://" },
		{ SINK_OTLP, "s3cret.example:4318", "http:// or https://" },
		{ SINK_OTLP, "http://example:99999/s3cret", "http:// or https://" },
		{ SINK_OTLP, NULL, "sink one: needs either url or url_file" },
		{ SINK_SENTRY, "https://s3cret:old@example/prefix/7/", NULL },
		{ SINK_SENTRY, "https://s3cret@example/", "DSN" },
		{ SINK_SENTRY, URL, "DSN" },
		{ SINK_JOURNAL, URL, "takes no URL" },
	};

	(void)state;
	for (size_t i = 0; i < ARRAY_SIZE(cases); i++)
		assert_sink_checks(
			(struct sink_config){ .kind = cases[i].kind, .url = cases[i].url },
			cases[i].complaint);
}

static void assert_file_checks(bool token, const char *bytes, size_t size, const char *complaint)
{
	char path[] = "/tmp/obsd-secret-XXXXXX";
	CLEANUP(close) int fd = mkstemp(path);
	struct sink_config sink = { .kind = SINK_WEBHOOK, .url = URL };

	assert_int_equal(file_write_all(fd, bytes, size), 0);
	*(token ? &sink.token_file : &sink.headers_file) = path;
	assert_sink_checks(sink, complaint);
	unlink(path);
}

#define BYTES(literal) literal, sizeof(literal) - 1

static void secret_files_are_checked_and_never_quoted(void **state)
{
	CLEANUP(free) char *huge = xcalloc(70000, 1);

	(void)state;
	assert_file_checks(true, BYTES("\xef\xbb\xbf\r\n s3cret \r\n"), NULL);
	assert_file_checks(true, BYTES("s3cret\nX-Injected: 1"), "exactly one line");
	assert_file_checks(true, BYTES("\n"), "exactly one line");
	assert_file_checks(true, BYTES("s\0003\0"), "NUL");
	assert_file_checks(true, huge, 70000, "64 KiB");
	assert_file_checks(false, BYTES("# note\n\nA: s3cret\r\nB:c"), NULL);
	assert_file_checks(false, BYTES("A: b\n\ns3cret\n"), ":3: expected");
	assert_file_checks(false, BYTES("A: s3cret\rB: c\n"), ":1: expected");
	assert_sink_checks((struct sink_config){ .url = URL, .ca_file = "tests" }, "not a regular");
}

static void metrics_settings_are_checked(void **state)
{
	static char *const good[] = { "9464", ":9464", "localhost:1", "0.0.0.0:80", "[::]:65535" };
	static char *const bad[] = { "", "0", "65536", "9464x", "::1:80", "a.example:80", "[]:80" };

	(void)state;
	for (size_t i = 0; i < ARRAY_SIZE(good); i++)
		assert_checks(&(struct export_config){ .metrics_listen = good[i] }, NULL);
	for (size_t i = 0; i < ARRAY_SIZE(bad); i++)
		assert_checks(&(struct export_config){ .metrics_listen = bad[i] }, "write a port");
	assert_checks(&(struct export_config){ .metrics_textfile = "/tmp/obsd" }, ".prom");
}

/* Inserts copies of an item after it. */
static void repeat(json_t *incident, const char *path, size_t index, int times)
{
	json_t *list = incident_get(incident, path);

	while (times--)
		json_array_insert_new(list, index, json_deep_copy(json_array_get(list, index)));
}

static void a_huge_incident_loses_bystanders_first(void **state)
{
	json_auto_t *sample = load_sample();
	json_auto_t *incident = load_sample();

	(void)state;
	assert_false(incident_fit(incident, 250000));
	repeat(incident, "threads", 1, 2000);
	assert_true(incident_fit(incident, 250000));
	json_object_set(incident, "threads", json_object_get(sample, "threads"));
	assert_true(json_equal(incident, sample));
}

static void the_hardest_cut_keeps_the_verdict_and_the_destroy(void **state)
{
	json_auto_t *incident = load_sample();
	json_auto_t *destroy = json_deep_copy(incident_destroy_event(incident));
	CLEANUP(free) char *name = xcalloc(300001, 1);

	(void)state;
	for (size_t i = 0; i < 300000; i++)
		name[i] = "\xe2\x82\xac"[i % 3];
	json_object_set_new(incident_get(incident, "backtrace.0"), "function", json_string(name));
	repeat(incident, "suspects.0.events", 1, 1000);
	repeat(incident, "backtrace", 1, 1000);
	assert_true(incident_fit(incident, 20000));

	CLEANUP(free) char *text = incident_dump(incident);

	assert_in_range(strlen(text), 1, 20000);
	assert_string_equal(incident_text(incident, "verdict.kind"), "use-after-destroy");
	assert_string_equal(incident_text(incident, "suspects.0.events.0.event"), "create");
	assert_true(json_equal(incident_destroy_event(incident), destroy));
}

static void no_destroy_is_blamed_under_another_verdict(void **state)
{
	json_auto_t *incident = load_sample();

	(void)state;
	assert_string_equal(incident_text(incident_destroy_event(incident), "symbol"),
			    "TF_DeleteSession");
	json_object_set_new(incident_get(incident, "verdict"), "kind", json_string("unknown"));
	assert_null(incident_destroy_event(incident));
}

static void sentry_images_and_inlined_frames(void **state)
{
	json_auto_t *incident = load_sample();

	(void)state;
	json_object_set_new(incident_get(incident, "modules.2"), "build_id",
			    json_string("0102030405060708"));

	json_auto_t *event = sentry_event(incident, false);
	json_t *frames = incident_get(event, "threads.values.1.stacktrace.frames");

	assert_int_equal(json_array_size(incident_get(event, "debug_meta.images")), 2);
	assert_string_equal(incident_text(event, "debug_meta.images.0.debug_id"),
			    "9e2a1c3f-478b-6c0b-1f52-7d0e4a539d55");
	assert_string_equal(incident_text(event, "debug_meta.images.1.debug_id"),
			    "04030201-0605-0807-0000-000000000000");
	assert_string_equal(incident_text(frames, "0.function"), "batch_done");
	assert_null(incident_get(frames, "0.instruction_addr"));
	assert_string_equal(incident_text(frames, "1.instruction_addr"), "0x55d0c0de1571");
}

static void sentry_takes_a_bare_incident(void **state)
{
	json_auto_t *incident = json_pack("{ss sn}", "uuid", "5d1f", "signal");
	json_auto_t *event = sentry_event(incident, false);

	(void)state;
	assert_string_equal(incident_text(event, "event_id"), "5d1f");
	assert_string_equal(incident_text(event, "platform"), "native");
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(urls_are_checked_and_never_quoted),
		cmocka_unit_test(secret_files_are_checked_and_never_quoted),
		cmocka_unit_test(metrics_settings_are_checked),
		cmocka_unit_test(a_huge_incident_loses_bystanders_first),
		cmocka_unit_test(the_hardest_cut_keeps_the_verdict_and_the_destroy),
		cmocka_unit_test(no_destroy_is_blamed_under_another_verdict),
		cmocka_unit_test(sentry_images_and_inlined_frames),
		cmocka_unit_test(sentry_takes_a_bare_incident),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
