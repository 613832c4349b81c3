#include <errno.h>
#include <inttypes.h>
#include <stdio.h>

#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#include "lib/base/vec.h"
#include "lib/resolve/origin.h"
#include "lib/resolve/plan_sites.h"
#include "tests/unit/code_fixture.h"

#define TEST(name) static void name(void **state __attribute__((unused)))

/* Such as "**rbx+8?!": a star for each load; "?" if not certain; "!" if a call came since. */
static void expect_origins(struct elf_file *file, origin_vec *origins, const char *expected)
{
	const char *const *names = cpu_describe(elf_file_cpu(file))->reg_names;
	char text[512] = "";
	FILE *out = fmemopen(text, sizeof(text), "w");

	vec_for_each(origin, origins) {
		fprintf(out, "%s%.*s", origin == origins->items ? "" : " ", origin->loads,
			"******");
		if (origin->kind == ORIGIN_STACK_SLOT)
			fprintf(out, "[%s+%" PRId64 "]", names[origin->reg], origin->slot_offset);
		else if (origin->kind == ORIGIN_GLOBAL || origin->kind == ORIGIN_ADDRESS)
			fputs(origin->kind == ORIGIN_GLOBAL ? "global" : "address", out);
		else if (origin->kind == ORIGIN_RESULT)
			fputs("result", out);
		else
			fprintf(out, "%s%s", origin->kind == ORIGIN_ARGUMENT ? "arg:" : "",
				names[origin->reg]);
		if (origin->kind == ORIGIN_REGISTER && origin->slot_offset)
			fprintf(out, "(%" PRId64 ")", origin->slot_offset);
		if (origin->offset)
			fprintf(out, "%+" PRId64, origin->offset);
		fprintf(out, "%s%s", origin->certain ? "" : "?", origin->across_call ? "!" : "");
	}
	fclose(out);
	vec_free(origins);
	assert_string_equal(text, expected);
}

static void expect(const char *name, const char *function, const char *at, const char *expected)
{
	FIXTURE(file, name);
	origin_vec origins = { 0 };

	assert_int_equal(
		origins_of_fault(file, code_fixture_find(file, function, at).address, &origins), 0);
	expect_origins(file, &origins, expected);
}

TEST(a_copy_of_an_overwritten_register_is_named)
{
	expect(X86_64, "copy_kept", "mov eax", "rdi+16 *rbx+8 *arg:rdi+8");
	expect(ARM64, "pair", "ldr w2", "x1+4 *x19+24 *arg:x0+24");
}

TEST(a_register_that_is_merely_left_over_is_not)
{
	expect(X86_64, "left_over", "mov ecx", "rax result");
	expect(X86_64, "overwritten", "mov ecx", "rax");
}

TEST(spills_are_followed_unless_a_callee_may_change_them)
{
	expect(X86_64, "spilled", "mov ecx", "rax [rsp+8] *[rsp+0]+8! *arg:rdi+8!");
	expect(X86_64, "slot_given_away", "mov ecx", "rax [rsp+8]");
}

TEST(what_holds_on_one_way_only_is_not_certain)
{
	expect(X86_64, "two_ways", "mov ecx", "rax *rdi? *arg:rdi? *rsi? *arg:rsi?");
	expect(ARM64, "selects", "ldr", "x3 x0? arg:x0? x1? arg:x1?");
}

TEST(loops_cold_parts_and_fatal_calls_hide_nothing)
{
	expect(X86_64, "next_node", "mov ecx", "rax *rdi+8 *arg:rdi+8");
	expect(X86_64, "after_abort", "mov ecx", "rax *rdi *arg:rdi");
	expect(X86_64, "in_cold_part", "mov ecx", "r8 *rdi *arg:rdi");
}

TEST(a_cold_part_is_found_by_its_name)
{
	FIXTURE(file, "code/x86_64-named.so");
	origin_vec origins = { 0 };

	assert_int_equal(origins_of_fault(file, code_fixture_find(file, "named_cold", "jne").target,
					  &origins),
			 0);
	expect_origins(file, &origins, "r8 *rdi *arg:rdi");
}

