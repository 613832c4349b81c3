#include <fcntl.h>
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>
#include <sys/stat.h>

#include <cmocka.h>

#include "lib/base/file.h"
#include "lib/base/vec.h"
#include "lib/rules/pack_set.h"

#define STRINGS(...)                                                                               \
	(&(string_vec){ (char *[]){ __VA_ARGS__ }, ARRAY_SIZE(((char *[]){ __VA_ARGS__ })), 0 })

static const char example[] = "pack: example\nfiles: [a]\nenabled: false\n"
			      "functions: [{name: callback, from: register, address: arg0}]\n"
			      "probes:\n"
			      "- {symbol: callback, event: phase}\n"
			      "- {symbol: 'ns::operator[]', event: phase, enabled: false}\n";

static size_t errors_with(const struct pack_set *set, const char *words)
{
	size_t count = 0;

	vec_for_each(error, &set->errors)
		count += strstr(*error, words) != NULL;
	return count;
}

static void a_folder_is_read_in_order_and_past_bad_packs(void **state)
{
	static const char *const files[][2] = {
		{ "b.YML", "pack: Same\ndescription: later" },
		{ "a.yaml", "pack: same\ndescription: earlier" },
		{ "0-bad.yaml", "pack: [" },
		{ ".hidden.yaml", "pack: hidden" },
		{ "a.yaml.orig", "pack: backup" },
	};
	char folder[] = "/tmp/obsd-packs-XXXXXX";
	CLEANUP(close) int fd = open(mkdtemp(folder), O_RDONLY | O_DIRECTORY);
	struct pack_set shipped = { 0 };
	struct pack_set set = { 0 };

	(void)state;
	for (size_t i = 0; i < ARRAY_SIZE(files); i++)
		assert_int_equal(
			file_replace(fd, files[i][0], 0600, files[i][1], strlen(files[i][1])), 0);
	assert_int_equal(mkfifoat(fd, "pipe.yaml", 0600), 0);
	pack_set_load(&shipped, NULL);
	pack_set_load(&set, STRINGS(folder, "/nonexistent/x.yaml"));
	for (size_t i = 0; i < ARRAY_SIZE(files); i++)
		unlinkat(fd, files[i][0], 0);
	unlinkat(fd, "pipe.yaml", 0);
	rmdir(folder);

	assert_int_equal(set.packs.count, shipped.packs.count + 1);
	assert_string_equal(set.packs.items[set.packs.count - 1]->description, "later");
	assert_int_equal(set.errors.count, shipped.errors.count + 3);
	assert_int_equal(errors_with(&set, "/0-bad.yaml:"), 1);
	assert_int_equal(errors_with(&set, "/pipe.yaml: not a regular file"), 1);
	assert_int_equal(errors_with(&set, "/nonexistent/x.yaml: No such file"), 1);
	pack_set_free(&shipped);
	pack_set_free(&set);
}

/* Replaces what the set held. */
static const struct pack *switched(struct pack_set *set, const string_vec *enable,
				   const string_vec *disable)
{
	pack_set_free(set);
	assert_int_equal(pack_parse("f", example, strlen(example), vec_push(&set->packs), NULL), 0);
	pack_set_switch(set, enable, disable);
	return set->packs.items[0];
}

static void packs_are_switched(void **state)
{
	struct pack_set set = { 0 };
	const struct pack *pack = switched(&set, STRINGS("example@a", "EXAMPLE@b*"), NULL);

	(void)state;
	assert_true(pack->enabled && pack->programs.count == 2);
	pack = switched(&set, STRINGS("example@a", "example"), NULL);
	assert_true(pack->enabled && pack->programs.count == 0);
	assert_false(switched(&set, STRINGS("example@a"), STRINGS("ex*"))->enabled);
	assert_int_equal(set.errors.count, 0);
	pack_set_free(&set);
}

static void functions_are_switched(void **state)
{
	struct pack_set set = { 0 };
	const struct pack_rule *rules =
		switched(&set, STRINGS("example:ns::operator[]"), NULL)->rules.items;

	(void)state;
	assert_true(rules[0].enabled && rules[1].enabled && rules[2].enabled);
	rules = switched(&set, STRINGS("example:*"), STRINGS("example:call*"))->rules.items;
	assert_true(!rules[1].enabled && rules[2].enabled);
	assert_false(rules[0].enabled); /* nothing is left to learn the callback for */
	pack_set_free(&set);
}

static void a_switch_that_does_nothing_says_so(void **state)
{
	struct pack_set set = { 0 };

	(void)state;
	switched(&set, STRINGS("other", "example:f", "example@/bin/a"), STRINGS("example@a"));
	assert_int_equal(errors_with(&set, "no pack has that name"), 1);
	assert_int_equal(errors_with(&set, "no such function"), 1);
	assert_int_equal(errors_with(&set, "base name"), 1);
	assert_int_equal(errors_with(&set, "can only enable"), 1);
	pack_set_free(&set);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(a_folder_is_read_in_order_and_past_bad_packs),
		cmocka_unit_test(packs_are_switched),
		cmocka_unit_test(functions_are_switched),
		cmocka_unit_test(a_switch_that_does_nothing_says_so),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
