#include <stdio.h>

#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#include "lib/base/vec.h"
#include "lib/resolve/origin.h"
#include "lib/resolve/plan.h"
#include "tests/unit/code_fixture.h"

#define TEST(name) static void name(void **state __attribute__((unused)))

static struct pack *parse(const char *rest)
{
	CLEANUP(free)
	char *text = xasprintf("pack: test\nfiles: [test.so]\nobjects: {thing: {}}\n%s", rest);
	struct pack *pack = NULL;
	struct error error;

	if (pack_parse("test.yaml", text, strlen(text), &pack, &error))
		fail_msg("%s", error.message);
	return pack;
}

/* Such as "entry push* 8": the role, the mnemonic, a star if emulated, and the stack's depth. */
static void print_site(FILE *out, struct elf_file *file, const struct site *site)
{
	static const char *const roles[] = { "entry", "exit", "escape", "landing" };
	const struct cpu *cpu = cpu_describe(elf_file_cpu(file));
	uint64_t address;

	assert_int_equal(elf_file_address_of(file, site->offset, &address), 0);

	CLEANUP(free) char *text = code_describe(file, address);
	const char *mnemonic = strstr(text, "ret") ? "ret" : strtok(text, " ");

	fprintf(out, "%s %s%s %d", roles[site->role], mnemonic, site->emulated ? "*" : "",
		site->return_sp_delta);
	if (site->role == SITE_ENTRY && site->arg_regs[0] != cpu->arg_regs[0])
		fprintf(out, " arg0=%s", cpu->reg_names[site->arg_regs[0]]);
}

static void expect_rule(const char *name, const char *function, const char *rule,
			const char *expected)
{
	FIXTURE(file, name);
	CLEANUP(free)
	char *probes = xasprintf("probes: [{symbol: %s, object: thing, %s}]", function, rule);
	CLEANUP(pack_free) struct pack *pack = parse(probes);
	struct plan plan = { 0 };
	char text[512] = "";
	FILE *out = fmemopen(text, sizeof(text), "w");

	plan_pack(file, "test.so", pack, &plan);
	assert_int_equal(plan.placements.count, 1);
	vec_for_each(site, &plan.sites) {
		fputs(site == plan.sites.items ? "" : ", ", out);
		print_site(out, file, site);
	}
	if (plan.placements.items[0].status != PLACED)
		fprintf(out, "(%s)", placement_status_text(plan.placements.items[0].status));
	fclose(out);
	plan_free(&plan);
	if (strcmp(text, expected) != 0)
		fail_msg("%s: \"%s\", not \"%s\"", function, text, expected);
}

static void expect(const char *name, const char *function, const char *expected)
{
	expect_rule(name, function, "event: create, pointer: '*ret', parent: arg0", expected);
}

TEST(entries_slide_to_an_emulated_instruction)
{
	expect(X86_64, "past_endbr", "entry push* 8, exit ret 8");
	expect(X86_64, "on_the_branch", "entry je* 8, exit ret 8");
	expect(X86_64, "argument_moved", "entry call* 32 arg0=r10, exit ret 8");
	expect(ARM64, "past_prologue", "entry bl* 32 arg0=x19, exit ret* 0");
	expect(ARM64, "on_the_branch", "entry b.eq* 0, exit ret* 0");
}

TEST(entries_stay_where_sliding_would_lose_something)
{
	expect(X86_64, "argument_lost", "entry mov 8, escape jmp* 8");
	expect(X86_64, "may_fault", "entry mov 8, escape jmp* 8");
	expect(X86_64, "stores_to_caller", "entry mov 8, escape jmp* 8");
	expect(ARM64, "link_lost", "entry stp 0, exit ret* 0");
	expect(ARM64, "may_fault", "entry ldr 0, escape b* 0");
}

TEST(entries_run_once_for_each_call)
{
	expect(X86_64, "loops_back", "entry endbr64 8, exit ret 8");
	expect(X86_64, "cold_loops_back", "entry endbr64 8, exit ret 8");
	expect(X86_64, "table_loops_back", "entry lea 8, exit ret 8");
	expect(X86_64, "hidden_loop", "entry endbr64 8, escape endbr64 8");
}

