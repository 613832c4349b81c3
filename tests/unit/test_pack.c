#include <glob.h>
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#include "lib/base/vec.h"
#include "lib/rules/pack.h"

#define HEAD "pack: p\nfiles: [libp.so]\nobjects: {thing: }\n"
#define PROBE(keys) HEAD "probes:\n- {symbol: f, " keys "}\n"
#define USE(keys) PROBE("event: use, object: thing, pointer: arg0, " keys)

static struct pack *parsed(const char *text)
{
	struct pack *pack = NULL;
	struct error error;

	if (pack_parse("p.yaml", text, strlen(text), &pack, &error))
		fail_msg("%s", error.message);
	return pack;
}

static struct pack *loaded(const char *path)
{
	struct pack *pack = NULL;
	struct error error;

	if (pack_load(path, &pack, &error))
		fail_msg("%s", error.message);
	return pack;
}

static void the_plain_syntax(void **state)
{
	CLEANUP(pack_free)
	struct pack *pack = parsed(
		"pack: example\n"
		"files: [\"libexample.so*\"]\n"
		"objects:\n"
		"  context: {size: 128}\n"
		"  session: {size: \"arg2 + 8\"}\n"
		"probes:\n"
		"  - {symbol: ctx_new, event: create, object: context, pointer: ret}\n"
		"  - {symbol: session_open, event: create, object: session, pointer: \"*arg1\", at: return, when: \"ret == 0\", parent: arg0}\n"
		"  - {symbol: session_run, event: use, object: session, pointer: arg0}\n"
		"  - {Symbol: session_free, EVENT: Destroy, object: Session, pointer: arg0}\n");
	const struct pack_rule *rules = pack->rules.items;
	uint64_t size = 0;

	(void)state;
	assert_int_equal(pack->rules.count, 4);
	assert_int_equal(pack->warnings.count, 0);
	assert_true(pack->enabled && rules[0].at_return && rules[1].at_return &&
		    !rules[2].at_return);
	assert_true(expr_constant(&rules[0].size, &size));
	assert_int_equal(size, 128);
	assert_int_equal(rules[1].size.args, 1 << 2);
	assert_int_equal(pack->functions.items[rules[1].function].args, 7);
	assert_int_equal(rules[3].probe.kind, EVENT_DESTROY);
	assert_int_equal(rules[3].probe.type, 1);
	assert_true(!pack->types.items[0].has_destroy && pack->types.items[1].has_destroy);
}

static void no_event_needs_further_keys(void **state)
{
	(void)state;
	for (size_t kind = 0; kind < EVENT_KIND_COUNT; kind++) {
		CLEANUP(free)
		char *text = xasprintf(PROBE("event: %s, object: thing, pointer: arg0"),
				       event_kind_names[kind]);
		CLEANUP(pack_free) struct pack *pack = parsed(text);

		assert_int_equal(pack->rules.items[0].probe.kind, kind);
		assert_int_equal(pack->rules.items[0].probe.type,
				 kind == EVENT_PHASE ? NO_INDEX : 0);
	}
	pack_free(parsed("pack: p\nfiles: p\nprobes: [{symbol: f, event: phase}]"));

	CLEANUP(pack_free)
	struct pack *post =
		parsed(PROBE("event: post, object: thing, pointer: arg1, parent: arg0"));

	assert_int_equal(post->rules.items[0].queue.args, 1);
}

static void the_extended_syntax(void **state)
{
	CLEANUP(pack_free) struct pack *pack = loaded("tests/fuzz/seeds/pack/every-key.yaml");
	const struct pack_function *functions = pack->functions.items;
	const struct pack_rule *learning = &pack->rules.items[0];
	const struct pack_rule *poll = &pack->rules.items[pack->rules.count - 1];
	const struct field *status = &poll->probe.fields.items[0];

	(void)state;
	assert_int_equal(learning->learns, poll->function);
	assert_string_equal(functions[learning->function].name, "queue_new");
	assert_int_equal(functions[poll->function].source, FOUND_BY_RULE);
	assert_int_equal(functions[2].source, FOUND_IN_TABLE);
	assert_int_equal(functions[2].table_offset, 48);
	assert_true(pack_function_in(pack, &functions[2], "app") && pack_covers(pack, "app"));
	assert_false(pack_function_in(pack, &functions[2], "libexample.so"));
	assert_true(poll->at_return && poll->repeat == REPEAT_ARRAY && poll->stride == 48);
	assert_true(poll[-1].repeat == REPEAT_LIST && poll[-1].stride == 8);
	assert_true(status->void_on_failure && status->names.items[1].value == -5);
	assert_string_equal(status->names.items[1].name, "FLUSHED");
	assert_int_equal(status[1].format, FIELD_POINTER);
	assert_int_equal(pack->types.items[0].initial_refs, 2);
}

