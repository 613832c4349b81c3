#include <ctype.h>
#include <errno.h>
#include <fcntl.h>
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>
#include <string.h>

#include <cmocka.h>

#include "lib/base/clock.h"
#include "lib/base/file.h"
#include "lib/config/config.h"

static void parse(const char *text, struct config *config)
{
	struct error error;

	config_init(config);
	if (config_parse("/etc/obsd/c.yaml", text, strlen(text), config, &error))
		fail_msg("%s", error.message);
}

static void every_key_is_read(void **state)
{
	struct config config;

	(void)state;
	config_init(&config);
	assert_int_equal(config_load("tests/fuzz/seeds/config/every-key.yaml", &config, NULL), 0);
	assert_string_equal(config.db, "/srv/obsd/obsd.db");
	assert_string_equal(config.group, "oncall");
	assert_string_equal(config.rules.items[1], "/srv/one.yaml");
	assert_string_equal(config.enable.items[0], "heap@server");
	assert_string_equal(config.disable.items[0], "tensorflow:*Tensor");
	assert_string_equal(config.cgroups.items[0], "/sys/fs/cgroup/kubepods.slice");
	assert_string_equal(config.units.items[0], "redis*.service");
	assert_string_equal(config.executables.items[0], "tritonserver");
	assert_int_equal(config.history_events, 64);
	assert_int_equal(config.history_bytes, 3 << 29);
	assert_int_equal(config.ring_bytes, 16 << 20);
	assert_int_equal(config.hang_ns, 90 * NS_PER_S);
	assert_float_equal(config.budget.share, 0.02, 1e-9);
	assert_int_equal(config.budget.burst_ns, 100 * NS_PER_MS);
	assert_int_equal(config.retention.max_bytes, 1 << 30);
	assert_int_equal(config.retention.max_age_ns, NS_PER_S * 86400 * 30);
	assert_int_equal(config.retention.snapshot_max_bytes, 64 << 20);
	assert_int_equal(config.retention.snapshot_max_age_ns, NS_PER_S * 3600 * 12);
	assert_string_equal(config.export.metrics_listen, "9750");
	assert_string_equal(config.export.metrics_textfile, "/srv/obsd.prom");
	assert_int_equal(config.export.outbox_limit, 500);

	const struct sink_config *sinks = config.export.sinks.items;

	assert_string_equal(sinks[0].name, "journal");
	assert_int_equal(sinks[0].timeout_ns, 10 * NS_PER_S);
	assert_true(sinks[1].kind == SINK_WEBHOOK && sinks[1].redact);
	assert_string_equal(sinks[1].token_file, "/srv/token");
	assert_int_equal(sinks[1].timeout_ns, 3 * NS_PER_S);
	assert_string_equal(sinks[2].url_file, "/srv/dsn");
	config_free(&config);
}

/* One # marks a setting, and two a comment. */
static void uncomment(char *text)
{
	char *to = text;

	for (const char *from = text; *from; from++)
		if (*from != '#' || !islower((unsigned char)from[1]))
			*to++ = *from;
	*to = '\0';
}

static void the_shipped_file_shows_the_defaults(void **state)
{
	const size_t numbers = offsetof(struct config, history_events);
	CLEANUP(free) char *text = NULL;
	struct config defaults;
	struct config shown = { 0 };

	(void)state;
	assert_int_equal(file_read(AT_FDCWD, "packaging/obsd.yaml", 1 << 20, &text, NULL), 0);
	parse(text, &defaults);
	uncomment(text);
	assert_int_equal(config_parse("c", text, strlen(text), &shown, NULL), 0);
	assert_string_equal(shown.db, defaults.db);
	assert_string_equal(shown.group, defaults.group);
	assert_memory_equal((char *)&shown + numbers, (char *)&defaults + numbers,
			    sizeof(shown) - numbers);
	config_free(&defaults);
	config_free(&shown);
}

static void shorter_spellings(void **state)
{
	struct config config;

	(void)state;
	parse("Budget: OFF\nhistory.events: 5\nrules: rules.d\nhang_timeout: 2\nwatch:\n", &config);
	assert_true(config.budget.off);
	assert_int_equal(config.history_events, 5);
	assert_string_equal(config.rules.items[0], "/etc/obsd/rules.d");
	assert_int_equal(config.hang_ns, 2 * NS_PER_S);
	config_free(&config);
}

static void a_refusal_changes_nothing(void **state)
{
	static const char *const cases[][2] = {
		{ "histroy: {}", "c:2: unknown key \"histroy\"; did you mean \"history\"?" },
		{ "history:\n  event: 3", "c:3: unknown key \"history.event\"; did you mean" },
		{ "units: [a]", "did you mean \"watch.units\"?" },
		{ "history: {events: 3}\nhistory.events: 4", "given twice" },
		{ "history: 3", "history must hold \"key: value\" pairs" },
		{ "history: {memory: 128}", "128 is not from 64KiB" },
		{ "ring_size: 3M", "power of two" },
		{ "retention: {max_age: 90}", "with a unit" },
		{ "budget: {share: 0}", "neither off nor a percentage" },
		{ "db: [a, b]", "db must hold a single value" },
		{ "export: {sinks: [{type: otlp}]}", "needs either \"url\" or \"url_file\"" },
		{ "export: {sinks: [{type: journal}, {type: journal}]}", "two sinks are called" },
	};

	(void)state;
	for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
		CLEANUP(free) char *text = xasprintf("group: changed\n%s", cases[i][0]);
		struct error error = { "accepted" };
		struct config config;

		config_init(&config);
		config_parse("c", text, strlen(text), &config, &error);
		if (!strstr(error.message, cases[i][1]))
			fail_msg("wanted \"%s\", got \"%s\"", cases[i][1], error.message);
		assert_string_equal(config.group, "obsd");
		assert_int_equal(config.export.sinks.count, 0);
		config_free(&config);
	}
}

static void flags_set_one_key(void **state)
{
	struct config config;
	struct error error;

	(void)state;
	parse("budget: off\nenable: [a]", &config);
	assert_int_equal(config_set(&config, "budget.share", "0.5", NULL), 0);
	assert_false(config.budget.off);
	assert_float_equal(config.budget.share, 0.005, 1e-9);
	assert_int_equal(config_set(&config, "enable", "*", NULL), 0);
	assert_int_equal(config.enable.count, 2);
	assert_int_equal(config_set(&config, "watch.units", "[a, 'b*']", NULL), 0);
	assert_int_equal(config_set(&config, "watch.units", "[cd]*", NULL), 0);
	assert_int_equal(config.units.count, 3);
	assert_string_equal(config.units.items[1], "b*");
	assert_string_equal(config.units.items[2], "[cd]*");
	assert_int_equal(config_set(&config, "export.sinks", "{type: journal}", NULL), 0);
	assert_int_equal(config.export.sinks.count, 1);
	assert_int_equal(config_set(&config, "history.events", "0", &error), -EINVAL);
	assert_string_equal(error.message, "history.events: 0 is not from 1 to 4096");
	config_free(&config);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(every_key_is_read),
		cmocka_unit_test(the_shipped_file_shows_the_defaults),
		cmocka_unit_test(shorter_spellings),
		cmocka_unit_test(a_refusal_changes_nothing),
		cmocka_unit_test(flags_set_one_key),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
