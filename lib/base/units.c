#include "lib/base/units.h"

#include <ctype.h>
#include <errno.h>
#include <stdbool.h>
#include <string.h>

#include "lib/base/clock.h"

#define DIGITS "0123456789"

struct unit {
	const char *spellings; /* each between two spaces */
	uint64_t factor;
};

static const struct unit size_units[] = {
	{ " b byte bytes ", 1 },
	{ " k kb ki kib ", UINT64_C(1) << 10 },
	{ " m mb mi mib ", UINT64_C(1) << 20 },
	{ " g gb gi gib ", UINT64_C(1) << 30 },
	{ " t tb ti tib ", UINT64_C(1) << 40 },
	{ NULL, 0 },
};

static const struct unit time_units[] = {
	{ " ns nsec ", 1 },
	{ " us usec µs ", NS_PER_US },
	{ " ms msec millisecond milliseconds ", NS_PER_MS },
	{ " s sec secs second seconds ", NS_PER_S },
	{ " m min mins minute minutes ", 60 * NS_PER_S },
	{ " h hr hour hours ", 3600 * NS_PER_S },
	{ " d day days ", 86400 * NS_PER_S },
	{ " w week weeks ", 7 * (86400 * NS_PER_S) },
	{ " month months ", 30 * (86400 * NS_PER_S) },
	{ " y year years ", 365 * (86400 * NS_PER_S) },
	{ NULL, 0 },
};

static const char *skip_spaces(const char *at)
{
	return at + strspn(at, " \t");
}

/* Plain digits only: strtod() alone would also take signs, exponents, "inf" and hexadecimal. */
static bool take_number(const char **at, long double *number)
{
	const char *start = skip_spaces(*at);
	size_t length = strspn(start, DIGITS);

	if (start[length] == '.' && isdigit((unsigned char)start[length + 1]))
		length += 1 + strspn(start + length + 1, DIGITS);
	if (!length)
		return false;

	CLEANUP(free) char *digits = xstrndup(start, length);

	*number = strtold(digits, NULL);
	*at = skip_spaces(start + length);
	return true;
}

static bool take_unit(const char **at, const struct unit *units, long double *number)
{
	int length = (int)strcspn(*at, DIGITS " \t");
	CLEANUP(free) char *word = xasprintf(" %.*s ", length, *at);

	for (const struct unit *unit = units; unit->spellings; unit++) {
		if (strcasestr(unit->spellings, word)) {
			*number *= unit->factor;
			*at = skip_spaces(*at + length);
			return true;
		}
	}
	return false;
}

static int store(const char *text, long double number, uint64_t *value, struct error *error)
{
	if (number >= (long double)INT64_MAX)
		return error_set(error, -ERANGE, "\"%.64s\" is too large", text);
	*value = (uint64_t)(number + 0.5L);
	return 0;
}

int units_parse_count(const char *text, uint64_t *count, struct error *error)
{
	const char *at = skip_spaces(text);
	char *end;

	errno = 0;

	uint64_t value = strtoull(at, &end, strncasecmp(at, "0x", 2) == 0 ? 16 : 10);

	if (!isdigit((unsigned char)*at) || *skip_spaces(end))
		return error_set(error, -EINVAL, "\"%.64s\" is not a whole number such as 32",
				 text);
	if (errno)
		return error_set(error, -ERANGE, "\"%.64s\" is too large", text);
	*count = value;
	return 0;
}

int units_parse_size(const char *text, uint64_t *bytes, struct error *error)
{
	const char *at = text;
	long double number;

	if (!take_number(&at, &number) || (*at && !take_unit(&at, size_units, &number)) || *at)
		return error_set(error, -EINVAL, "\"%.64s\" is not a size such as 64KiB or 1.5GiB",
				 text);
	return store(text, number, bytes, error);
}

int units_parse_duration(const char *text, uint64_t *ns, struct error *error)
{
	const char *at = text;
	long double total = 0;

	do {
		long double part;
		bool valid = take_number(&at, &part);

		/* systemd reads it as months, and a retention of minutes would delete reports. */
		if (valid && at[0] == 'M' && !isalpha((unsigned char)at[1]))
			return error_set(error, -EINVAL,
					 "\"%.64s\" is ambiguous; write min or months", text);
		if (!valid || ((*at || part > 0) && !take_unit(&at, time_units, &part)))
			return error_set(
				error, -EINVAL,
				"\"%.64s\" is not a duration with a unit, such as 250ms, 10s or 7d",
				text);
		total += part;
	} while (*at);
	return store(text, total, ns, error);
}

int units_parse_percentage(const char *text, double *share, struct error *error)
{
	const char *at = text;
	long double number;

	if (!take_number(&at, &number) || *skip_spaces(at + (*at == '%')) || number > 100)
		return error_set(error, -EINVAL, "\"%.64s\" is not a percentage such as 0.5%%",
				 text);
	*share = (double)(number / 100);
	return 0;
}
