/* Applies rules to copied memory. It trusts neither, and calls nothing that parses a file. */
#include "lib/resolve/unwind.h"

#include <string.h>

#define WORD sizeof(uint64_t)
#define BIT(reg) (UINT32_C(1) << (reg))

struct walk {
	const struct unwinder *unwinder;
	const struct cpu *cpu;
	struct memory recent; /* the region of the last read, which nearly always holds the next */
	struct regs regs;
	bool interrupted;
	bool guessed;
};

/* What the kernel leaves at the stack pointer for a signal trampoline, in words. */
static const struct signal_layout {
	uint8_t mark_at;
	uint64_t mark_mask, mark;
	uint8_t pc_at;
	uint8_t reg_at[CPU_MAX_REGS];
} signal_layouts[CPU_KIND_COUNT] = {
	/* The mark is the code and stack selectors. */
	[CPU_X86_64] = { 23,
			 0xffff00000000ffff,
			 0x002b000000000033,
			 21,
			 { 18, 17, 19, 16, 14, 13, 15, 20, 5, 6, 7, 8, 9, 10, 11, 12 } },
	/* The mark is the header of the floating-point record. */
	[CPU_ARM64] = { 74,
			UINT64_MAX,
			0x0000021046508001,
			71,
			{ 39, 40, 41, 42, 43, 44, 45, 46, 47, 48, 49, 50, 51, 52, 53, 54,
			  55, 56, 57, 58, 59, 60, 61, 62, 63, 64, 65, 66, 67, 68, 69, 70 } },
};

static inline bool holds_word(const struct memory *region, uint64_t address)
{
	return region->size >= WORD && address - region->address <= region->size - WORD;
}

static bool find_region(struct walk *walk, uint64_t address)
{
	for (size_t i = 0; i < walk->unwinder->memory_count; i++) {
		if (holds_word(&walk->unwinder->memory[i], address)) {
			walk->recent = walk->unwinder->memory[i];
			return true;
		}
	}
	return false;
}

static inline bool read_word(struct walk *walk, uint64_t address, uint64_t *value)
{
	if (!holds_word(&walk->recent, address) && !find_region(walk, address))
		return false;
	memcpy(value, walk->recent.bytes + (address - walk->recent.address), WORD);
	return true;
}

static inline bool evaluate(struct walk *walk, const struct unwind_step *step, uint64_t cfa,
			    uint64_t *value)
{
	const struct regs *regs = &walk->regs;

	if (step->base != UNWIND_BASE_CFA && !regs_has(regs, step->base))
		return false;

	uint64_t place =
		(step->base == UNWIND_BASE_CFA ? cfa : regs->value[step->base]) + step->offset;

	*value = place;
	if (step->how != UNWIND_SAVED_AT)
		return step->how == UNWIND_VALUE_IS;
	if (read_word(walk, place, value))
		return true;

	/* An epilogue's rule still names the slots that it has popped, which nobody copies. */
	if (!walk->interrupted || place >= regs->value[walk->cpu->sp] || !regs_has(regs, step->reg))
		return false;
	*value = regs->value[step->reg];
	return true;
}

static bool find_cfa(struct walk *walk, const struct unwind_rule *rule, uint64_t *cfa)
{
	if (!regs_has(&walk->regs, rule->cfa_reg))
		return false;
	*cfa = walk->regs.value[rule->cfa_reg] + rule->cfa_offset;
	return !rule->cfa_indirect || read_word(walk, *cfa, cfa);
}

static bool follow_rule(struct walk *walk, const struct unwind_rule *rule)
{
	const struct cpu *cpu = walk->cpu;
	struct regs *regs = &walk->regs;
	const uint64_t callee_sp = regs->value[cpu->sp];
	const size_t count = rule->step_count;
	uint64_t values[CPU_MAX_REGS + 1];
	uint64_t evaluated = 0;
	uint64_t cfa;

	if (count > CPU_MAX_REGS + 1 || !find_cfa(walk, rule, &cfa))
		return false;

	/* Steps read the callee's registers, so all are evaluated before any is stored. */
	for (size_t i = 0; i < count; i++)
		if (evaluate(walk, &rule->steps[i], cfa, &values[i]))
			evaluated |= UINT64_C(1) << i;

	/* With no step for it, the return address is still in the link register. */
	bool has_pc = cpu->return_column < cpu->reg_count && regs_has(regs, cpu->return_column);
	uint64_t pc = has_pc ? regs->value[cpu->return_column] : 0;
	uint32_t known = (regs->known & cpu->callee_saved) | BIT(cpu->sp);

	regs->value[cpu->sp] = cfa;
	for (size_t i = 0; i < count; i++) {
		unsigned int reg = rule->steps[i].reg;
		bool has_value = evaluated >> i & 1;

		if (reg == cpu->return_column) {
			has_pc = has_value;
			pc = has_value ? values[i] : 0;
		} else if (reg < cpu->reg_count && has_value) {
			regs->value[reg] = values[i];
			known |= BIT(reg);
		} else if (reg < cpu->reg_count) {
			known &= ~BIT(reg);
		}
	}
	regs->known = known;
	regs->pc = pc & cpu->code_mask;

	/* A handler may have a stack of its own, and only a leaf may use none. */
	bool rose = rule->signal_frame || regs->value[cpu->sp] > callee_sp ||
		    (regs->value[cpu->sp] == callee_sp && walk->interrupted);

	walk->interrupted = rule->signal_frame;
	walk->guessed = false;
	return has_pc && regs_has(regs, cpu->sp) && rose;
}

