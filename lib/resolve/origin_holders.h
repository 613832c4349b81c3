/* The registers and stack slots whose contents a report can read, and what each holds. */
#pragma once

#include "lib/resolve/origin_trace.h"

/* A place at the instruction asked about, and its value as named where the walk has got to. */
struct holder {
	struct value value;
	int64_t slot_offset;
	uint8_t reg;
	bool is_slot;
	bool unsure; /* it may be from another turn of a loop */
};

typedef VEC(struct holder) holder_vec;

void holders_find(const struct question *question, holder_vec *holders);

/* Renames the holders' values for one way into `node`. Those made since mean nothing there. */
void holders_before(const struct values *values, const holder_vec *holders, uint32_t node,
		    const struct state *before, bool is_loop, holder_vec *renamed);
