#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#include "lib/base/alloc.h"
#include "lib/base/timestamp.h"

#define NOW_S INT64_C(1353665722) /* Friday 2012-11-23 18:15:22, eight hours east of UTC */
#define MIDNIGHT_S (NOW_S - 65722)

static void typed_times_mean_what_they_do_to_systemd(void **state)
{
	static const struct {
		const char *text;
		double seconds;
	} cases[] = {
		{ "now", NOW_S },
		{ " Today ", MIDNIGHT_S },
		{ "today UTC", MIDNIGHT_S + 28800 },
		{ "yesterday", MIDNIGHT_S - 86400 },
		{ "tomorrow", MIDNIGHT_S + 86400 },
		{ "yesterday 01:00", MIDNIGHT_S - 82800 },
		{ "11min ago", NOW_S - 660 },
		{ "2 hours ago", NOW_S - 7200 },
		{ "-5s", NOW_S - 5 },
		{ "-1h 30min", NOW_S - 5400 },
		{ "-1.5d", NOW_S - 129600 },
		{ "+3h30m", NOW_S + 12600 },
		{ "1M ago", NOW_S - 2629800 },
		{ "1w left", NOW_S + 604800 },
		{ "@1395716396", 1395716396 },
		{ "@1395716396.25", 1395716396.25 },
		{ "2012-11-23", MIDNIGHT_S },
		{ "2012-11-23 11:12", MIDNIGHT_S + 40320 },
		{ "2012-11-23 11:12:13", MIDNIGHT_S + 40333 },
		{ "Fri 2012-11-23 11:12:13", MIDNIGHT_S + 40333 },
		{ "11:12:13.5", MIDNIGHT_S + 40333.5 },
		{ "2012-11-23 10:15:22 UTC", NOW_S },
		{ "2012-11-23T10:15:22Z", NOW_S },
		{ "2012-11-23T05:15:22-05:00", NOW_S },
	};

	(void)state;
	setenv("TZ", "CST-8", 1);
	for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
		int64_t time_us = 0;

		if (timestamp_parse_typed(cases[i].text, NOW_S * 1000000, &time_us) < 0 ||
		    time_us != (int64_t)(cases[i].seconds * 1e6))
			fail_msg("'%s' gave %lld", cases[i].text, (long long)time_us);
	}
}

static void what_is_no_time_is_refused(void **state)
{
	static const char *const cases[] = {
		"",
		"soon",
		"5",
		"5min",
		"ago",
		"-",
		"@",
		"-5s ago",
		"2012-02-30",
		"2012-13-01",
		"25:00",
		"23/11/2012",
		"2012-11-23 11",
		"today please",
		"-99999999999999999999y",
		"5 parsecs ago",
		"Fri",
	};
	int64_t time = 0;

	(void)state;
	for (size_t i = 0; i < ARRAY_SIZE(cases); i++)
		if (timestamp_parse_typed(cases[i], NOW_S * 1000000, &time) == 0)
			fail_msg("'%s' was taken for a time", cases[i]);
}

static void report_times_keep_their_nanoseconds(void **state)
{
	int64_t time_ns = 0;

	(void)state;
	assert_int_equal(timestamp_parse("2012-11-23T10:15:22.000000007Z", &time_ns), 0);
	assert_int_equal(time_ns, NOW_S * 1000000000 + 7);
	assert_true(timestamp_parse("2012-11-23T10:15:22", &time_ns) < 0);
	assert_true(timestamp_parse("9999-11-23T10:15:22Z", &time_ns) < 0);
	assert_true(timestamp_parse(NULL, &time_ns) < 0);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(typed_times_mean_what_they_do_to_systemd),
		cmocka_unit_test(what_is_no_time_is_refused),
		cmocka_unit_test(report_times_keep_their_nanoseconds),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