static bool is_code(const struct walk *walk, uint64_t pc)
{
	return pc && walk->unwinder->is_code &&
	       walk->unwinder->is_code(walk->unwinder->context, pc & walk->cpu->code_mask);
}

/* The trampolines of musl and of the arm64 vDSO have no call frame information. */
static bool follow_signal_frame(struct walk *walk)
{
	const struct cpu *cpu = walk->cpu;
	const struct signal_layout *layout =
		&signal_layouts[cpu == cpu_describe(CPU_ARM64) ? CPU_ARM64 : CPU_X86_64];
	uint64_t sp = walk->regs.value[cpu->sp];
	struct regs saved = { 0 };
	uint64_t mark;

	if (!read_word(walk, sp + layout->mark_at * WORD, &mark) ||
	    (mark & layout->mark_mask) != layout->mark ||
	    !read_word(walk, sp + layout->pc_at * WORD, &saved.pc))
		return false;
	for (unsigned int reg = 0; reg < cpu->reg_count; reg++) {
		if (!read_word(walk, sp + layout->reg_at[reg] * WORD, &saved.value[reg]))
			return false;
		saved.known |= BIT(reg);
	}
	walk->regs = saved;
	walk->interrupted = true;
	walk->guessed = true;
	return true;
}

static void land(struct walk *walk, uint64_t pc, uint64_t sp, uint32_t kept)
{
	walk->regs.pc = pc & walk->cpu->code_mask;
	walk->regs.value[walk->cpu->sp] = sp;
	walk->regs.known = kept | BIT(walk->cpu->sp);
	walk->interrupted = false;
	walk->guessed = true;
}

static bool follow_fresh_call(struct walk *walk)
{
	const struct cpu *cpu = walk->cpu;
	const struct regs *regs = &walk->regs;
	uint64_t sp = regs->value[cpu->sp];
	uint64_t pc = 0;

	if (!walk->interrupted)
		return false;
	if (cpu->call_push_bytes)
		read_word(walk, sp, &pc);
	else if (regs_has(regs, cpu->return_column))
		pc = regs->value[cpu->return_column];
	if (!is_code(walk, pc))
		return false;
	land(walk, pc, sp + cpu->call_push_bytes, regs->known & cpu->callee_saved);
	return true;
}

static bool follow_frame_pointer(struct walk *walk)
{
	const struct cpu *cpu = walk->cpu;
	uint64_t fp = walk->regs.value[cpu->fp];
	uint64_t caller_fp;
	uint64_t pc;

	if (!regs_has(&walk->regs, cpu->fp) || fp % WORD || fp < walk->regs.value[cpu->sp] ||
	    !read_word(walk, fp, &caller_fp) || !read_word(walk, fp + WORD, &pc) ||
	    !is_code(walk, pc))
		return false;
	walk->regs.value[cpu->fp] = caller_fp;
	land(walk, pc, fp + 2 * WORD, BIT(cpu->fp));
	return true;
}

size_t unwind(const struct unwinder *unwinder, const struct regs *regs, size_t limit,
	      struct frame *frames, struct regs *frame_regs, bool *complete)
{
	struct walk walk = { unwinder, unwinder->cpu, .regs = *regs, .interrupted = true };
	bool outermost = false;
	size_t count = 0;

	while (count < limit && !outermost) {
		frames[count] = (struct frame){ walk.regs.pc, walk.regs.value[walk.cpu->sp],
						walk.interrupted, walk.guessed };
		if (frame_regs)
			frame_regs[count] = walk.regs;
		count++;
		if (!regs_has(&walk.regs, walk.cpu->sp))
			break;

		/* A call that never returns may be the last instruction of its function. */
		const struct unwind_rule *rule =
			unwinder->rule_at(unwinder->context, walk.regs.pc - !walk.interrupted);

		if (rule && rule->outermost)
			outermost = true;
		else if (rule ? follow_rule(&walk, rule)
			      : follow_signal_frame(&walk) || follow_fresh_call(&walk) ||
					 follow_frame_pointer(&walk))
			outermost = !walk.regs.pc && !walk.interrupted;
		else
			break;
	}
	if (complete)
		*complete = outermost;
	return count;
}
