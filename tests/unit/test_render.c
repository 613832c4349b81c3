/* Every format on reports that are missing things, and redaction. tests/cli has the wording. */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#include "lib/base/vec.h"
#include "lib/render/field.h"
#include "lib/render/format.h"
#include "lib/render/redact.h"
#include "lib/render/render.h"
#include "lib/render/words.h"

static json_t *load_sample(void)
{
	json_t *report = json_load_file("tests/data/incident.json", 0, NULL);

	assert_non_null(report);
	return report;
}

static void assert_renders_as_text(json_t *report)
{
	const struct format *const formats[] = { &format_csv, &format_jsonl, &format_markdown,
						 &format_html };
	CLEANUP(free) char *text = NULL;
	size_t size = 0;
	FILE *out = open_memstream(&text, &size);
	json_auto_t *redacted = redact_report(report);

	render_text(out, report, false);
	render_list_line(out, report, false);
	for (size_t i = 0; i < ARRAY_SIZE(formats); i++) {
		struct export_file file = { .out = out };

		if (formats[i]->begin)
			formats[i]->begin(&file);
		formats[i]->add(&file, redacted);
		if (formats[i]->end)
			formats[i]->end(&file);
	}
	fclose(out);
	assert_int_equal(strlen(text), size);
	assert_null(strchr(text, '\033'));
	assert_null(strstr(text, "(null)"));
}

/* Tries each of `strays`, and nothing at all, in the place of every value below `parent`. */
/* NOLINTNEXTLINE(misc-no-recursion) */
static void spoil_each(json_t *report, json_t *parent, const json_t *strays)
{
	json_auto_t *members = json_copy(parent);
	const char *key;
	json_t *value;

	json_object_foreach(members, key, value) {
		json_object_del(parent, key);
		assert_renders_as_text(report);
		for (size_t i = 0; i < json_array_size(strays); i++) {
			json_object_set(parent, key, json_array_get(strays, i));
			assert_renders_as_text(report);
		}
		json_object_set(parent, key, value);
		spoil_each(report,
			   json_is_array(value) ? json_array_get(value, json_array_size(value) - 1)
						: value,
			   strays);
	}
}

static void any_key_may_be_missing_or_wrong(void **state)
{
	json_auto_t *report = load_sample();
	json_auto_t *strays =
		json_loads("[\"\\u001b[2J%n\", -9223372036854775808, [null, 1, {}]]", 0, NULL);

	(void)state;
	spoil_each(report, report, strays);
	for (size_t i = 0; i < json_array_size(strays); i++)
		assert_renders_as_text(json_array_get(strays, i));
}

static void durations_have_three_digits(void **state)
{
	(void)state;
	assert_string_equal(words_duration(999).text, "999 ns");
	assert_string_equal(words_duration(212400).text, "212 µs");
	assert_string_equal(words_duration(999700).text, "1 ms");
	assert_string_equal(words_duration(94200000000).text, "94.2 s");
	assert_string_equal(words_duration(INT64_C(7) * 86400 * 1000000000).text, "7 days");
	assert_string_equal(words_count(-1234567).text, "-1,234,567");
}

static json_t *private_sample(void)
{
	json_t *report = load_sample();

	json_object_update_new(report,
			       json_pack("{ss ss s[ssss]}", "host", "gpu-17.corp.example", "exe",
					 "/home/alice/My Models/serve", "command_line", "./serve",
					 "--token=hunter2", "-n", "acme-merger"));
	return report;
}

static void messages_lose_what_is_private(void **state)
{
	static const char *const cases[][2] = {
		{ "no route from GPU-17.corp.example or gpu-17 to gpu-170",
		  "no route from [redacted] or [redacted] to gpu-170" },
		{ "bad token hunter2 for job acme-merger",
		  "bad token [redacted] for job [redacted]" },
		{ "serve: /scratch/bob/x/model.c:12: run: Assertion `n / 2' failed.",
		  "serve: [redacted]/model.c:12: run: Assertion `n / 2' failed." },
		{ "/home/alice/My Models/w.bin is short", "[redacted]/w.bin is short" },
		{ "open '/data/Q3 plans/w.bin' failed", "open '[redacted]/w.bin' failed" },
		{ "HOME=/home/carol (alice)", "HOME=[redacted] ([redacted])" },
		{ "file:///root/a/b and ~dave/c and ../../eve/d",
		  "file:[redacted]/b and [redacted]/c and [redacted]/d" },
		{ "-I/home/frank/inc", "[redacted]/inc" },
		{ "/usr/lib/libc.so.6 and/or src/a.c, /dev/nvidia0",
		  "/usr/lib/libc.so.6 and/or src/a.c, /dev/nvidia0" },
	};
	json_auto_t *report = private_sample();

	(void)state;
	for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
		json_object_set_new(report, "abort_message", json_string(cases[i][0]));

		json_auto_t *redacted = redact_report(report);

		assert_string_equal(field_text(redacted, "abort_message"), cases[i][1]);
		assert_string_equal(field_text(redacted, "exe"), "[redacted]/serve");
		assert_null(field_text(redacted, "host"));
		assert_int_equal(field_count(redacted, "command_line"), 0);
	}
}

static void redaction_keeps_the_evidence(void **state)
{
	static const char *const kept[] = { "suspects",	 "backtrace", "modules",
					    "signature", "outcome",   "cgroup" };
	json_auto_t *report = load_sample();

	(void)state;
	json_object_update_new(report, json_pack("{ss s[sss]}", "host", "killed", "command_line",
						 "x", "destroy", "model_run"));

	json_auto_t *redacted = redact_report(report);

	for (size_t i = 0; i < ARRAY_SIZE(kept); i++)
		assert_true(json_equal(json_object_get(redacted, kept[i]),
				       json_object_get(report, kept[i])));
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(any_key_may_be_missing_or_wrong),
		cmocka_unit_test(durations_have_three_digits),
		cmocka_unit_test(messages_lose_what_is_private),
		cmocka_unit_test(redaction_keeps_the_evidence),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
