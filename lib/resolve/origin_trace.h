/* The backward slice behind origin.h. */
#pragma once

#include "lib/model/origin.h"
#include "lib/resolve/values.h"

struct question {
	const struct body *body;
	struct values *values;
	uint32_t node;
	size_t step;		/* the operand is read after this many of the node's effects */
	struct operand operand; /* the value asked about */
	bool after_call;	/* name only places that outlast the call at `node` */
};

/* Appends the origins, nearest first. Gives up on a chain, never guesses, when time runs out. */
void trace_origins(const struct question *question, origin_vec *origins);
