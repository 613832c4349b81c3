/* The machine of bpf/bytecode.h, outside the kernel. It trusts the compiler's limits. */
#include "lib/rules/expr.h"

#include <errno.h>

static uint64_t pushed(const struct expr_insn *insn, const struct expr_inputs *inputs)
{
	switch (insn->op) {
	case EXPR_ARG:
		return inputs->args[insn->imm];
	case EXPR_RET:
		return inputs->ret[insn->imm];
	case EXPR_ITEM:
		return inputs->item;
	default:
		return (uint64_t)(int64_t)insn->imm;
	}
}

static uint64_t replaced(const struct expr_insn *insn, uint64_t top)
{
	switch (insn->op) {
	case EXPR_HIGH:
		return (uint64_t)(uint32_t)insn->imm << 32 | (uint32_t)top;
	case EXPR_ZERO_EXTEND:
		return top << (64 - insn->imm) >> (64 - insn->imm);
	case EXPR_SIGN_EXTEND:
		return (uint64_t)((int64_t)(top << (64 - insn->imm)) >> (64 - insn->imm));
	default:
		return !top;
	}
}

static int load(const struct expr_inputs *inputs, unsigned int size, uint64_t *top)
{
	uint64_t value = 0;
	int err = inputs->load ? inputs->load(inputs->context, *top, size, &value) : -EFAULT;

	*top = value;
	return err;
}

int expr_evaluate(const struct expr *expr, const struct expr_inputs *inputs, uint64_t *value)
{
	uint64_t stack[EXPR_MAX_DEPTH + 1] = { 0 };
	uint64_t *top = stack;

	if (!expr_present(expr))
		return -EINVAL;
	for (const struct expr_insn *insn = expr->code.items; insn->op != EXPR_END; insn++) {
		if (insn->op <= EXPR_ITEM) {
			*++top = pushed(insn, inputs);
		} else if (insn->op == EXPR_LOAD) {
			int err = load(inputs, insn->imm, top);

			if (err)
				return err;
		} else if (insn->op <= EXPR_NOT) {
			*top = replaced(insn, *top);
		} else if (insn->op > EXPR_OR_ELSE) {
			top--;
			*top = expr_combine(*insn, top[0], top[1]);
		} else if ((*top != 0) == (insn->op == EXPR_OR_ELSE)) {
			insn += insn->imm;
		} else {
			top--;
		}
	}
	*value = *top;
	return 0;
}

bool expr_constant(const struct expr *expr, uint64_t *value)
{
	const struct expr_inputs none = { 0 };

	return !expr->args && !expr->uses_ret && !expr->uses_item && !expr->loads &&
	       expr_evaluate(expr, &none, value) == 0;
}
