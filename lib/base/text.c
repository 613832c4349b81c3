#include "lib/base/text.h"

#include <fnmatch.h>
#include <stdint.h>
#include <stdio.h>

#include "lib/base/vec.h"

/* The length of the character at `at`, or 0 if none starts there. */
static size_t decode_utf8(const unsigned char *at, uint32_t *code)
{
	static const uint32_t smallest[] = { 0, 0, 0x80, 0x800, 0x10000 };

	*code = at[0];
	if (at[0] < 0x80)
		return 1;
	if (at[0] < 0xc0 || at[0] > 0xf4)
		return 0;

	size_t length = 2 + (at[0] >= 0xe0) + (at[0] >= 0xf0);

	*code &= 0x7fU >> length;
	for (size_t i = 1; i < length; i++) {
		if ((at[i] & 0xc0) != 0x80)
			return 0;
		*code = *code << 6 | (at[i] & 0x3f);
	}
	if (*code < smallest[length] || *code > 0x10ffff || (*code >= 0xd800 && *code <= 0xdfff))
		return 0;
	return length;
}

static bool steers_a_terminal(uint32_t code)
{
	return code < 0x20 || (code >= 0x7f && code < 0xa0) || (code >= 0x2028 && code <= 0x202e) ||
	       (code >= 0x2066 && code <= 0x2069);
}

static char *escape(const char *bytes, bool controls_too)
{
	char *text = xcalloc(strlen(bytes) + 1, 4);
	char *end = text;

	for (const unsigned char *at = (const unsigned char *)bytes; *at;) {
		uint32_t code;
		size_t length = decode_utf8(at, &code);

		if (!length || (controls_too && steers_a_terminal(code))) {
			end += snprintf(end, 5, "\\x%02x", *at++);
		} else {
			end = mempcpy(end, at, length);
			at += length;
		}
	}
	return text;
}

char *text_valid(const char *bytes)
{
	return escape(bytes, false);
}

char *text_printable(const char *bytes)
{
	return escape(bytes, true);
}

const char *text_base_name(const char *path)
{
	const char *slash = strrchr(path, '/');

	return slash ? slash + 1 : path;
}

bool text_matches_any(const string_vec *globs, const char *text)
{
	vec_for_each(glob, globs)
		if (fnmatch(*glob, text, 0) == 0)
			return true;
	return false;
}
