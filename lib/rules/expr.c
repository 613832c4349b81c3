/* The expression compiler: precedence climbing, straight to bytecode. */
#include "lib/rules/expr.h"

#include <ctype.h>
#include <errno.h>

#include "lib/base/units.h"
#include "lib/base/vec.h"

#define MAX_NESTING 32

struct compiler {
	const char *at;
	struct expr expr;
	int depth; /* of the machine's stack */
	int nesting;
	int status; /* the first failure sticks */
	struct error *error;
};

/* What is known about a value that the code so far leaves on the stack. */
struct operand {
	bool is_signed;
	bool is_load;	  /* its last instruction is a whole-word load */
	bool is_register; /* an argument or result, unconverted */
	bool is_literal;
	uint64_t literal;
};

/* Unlike in C, & binds tighter than a comparison: `arg1 & 1 == 1` means what it seems to. */
enum precedence {
	ANY,
	OR,
	AND,
	COMPARISON,
	MASK,
	SHIFT,
	SUM,
	PRODUCT
};

struct binary {
	const char *token;
	enum precedence precedence;
	enum expr_op op;
	bool negated;
};

/* A token comes before those that it starts with. */
static const struct binary binaries[] = {
	{ "||", OR, EXPR_OR_ELSE, false },
	{ "&&", AND, EXPR_AND_THEN, false },
	{ "==", COMPARISON, EXPR_EQUAL, false },
	{ "!=", COMPARISON, EXPR_EQUAL, true },
	{ "<=", COMPARISON, EXPR_GREATER, true },
	{ ">=", COMPARISON, EXPR_LESS, true },
	{ ">>", SHIFT, EXPR_SHIFT_RIGHT, false },
	{ "<", COMPARISON, EXPR_LESS, false },
	{ ">", COMPARISON, EXPR_GREATER, false },
	{ "&", MASK, EXPR_BIT_AND, false },
	{ "+", SUM, EXPR_ADD, false },
	{ "-", SUM, EXPR_SUB, false },
	{ "*", PRODUCT, EXPR_MUL, false },
};

struct conversion {
	const char *name;
	int bits;
	bool is_signed;
};

static const struct conversion conversions[] = {
	{ "u8", 8, false }, { "u16", 16, false }, { "u32", 32, false }, { "u64", 64, false },
	{ "i8", 8, true },  { "i16", 16, true },  { "i32", 32, true },	{ "i64", 64, true },
};

static PRINTF_LIKE(2, 3) void fail(struct compiler *compiler, const char *format, ...)
{
	va_list args;

	if (compiler->status)
		return;
	va_start(args, format);
	CLEANUP(free) char *cause = xvasprintf(format, args);
	va_end(args);
	compiler->status = error_set(compiler->error, -EINVAL, "%s", cause);
}

static void fail_expecting(struct compiler *compiler, const char *what)
{
	if (*compiler->at)
		fail(compiler, "expected %s at \"%.24s\"", what, compiler->at);
	else
		fail(compiler, "expected %s at the end", what);
}

static void emit(struct compiler *compiler, enum expr_op op, int32_t imm)
{
	if (op >= EXPR_CONST && op <= EXPR_ITEM)
		compiler->depth++;
	else if (op >= EXPR_AND_THEN)
		compiler->depth--;
	if (compiler->depth > EXPR_MAX_DEPTH)
		fail(compiler, "holds more than the limit of %d values at once", EXPR_MAX_DEPTH);
	if (compiler->expr.code.count == EXPR_MAX_INSNS)
		fail(compiler, "takes more than the limit of %d steps", EXPR_MAX_INSNS);
	if (!compiler->status)
		*vec_push(&compiler->expr.code) = (struct expr_insn){ op, imm };
}

static bool sees(struct compiler *compiler, const char *token)
{
	while (isspace((unsigned char)*compiler->at))
		compiler->at++;
	return !compiler->status && strncmp(compiler->at, token, strlen(token)) == 0;
}

static bool take(struct compiler *compiler, const char *token)
{
	if (!sees(compiler, token))
		return false;
	compiler->at += strlen(token);
	return true;
}

static char *take_word(struct compiler *compiler)
{
	const char *start = compiler->at;

	while (isalnum((unsigned char)*compiler->at) || *compiler->at == '_')
		compiler->at++;
	return xstrndup(start, compiler->at - start);
}

