#include <errno.h>
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#include "lib/base/clock.h"
#include "lib/base/units.h"

typedef int parser(const char *text, uint64_t *value, struct error *error);

static uint64_t parsed(parser *parse, const char *text)
{
	struct error error;
	uint64_t value = 0;

	if (parse(text, &value, &error))
		fail_msg("%s", error.message);
	return value;
}

static void assert_all_refused(parser *parse, const char *const *texts)
{
	for (; *texts; texts++) {
		uint64_t value = 77;

		if (parse(*texts, &value, NULL) == 0)
			fail_msg("took \"%s\"", *texts);
		assert_int_equal(value, 77);
	}
}

static void counts(void **state)
{
	(void)state;
	assert_int_equal(parsed(units_parse_count, "010"), 10);
	assert_int_equal(parsed(units_parse_count, " 0X1f "), 31);
	assert_int_equal(parsed(units_parse_count, "18446744073709551615"), UINT64_MAX);
	assert_all_refused(units_parse_count,
			   (const char *[]){ "", "-1", "1.5", "1,000", "0x", "1e3",
					     "18446744073709551616", NULL });
}

static void sizes(void **state)
{
	(void)state;
	assert_int_equal(parsed(units_parse_size, "4096"), 4096);
	assert_int_equal(parsed(units_parse_size, "64k"), 65536);
	assert_int_equal(parsed(units_parse_size, "8 MB"), 8 << 20);
	assert_int_equal(parsed(units_parse_size, "1.5GiB"), 3 << 29);
	assert_all_refused(units_parse_size,
			   (const char *[]){ "", "M", "-1M", "1,5G", "1G1M", "1 1", "inf", "1e9",
					     "9999999T", NULL });
}

static void durations(void **state)
{
	(void)state;
	assert_int_equal(parsed(units_parse_duration, "0"), 0);
	assert_int_equal(parsed(units_parse_duration, "0.3s"), 300 * NS_PER_MS);
	assert_int_equal(parsed(units_parse_duration, "250 MS"), 250 * NS_PER_MS);
	assert_int_equal(parsed(units_parse_duration, "1h 30m"), 5400 * NS_PER_S);
	assert_int_equal(parsed(units_parse_duration, "2 Days"), 172800 * NS_PER_S);
	assert_all_refused(units_parse_duration, (const char *[]){ "", "90", "3M", "1h30", "-1s",
								   "s", "1,5s", "999y", NULL });
}

static void percentages(void **state)
{
	double share = 0;

	(void)state;
	assert_int_equal(units_parse_percentage("0.5 %", &share, NULL), 0);
	assert_float_equal(share, 0.005, 1e-9);
	assert_int_equal(units_parse_percentage("2", &share, NULL), 0);
	assert_float_equal(share, 0.02, 1e-9);
	assert_int_equal(units_parse_percentage("101%", &share, NULL), -EINVAL);
	assert_int_equal(units_parse_percentage("0,5%", &share, NULL), -EINVAL);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(counts),
		cmocka_unit_test(sizes),
		cmocka_unit_test(durations),
		cmocka_unit_test(percentages),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
