/* Registers and calling conventions, as data, so that a snapshot replays on any processor. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

enum cpu_kind {
	CPU_X86_64,
	CPU_ARM64,
	CPU_KIND_COUNT,
};

#define CPU_MAX_REGS 32
#define CPU_MAX_REGISTER_ARGS 8

/* General registers by their DWARF numbers. */
struct regs {
	uint64_t pc;
	uint32_t known; /* bit N: value[N] is known */
	uint64_t value[CPU_MAX_REGS];
};

struct cpu {
	const char *name;
	const char *reg_names[CPU_MAX_REGS];
	uint8_t reg_count;
	uint8_t sp;
	uint8_t fp;
	uint8_t return_column; /* where call frame information keeps the return address */
	uint8_t result_regs[2];
	uint8_t arg_regs[CPU_MAX_REGISTER_ARGS];
	uint8_t arg_reg_count;
	uint8_t call_push_bytes; /* what a call instruction puts on the stack */
	uint32_t callee_saved;	 /* bit N: register N survives a call */
	uint64_t address_mask;	 /* clears a pointer's tag */
	uint64_t code_mask;	 /* clears a return address's signature */
};

const struct cpu *cpu_describe(enum cpu_kind kind);

#if defined(__x86_64__)
#define CPU_NATIVE CPU_X86_64
#elif defined(__aarch64__)
#define CPU_NATIVE CPU_ARM64
#endif

static inline bool regs_has(const struct regs *regs, unsigned int reg)
{
	return reg < CPU_MAX_REGS && (regs->known >> reg & 1);
}
