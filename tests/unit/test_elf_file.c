#include <elf.h>
#include <errno.h>

#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#include "lib/base/vec.h"
#include "lib/resolve/symbol_name.h"
#include "tests/unit/elf_fixture.h"

static const char *const libraries[] = { "gcc.so", "dwarf4.so", "clang.so", "arm64.so" };

static uint64_t address_of(struct elf_file *file, const char *name)
{
	return elf_fixture_symbol(file, name).address;
}

static struct elf_file *without_section_headers(const char *name)
{
	size_t size;
	CLEANUP(free) Elf64_Ehdr *header = (Elf64_Ehdr *)elf_fixture_read(name, &size);

	header->e_shoff = 0;
	header->e_shnum = 0;
	header->e_shstrndx = 0;
	return elf_fixture_from_bytes(header, size);
}

static void identity_comes_from_the_file(void **state __attribute__((unused)))
{
	FIXTURE(native, "gcc.so");
	FIXTURE(arm64, "arm64.so");

	assert_int_equal(elf_file_cpu(native), CPU_NATIVE);
	assert_int_equal(elf_file_cpu(arm64), CPU_ARM64);
	assert_int_equal(strlen(elf_file_build_id(native)), 40);
}

/* lld starts code in the middle of a page that an earlier segment also maps. */
static void offsets_addresses_and_bias_agree(void **state __attribute__((unused)))
{
	const char *const names[] = { "gcc.so", "clang.so", "arm64.so", "fixed" };
	const uint64_t loaded_at = UINT64_C(0x7f0000000000);

	for (size_t i = 0; i < ARRAY_SIZE(names); i++) {
		FIXTURE(file, names[i]);
		uint64_t address = address_of(file, "outer");
		uint64_t offset;
		uint64_t result;

		assert_int_equal(elf_file_offset_of(file, address, &offset), 0);
		assert_int_equal(elf_file_address_of(file, offset, &result), 0);
		assert_int_equal(result, address);
		assert_int_equal(elf_file_bias(file, (loaded_at + address) & ~0xfffUL,
					       offset & ~0xfffUL, &result),
				 0);
		assert_int_equal(result, loaded_at);
		assert_int_equal(elf_file_offset_of(file, UINT64_MAX, &offset), -ENOENT);
	}
}

static void a_plain_name_is_the_default_version(void **state __attribute__((unused)))
{
	for (size_t i = 0; i < ARRAY_SIZE(libraries); i++) {
		FIXTURE(file, libraries[i]);

		assert_int_equal(address_of(file, "open_it"), address_of(file, "open_new"));
		assert_int_equal(address_of(file, "open_it@V2"), address_of(file, "open_new"));
		assert_int_equal(address_of(file, "open_it@@V2"), address_of(file, "open_new"));
		assert_int_equal(address_of(file, "open_it@V1"), address_of(file, "open_old"));
		assert_int_equal(elf_fixture_count(file, "open_it@V3"), 0);
		assert_int_equal(elf_fixture_count(file, "imported"), 0);
		assert_true(elf_fixture_symbol(file, "outer").is_exported);
		assert_false(elf_fixture_symbol(file, "private_step").is_exported);
		assert_false(elf_fixture_symbol(file, "table").is_function);
	}
}

static void clones_match_no_name(void **state __attribute__((unused)))
{
	FIXTURE(file, "gcc.so");
	symbol_vec functions = { 0 };
	size_t clones = 0;

	elf_file_list_functions(file, &functions);
	vec_for_each(function, &functions) {
		if (symbol_is_clone(function->name)) {
			clones++;
			assert_int_equal(elf_fixture_count(file, function->name), 0);
		}
	}
	vec_free(&functions);
	assert_true(clones > 0);
	assert_int_equal(elf_fixture_count(file, "with_cold_part"), 1);
	assert_int_equal(elf_fixture_count(file, "specialised"), 0);
}

static void cxx_names_match_as_people_write_them(void **state __attribute__((unused)))
{
	static const struct {
		const char *name;
		size_t count;
	} cases[] = {
		{ "net::Socket::send", 2 },
		{ "::net::Socket::send", 2 },
		{ "net::Socket::send(int)", 1 },
		{ "net::Socket::send(char const*, unsigned long)", 1 },
		{ "net::Socket::send(const char *,unsigned long)", 1 },
		{ "net::Socket::send(long)", 0 },
		{ "net::Socket::Socket", 2 },
		{ "net::Socket::Socket(void)", 1 },
		{ "net::Socket::~Socket", 2 }, /* the complete and the deleting one */
		{ "net::Socket::name", 1 },
		{ "net::Socket::name[abi:v2]() const", 1 },
		{ "net::Socket::operator()", 1 },
		{ "net::Socket::operator()(int)", 1 },
		{ "net::Socket::operator<", 1 },
		{ "net::Pool::take", 2 },
		{ "net::Pool<long>::take", 1 },
		{ "net::Pool<long>::take(long)", 1 },
		{ "net::Codec::flush", 1 },
		{ "net::(anonymous namespace)::Codec::flush", 1 },
		{ "global_function", 1 },
		{ "operator delete", 1 },
		{ "vtable for net::Socket", 1 },
		{ "_ZN3net6Socket4sendEi", 1 },
		{ "Socket::send", 0 },
		{ "net::Socket", 0 },
		{ "send", 0 },
		{ "", 0 },
	};
	FIXTURE(gcc, "classes-gcc.so");
	FIXTURE(clang, "classes-clang.so");

	for (size_t i = 0; i < ARRAY_SIZE(cases); i++)
		if (elf_fixture_count(gcc, cases[i].name) != cases[i].count ||
		    elf_fixture_count(clang, cases[i].name) != cases[i].count)
			fail_msg("%s: %zu from gcc, %zu from clang", cases[i].name,
				 elf_fixture_count(gcc, cases[i].name),
				 elf_fixture_count(clang, cases[i].name));
}

