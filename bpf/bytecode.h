/*
 * Rule expressions, compiled. lib/rules writes this code, and the probe program runs it.
 *
 * A stack machine over 64-bit values. It stops at EXPR_END with the result on top. A load that
 * fails leaves the whole expression without a value.
 */
#pragma once

#include <linux/types.h>

#define EXPR_MAX_INSNS 48 /* with the EXPR_END */
#define EXPR_MAX_DEPTH 8
#define EXPR_MAX_ARGS 16

enum expr_op {
	EXPR_END,
	/* Push a value. */
	EXPR_CONST, /* imm, sign-extended */
	EXPR_ARG,   /* argument imm, as it was at entry */
	EXPR_RET,   /* result register imm: 0, or 1 for the second half of a pair */
	EXPR_ITEM,  /* the address of the current array element or list node */
	/* Replace the top. */
	EXPR_HIGH,	  /* its upper half becomes imm, to build a wide constant */
	EXPR_LOAD,	  /* the imm bytes (1, 2, 4 or 8) it points at, zero-extended */
	EXPR_ZERO_EXTEND, /* from imm bits */
	EXPR_SIGN_EXTEND, /* from imm bits */
	EXPR_NOT,	  /* 1 if it is 0, else 0 */
	/* If the top decides the outcome keep it and skip imm instructions, else pop it. */
	EXPR_AND_THEN,
	EXPR_OR_ELSE,
	/* Pop b, pop a, push `a op b`. */
	EXPR_ADD,
	EXPR_SUB,
	EXPR_MUL,
	EXPR_BIT_AND,
	EXPR_SHIFT_RIGHT, /* by b modulo 64 */
	EXPR_EQUAL,
	EXPR_LESS,    /* signed if imm is 1 */
	EXPR_GREATER, /* signed if imm is 1 */
};

struct expr_insn {
	__u32 op;
	__s32 imm;
};

_Static_assert(sizeof(struct expr_insn) == 8, "the kernel and the daemon must agree");

/* The operators that pop two values, for both interpreters. */
static inline __attribute__((always_inline)) __u64 expr_combine(struct expr_insn insn, __u64 a,
								__u64 b)
{
	switch (insn.op) {
	case EXPR_ADD:
		return a + b;
	case EXPR_SUB:
		return a - b;
	case EXPR_MUL:
		return a * b;
	case EXPR_BIT_AND:
		return a & b;
	case EXPR_SHIFT_RIGHT:
		return a >> (b & 63);
	case EXPR_EQUAL:
		return a == b;
	case EXPR_LESS:
		return insn.imm ? (__s64)a < (__s64)b : a < b;
	default:
		return insn.imm ? (__s64)a > (__s64)b : a > b;
	}
}
