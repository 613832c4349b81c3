/* Whatever compiles keeps the limits that the probe program relies on, and can be run. */
#include "lib/rules/expr.h"
#include "tests/fuzz/fuzz.h"

static int load(void *context, uint64_t address, unsigned int size, uint64_t *value)
{
	(void)context;
	promise(size == 1 || size == 2 || size == 4 || size == 8);
	*value = address >> 3;
	return address % 7 ? 0 : -1;
}

static void check_limits(const struct expr *expr)
{
	size_t last = expr->code.count - 1;
	int depth = 0;

	promise(last < EXPR_MAX_INSNS && expr->code.items[last].op == EXPR_END);
	for (size_t i = 0; i < last; i++) {
		struct expr_insn insn = expr->code.items[i];

		depth += (insn.op <= EXPR_ITEM) - (insn.op >= EXPR_AND_THEN);
		promise(insn.op != EXPR_END && depth >= 0 && depth <= EXPR_MAX_DEPTH);
		if (insn.op == EXPR_ARG)
			promise(insn.imm < EXPR_MAX_ARGS && (expr->args >> insn.imm & 1));
		if (insn.op == EXPR_AND_THEN || insn.op == EXPR_OR_ELSE)
			promise(insn.imm > 0 && i + insn.imm < last);
	}
	promise(depth == 1);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	const struct expr_inputs inputs = { .args = { 0, 1, UINT64_MAX }, .item = 8, .load = load };
	CLEANUP(free) char *text = xcalloc(size + 1, 1);
	struct error error = { "" };
	struct expr expr;
	uint64_t value;

	memcpy(text, data, size);
	if (expr_compile(text, &expr, &error)) {
		promise(error.message[0]);
		return 0;
	}
	check_limits(&expr);
	expr_evaluate(&expr, &inputs, &value);
	expr_free(&expr);
	return 0;
}
