#include <errno.h>
#include <inttypes.h>
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>
#include <string.h>

#include <cmocka.h>

#include "lib/rules/expr.h"

#define MEMORY_AT 0x1000

/* Its last four bytes end the mapping, so only a narrow load can read them. */
static const uint32_t memory[] = { MEMORY_AT + 8, 0, 0x11223344, 0x55667788, 0xfffffffb };

static int load(void *context, uint64_t address, unsigned int size, uint64_t *value)
{
	(void)context;
	if (address < MEMORY_AT || address - MEMORY_AT > sizeof(memory) - size)
		return -EFAULT;
	memcpy(value, (const char *)memory + (address - MEMORY_AT), size);
	return 0;
}

static const struct expr_inputs inputs = {
	.args = { MEMORY_AT, 6, 0, [15] = 99 },
	.ret = { 0xffffffff, 7 },
	.item = MEMORY_AT + 8,
	.load = load,
};

static struct expr compiled(const char *text)
{
	struct error error;
	struct expr expr;

	if (expr_compile(text, &expr, &error))
		fail_msg("%s: %s", text, error.message);
	return expr;
}

static void assert_value(const char *text, uint64_t expected)
{
	struct expr expr = compiled(text);
	uint64_t value = 0;

	assert_int_equal(expr_evaluate(&expr, &inputs, &value), 0);
	if (value != expected)
		fail_msg("%s is %#" PRIx64 ", not %#" PRIx64, text, value, expected);
	expr_free(&expr);
}

static void operands_and_precedence(void **state)
{
	(void)state;
	assert_value("arg15 + ret2", 106);
	assert_value(" ARG1\t*\n2 + 1", 13);
	assert_value("10 - 3 - 2", 5);
	assert_value("(1 + 2) * -arg1", -UINT64_C(18));
	assert_value("arg1 & 2 == 2", 1);
	assert_value("arg1 >> 1 & 1", 1);
	assert_value("arg1 <= 6 && arg1 >= 6 && arg1 != 5 && !(arg1 > 6)", 1);
	assert_value("1 || 0 && 0", 1);
	assert_value("arg2 || arg1", 6);
	assert_value("arg2 == NULL", 1);
}

static void wide_constants(void **state)
{
	(void)state;
	assert_value("0xffffffff", 0xffffffff);
	assert_value("0x80000000", 0x80000000);
	assert_value("-2147483649", -UINT64_C(2147483649));
	assert_value("0x1234567887654321", 0x1234567887654321);
}

static void comparisons_are_unsigned_unless_converted(void **state)
{
	(void)state;
	assert_value("ret < 0", 0);
	assert_value("i32(ret) < 0", 1);
	assert_value("0 > i32(ret) + 0", 1);
	assert_value("i32(ret) == -1", 1);
	assert_value("u64(i32(ret)) > -100", 1);
	assert_value("arg1 < -100", 1);
	assert_value("u8(ret) + i16(ret)", 254);
}

static void loads(void **state)
{
	(void)state;
	assert_value("**arg0", 0x5566778811223344);
	assert_value("*arg0 + 1", MEMORY_AT + 9);
	assert_value("2 * *arg0", 2 * (MEMORY_AT + 8));
	assert_value("u16(*item)", 0x3344);
	assert_value("i32(*(item + 8))", -UINT64_C(5));
	assert_value("u8(0x1ff || *item)", 0xff);
	assert_value("arg2 && *arg2", 0);

	struct expr expr = compiled("1 + *(item + 8)");
	uint64_t value = 42;

	assert_int_equal(expr_evaluate(&expr, &inputs, &value), -EFAULT);
	assert_int_equal(value, 42);
	assert_true(expr.loads && expr.uses_item && !expr.uses_ret && !expr.args);
	expr_free(&expr);
}

static void refusals_name_the_cause(void **state)
{
	static const char *const cases[][2] = {
		{ "", "expected a value at the end" },
		{ "arg16", "arg15" },
		{ "retval", "unknown name \"retval\"" },
		{ "(arg0", "expected \")\"" },
		{ "arg0 arg1", "expected an operator at \"arg1\"" },
		{ "ret = 0", "write ==" },
		{ "arg0->next", "by its offset" },
		{ "0 < arg0 < 9", "do not chain" },
		{ "i32 ret", "expected \"(\"" },
		{ "12abc", "not a whole number" },
		{ "99999999999999999999", "too large" },
		{ "1+(1+(1+(1+(1+(1+(1+(1+1)))))))", "8 values" },
		{ "1+1+1+1+1+1+1+1+1+1+1+1+1+1+1+1+1+1+1+1+1+1+1+1+1", "48 steps" },
		{ "((((((((((((((((((((((((((((((((((1", "32 levels" },
	};

	(void)state;
	for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
		struct expr expr = { 0 };
		struct error error;

		assert_int_equal(expr_compile(cases[i][0], &expr, &error), -EINVAL);
		assert_false(expr_present(&expr));
		if (!strstr(error.message, cases[i][1]))
			fail_msg("%s: %s", cases[i][0], error.message);
	}
}

static bool warns(const char *text)
{
	struct expr expr = compiled(text);
	bool warned = expr.warning != NULL;

	expr_free(&expr);
	return warned;
}

static void tests_of_a_bare_int_are_warned_about(void **state)
{
	(void)state;
	assert_true(warns("ret < 0") && warns("ret >= 0") && warns("ret > -1") &&
		    warns("ret != -1"));
	assert_false(warns("i32(ret) < 0") || warns("ret == 0") || warns("ret < -100"));
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(operands_and_precedence),
		cmocka_unit_test(wide_constants),
		cmocka_unit_test(comparisons_are_unsigned_unless_converted),
		cmocka_unit_test(loads),
		cmocka_unit_test(refusals_name_the_cause),
		cmocka_unit_test(tests_of_a_bare_int_are_warned_about),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