TEST(other_kinds_of_operand)
{
	expect(X86_64, "divides", "div", "rcx *rdi+4 *arg:rdi+4");
	expect(X86_64, "from_global", "mov ecx", "rax+4 global+4 *address");
	expect(ARM64, "stepping", "ldr w3", "x2 *x1(-16) **x0 **arg:x0+8");

	FIXTURE(file, ARM64);
	uint64_t atomic = elf_fixture_symbol(file, "atomic").address;
	origin_vec origins = { 0 };

	assert_int_equal(origins_of_fault(file, atomic + 4, &origins), -ENOENT);
	assert_int_equal(origins_of_fault(file, atomic + 8, &origins), 0);
	expect_origins(file, &origins, "x1 *x0+24 *arg:x0+24");
}

TEST(calls_name_only_what_survives_them)
{
	FIXTURE(file, X86_64);
	struct insn call = code_fixture_find(file, "virtual_call", "call");
	uint8_t rsi = cpu_describe(CPU_X86_64)->arg_regs[1];
	origin_vec origins = { 0 };

	assert_int_equal(origins_of_call_target(file, insn_end(&call), &origins), 0);
	expect_origins(file, &origins, "**rbx **arg:rdi");
	assert_int_equal(origins_of_wild_call(file, insn_end(&call), &origins), 0);
	expect_origins(file, &origins, "*rax+8 **rbx **rdi **rsi(-40) **arg:rdi");
	assert_int_equal(origins_of_call_argument(file, insn_end(&call), rsi, &origins), 0);
	expect_origins(file, &origins, "rbx+40 arg:rdi+40");
	assert_int_equal(origins_of_call_target(file, call.address, &origins), -ENOENT);
}

/* The origin that is the first argument, for a fault at ->mark; zeroed if there is none. */
static struct origin first_argument(struct elf_file *file, const char *function)
{
	uint64_t fault = code_fixture_find(file, function, "0x7a8]").address;
	struct origin found = { 0 };
	origin_vec origins = { 0 };

	assert_int_equal(origins_of_fault(file, fault, &origins), 0);
	vec_for_each(origin, &origins)
		if (origin->kind == ORIGIN_ARGUMENT &&
		    origin->reg == cpu_describe(elf_file_cpu(file))->arg_regs[0])
			found = *origin;
	vec_free(&origins);
	return found;
}

TEST(compiled_code_leads_back_to_the_argument)
{
	static const struct {
		const char *function;
		uint8_t loads;
		int64_t offset;
	} shapes[] = {
		{ "one_load", 1, 8 },		{ "two_loads", 2, 80 }, { "after_calls", 1, 8 },
		{ "in_array", 1, 16 },		{ "down_list", 1, 8 },	{ "after_switch", 1, 8 },
		{ "loaded_before_call", 1, 8 }, { "unrelated", 0, 0 },
	};

	for (const char *const *name = compiled_shapes; *name; name++) {
		FIXTURE(file, *name);

		for (size_t i = 0; i < ARRAY_SIZE(shapes); i++) {
			struct origin origin = first_argument(file, shapes[i].function);

			if (origin.loads != shapes[i].loads ||
			    (!origin.indexed && origin.offset != shapes[i].offset) ||
			    origin.certain != (shapes[i].loads != 0) ||
			    origin.across_call != (strstr(shapes[i].function, "before") != NULL))
				fail_msg("%s in %s", shapes[i].function, *name);
		}
	}
}

TEST(the_extent_of_an_argument_is_what_is_touched)
{
	for (const char *const *name = compiled_shapes; *name; name++) {
		FIXTURE(file, *name);
		const uint8_t *args = cpu_describe(elf_file_cpu(file))->arg_regs;
		uint64_t clear = elf_fixture_symbol(file, "clear").address;
		uint64_t bytes = 0;

		assert_int_equal(code_argument_extent(file, clear, args[0], &bytes), 0);
		assert_int_equal(bytes, 88);
		assert_int_equal(code_argument_extent(file, clear, args[1], &bytes), -ENOENT);
	}
}