static struct operand literal(struct compiler *compiler, uint64_t value)
{
	emit(compiler, EXPR_CONST, (int32_t)value);
	if ((int64_t)value != (int32_t)value)
		emit(compiler, EXPR_HIGH, (int32_t)(value >> 32));
	return (struct operand){ .is_literal = true, .literal = value };
}

static struct operand parse_number(struct compiler *compiler, bool negative)
{
	CLEANUP(free) char *word = take_word(compiler);
	struct error error;
	uint64_t value = 0;

	if (units_parse_count(word, &value, &error))
		fail(compiler, "%s", error.message);
	return literal(compiler, negative ? -value : value);
}

static struct operand parse_variable(struct compiler *compiler, const char *name)
{
	size_t length = strlen(name);

	if (strcasecmp(name, "null") == 0)
		return literal(compiler, 0);
	if (strcasecmp(name, "item") == 0) {
		compiler->expr.uses_item = true;
		emit(compiler, EXPR_ITEM, 0);
		return (struct operand){ 0 };
	}
	if (strcasecmp(name, "ret") == 0 || strcasecmp(name, "ret2") == 0) {
		compiler->expr.uses_ret = true;
		emit(compiler, EXPR_RET, name[3] == '2');
	} else if (length > 3 && strncasecmp(name, "arg", 3) == 0 &&
		   strspn(name + 3, "0123456789") == length - 3) {
		unsigned long index = strtoul(name + 3, NULL, 10);

		if (index >= EXPR_MAX_ARGS)
			fail(compiler, "the last argument that can be read is arg%d",
			     EXPR_MAX_ARGS - 1);
		compiler->expr.args |= 1U << (index % EXPR_MAX_ARGS);
		emit(compiler, EXPR_ARG, (int32_t)index);
	} else {
		fail(compiler,
		     "unknown name \"%.32s\"; use argN (from arg0), ret, item or a conversion such as i32()",
		     name);
	}
	return (struct operand){ .is_register = true };
}

static struct operand convert(struct compiler *compiler, const struct conversion *to,
			      struct operand from)
{
	if (to->bits < 64 && !compiler->status) {
		/* A wider load could run off the end of the mapping that holds the value. */
		if (from.is_load)
			compiler->expr.code.items[compiler->expr.code.count - 1].imm = to->bits / 8;
		if (to->is_signed || !from.is_load)
			emit(compiler, to->is_signed ? EXPR_SIGN_EXTEND : EXPR_ZERO_EXTEND,
			     to->bits);
	}
	return (struct operand){ .is_signed = to->is_signed };
}

/* Values are unsigned, which surprises whoever tests a C int for an error. */
static const char *comparison_warning(enum expr_op op, struct operand left, struct operand right)
{
	if (left.is_signed || !right.is_literal)
		return NULL;
	if ((op == EXPR_LESS && right.literal == 0) ||
	    (op == EXPR_GREATER && right.literal == UINT64_MAX))
		return "values are unsigned, so this test always gives the same answer; for a C int write i32(ret) < 0";
	if (op == EXPR_EQUAL && left.is_register && (int64_t)right.literal < 0 &&
	    (int64_t)right.literal >= INT32_MIN)
		return "a C int never equals a negative 64-bit value; write i32(ret), or i64(ret) if it is a long or a pointer";
	return NULL;
}

static struct operand combine(struct compiler *compiler, const struct binary *binary,
			      struct operand left, struct operand right)
{
	bool is_signed = left.is_signed || right.is_signed;

	if (binary->precedence != COMPARISON) {
		emit(compiler, binary->op, 0);
		return (struct operand){ .is_signed = is_signed };
	}
	if (!compiler->expr.warning)
		compiler->expr.warning = comparison_warning(binary->op, left, right);
	emit(compiler, binary->op, binary->op != EXPR_EQUAL && is_signed);
	if (binary->negated)
		emit(compiler, EXPR_NOT, 0);
	return (struct operand){ 0 };
}

static const struct binary *next_binary(struct compiler *compiler)
{
	for (size_t i = 0; i < ARRAY_SIZE(binaries); i++)
		if (sees(compiler, binaries[i].token))
			return &binaries[i];
	return NULL;
}

