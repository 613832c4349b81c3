/*
 * Data flow within one function: through which pointers was a bad value loaded? Each function
 * appends every link of the chain that can still be named, nearest first, and returns -ENOENT if
 * the instruction has no such operand. Addresses are the file's own.
 */
#pragma once

#include "lib/model/origin.h"
#include "lib/resolve/elf_file.h"

/* The address that the instruction at `address` reads, writes or jumps to, or its divisor. */
int origins_of_fault(struct elf_file *file, uint64_t address, origin_vec *origins);

/*
 * The same for the call that ends at `return_address`: its target if that is indirect, or what it
 * passed in `reg`. Only registers that survive a call are named, since only those can be unwound.
 */
int origins_of_call_target(struct elf_file *file, uint64_t return_address, origin_vec *origins);
int origins_of_call_argument(struct elf_file *file, uint64_t return_address, uint8_t reg,
			     origin_vec *origins);

/* What the tail jump at `address` passes in `reg`. */
int origins_of_jump_argument(struct elf_file *file, uint64_t address, uint8_t reg,
			     origin_vec *origins);

/* As origins_of_call_target(), for a call that arrived at no code: every register is intact. */
int origins_of_wild_call(struct elf_file *file, uint64_t return_address, origin_vec *origins);

/* Where a function has got to. */
struct code_moment {
	uint64_t address; /* of an instruction, or the return address of the call that it is in */
	bool in_call;
};

/* What a call that is over passed in `reg`. The places named are those that hold a link `now`. */
int origins_of_earlier_argument(struct elf_file *file, struct code_moment now,
				uint64_t return_address, uint8_t reg, origin_vec *origins);

/* What the function returns. Its frame is gone by then, so no register or slot is named. */
int origins_of_result(struct elf_file *file, uint64_t function, origin_vec *origins);

/* Where a direct call or a tail jump leads, through the PLT if need be. */
struct code_target {
	uint64_t address;   /* 0 if it is not in this file */
	const char *symbol; /* NULL if unknown; with no address either, the jump is indirect */
};

typedef VEC(struct code_target) code_target_vec;

int code_call_target(struct elf_file *file, uint64_t return_address, struct code_target *target);

/*
 * Every way the function at `address` can leave without returning, followed within the file, and
 * every cold part on the way.
 */
int code_tail_targets(struct elf_file *file, uint64_t address, code_target_vec *targets);

struct code_jump {
	uint64_t at;
	struct code_target target;
};

typedef VEC(struct code_jump) code_jump_vec;

/* The function's own tail jumps, those of its cold parts included. */
int code_tail_jumps(struct elf_file *file, uint64_t function, code_jump_vec *jumps);

/* How many bytes the function, or one it calls, is seen to use behind the pointer in `reg`. */
int code_argument_extent(struct elf_file *file, uint64_t function, uint8_t reg, uint64_t *bytes);

/* The instruction as a person would read it. The caller frees it; NULL if it does not decode. */
char *code_describe(struct elf_file *file, uint64_t address);
