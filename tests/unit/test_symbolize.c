#include <errno.h>
#include <fcntl.h>

#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#include "lib/base/file.h"
#include "lib/base/vec.h"
#include "lib/resolve/symbol_name.h"
#include "lib/resolve/symbolize.h"
#include "tests/unit/elf_fixture.h"

#define SOURCE "tests/unit/programs/elf/shapes.c"

static unsigned int marked_line(const char *function)
{
	CLEANUP(free) char *mark = xasprintf("line: %s", function);
	CLEANUP(free) char *text = NULL;
	unsigned int line = 1;

	assert_int_equal(file_read(AT_FDCWD, SOURCE, 1 << 16, &text, NULL), 0);
	for (const char *at = text; at < strstr(text, mark); at++)
		line += *at == '\n';
	return line;
}

/* Where the most functions are inlined into `function`. */
static source_location_vec deepest(struct elf_file *file, struct symbol function)
{
	source_location_vec best = { 0 };

	for (uint64_t i = 0; i < function.size; i++) {
		source_location_vec here = { 0 };

		symbolize(file, function.address + i, &here);
		if (here.count >= best.count) {
			source_location_vec beaten = best;

			best = here;
			here = beaten;
		}
		source_locations_free(&here);
	}
	return best;
}

static size_t depth_of(struct elf_file *file, const char *function)
{
	source_location_vec chain = deepest(file, elf_fixture_symbol(file, function));
	size_t depth = chain.count;

	source_locations_free(&chain);
	return depth;
}

static void assert_inlined_chain(const char *name, const struct file_opener *opener)
{
	static const char *const expected[] = { "innermost", "middle", "outer" };
	CLEANUP(elf_file_close) struct elf_file *file = elf_fixture_open(name, opener);
	source_location_vec chain = deepest(file, elf_fixture_symbol(file, "outer"));

	assert_int_equal(chain.count, ARRAY_SIZE(expected));
	for (size_t i = 0; i < chain.count && i < ARRAY_SIZE(expected); i++) {
		assert_string_equal(chain.items[i].function, expected[i]);
		assert_int_equal(chain.items[i].line, marked_line(expected[i]));
		assert_int_equal(chain.items[i].inlined, i + 1 < chain.count);
		assert_int_equal(chain.items[i].file[0], '/');
		assert_non_null(strstr(chain.items[i].file, SOURCE));
	}
	assert_int_equal(elf_fixture_count(file, "private_step"), 1);
	source_locations_free(&chain);
}

/* Answers every request with the one fixture that `context` names. */
static int open_fixture(void *context, const char *path __attribute__((unused)))
{
	CLEANUP(free) char *own_path = elf_fixture_path(context);

	return open(own_path, O_RDONLY | O_CLOEXEC);
}

static void inlined_callers_have_files_and_lines(void **state __attribute__((unused)))
{
	assert_inlined_chain("gcc.so", NULL);
	assert_inlined_chain("dwarf4.so", NULL);
	assert_inlined_chain("clang.so", NULL);
	assert_inlined_chain("arm64.so", NULL);
}

static void separate_debug_files_are_found(void **state __attribute__((unused)))
{
	assert_inlined_chain("stripped.so",
			     &(struct file_opener){ open_fixture, "store/gcc.debug" });
	assert_inlined_chain("linked/shapes.so", &plain_file_opener);
	assert_inlined_chain("store/gcc.debug", NULL);
}

static void the_wrong_debug_file_is_refused(void **state __attribute__((unused)))
{
	const struct file_opener opener = { open_fixture, "dwarf4.so" };
	const char *const names[] = { "stripped.so", "linked/shapes.so" };

	for (size_t i = 0; i < ARRAY_SIZE(names); i++) {
		CLEANUP(elf_file_close) struct elf_file *file = elf_fixture_open(names[i], &opener);

		assert_int_equal(elf_fixture_count(file, "private_step"), 0);
		assert_int_equal(depth_of(file, "outer"), 1);
	}
}

static void packed_symbols_name_private_functions(void **state __attribute__((unused)))
{
	FIXTURE(file, "mini.so");
	source_location_vec chain = deepest(file, elf_fixture_symbol(file, "private_step"));

	assert_string_equal(chain.items[0].function, "private_step");
	assert_null(chain.items[0].file);
	source_locations_free(&chain);
}

static void a_clone_shows_as_its_function(void **state __attribute__((unused)))
{
	FIXTURE(file, "gcc.so");
	symbol_vec functions = { 0 };

	elf_file_list_functions(file, &functions);
	vec_for_each(function, &functions) {
		CLEANUP(free) char *stem = xstrndup(function->name, strcspn(function->name, "."));
		source_location_vec chain = deepest(file, *function);

		if (symbol_is_clone(function->name))
			assert_string_equal(chain.items[chain.count - 1].function, stem);
		source_locations_free(&chain);
	}
	vec_free(&functions);
}

static void cxx_names_are_qualified(void **state __attribute__((unused)))
{
	const char *const names[] = { "classes-gcc.so", "classes-clang.so", "dwz.so" };

	for (size_t i = 0; i < ARRAY_SIZE(names); i++) {
		CLEANUP(elf_file_close)
		struct elf_file *file = elf_fixture_open(names[i], &plain_file_opener);
		source_location_vec chain =
			deepest(file, elf_fixture_symbol(file, "net::Socket::send(int)"));

		assert_int_equal(chain.count, 2);
		assert_string_equal(chain.items[0].function,
				    "net::(anonymous namespace)::Codec::encode");
		assert_string_equal(chain.items[1].function, "net::Socket::send");
		source_locations_free(&chain);
	}
}

static void a_lambda_has_inlined_callees_too(void **state __attribute__((unused)))
{
	FIXTURE(file, "classes-gcc.so");

	assert_int_equal(depth_of(file, "_ZZN3net11with_lambdaEPPFiiEENUliE_4_FUNEi"), 3);
}

static void a_shared_debug_file_is_reached_only_through_the_opener(void **state
								   __attribute__((unused)))
{
	FIXTURE(file, "dwz.so");

	assert_int_equal(depth_of(file, "net::Socket::send(int)"), 1);
}

static void an_unknown_address_gives_one_empty_location(void **state __attribute__((unused)))
{
	FIXTURE(file, "gcc.so");
	source_location_vec chain = { 0 };

	symbolize(file, UINT64_MAX, &chain);
	assert_int_equal(chain.count, 1);
	assert_null(chain.items[0].function);
	assert_null(chain.items[0].file);
	source_locations_free(&chain);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(inlined_callers_have_files_and_lines),
		cmocka_unit_test(separate_debug_files_are_found),
		cmocka_unit_test(the_wrong_debug_file_is_refused),
		cmocka_unit_test(packed_symbols_name_private_functions),
		cmocka_unit_test(a_clone_shows_as_its_function),
		cmocka_unit_test(cxx_names_are_qualified),
		cmocka_unit_test(a_lambda_has_inlined_callees_too),
		cmocka_unit_test(a_shared_debug_file_is_reached_only_through_the_opener),
		cmocka_unit_test(an_unknown_address_gives_one_empty_location),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
