#include "tests/unit/code_fixture.h"

#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#include "lib/base/vec.h"
#include "lib/resolve/body.h"

const char *const compiled_shapes[] = {
	"code/gcc-O0.so",   "code/gcc-O2.so",	"code/gcc-hardened.so", "code/clang-O0.so",
	"code/clang-O2.so", "code/arm64-O0.so", "code/arm64-O2.so",	NULL,
};

struct insn code_fixture_find(struct elf_file *file, const char *function, const char *text)
{
	CLEANUP(decoder_close) struct decoder *decoder = NULL;
	CLEANUP(body_free) struct body *body = NULL;

	assert_int_equal(decoder_open(file, &decoder), 0);
	assert_int_equal(body_read(decoder, elf_fixture_symbol(file, function).address, &body), 0);
	vec_for_each(node, &body->nodes) {
		CLEANUP(free) char *spelled = decoder_text(decoder, node->insn.address);

		if (strstr(spelled ? spelled : "unknown", text))
			return node->insn;
	}
	fail_msg("%s has no \"%s\"", function, text);
	return (struct insn){ 0 };
}
