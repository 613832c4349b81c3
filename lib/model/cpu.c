#include "lib/model/cpu.h"

static const struct cpu cpus[CPU_KIND_COUNT] = {
	[CPU_X86_64] = {
		.name = "x86-64",
		.reg_names = { "rax", "rdx", "rcx", "rbx", "rsi", "rdi", "rbp", "rsp", "r8", "r9", "r10", "r11", "r12", "r13", "r14", "r15" },
		.reg_count = 16,
		.sp = 7,
		.fp = 6,
		.return_column = 16,
		.result_regs = { 0, 1 },
		.arg_regs = { 5, 4, 1, 2, 8, 9 },
		.arg_reg_count = 6,
		.call_push_bytes = 8,
		.callee_saved = 0xf048, /* rbx, rbp, r12 to r15 */
		.address_mask = UINT64_MAX,
		.code_mask = UINT64_MAX,
	},
	[CPU_ARM64] = {
		.name = "arm64",
		.reg_names = { "x0", "x1", "x2", "x3", "x4", "x5", "x6", "x7", "x8", "x9", "x10", "x11", "x12", "x13", "x14", "x15", "x16", "x17", "x18", "x19", "x20", "x21", "x22", "x23", "x24", "x25", "x26", "x27", "x28", "x29", "x30", "sp" },
		.reg_count = 32,
		.sp = 31,
		.fp = 29,
		.return_column = 30,
		.result_regs = { 0, 1 },
		.arg_regs = { 0, 1, 2, 3, 4, 5, 6, 7 },
		.arg_reg_count = 8,
		.callee_saved = 0x3ff80000, /* x19 to x29 */
		.address_mask = UINT64_MAX >> 8,
		.code_mask = UINT64_MAX >> 16,
	},
};

const struct cpu *cpu_describe(enum cpu_kind kind)
{
	return &cpus[kind];
}
