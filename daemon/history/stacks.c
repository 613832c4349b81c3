#include "daemon/history/stacks.h"

static size_t stack_bytes(size_t count)
{
	return sizeof(struct stack) + count * sizeof(uint64_t);
}

static bool equals(const struct stack *stack, const struct frame *frames, size_t count,
		   bool complete)
{
	if (stack->count != count || stack->truncated == complete)
		return false;
	for (size_t i = 0; i < count; i++)
		if (stack->pcs[i] != frames[i].pc)
			return false;
	return true;
}

struct stack *stacks_intern(struct stacks *stacks, const struct frame *frames, size_t count,
			    bool complete)
{
	uint64_t hash = 0;

	if (!count)
		return NULL;
	if (count > STACK_MAX_FRAMES) {
		count = STACK_MAX_FRAMES;
		complete = false;
	}
	for (size_t i = 0; i < count; i++)
		hash = (hash ^ hash >> 29 ^ frames[i].pc) * 0x9e3779b97f4a7c15;

	struct stack *stack = table_find(&stacks->table, hash);

	while (stack && !equals(stack, frames, count, complete))
		stack = table_match(stack->node.next, hash);
	if (!stack) {
		stack = account_alloc(stacks->account, stack_bytes(count));
		stack->node.key = hash;
		stack->count = count;
		stack->truncated = !complete;
		for (size_t i = 0; i < count; i++)
			stack->pcs[i] = frames[i].pc;
		table_add(&stacks->table, stacks->account, &stack->node);
	}
	stack->refs++;
	return stack;
}

void stacks_forget(struct stacks *stacks, struct stack *stack)
{
	table_remove(&stacks->table, stacks->account, &stack->node);
	account_free(stacks->account, stack, stack_bytes(stack->count));
}

bool stack_contains(const struct stack *stack, uint64_t pc)
{
	for (size_t i = 0; stack && i < stack->count; i++)
		if (stack->pcs[i] == pc)
			return true;
	return false;
}
