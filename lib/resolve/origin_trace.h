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
	uint32_t held_at;	/* name the places that hold a link there; BODY_NOWHERE: none */
	bool after_call;	/* and only those that outlast the call there */
};

/* Appends the origins, nearest first. Gives up on a chain, never guesses, when time runs out. */
void trace_origins(const struct question *question, origin_vec *origins);

/* The same about several nodes, of which one was reached: certain is what holds for all. */
void trace_origins_at_each(struct question question, const uint32_t *nodes, size_t count,
			   origin_vec *origins);
