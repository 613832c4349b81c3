#include <dlfcn.h>
#include <execinfo.h>
#include <link.h>
#include <pthread.h>
#include <signal.h>
#include <ucontext.h>

#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#include "lib/base/vec.h"
#include "lib/resolve/unwind.h"
#include "tests/unit/elf_fixture.h"

#define STACK 0x7000
#define CODE 0x400000

/* A made-up process: one rule at most, and code from CODE up. */
struct scene {
	const struct unwind_rule *rule;
	uint64_t stack[96];
	struct frame frames[16];
	struct regs regs[16];
	bool complete;
};

static const struct unwind_rule *scene_rule(void *context, uint64_t pc __attribute__((unused)))
{
	return ((struct scene *)context)->rule;
}

static bool scene_is_code(void *context __attribute__((unused)), uint64_t pc)
{
	return pc >= CODE;
}

static size_t play(struct scene *scene, enum cpu_kind kind, struct regs regs)
{
	struct memory stack = { STACK, sizeof(scene->stack), (uint8_t *)scene->stack };
	struct unwinder unwinder = {
		cpu_describe(kind), &stack, 1, scene_rule, scene_is_code, scene
	};

	regs.known = UINT32_MAX;
	regs.value[unwinder.cpu->sp] = STACK;
	return unwind(&unwinder, &regs, ARRAY_SIZE(scene->frames), scene->frames, scene->regs,
		      &scene->complete);
}

/* This very process, stopped in a signal handler. */
struct self {
	struct unwind_rule rule;
	bool hide_signal_rules;
	struct frame frames[64];
	size_t count;
	bool complete;
	void *expected[64];
	size_t expected_count;
};

static const struct unwind_rule *own_rule(void *context, uint64_t pc)
{
	struct self *self = context;
	struct link_map *module;
	Dl_info info;

	if (!dladdr1((void *)pc, &info, (void **)&module, RTLD_DL_LINKMAP) ||
	    strstr(module->l_name, "linux-vdso"))
		return NULL;

	FIXTURE(file, *module->l_name ? module->l_name : "/proc/self/exe");

	if (unwind_rule_read(file, pc - module->l_addr, &self->rule) < 0)
		return NULL;
	return self->hide_signal_rules && self->rule.signal_frame ? NULL : &self->rule;
}

static struct regs regs_of(const mcontext_t *machine)
{
	struct regs regs = { .known = UINT32_MAX };

#if defined(__x86_64__)
	regs.pc = machine->gregs[REG_RIP];
	regs.value[6] = machine->gregs[REG_RBP];
	regs.value[7] = machine->gregs[REG_RSP];
#else
	regs.pc = machine->pc;
	memcpy(regs.value, machine->regs, sizeof(machine->regs));
	regs.value[31] = machine->sp;
#endif
	return regs;
}

/* NOLINTBEGIN(bugprone-signal-handler): the signal is sent by the thread itself. */
static void unwind_in_handler(int number __attribute__((unused)), siginfo_t *info,
			      void *interrupted __attribute__((unused)))
{
	struct self *self = info->si_value.sival_ptr;
	struct memory all = { 4096, UINT64_C(1) << 48, (uint8_t *)4096 };
	struct unwinder unwinder = { cpu_describe(CPU_NATIVE), &all, 1, own_rule, NULL, self };
	ucontext_t here;

	getcontext(&here);

	struct regs regs = regs_of(&here.uc_mcontext);

	self->count = unwind(&unwinder, &regs, ARRAY_SIZE(self->frames), self->frames, NULL,
			     &self->complete);
	self->expected_count = backtrace(self->expected, ARRAY_SIZE(self->expected));
}
/* NOLINTEND(bugprone-signal-handler) */

