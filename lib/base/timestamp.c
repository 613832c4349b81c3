#include "lib/base/timestamp.h"

#include <ctype.h>
#include <errno.h>
#include <math.h>
#include <stdbool.h>
#include <string.h>
#include <time.h>

#include "lib/base/alloc.h"

#define MILLION INT64_C(1000000)
#define BILLION INT64_C(1000000000)
#define MAX_SPAN_S 1e11 /* three thousand years */

/* A time of day on a date, before its zone is applied. */
struct civil {
	struct tm tm;
	int64_t fraction_ns;
	bool has_zone;
	int offset_s;
};

static void skip_spaces(const char **at)
{
	*at += strspn(*at, " \t\r\n");
}

static bool take_word(const char **at, const char *word)
{
	size_t length = strlen(word);

	if (strncasecmp(*at, word, length) != 0 || isalpha((unsigned char)(*at)[length]))
		return false;
	*at += length;
	return true;
}

static bool take_format(const char **at, const char *format, struct tm *tm)
{
	struct tm parsed = *tm;
	const char *end = strptime(*at, format, &parsed);

	if (!end)
		return false;
	*at = end;
	*tm = parsed;
	return true;
}

static int64_t take_fraction_ns(const char **at)
{
	int64_t fraction = 0;

	if (**at != '.' || !isdigit((unsigned char)(*at)[1]))
		return 0;
	(*at)++;
	for (int64_t weight = BILLION / 10; isdigit((unsigned char)**at); weight /= 10)
		fraction += weight * (*(*at)++ - '0');
	return fraction;
}

static bool take_clock(const char **at, struct civil *civil)
{
	if (!take_format(at, "%H:%M:%S", &civil->tm))
		return take_format(at, "%H:%M", &civil->tm);
	civil->fraction_ns = take_fraction_ns(at);
	return true;
}

static void take_zone(const char **at, struct civil *civil)
{
	struct tm zone = { 0 };

	skip_spaces(at);
	civil->has_zone =
		take_word(at, "UTC") || take_word(at, "Z") || take_format(at, "%z", &zone);
	civil->offset_s = (int)zone.tm_gmtoff;
}

/* Fails for a day that its month does not have, which mktime() would carry into the next. */
static bool take_date(const char **at, struct civil *civil)
{
	if (strspn(*at, "0123456789") != 4 || !take_format(at, "%Y-%m-%d", &civil->tm))
		return false;

	struct tm carried = civil->tm;

	timegm(&carried);
	return carried.tm_mday == civil->tm.tm_mday;
}

static int64_t civil_seconds(struct civil *civil)
{
	civil->tm.tm_isdst = -1;
	return civil->has_zone ? timegm(&civil->tm) - civil->offset_s : mktime(&civil->tm);
}

int timestamp_parse(const char *text, int64_t *time_ns)
{
	struct civil civil = { 0 };

	if (!text || !take_date(&text, &civil) || !take_word(&text, "T") ||
	    !take_clock(&text, &civil))
		return -EINVAL;
	take_zone(&text, &civil);
	if (!civil.has_zone || *text)
		return -EINVAL;

	int64_t seconds = civil_seconds(&civil);

	if (seconds < 0 || seconds >= INT64_MAX / BILLION)
		return -ERANGE;
	*time_ns = seconds * BILLION + civil.fraction_ns;
	return 0;
}

