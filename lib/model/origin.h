/* Where a value came from, found by reading a function's code backwards. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "lib/model/vec.h"

enum origin_kind {
	ORIGIN_REGISTER,   /* it is `reg` + `slot_offset` at the instruction asked about */
	ORIGIN_STACK_SLOT, /* the word at `reg` + `slot_offset` still holds it there */
	ORIGIN_ADDRESS,	   /* it is `address`, a constant in the file */
	ORIGIN_GLOBAL,	   /* it was read from the variable at `address` in the file */
	ORIGIN_ARGUMENT,   /* it was in `reg` when the function was entered: ask the caller */
	ORIGIN_RESULT,	   /* it was returned by the call whose return address is `address` */
};

/* The value asked about was reached from this one by `loads` dereferences. */
struct origin {
	enum origin_kind kind;
	uint8_t reg;
	uint8_t loads;	/* 0: the value is this one plus `offset` */
	bool certain;	/* on every path to the instruction, not just some */
	bool indexed;	/* an unknown index was added besides `offset` */
	int64_t offset; /* added to this value before the first dereference */
	int64_t slot_offset;
	uint64_t address;
	uint64_t load_address; /* of the instruction that dereferenced it; 0 if `loads` is 0 */
	bool across_call;      /* a call may lie between that one and the one asked about */
};

typedef VEC(struct origin) origin_vec;