TEST(nothing_goes_where_the_kernel_would_refuse_it)
{
	expect(X86_64, "locked", "entry ret 8, exit ret 8");
	expect(X86_64, "refused", "(the kernel cannot probe its first instructions)");
	expect(ARM64, "exclusive", "(the kernel cannot probe its first instructions)");
	expect(ARM64, "signed_return", "entry bl* 32, exit ldp 32");
}

TEST(exits_are_found_in_cold_parts_and_cases)
{
	expect(X86_64, "has_cold_exit", "entry push* 8, exit ret 8, exit ret 8");
	expect(X86_64, "cold_case", "entry push* 8, exit ret 8, escape jmp* 8");
	expect(ARM64, "switches", "entry adr* 0, exit ret* 0, escape b* 0");
	expect(X86_64, "never_returns", "entry push* 8(it has no exit at which to read a result)");
}

TEST(exits_move_back_only_if_the_result_is_final)
{
	expect(X86_64, "guarded", "entry sub 8, exit jne* 32");
	expect(X86_64, "result_set_late", "entry push* 8, exit ret 8");
}

TEST(a_plain_create_need_not_wait_for_its_object_to_be_filled_in)
{
	const char *stepped = "entry push* 8, exit ret 8";

	expect_rule(X86_64, "constructs", "event: create, pointer: ret",
		    "entry push* 8, exit je* 16");
	expect_rule(X86_64, "constructs", "event: create, pointer: ret2", stepped);
	expect_rule(X86_64, "constructs", "event: create, pointer: ret, size: '*ret'", stepped);
	expect_rule(X86_64, "constructs", "event: destroy, pointer: arg0, when: ret", stepped);
	expect_rule(X86_64, "links_to_parent", "event: create, pointer: ret", stepped);
}

TEST(tail_jumps_are_followed_or_escape)
{
	expect(X86_64, "tail_calls", "entry jne* 8, exit ret 8, escape jmp* 8");
	expect(X86_64, "through_plt", "entry jmp* 8, exit ret 8, escape jmp* 8");
	expect(X86_64, "into_allocator", "entry jmp* 8, escape jmp* 8");
	expect(X86_64, "virtual_tail", "entry mov 8, escape jmp 8");
	expect(ARM64, "through_plt", "entry b* 0, exit ret* 0, escape b* 0");
	expect(ARM64, "virtual_tail", "entry ldr 0, escape br* 0");
}

TEST(uncertain_exits_become_one_escape)
{
	expect(X86_64, "undecodable", "entry push* 8, escape push* 8");
	expect(X86_64, "retpoline", "entry call* 8, escape call* 8");
}

TEST(missing_and_data_symbols_say_so)
{
	expect(X86_64, "elsewhere", "(no such symbol)");
	expect(compiled_shapes[0], "exported_api", "(not a function, or one chosen at load time)");
}

static void expect_landings(const char *name, const char *expected)
{
	FIXTURE(file, name);
	struct symbol caller = elf_fixture_symbol(file, "caller");
	char text[512] = "";
	FILE *out = fmemopen(text, sizeof(text), "w");
	uint64_t start;
	struct site site;

	assert_int_equal(elf_file_offset_of(file, caller.address, &start), 0);
	for (uint64_t offset = start; offset <= start + caller.size; offset++) {
		if (plan_landing(file, offset, &site))
			continue;
		assert_int_equal(site.offset, offset + site.slide);
		print_site(out, file, &site);
		fprintf(out, " +%u; ", site.slide);
	}
	fclose(out);
	assert_string_equal(text, expected);
}

TEST(landings_follow_calls_and_keep_the_result)
{
	expect_landings(X86_64, "landing je* 0 +6; landing mov 0 +0; landing jmp* -8 +1; ");
	expect_landings(ARM64, "landing cbz* 0 +4; landing add 0 +0; ");
}