static void refusals_name_line_and_cause(void **state)
{
	static const char *const cases[][2] = {
		{ "", "p.yaml:1: the file is empty" },
		{ "- a", "the file must hold \"key: value\" pairs" },
		{ "files: [a]", "\"pack\" is missing" },
		{ "pack: a/b", "a pack's name" },
		{ "pack: p\nprobes: [{symbol: f, event: phase}]", "\"files\" is missing" },
		{ "pack: p\nfiles: [/usr/lib/libp.so]", ":2: patterns match a base name" },
		{ HEAD "probs: []", ":4: unknown key \"probs\"; did you mean \"probes\"?" },
		{ HEAD "Pack: q", ":4: \"Pack\" is given twice" },
		{ PROBE("event: free"), "unknown event value \"free\"; use one of create, use" },
		{ PROBE("event: use, object: thing"), ":5: \"pointer\" is missing" },
		{ PROBE("event: use, object: thign, pointer: arg0"), "did you mean \"thing\"" },
		{ PROBE("event: use, object: thing, pointer: ret, at: entry"), "no ret at entry" },
		{ HEAD "probes: [{symbol: f(int, char), event: phase}]", "commas in quotes" },
		{ USE("when: arg0 +"), "when \"arg0 +\": expected a value" },
		{ USE("when: item"), "item needs" },
		{ USE("array: {at: item, count: 1}"), "its own items" },
		{ USE("list: {at: arg0}"), "\"next\" is missing" },
		{ USE("role: exit"), "role exit needs event: phase" },
		{ USE("enabled: maybe"), "unknown enabled value" },
		{ USE("label: \"a\\eb\""), "printable" },
		{ USE("fields: {a: 1, b: 1, c: 1, d: 1, e: 1}"), "at most 4 fields" },
		{ USE("fields: {a: {value: 1, enum: e}}"), "unknown enum \"e\"; none is declared" },
		{ HEAD "enums: {e: {OK: 0}}", "maps numbers to names" },
		{ HEAD "functions: [{name: f, address: ret}]", "\"address\" needs \"from\"" },
		{ HEAD "functions: [{name: f, from: f, address: ret}]", "can never be learned" },
	};

	(void)state;
	for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
		struct error error = { "accepted" };
		struct pack *pack = NULL;

		pack_parse("p.yaml", cases[i][0], strlen(cases[i][0]), &pack, &error);
		if (pack || !strstr(error.message, cases[i][1]))
			fail_msg("wanted \"%s\", got \"%s\"", cases[i][1], error.message);
	}
}

static void slips_are_warned_about(void **state)
{
	static const char *const cases[][2] = {
		{ USE("when: ret < 0"), "p.yaml:5: values are unsigned" },
		{ USE("when: "), "\"when\" has no value" },
		{ USE("size: 8"), "\"size\" is ignored" },
		{ PROBE("event: create, object: thing, pointer: \"*arg0\""), "write at: return" },
		{ HEAD, "no probes" },
	};

	(void)state;
	for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
		CLEANUP(pack_free) struct pack *pack = parsed(cases[i][0]);

		assert_int_equal(pack->warnings.count, 1);
		assert_non_null(strstr(pack->warnings.items[0], cases[i][1]));
	}
}

static void renamed_libraries_match(void **state)
{
	CLEANUP(pack_free) struct pack *pack = parsed(HEAD);

	(void)state;
	assert_true(pack_covers(pack, "libp.so.1.2.3"));
	assert_true(pack_covers(pack, "libp-a1b2c3d4.so.5"));
	assert_true(pack_covers(pack, "libp-a1b2c3d4-00ff00ff.so"));
	assert_false(pack_covers(pack, "libp-extended.so"));
	assert_false(pack_covers(pack, "libp.so.debug"));
	assert_false(pack_covers(pack, "libp2.so"));
}

static void the_shipped_packs_have_no_warnings(void **state)
{
	glob_t found;

	(void)state;
	assert_int_equal(glob("rules/*.yaml", 0, NULL, &found), 0);
	for (size_t i = 0; i < found.gl_pathc; i++) {
		CLEANUP(pack_free) struct pack *pack = loaded(found.gl_pathv[i]);

		vec_for_each(warning, &pack->warnings)
			fail_msg("%s", *warning);
		assert_non_null(pack->description);
	}
	globfree(&found);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(the_plain_syntax),
		cmocka_unit_test(no_event_needs_further_keys),
		cmocka_unit_test(the_extended_syntax),
		cmocka_unit_test(refusals_name_line_and_cause),
		cmocka_unit_test(slips_are_warned_about),
		cmocka_unit_test(renamed_libraries_match),
		cmocka_unit_test(the_shipped_packs_have_no_warnings),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