static void assert_agrees_with_libgcc(bool hide_signal_rules)
{
	struct sigaction action = { .sa_sigaction = unwind_in_handler, .sa_flags = SA_SIGINFO };
	struct self self = { .hide_signal_rules = hide_signal_rules };
	size_t interrupted = 0;

	sigaction(SIGUSR1, &action, NULL);
	pthread_sigqueue(pthread_self(), SIGUSR1, (union sigval){ .sival_ptr = &self });
	assert_true(self.complete);
	assert_in_range(self.count, 6, self.expected_count);

	/* The two start in different places, so compare from the outermost frame. */
	for (size_t i = 1; i < self.count; i++) {
		assert_int_equal(self.frames[self.count - i].pc,
				 (uintptr_t)self.expected[self.expected_count - i]);
		interrupted += self.frames[self.count - i].interrupted;
	}
	assert_true(self.frames[0].interrupted);
	assert_int_equal(interrupted, 1);
	assert_true(self.frames[2].interrupted);
}

static void a_real_stack_unwinds_through_a_signal_frame(void **state __attribute__((unused)))
{
	assert_agrees_with_libgcc(false);
}

static void a_signal_frame_is_recognised_without_a_rule(void **state __attribute__((unused)))
{
	assert_agrees_with_libgcc(true);
}

static struct unwind_rule rule_in(const char *name, bool at_entry)
{
	FIXTURE(file, name);
	struct symbol outer = elf_fixture_symbol(file, "outer");
	struct unwind_rule rule;

	assert_int_equal(
		unwind_rule_read(file, outer.address + (at_entry ? 0 : outer.size / 2), &rule), 0);
	return rule;
}

static void debug_frame_stands_in_for_eh_frame(void **state __attribute__((unused)))
{
	struct unwind_rule expected = rule_in("gcc.so", false);
	struct unwind_rule rule = rule_in("debug-frame.so", false);

	assert_int_equal(rule.cfa_offset, expected.cfa_offset);
	assert_int_equal(rule.step_count, expected.step_count);
}

static void arm64_returns_through_the_link_register_or_its_signed_copy(void **state
								       __attribute__((unused)))
{
	struct unwind_rule entry = rule_in("arm64.so", true);
	struct unwind_rule body = rule_in("arm64.so", false);
	struct scene leaf = { .rule = &entry };
	struct scene saved = { .rule = &body, .stack = { 0, CODE + 8 + (UINT64_C(0x5a) << 48) } };

	assert_int_equal(play(&leaf, CPU_ARM64, (struct regs){ CODE, .value[30] = CODE + 4 }), 2);
	assert_int_equal(leaf.frames[1].pc, CODE + 4);
	assert_int_equal(leaf.frames[1].sp, STACK);
	assert_false(leaf.complete);

	assert_true(play(&saved, CPU_ARM64, (struct regs){ CODE, .value[29] = STACK }) >= 2);
	assert_int_equal(saved.frames[1].pc, CODE + 8);
	assert_int_equal(saved.frames[1].sp, STACK + 16);
}

/* A lazy stub pushes one word after its eleventh byte; the linker says so with an expression. */
static void plt_expressions_fold_to_offsets(void **state __attribute__((unused)))
{
	FIXTURE(file, "gcc.so");
	struct unwind_rule rule;
	uint64_t plt = 0x1000;
	uint64_t end;

	if (elf_file_cpu(file) != CPU_X86_64)
		return;
	assert_int_equal(elf_file_function_at(file, plt, &plt, &end), 0);
	assert_int_equal(unwind_rule_read(file, plt + 16, &rule), 0);
	assert_int_equal(rule.cfa_offset, 8);
	assert_int_equal(unwind_rule_read(file, plt + 16 + 11, &rule), 0);
	assert_int_equal(rule.cfa_offset, 16);
}

