/* Capture on x86-64. A register is named by its word in the kernel's struct pt_regs. */
#pragma once

#define REG_WORDS 21
#define REG_PC 16
#define REG_SP 19
#define REG_RESULT 10
#define REG_RESULT2 12
#define REG_ARGS 6
#define REG_WORD_OF_ARG                                                                            \
	{                                                                                          \
		14, 13, 12, 11, 9, 8                                                               \
	}
#define REG_GENERAL 15 /* the words from 0 that may hold a pointer to an object */
#define REG_WORD_OF_DWARF                                                                          \
	{                                                                                          \
		10, 12, 11, 5, 13, 14, 4, 19, 9, 8, 7, 6, 3, 2, 1, 0                               \
	}

#define USER_ADDRESS_BITS 47
#define POINTER_MASK (~0ULL)

/* Functions on which the daemon times a probe. The kernel emulates a push, and steps a lea. */
#define ASM_EMULATED_FUNCTION "push %rbx; pop %rbx; ret"
#define ASM_STEPPED_FUNCTION "lea 1(%rdi), %rax; ret"

#ifdef __bpf__
struct thread_struct {
	unsigned long fsbase;
} __attribute__((preserve_access_index));

#define THREAD_POINTER thread.fsbase

/* The call pushed it, and it stays there until the return. */
#define RETURN_ADDRESS_STAYS 1
#define RETURN_ADDRESS(task, return_sp) user_word((return_sp)-8)

/* If these 8 bytes of code could be `mov reg, [rip + offset]`, the variable; otherwise 0. */
#define variable_read_by(code, address)                                                            \
	(((code)&0xc7fffb) == 0x058b48 ? (address) + 7 + (__s32)((code) >> 24) : 0)
#endif