TEST(targets_are_named_through_the_plt)
{
	FIXTURE(file, X86_64);
	struct insn call = code_fixture_find(file, "caller", "call");
	code_target_vec targets = { 0 };
	struct code_target target;

	assert_int_equal(code_call_target(file, insn_end(&call), &target), 0);
	assert_string_equal(target.symbol, "elsewhere");
	assert_int_equal(target.address, 0);

	code_tail_targets(file, elf_fixture_symbol(file, "through_plt").address, &targets);
	code_tail_targets(file, elf_fixture_symbol(file, "virtual_tail").address, &targets);
	assert_int_equal(targets.count, 2);
	assert_int_equal(targets.items[0].address, elf_fixture_symbol(file, "past_endbr").address);
	assert_true(!targets.items[1].address && !targets.items[1].symbol);
	vec_free(&targets);
}

TEST(a_tail_jump_has_arguments_too)
{
	FIXTURE(file, X86_64);
	code_jump_vec jumps = { 0 };
	origin_vec origins = { 0 };

	code_tail_jumps(file, elf_fixture_symbol(file, "may_fault").address, &jumps);
	assert_int_equal(jumps.count, 1);
	assert_string_equal(jumps.items[0].target.symbol, "elsewhere");
	assert_int_equal(origins_of_jump_argument(file, jumps.items[0].at, 0, &origins), 0);
	expect_origins(file, &origins, "rax *rdi *arg:rdi");
	vec_free(&jumps);
}

static void ask_everything(struct elf_file *file, struct symbol function)
{
	CLEANUP(decoder_close) struct decoder *decoder = NULL;
	CLEANUP(body_free) struct body *body = NULL;
	const address_vec shared = { 0 };
	origin_vec origins = { 0 };
	site_vec sites = { 0 };
	uint64_t number;

	assert_int_equal(decoder_open(file, &decoder), 0);
	code_argument_extent(file, function.address, 0, &number);
	if (body_read(decoder, function.address, &body))
		return;
	constant_result(body, &number);
	sites_for_exits(body, &(struct exit_needs){ &shared, false, true }, &sites);
	if (site_for_entry(body, 1, vec_push(&sites)))
		sites.count--;
	vec_for_each(site, &sites)
		assert_int_equal(site->offset >> 32, 0);
	vec_for_each(node, &body->nodes)
		origins_of_fault(file, node->insn.address, &origins);
	vec_free(&origins);
	vec_free(&sites);
}

/* A tenant chooses the code. The sanitizers are the judge. */
TEST(damaged_code_does_no_harm)
{
	unsigned int seed = 1;

	for (size_t round = 0; round < 280; round++) {
		const char *name = compiled_shapes[round % 7];
		FIXTURE(whole, name);
		struct symbol function = elf_fixture_symbol(whole, "after_switch");
		uint64_t offset;
		size_t size;
		CLEANUP(free) char *bytes = elf_fixture_read(name, &size);

		assert_int_equal(elf_file_offset_of(whole, function.address, &offset), 0);
		for (size_t i = 0; i <= round / 4; i++)
			bytes[offset + rand_r(&seed) % function.size] = (char)rand_r(&seed);

		CLEANUP(elf_file_close) struct elf_file *file = elf_fixture_from_bytes(bytes, size);

		ask_everything(file, function);
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(a_copy_of_an_overwritten_register_is_named),
		cmocka_unit_test(a_register_that_is_merely_left_over_is_not),
		cmocka_unit_test(spills_are_followed_unless_a_callee_may_change_them),
		cmocka_unit_test(what_holds_on_one_way_only_is_not_certain),
		cmocka_unit_test(loops_cold_parts_and_fatal_calls_hide_nothing),
		cmocka_unit_test(a_cold_part_is_found_by_its_name),
		cmocka_unit_test(other_kinds_of_operand),
		cmocka_unit_test(calls_name_only_what_survives_them),
		cmocka_unit_test(compiled_code_leads_back_to_the_argument),
		cmocka_unit_test(the_extent_of_an_argument_is_what_is_touched),
		cmocka_unit_test(targets_are_named_through_the_plt),
		cmocka_unit_test(a_tail_jump_has_arguments_too),
		cmocka_unit_test(damaged_code_does_no_harm),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
