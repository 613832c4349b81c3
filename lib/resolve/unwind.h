/*
 * Stack unwinding in two halves. Reading a rule from .eh_frame parses a foreign file. Applying one
 * is arithmetic on plain data, safe whatever the rule holds, so the daemon caches rules from its
 * sandboxed child and unwinds each event itself.
 */
#pragma once

#include "lib/model/stack.h"

struct elf_file;

#define UNWIND_BASE_CFA 0xff

enum unwind_how {
	UNWIND_SAVED_AT, /* the register is in memory at base + offset */
	UNWIND_VALUE_IS, /* the register is base + offset */
	UNWIND_LOST,
};

struct unwind_step {
	uint8_t reg; /* a DWARF number, or the processor's return column */
	uint8_t how;
	uint8_t base; /* a register, or UNWIND_BASE_CFA */
	int32_t offset;
};

/* How to get from one instruction to its caller. Callee-saved registers with no step are kept. */
struct unwind_rule {
	uint8_t cfa_reg;
	bool cfa_indirect; /* the CFA is in memory at cfa_reg + cfa_offset */
	bool signal_frame;
	bool outermost;
	int32_t cfa_offset;
	uint8_t step_count;
	struct unwind_step steps[CPU_MAX_REGS + 1];
};

/* From .eh_frame, or else .debug_frame. -ENOENT if neither covers the address. */
int unwind_rule_read(struct elf_file *file, uint64_t address, struct unwind_rule *rule);

struct unwinder {
	const struct cpu *cpu;
	const struct memory *memory;
	size_t memory_count;
	/*
	 * NULL if there is none. The rule need only last until the next call. A return address
	 * arrives here less one, so `pc` is always the address to read the rule for.
	 */
	const struct unwind_rule *(*rule_at)(void *context, uint64_t pc);
	/* Whether `pc` lies in an executable mapping; vets frames that had to be guessed. */
	bool (*is_code)(void *context, uint64_t pc);
	void *context;
};

/*
 * Fills `frames`, innermost first, and returns how many. `frame_regs` may be NULL. `complete` says
 * that the outermost frame was reached. Where no rule exists it tries a call that has pushed
 * nothing yet (a call through a bad pointer), then the frame pointer.
 */
size_t unwind(const struct unwinder *unwinder, const struct regs *regs, size_t limit,
	      struct frame *frames, struct regs *frame_regs, bool *complete);
