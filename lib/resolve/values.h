/*
 * What each register and stack slot holds at each instruction of a function. A value is named by
 * where it was made, so two places with the same name provably hold the same bits. Memory outside
 * the frame is not tracked: each load from it makes a new value. Time and memory are bounded.
 */
#pragma once

#include "lib/resolve/body.h"

#define VALUES_MAX_BLOCKS 16384
#define VALUES_MAX_SLOTS 95

/* A place is a register or, from FIRST_SLOT on, a word in the frame. */
#define FIRST_SLOT (REG_TEMP + 1)
#define PLACE_COUNT (FIRST_SLOT + VALUES_MAX_SLOTS)

enum value_kind {
	VALUE_NUMBER,	 /* `offset` alone */
	VALUE_ADDRESS,	 /* the address `offset` in the file */
	VALUE_ENTRY,	 /* what `place` held when the function was entered */
	VALUE_INHERITED, /* what it held at `node`, to which no known way leads: a landing pad */
	VALUE_MERGED,	 /* what it held at `node`, where ways with different values meet */
	VALUE_EFFECT,	 /* what effect number `step` of `node` put there */
	VALUE_CLOBBERED, /* what `node` left there in some other way, such as a call's result */
};

/* The named value plus `offset`. */
struct value {
	int64_t offset;
	uint32_t node;
	uint8_t kind;
	uint8_t place;
	uint8_t step;
};

struct state {
	struct value places[PLACE_COUNT];
};

struct values;

/* The body must outlive the result. -E2BIG beyond VALUES_MAX_BLOCKS. */
int values_solve(const struct body *body, struct values **values);
void values_free(struct values *values);
DEFINE_CLEANUP(struct values *, values_free)

/* The state when `node` has had `steps` of its effects; 0 is before it. Returns the work done. */
size_t values_at(struct values *values, uint32_t node, size_t steps, struct state *state);
size_t values_after(struct values *values, uint32_t node, struct state *state);

/* Orders nodes so that one which is on every way to another comes before it. */
uint64_t values_rank(const struct values *values, uint32_t node);

/* The address of a place from FIRST_SLOT on. False if no slot has that number. */
bool values_slot_address(const struct values *values, size_t place, struct value *address);
bool values_in_frame(const struct values *values, struct value address);

typedef VEC(struct value) value_vec;

/*
 * Appends each value that a return may leave in the result register, looking through merges and
 * conditional moves. False if there are too many. From values_result.c.
 */
bool values_of_result(const struct body *body, struct values *values, value_vec *results);

void state_at_entry(struct state *state);

/* An operand's value, leaving its index out. */
struct value state_operand(const struct state *state, const struct operand *operand);

static inline bool value_same_name(struct value a, struct value b)
{
	return a.kind == b.kind && a.node == b.node && a.place == b.place && a.step == b.step;
}

static inline bool value_equal(struct value a, struct value b)
{
	return value_same_name(a, b) && a.offset == b.offset;
}

/* Offsets come from the file, so they wrap as the processor's would. */
static inline int64_t offset_add(int64_t a, int64_t b)
{
	return (int64_t)((uint64_t)a + (uint64_t)b);
}

static inline int64_t offset_sub(int64_t a, int64_t b)
{
	return (int64_t)((uint64_t)a - (uint64_t)b);
}
