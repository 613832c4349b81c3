/* Capture on arm64. A register is named by its word in the kernel's struct user_pt_regs. */
#pragma once

#define REG_WORDS 33
#define REG_PC 32
#define REG_SP 31
#define REG_LINK 30
#define REG_RESULT 0
#define REG_RESULT2 1
#define REG_ARGS 8
#define REG_WORD_OF_ARG                                                                            \
	{                                                                                          \
		0, 1, 2, 3, 4, 5, 6, 7                                                             \
	}
#define REG_GENERAL 30 /* the words from 0 that may hold a pointer to an object */
#define REG_WORD_OF_DWARF                                                                          \
	{                                                                                          \
		0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15, 16, 17, 18, 19, 20, 21, 22,  \
			23, 24, 25, 26, 27, 28, 29, 30, 31                                         \
	}

#define USER_ADDRESS_BITS 48
#define POINTER_MASK (~0ULL >> 8) /* the top byte may be a tag */

/* Functions on which the daemon times a probe. The kernel emulates a branch, and steps an add. */
#define ASM_EMULATED_FUNCTION "b 1f; 1: ret"
#define ASM_STEPPED_FUNCTION "add x0, x0, #1; ret"

#ifdef __bpf__
struct thread_struct {
	struct {
		unsigned long tp_value;
	} uw;
} __attribute__((preserve_access_index));

#define THREAD_POINTER thread.uw.tp_value

/* It is in the link register, perhaps signed, only until the function makes a call of its own. */
#define RETURN_ADDRESS_STAYS 0
#define RETURN_ADDRESS(task, return_sp)                                                            \
	(user_reg(task, REG_LINK) & (~0ULL >> (64 - USER_ADDRESS_BITS)))

/* If these 8 bytes of code could be `adrp; ldr reg, [page + offset]`, the variable; otherwise 0. */
#define variable_read_by(code, address)                                                            \
	(((code)&0xffc000009f000000) == 0xf940000090000000                                         \
		 ? ((address) & ~0xfffULL) + ((__s64)((code) >> 5 << 45) >> 45 << 14) +            \
			   (((code) >> 29 & 3) << 12) + (((code) >> 42 & 0xfff) << 3)              \
		 : 0)
#endif
