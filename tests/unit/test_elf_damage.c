/* Whatever a file holds, reading it stays within bounds: the sanitizers are the judges here. */
#include <elf.h>

#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#include "lib/base/vec.h"
#include "lib/resolve/symbolize.h"
#include "lib/resolve/unwind.h"
#include "tests/unit/elf_fixture.h"

#define ROUNDS 400

static const char *const fixtures[] = { "gcc.so", "clang.so", "arm64.so", "classes-gcc.so",
					"mini.so" };

static void read_function(struct elf_file *file, uint64_t address)
{
	source_location_vec locations = { 0 };
	struct unwind_rule rule;
	const char *symbol;
	uint64_t start;
	uint64_t end;
	size_t size;
	const volatile uint8_t *bytes = elf_file_bytes(file, address, &size);

	if (bytes)
		(void)bytes[size - 1];
	symbolize(file, address, &locations);
	assert_true(locations.count > 0);
	source_locations_free(&locations);
	if (elf_file_function_at(file, address, &start, &end) == 0)
		assert_in_range(address, start, end - 1);
	if (unwind_rule_read(file, address, &rule) == 0)
		assert_true(rule.step_count <= ARRAY_SIZE(rule.steps));
	elf_file_pointer(file, address, &start, &symbol);
}

/* Returns whether the file was accepted. */
static bool read_everything(const void *bytes, size_t size)
{
	CLEANUP(elf_file_close) struct elf_file *file = elf_fixture_from_bytes(bytes, size);
	symbol_vec functions = { 0 };

	if (!file)
		return false;
	elf_fixture_count(file, "open_it@V1");
	elf_fixture_count(file, "net::Socket::send");
	elf_file_list_functions(file, &functions);
	vec_for_each(function, &functions)
		read_function(file, function->address + function->size / 2);
	vec_free(&functions);
	return true;
}

static void other_files_are_refused(void **state __attribute__((unused)))
{
	size_t size;
	CLEANUP(free) Elf64_Ehdr *header = (Elf64_Ehdr *)elf_fixture_read("gcc.so", &size);

	assert_false(read_everything("", 0));
	assert_false(read_everything("#!/bin/sh\n", 10));
	header->e_machine = EM_RISCV;
	assert_false(read_everything(header, size));
	header->e_machine = EM_X86_64;
	header->e_ident[EI_CLASS] = ELFCLASS32;
	assert_false(read_everything(header, size));
}

static void truncated_files_are_survived(void **state __attribute__((unused)))
{
	for (size_t i = 0; i < ARRAY_SIZE(fixtures); i++) {
		size_t size;
		CLEANUP(free) char *bytes = elf_fixture_read(fixtures[i], &size);

		for (size_t kept = 0; kept < size; kept += size / 100 + 1)
			read_everything(bytes, kept);
		assert_true(read_everything(bytes, size));
	}
}

/* Most of a small file is padding, so damage goes next to bytes that are in use. */
static void damage(char *bytes, size_t size, unsigned int *seed)
{
	for (int hits = 1 + rand_r(seed) % 8; hits;) {
		size_t at = rand_r(seed) % (size - 8);

		if (bytes[at]) {
			bytes[at + rand_r(seed) % 8] = (char)rand_r(seed);
			hits--;
		}
	}
}

static void damaged_files_are_survived(void **state __attribute__((unused)))
{
	unsigned int seed = 1;

	for (size_t i = 0; i < ARRAY_SIZE(fixtures); i++) {
		size_t size;
		CLEANUP(free) char *sound = elf_fixture_read(fixtures[i], &size);
		int accepted = 0;

		for (int round = 0; round < ROUNDS; round++) {
			CLEANUP(free) char *bytes = xmemdup(sound, size);

			damage(bytes, size, &seed);
			accepted += read_everything(bytes, size);
		}
		assert_true(accepted > ROUNDS / 2);
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(other_files_are_refused),
		cmocka_unit_test(truncated_files_are_survived),
		cmocka_unit_test(damaged_files_are_survived),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
