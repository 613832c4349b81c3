/* The files that programs/code/build makes. A helper that cannot deliver fails the running test. */
#pragma once

#include "lib/resolve/insn.h"
#include "tests/unit/elf_fixture.h"

#define X86_64 "code/x86_64.so"
#define ARM64 "code/arm64.so"

/* shapes.c, as several compilers build it. NULL-terminated. */
extern const char *const compiled_shapes[];

/* The instruction of `function`, or of its cold parts, whose text is the first to hold `text`. */
struct insn code_fixture_find(struct elf_file *file, const char *function, const char *text);