static const char tables[] =
	"functions:\n"
	"  - {name: get_api, from: get_base, address: '*ret'}\n"
	"  - {name: first, from: get_api, address: '*ret', when: 'ret != 0'}\n"
	"  - {name: second, from: get_api, address: '*(ret + 8)'}\n"
	"  - {name: text, from: get_api, address: '*(ret + 16)'}\n"
	"  - {name: either, from: get_either, address: '*ret'}\n"
	"  - {name: slot, table: exported_api, offset: 8}\n"
	"probes:\n"
	"  - {symbol: [first, second, text, either, slot], event: use, object: thing, pointer: arg0}\n";

static struct placement placement_of(const struct pack *pack, const struct plan *plan,
				     const char *name)
{
	vec_for_each(placement, &plan->placements)
		if (strcmp(pack->functions.items[placement->function].name, name) == 0)
			return *placement;
	fail_msg("%s has no placement", name);
	return (struct placement){ 0 };
}

TEST(constant_tables_are_read_from_the_file)
{
	CLEANUP(pack_free) struct pack *pack = parse(tables);

	for (const char *const *name = compiled_shapes; *name; name++) {
		FIXTURE(file, *name);
		struct plan plan = { 0 };
		uint64_t offset;

		plan_pack(file, "test.so", pack, &plan);
		elf_file_offset_of(file, elf_fixture_symbol(file, "one_load").address, &offset);
		assert_int_equal(placement_of(pack, &plan, "first").offset, offset);
		assert_int_equal(placement_of(pack, &plan, "second").status, PLACED);
		assert_int_equal(placement_of(pack, &plan, "second").offset,
				 placement_of(pack, &plan, "slot").offset);
		assert_int_equal(placement_of(pack, &plan, "text").status, LEARNED_AT_RUN_TIME);
		assert_int_equal(placement_of(pack, &plan, "either").status, LEARNED_AT_RUN_TIME);
		plan_free(&plan);
	}
}

static struct placement learn(struct elf_file *file, uint64_t address)
{
	CLEANUP(pack_free) struct pack *pack = parse(tables);
	struct plan plan = { 0 };
	uint64_t offset = address;

	elf_file_offset_of(file, address, &offset);
	plan_learned(file, pack, 0, offset, &plan);
	assert_int_equal(plan.placements.count, 1);

	struct placement placement = plan.placements.items[0];

	plan_free(&plan);
	return placement;
}

TEST(only_the_start_of_a_function_is_learned)
{
	FIXTURE(file, X86_64);
	uint64_t start = elf_fixture_symbol(file, "past_endbr").address;
	uint64_t stub = code_fixture_find(file, "through_plt", "jmp").target;

	assert_int_equal(learn(file, start).status, PLACED);
	assert_int_equal(learn(file, stub).offset, learn(file, start).offset);
	assert_int_equal(learn(file, code_fixture_find(file, "tail_calls", "jne").target).status,
			 PLACED);

	const uint64_t bad[] = {
		0,
		start + 1,
		start + 4,
		code_fixture_find(file, "has_cold_exit", "js").target,
		code_fixture_find(file, "tail_calls", "jmp").target,
		UINT64_MAX,
	};

	for (size_t i = 0; i < ARRAY_SIZE(bad); i++)
		assert_int_equal(learn(file, bad[i]).status, NOT_A_FUNCTION);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(entries_slide_to_an_emulated_instruction),
		cmocka_unit_test(entries_stay_where_sliding_would_lose_something),
		cmocka_unit_test(entries_run_once_for_each_call),
		cmocka_unit_test(nothing_goes_where_the_kernel_would_refuse_it),
		cmocka_unit_test(exits_are_found_in_cold_parts_and_cases),
		cmocka_unit_test(exits_move_back_only_if_the_result_is_final),
		cmocka_unit_test(a_plain_create_need_not_wait_for_its_object_to_be_filled_in),
		cmocka_unit_test(tail_jumps_are_followed_or_escape),
		cmocka_unit_test(uncertain_exits_become_one_escape),
		cmocka_unit_test(missing_and_data_symbols_say_so),
		cmocka_unit_test(landings_follow_calls_and_keep_the_result),
		cmocka_unit_test(constant_tables_are_read_from_the_file),
		cmocka_unit_test(only_the_start_of_a_function_is_learned),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
