/* Rule expressions: text in, bytecode out. docs/rules.md has the grammar. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "bpf/bytecode.h"
#include "lib/base/error.h"
#include "lib/model/vec.h"

/* Zeroed is absent. Otherwise the code ends with EXPR_END and keeps the limits of bytecode.h. */
struct expr {
	VEC(struct expr_insn) code;
	uint32_t args; /* bit N: it reads argN */
	bool uses_ret;
	bool uses_item;
	bool loads;
	bool is_signed;
	const char *warning; /* static text: it is legal, but hardly what was meant */
};

static inline bool expr_present(const struct expr *expr)
{
	return expr->code.count != 0;
}

int expr_compile(const char *text, struct expr *expr, struct error *error);
void expr_free(struct expr *expr);

/* Whether it has the same value in every call, and which. */
bool expr_constant(const struct expr *expr, uint64_t *value);

struct expr_inputs {
	uint64_t args[EXPR_MAX_ARGS];
	uint64_t ret[2];
	uint64_t item;
	int (*load)(void *context, uint64_t address, unsigned int size, uint64_t *value);
	void *context;
};

/* What the probe program would compute; used to follow tables in a file. */
int expr_evaluate(const struct expr *expr, const struct expr_inputs *inputs, uint64_t *value);