/* NOLINTBEGIN(misc-no-recursion): MAX_NESTING bounds it */
static struct operand parse_above(struct compiler *compiler, enum precedence floor);
static struct operand parse_operand(struct compiler *compiler);

static struct operand parse_group(struct compiler *compiler)
{
	if (!take(compiler, "("))
		fail_expecting(compiler, "\"(\"");

	struct operand inside = parse_above(compiler, ANY);

	if (!take(compiler, ")"))
		fail_expecting(compiler, "\")\"");
	return inside;
}

static struct operand parse_name(struct compiler *compiler)
{
	CLEANUP(free) char *name = take_word(compiler);

	for (size_t i = 0; i < ARRAY_SIZE(conversions); i++)
		if (strcasecmp(name, conversions[i].name) == 0)
			return convert(compiler, &conversions[i], parse_group(compiler));
	return parse_variable(compiler, name);
}

static struct operand parse_prefixed(struct compiler *compiler)
{
	if (take(compiler, "*")) {
		parse_operand(compiler);
		emit(compiler, EXPR_LOAD, sizeof(uint64_t));
		compiler->expr.loads = true;
		return (struct operand){ .is_load = true };
	}
	if (take(compiler, "!")) {
		parse_operand(compiler);
		emit(compiler, EXPR_NOT, 0);
		return (struct operand){ 0 };
	}
	if (take(compiler, "-")) {
		if (isdigit((unsigned char)*compiler->at))
			return parse_number(compiler, true);
		literal(compiler, 0);

		struct operand negated = parse_operand(compiler);

		emit(compiler, EXPR_SUB, 0);
		return (struct operand){ .is_signed = negated.is_signed };
	}
	if (sees(compiler, "("))
		return parse_group(compiler);
	if (isdigit((unsigned char)*compiler->at))
		return parse_number(compiler, false);
	if (isalpha((unsigned char)*compiler->at))
		return parse_name(compiler);
	fail_expecting(compiler, "a value");
	return (struct operand){ 0 };
}

static struct operand parse_operand(struct compiler *compiler)
{
	struct operand operand = { 0 };

	if (++compiler->nesting > MAX_NESTING)
		fail(compiler, "nested deeper than the limit of %d levels", MAX_NESTING);
	if (!compiler->status)
		operand = parse_prefixed(compiler);
	compiler->nesting--;
	return operand;
}

static struct operand parse_short_circuit(struct compiler *compiler, const struct binary *binary)
{
	size_t jump = compiler->expr.code.count;

	emit(compiler, binary->op, 0);
	parse_above(compiler, binary->precedence);
	if (!compiler->status)
		compiler->expr.code.items[jump].imm =
			(int32_t)(compiler->expr.code.count - jump - 1);
	return (struct operand){ 0 };
}

static struct operand parse_above(struct compiler *compiler, enum precedence floor)
{
	struct operand left = parse_operand(compiler);
	enum precedence previous = ANY;
	const struct binary *binary;

	while ((binary = next_binary(compiler)) && binary->precedence > floor) {
		if (binary->precedence == COMPARISON && previous == COMPARISON)
			fail(compiler, "comparisons do not chain; join them with &&");
		take(compiler, binary->token);
		previous = binary->precedence;
		if (binary->precedence <= AND)
			left = parse_short_circuit(compiler, binary);
		else
			left = combine(compiler, binary, left,
				       parse_above(compiler, binary->precedence));
	}
	return left;
}
/* NOLINTEND(misc-no-recursion) */

int expr_compile(const char *text, struct expr *expr, struct error *error)
{
	struct compiler compiler = { .at = text, .error = error };

	if (strstr(text, "->") || strchr(text, '['))
		fail(&compiler,
		     "there are no types; read a member by its offset, as in *(arg0 + 8)");
	compiler.expr.is_signed = parse_above(&compiler, ANY).is_signed;
	if (sees(&compiler, "="))
		fail(&compiler, "write == to compare");
	if (*compiler.at)
		fail_expecting(&compiler, "an operator");
	emit(&compiler, EXPR_END, 0);
	if (compiler.status) {
		expr_free(&compiler.expr);
		return compiler.status;
	}
	*expr = compiler.expr;
	return 0;
}

void expr_free(struct expr *expr)
{
	vec_free(&expr->code);
	*expr = (struct expr){ 0 };
}