/* systemd's units, with its lengths of a month and a year. A bare number is seconds. */
static double take_unit_s(const char **at)
{
	static const struct {
		double seconds;
		const char *names[5];
	} units[] = {
		{ 1e-6, { "us", "usec", "µs" } },
		{ 1e-3, { "ms", "msec" } },
		{ 1, { "s", "sec", "secs", "second", "seconds" } },
		{ 60, { "m", "min", "mins", "minute", "minutes" } },
		{ 3600, { "h", "hr", "hrs", "hour", "hours" } },
		{ 86400, { "d", "day", "days" } },
		{ 604800, { "w", "week", "weeks" } },
		{ 2629800, { "month", "months" } },
		{ 31557600, { "y", "year", "years" } },
	};

	if (**at == 'M' && take_word(at, "M"))
		return 2629800;
	for (size_t i = 0; i < ARRAY_SIZE(units); i++)
		for (size_t j = 0; j < ARRAY_SIZE(units[i].names) && units[i].names[j]; j++)
			if (take_word(at, units[i].names[j]))
				return units[i].seconds;
	return 1;
}

static bool take_span_us(const char **at, int64_t *span_us)
{
	const char *start = *at;
	int64_t total_us = 0;

	while (isdigit((unsigned char)**at)) {
		char *end;
		double whole = (double)strtoull(*at, &end, 10);

		*at = end;

		double fraction = (double)take_fraction_ns(at) / BILLION;

		skip_spaces(at);

		double unit_s = take_unit_s(at);

		if ((double)total_us / MILLION + whole * unit_s > MAX_SPAN_S)
			return false;
		total_us +=
			llround(whole * unit_s * MILLION) + llround(fraction * unit_s * MILLION);
		skip_spaces(at);
	}
	*span_us = total_us;
	return *at != start;
}

static bool parse_relative(const char *at, int64_t now_us, int64_t *time_us)
{
	int mark = *at && strchr("@+-", *at) ? *at++ : 0;
	int64_t span_us = 0;

	if (!mark && take_word(&at, "now"))
		mark = '+';
	else if (!take_span_us(&at, &span_us))
		return false;
	if (!mark && take_word(&at, "ago"))
		mark = '-';
	else if (!mark && take_word(&at, "left"))
		mark = '+';
	skip_spaces(&at);
	if (!mark || *at)
		return false;
	*time_us = (mark == '@' ? 0 : now_us) + (mark == '-' ? -span_us : span_us);
	return true;
}

static bool take_day_name(const char **at, int *days_on)
{
	static const char *const names[] = { "yesterday", "today", "tomorrow" };

	for (int i = 0; i < (int)ARRAY_SIZE(names); i++) {
		if (take_word(at, names[i])) {
			*days_on = i - 1;
			return true;
		}
	}
	return false;
}

/* Which day "today" is depends on the zone, which comes last. */
static void fill_in_date(struct civil *civil, time_t now, int days_on)
{
	struct tm today = { 0 };

	now += civil->offset_s;
	(civil->has_zone ? gmtime_r : localtime_r)(&now, &today);
	civil->tm.tm_year = today.tm_year;
	civil->tm.tm_mon = today.tm_mon;
	civil->tm.tm_mday = today.tm_mday + days_on;
}

static bool parse_civil(const char *at, int64_t now_us, int64_t *time_us)
{
	struct civil civil = { 0 };
	struct tm weekday = { 0 };
	int days_on = 0;

	if (take_format(&at, "%a", &weekday))
		skip_spaces(&at);

	const char *start = at;
	bool has_date = take_date(&at, &civil);

	if (!has_date && at != start)
		return false;

	bool has_day = has_date || take_day_name(&at, &days_on);

	if (!has_date || !take_word(&at, "T"))
		skip_spaces(&at);
	if (!take_clock(&at, &civil) && !has_day)
		return false;
	take_zone(&at, &civil);
	skip_spaces(&at);
	if (*at)
		return false;
	if (!has_date)
		fill_in_date(&civil, now_us / MILLION, days_on);
	*time_us = civil_seconds(&civil) * MILLION + civil.fraction_ns / 1000;
	return true;
}

int timestamp_parse_typed(const char *text, int64_t now_us, int64_t *time_us)
{
	tzset();
	skip_spaces(&text);
	if (parse_relative(text, now_us, time_us) || parse_civil(text, now_us, time_us))
		return 0;
	return -EINVAL;
}