static void display_names_drop_what_the_compiler_added(void **state __attribute__((unused)))
{
	static const char *const cases[][2] = {
		{ "run.part.0.cold", "run" },
		{ "run.lto_priv.0", "run" },
		{ "open_it@@V2", "open_it" },
		{ "runtime.main", "runtime.main" },
		{ "_ZNK3net6Socket4nameB2v2Ev.isra.0", "net::Socket::name" },
		{ "_ZN4core3fmt5write17h0123456789abcdefE", "core::fmt::write" },
		{ "_Znonsense", "_Znonsense" },
	};

	for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
		CLEANUP(free) char *shown = symbol_display_name(cases[i][0]);

		assert_string_equal(shown, cases[i][1]);
	}
}

static void assert_pointer(struct elf_file *file, size_t slot, uint64_t expected)
{
	const char *symbol;
	uint64_t target;

	assert_int_equal(
		elf_file_pointer(file, address_of(file, "table") + 8 * slot, &target, &symbol), 0);
	assert_int_equal(target, expected);
	if (slot == 2 && !expected)
		assert_string_equal(symbol, "imported");
}

static void pointers_are_relocated(void **state __attribute__((unused)))
{
	FIXTURE(fixed, "fixed");

	for (size_t i = 0; i < ARRAY_SIZE(libraries); i++) {
		FIXTURE(file, libraries[i]);

		assert_pointer(file, 0, address_of(file, "private_step"));
		assert_pointer(file, 1, address_of(file, "outer"));
		assert_pointer(file, 2, 0);
		assert_pointer(file, 3, 0);
	}
	assert_pointer(fixed, 0, address_of(fixed, "private_step"));
	assert_pointer(fixed, 2, address_of(fixed, "imported"));
	assert_pointer(fixed, 3, 0);
}

static void assert_range_without_name(struct elf_file *named, struct elf_file *stripped)
{
	struct symbol step = elf_fixture_symbol(named, "private_step");
	struct symbol nearest;
	uint64_t start;
	uint64_t end;

	assert_int_equal(elf_file_function_at(stripped, step.address + 4, &start, &end), 0);
	assert_int_equal(start, step.address);
	assert_int_equal(end, step.address + step.size);
	assert_int_equal(elf_file_symbol_at(stripped, step.address + 4, &nearest), -ENOENT);
}

static void a_stripped_function_has_a_range_and_no_name(void **state __attribute__((unused)))
{
	FIXTURE(library, "gcc.so");
	FIXTURE(stripped_library, "stripped.so");
	FIXTURE(program, "static");
	FIXTURE(stripped_program, "static-stripped");

	assert_range_without_name(library, stripped_library);
	assert_range_without_name(program, stripped_program);
}

static void section_headers_are_not_needed(void **state __attribute__((unused)))
{
	for (size_t i = 0; i < ARRAY_SIZE(libraries); i++) {
		FIXTURE(whole, libraries[i]);
		CLEANUP(elf_file_close)
		struct elf_file *bare = without_section_headers(libraries[i]);

		assert_string_equal(elf_file_build_id(bare), elf_file_build_id(whole));
		assert_int_equal(address_of(bare, "open_it@V1"), address_of(whole, "open_old"));
		assert_pointer(bare, 0, address_of(whole, "private_step"));
		assert_range_without_name(whole, bare);
	}
}

static void the_public_alias_is_preferred(void **state __attribute__((unused)))
{
	FIXTURE(file, "gcc.so");
	struct symbol symbol;

	assert_int_equal(elf_file_symbol_at(file, address_of(file, "__inner_release"), &symbol), 0);
	assert_string_equal(symbol.name, "release");
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(identity_comes_from_the_file),
		cmocka_unit_test(offsets_addresses_and_bias_agree),
		cmocka_unit_test(a_plain_name_is_the_default_version),
		cmocka_unit_test(clones_match_no_name),
		cmocka_unit_test(cxx_names_match_as_people_write_them),
		cmocka_unit_test(display_names_drop_what_the_compiler_added),
		cmocka_unit_test(pointers_are_relocated),
		cmocka_unit_test(a_stripped_function_has_a_range_and_no_name),
		cmocka_unit_test(section_headers_are_not_needed),
		cmocka_unit_test(the_public_alias_is_preferred),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
