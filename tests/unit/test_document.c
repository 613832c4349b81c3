#include <errno.h>
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>
#include <stdio.h>
#include <string.h>

#include <cmocka.h>

#include "lib/base/document.h"

#define BYTES(literal) literal, sizeof(literal) - 1

static void assert_reads_b(const char *bytes, size_t size)
{
	struct error error;
	CLEANUP(document_free) struct document document = { .path = "f", .error = &error };

	if (document_parse(&document, bytes, size))
		fail_msg("%s", error.message);
	assert_string_equal(document_text(&document, node_get(document.root, "a")), "b");
}

static void assert_refused(const char *bytes, size_t size, const char *message)
{
	struct error error = { "accepted" };
	CLEANUP(document_free) struct document document = { .path = "f", .error = &error };

	document_parse(&document, bytes, size);
	if (!strstr(error.message, message))
		fail_msg("wanted \"%s\", got \"%s\"", message, error.message);
}

static void however_it_was_saved(void **state)
{
	(void)state;
	assert_reads_b(BYTES("\r\n\r\nx: 1\r\nA: b  \r\n"));
	assert_reads_b(BYTES("x: 1\ra: b\r"));
	assert_reads_b(BYTES("\xef\xbb\xbf---\na: b\n---\n"));
	assert_reads_b(BYTES("\xff\xfe\x61\0:\0 \0b\0"));
	assert_reads_b(BYTES("\xfe\xff\0a\0:\0 \0b"));
	assert_reads_b(BYTES("a\0:\0 \0b\0"));
	assert_reads_b(BYTES("{\"a\": \"b\"}"));
	assert_reads_b(BYTES("x: &it b\na: *it"));
}

static void slips_are_explained(void **state)
{
	(void)state;
	assert_refused(BYTES("\na: *arg1\n"), "f:2: *arg1 reads as a YAML alias");
	assert_refused(BYTES("a: {p: *(arg1 + 8)}"), "f:1: YAML gives a leading * a meaning");
	assert_refused(BYTES("```yaml\na: b\n```"), "Markdown");
	assert_refused(BYTES("a: @b"), "starts with @ needs quotes");
	assert_refused(BYTES("a: !ret"), "leading !");
	assert_refused(BYTES("a:\n\tb: 1"), "f:2: YAML forbids tabs");
	assert_refused(BYTES("a: 1\nb: 2\na: 3"),
		       "f:3: \"a\" is given twice; the first is on line 1");
	assert_refused(BYTES("a: [1,\nb: 2\n"), "that starts on line 1");
	assert_refused(BYTES("a: 1\n---\nb: 2"), "f:3: a second YAML document");
	assert_refused(BYTES("a: “b”"), "curly quotes");
	assert_refused(BYTES("a: 1\n# caf\xe9\nb: 2"), "UTF-8");
	assert_refused(BYTES("a: 1\n\0"), "f:2: not a text file");
	assert_refused(BYTES("a: \"b\\0c\""), "NUL");
	assert_refused(BYTES("? [a]\n: b"), "a key must be a word");
	assert_refused(BYTES("a: &self [*self]"), "alias");
}

static void limits_hold(void **state)
{
	CLEANUP(free) char *text = xcalloc(DOCUMENT_MAX_BYTES + 1, 1);
	size_t size = 0;

	(void)state;
	assert_refused(memset(text, '#', DOCUMENT_MAX_BYTES + 1), DOCUMENT_MAX_BYTES + 1, "1 MiB");
	assert_refused(memset(text, '[', DOCUMENT_MAX_BYTES), DOCUMENT_MAX_BYTES, "16 levels");
	assert_refused(memset(text, 'x', 5000), 5000, "4096 bytes");
	size += sprintf(text, "- &a0 x\n");
	for (int i = 0; i < 30; i++)
		size += sprintf(text + size, "- &a%d [*a%d, *a%d, *a%d]\n", i + 1, i, i, i);
	assert_refused(text, size, "expands to more than");
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(however_it_was_saved),
		cmocka_unit_test(slips_are_explained),
		cmocka_unit_test(limits_hold),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
