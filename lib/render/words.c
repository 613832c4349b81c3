#include "lib/render/words.h"

#include <ctype.h>
#include <stdio.h>
#include <time.h>

#include "lib/base/alloc.h"
#include "lib/base/clock.h"
#include "lib/base/text.h"
#include "lib/render/field.h"

#define LONG_NAME 56

struct word words_count(long long count)
{
	struct word word = { 0 };
	char digits[24];
	int length = snprintf(digits, sizeof(digits), "%lld", count);
	char *end = word.text;

	for (int i = 0; i < length; i++) {
		if (i && isdigit((unsigned char)digits[i - 1]) && (length - i) % 3 == 0)
			*end++ = ',';
		*end++ = digits[i];
	}
	return word;
}

struct word words_times(long long count)
{
	struct word word;

	if (count == 1 || count == 2)
		snprintf(word.text, sizeof(word.text), "%s", count == 1 ? "once" : "twice");
	else
		snprintf(word.text, sizeof(word.text), "%.32s times", words_count(count).text);
	return word;
}

struct word words_duration(int64_t length_ns)
{
	static const struct {
		const char *name;
		double ns;
		double below;
	} units[] = {
		{ "ns", 1, 999.5 },	  { "µs", 1e3, 999.5 }, { "ms", 1e6, 999.5 },
		{ "s", 1e9, 120 },	  { "min", 6e10, 120 }, { "h", 3.6e12, 48 },
		{ "days", 8.64e13, 1e9 },
	};
	struct word word;
	size_t unit = 0;

	while (unit + 1 < ARRAY_SIZE(units) &&
	       (double)length_ns / units[unit].ns >= units[unit].below)
		unit++;

	double amount = (double)length_ns / units[unit].ns;
	long long tenths = (long long)(amount * 10 + 0.5);

	snprintf(word.text, sizeof(word.text), "%.*f %s", tenths < 1000 && tenths % 10 ? 1 : 0,
		 amount, units[unit].name);
	return word;
}

struct word words_date(int64_t time_ns)
{
	struct word word = { "unknown time" };
	time_t seconds = time_ns / (int64_t)NS_PER_S;
	struct tm utc;

	if (time_ns && gmtime_r(&seconds, &utc))
		strftime(word.text, sizeof(word.text), "%Y-%m-%d %H:%M:%S", &utc);
	return word;
}

struct word words_relative(int64_t time_ns, int64_t origin_ns)
{
	struct word word = { "?" };

	if (time_ns && time_ns == origin_ns)
		return (struct word){ "0" };
	if (time_ns && origin_ns)
		snprintf(word.text, sizeof(word.text), "%c%.32s", time_ns < origin_ns ? '-' : '+',
			 words_duration(llabs(time_ns - origin_ns)).text);
	return word;
}

char *words_shouted(const char *kind)
{
	char *text = xstrdup(kind);

	for (char *at = text; *at; at++)
		*at = (char)(*at == '-' ? ' ' : toupper((unsigned char)*at));
	return text;
}

char *words_short_name(const char *name)
{
	size_t length = strlen(name);

	if (length <= LONG_NAME)
		return xstrdup(name);

	char *text = xcalloc(length + 1, 1);
	size_t used = 0;
	int depth = 0;

	for (const char *at = name; *at && depth >= 0; at++) {
		depth -= *at == '>' || *at == ')';
		if (depth == 0)
			text[used++] = *at;
		depth += *at == '<' || *at == '(';
	}
	/* An operator such as << has upset the count. */
	if (depth)
		memcpy(text, name, length + 1);
	return text;
}

char *words_place(const json_t *frame, bool whole)
{
	const char *file = field_text(frame, "file");
	const char *module = field_text(frame, "module");
	const char *offset = field_text(frame, "offset");
	long long line = field_number(frame, "line");

	if (file && !whole)
		file = text_base_name(file);
	if (file)
		return line ? xasprintf("%s:%lld", file, line) : xstrdup(file);
	if (module)
		return xasprintf("%s%s%s", text_base_name(module), offset ? "+" : "",
				 offset ? offset : "");
	return xstrdup(field_text_or(frame, "address", ""));
}

char *words_joined(const json_t *strings, const char *separator)
{
	size_t size = 1;

	for (size_t i = 0; i < json_array_size(strings); i++)
		size += json_string_length(json_array_get(strings, i)) + strlen(separator);

	char *text = xcalloc(size, 1);
	char *end = text;

	for (size_t i = 0; i < json_array_size(strings); i++) {
		const char *item = json_string_value(json_array_get(strings, i));

		if (item)
			end = stpcpy(stpcpy(end, end == text ? "" : separator), item);
	}
	return text;
}