static void a_call_through_null_finds_its_caller_and_then_frame_pointers(void **state
									 __attribute__((unused)))
{
	struct scene scene = { .stack = { CODE + 1, 0, STACK + 32, CODE + 2, 0, CODE + 3 } };

	assert_int_equal(play(&scene, CPU_X86_64, (struct regs){ .value[6] = STACK + 16 }), 4);
	for (size_t i = 1; i < 4; i++) {
		assert_int_equal(scene.frames[i].pc, CODE + i);
		assert_true(scene.frames[i].guessed);
		assert_false(scene.frames[i].interrupted);
	}
	assert_int_equal(scene.frames[1].sp, STACK + 8);
	assert_true(regs_has(&scene.regs[1], 3));
	assert_false(regs_has(&scene.regs[1], 5));
	assert_false(regs_has(&scene.regs[2], 3));
	assert_false(scene.complete);
}

static void a_register_that_an_epilogue_has_popped_is_kept(void **state __attribute__((unused)))
{
	const struct unwind_rule rule = {
		.cfa_reg = 7,
		.cfa_offset = 8,
		.step_count = 2,
		.steps = { { 6, UNWIND_SAVED_AT, UNWIND_BASE_CFA, -16 },
			   { 16, UNWIND_SAVED_AT, UNWIND_BASE_CFA, -8 } },
	};
	struct scene scene = { .rule = &rule, .stack = { CODE + 1 } };

	assert_int_equal(play(&scene, CPU_X86_64, (struct regs){ CODE, .value[6] = 77 }), 2);
	assert_true(regs_has(&scene.regs[1], 6));
	assert_int_equal(scene.regs[1].value[6], 77);
}

static uint8_t any_register(unsigned int *seed)
{
	const uint8_t likely[] = { 7, 16, 30, 31, UNWIND_BASE_CFA, rand_r(seed) };

	return likely[rand_r(seed) % ARRAY_SIZE(likely)];
}

static struct unwind_rule any_rule(unsigned int *seed)
{
	struct unwind_rule rule = {
		.cfa_reg = any_register(seed),
		.cfa_indirect = rand_r(seed) % 4 == 0,
		.signal_frame = rand_r(seed) % 4 == 0,
		.cfa_offset = rand_r(seed) % 64 - 16,
		.step_count = rand_r(seed) % (rand_r(seed) % 4 ? 6 : 40),
	};

	for (size_t i = 0; i < ARRAY_SIZE(rule.steps); i++)
		rule.steps[i] =
			(struct unwind_step){ any_register(seed), rand_r(seed) % 4,
					      any_register(seed), rand_r(seed) % 1024 - 128 };
	return rule;
}

static void any_rule_on_any_stack_ends_and_only_climbs(void **state __attribute__((unused)))
{
	unsigned int seed = 1;
	size_t deep = 0;

	for (int round = 0; round < 20000; round++) {
		struct unwind_rule rule = any_rule(&seed);
		struct scene scene = { .rule = round % 8 ? &rule : NULL };

		for (size_t i = 0; i < ARRAY_SIZE(scene.stack); i++)
			scene.stack[i] = (rand_r(&seed) % 2 ? STACK : CODE) + rand_r(&seed) % 800;

		size_t count =
			play(&scene, rand_r(&seed) % CPU_KIND_COUNT, (struct regs){ .pc = CODE });

		assert_in_range(count, 1, ARRAY_SIZE(scene.frames));
		for (size_t i = 1; i < count; i++)
			assert_true(scene.frames[i].interrupted ||
				    scene.frames[i].sp >= scene.frames[i - 1].sp);
		deep += count > 2;
	}
	assert_true(deep > 0);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(a_real_stack_unwinds_through_a_signal_frame),
		cmocka_unit_test(a_signal_frame_is_recognised_without_a_rule),
		cmocka_unit_test(debug_frame_stands_in_for_eh_frame),
		cmocka_unit_test(arm64_returns_through_the_link_register_or_its_signed_copy),
		cmocka_unit_test(plt_expressions_fold_to_offsets),
		cmocka_unit_test(a_call_through_null_finds_its_caller_and_then_frame_pointers),
		cmocka_unit_test(a_register_that_an_epilogue_has_popped_is_kept),
		cmocka_unit_test(any_rule_on_any_stack_ends_and_only_climbs),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
