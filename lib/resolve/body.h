/*
 * All the instructions of one function, with its cold parts, and the ways between them.
 *
 * Each part is swept from the start of its call frame entry, so cases and landing pads are found
 * though nothing visibly jumps to them. After an instruction that does not decode, the sweep
 * resumes only at the target of a jump, and the bytes in between are a hole.
 */
#pragma once

#include "lib/resolve/insn.h"

#define BODY_MAX_INSNS (1 << 18)
#define BODY_MAX_PARTS 16
#define BODY_MAX_TABLE_JUMPS 512 /* each costs a pass over the function */
#define BODY_NOWHERE UINT32_MAX

struct range {
	uint64_t start;
	uint64_t end;
};

enum node_jump {
	JUMP_SEEN,    /* it has an edge to everywhere it may go, or is no jump */
	JUMP_UNSEEN,  /* to places in the function that are not known */
	JUMP_LEAVES,  /* a tail call */
	JUMP_UNCLEAR, /* either of the last two */
};

struct node {
	struct insn insn;
	uint8_t jump;
	bool dead;	    /* padding that never runs */
	uint32_t first_in;  /* in `edges_in` */
	uint32_t first_out; /* in `edges_out` */
	uint32_t in_count;
	uint32_t out_count;
};

static inline bool node_may_leave(const struct node *node)
{
	return node->jump == JUMP_LEAVES || node->jump == JUMP_UNCLEAR;
}

static inline bool node_hides_targets(const struct node *node)
{
	return node->jump == JUMP_UNSEEN || node->jump == JUMP_UNCLEAR;
}

struct edge {
	uint32_t from;
	uint32_t to;
};

typedef VEC(struct edge) edge_vec;

struct body {
	struct decoder *decoder;
	VEC(struct node) nodes; /* by address */
	VEC(struct range) parts;
	VEC(struct range) holes;
	edge_vec edges_in; /* by `to` */
	edge_vec edges_out;
	uint32_t entry; /* BODY_NOWHERE for a cold part whose function was not found */
	bool irregular; /* it has holes, holds data or plays tricks, so its exits are not certain */
};

/* The function that starts at `entry`. */
int body_read(struct decoder *decoder, uint64_t entry, struct body **body);

/* The function to which the byte at `address` belongs. */
int body_read_around(struct decoder *decoder, uint64_t address, struct body **body);

void body_free(struct body *body);
DEFINE_CLEANUP(struct body *, body_free)

/* The node that starts at `address`, or BODY_NOWHERE. */
uint32_t body_find(const struct body *body, uint64_t address);

/* The call that returns to `address`, or BODY_NOWHERE. */
uint32_t body_find_call(const struct body *body, uint64_t return_address);

bool body_covers(const struct body *body, uint64_t address);

/* The node that follows this one in memory, or BODY_NOWHERE. */
uint32_t body_next(const struct body *body, uint32_t node);

/* Whether some way from the last run of `first` to `last` passes a call. */
bool body_has_call_between(const struct body *body, uint32_t first, uint32_t last);

/* From body_edges.c, for body.c. */

typedef VEC(uint64_t) address_vec;

/* Appends the cases of an indirect jump. They may lie in parts that have not been read yet. */
enum node_jump body_read_jump_table(const struct body *body, uint32_t jump, address_vec *cases);
void body_link(struct body *body);
