/* The interpreter for bytecode.h. */
#pragma once

#include "bpf/common.bpf.h"

struct machine {
	struct wire_call call;
	__u64 ret[2];
	__u64 item;
	__u64 stack[EXPR_MAX_DEPTH];
	__u64 value; /* the top of the stack, and so the result */
	__u16 next;
	__u16 depth;
};

enum step_result {
	STEP_MORE,
	STEP_DONE,
	STEP_NULL, /* a load near address 0: there was nothing to read */
	STEP_UNREADABLE,
};

static __always_inline void push(struct machine *machine, __u64 value)
{
	*ROW(machine->stack, machine->depth++) = machine->value;
	machine->value = value;
}

static __always_inline __u64 pop_below(struct machine *machine)
{
	return *ROW(machine->stack, --machine->depth);
}

/* Global, so that the verifier walks each opcode once and not every sequence of them. */
__noinline int step(struct machine *machine)
{
	if (!machine)
		return STEP_UNREADABLE;

	struct expr_insn insn = *ROW(tables.code, machine->next++);
	__u64 top = machine->value;
	__u32 unused_bits = (64 - insn.imm) & 63;

	switch (insn.op) {
	case EXPR_CONST:
		push(machine, (__s64)insn.imm);
		break;
	case EXPR_ARG:
		push(machine, *ROW(machine->call.args, insn.imm));
		break;
	case EXPR_RET:
		push(machine, *ROW(machine->ret, insn.imm));
		break;
	case EXPR_ITEM:
		push(machine, machine->item);
		break;
	case EXPR_HIGH:
		machine->value = (__u64)(__u32)insn.imm << 32 | (__u32)top;
		break;
	case EXPR_LOAD:
		machine->value = 0;
		if (top < SMALL_PAGE)
			return STEP_NULL;
		if (bpf_probe_read_user(&machine->value, ((insn.imm - 1) & 7) + 1,
					(void *)(top & POINTER_MASK)))
			return STEP_UNREADABLE;
		break;
	case EXPR_ZERO_EXTEND:
		machine->value = top << unused_bits >> unused_bits;
		break;
	case EXPR_SIGN_EXTEND:
		machine->value = (__s64)(top << unused_bits) >> unused_bits;
		break;
	case EXPR_NOT:
		machine->value = !top;
		break;
	case EXPR_AND_THEN:
	case EXPR_OR_ELSE:
		if ((top != 0) == (insn.op == EXPR_OR_ELSE))
			machine->next += insn.imm;
		else
			machine->value = pop_below(machine);
		break;
	default:
		machine->value = expr_combine(insn, pop_below(machine), top);
	}
	return ROW(tables.code, machine->next)->op == EXPR_END ? STEP_DONE : STEP_MORE;
}

/* Leaves the result in machine->value if it returns STEP_DONE. */
static __always_inline int evaluate(struct machine *machine, __u32 expr)
{
	const struct expr_insn *first = ROW(tables.code, expr);
	int result = STEP_MORE;

	/* Most expressions are one argument. */
	if (first->op == EXPR_ARG && ROW(tables.code, expr + 1)->op == EXPR_END) {
		machine->value = *ROW(machine->call.args, first->imm);
		return STEP_DONE;
	}
	machine->next = expr;
	machine->depth = 0;
#pragma nounroll
	for (int i = 0; i < EXPR_MAX_INSNS && result == STEP_MORE; i++)
		result = step(machine);
	return result;
}
