/*
 * Call stacks, each kept once for the whole pool and counted by reference. A program creates and
 * destroys millions of objects from a handful of places. NULL is a valid stack: there is none.
 */
#pragma once

#include "daemon/history/table.h"
#include "lib/model/stack.h"

struct stack {
	struct table_node node;
	uint32_t refs;
	uint16_t count;
	bool truncated;
	uint64_t pcs[];
};

struct stacks {
	struct table table;
	struct account *account;
};

/* Returns a new reference. */
struct stack *stacks_intern(struct stacks *stacks, const struct frame *frames, size_t count,
			    bool complete);
void stacks_forget(struct stacks *stacks, struct stack *stack);

static inline void stack_hold(struct stack *stack)
{
	if (stack)
		stack->refs++;
}

static inline void stack_release(struct stacks *stacks, struct stack *stack)
{
	if (stack && --stack->refs == 0)
		stacks_forget(stacks, stack);
}

bool stack_contains(const struct stack *stack, uint64_t pc);
