/* Whether a function always returns the same table. */
#include <errno.h>

#include "lib/resolve/plan_sites.h"
#include "lib/resolve/values.h"

#define RESULT_MAX_VALUES 256

struct results {
	const struct body *body;
	struct values *values;
	struct value pending[RESULT_MAX_VALUES];
	size_t count;
	uint64_t address;
};

static bool add_result(struct results *results, struct value value, int64_t offset)
{
	value.offset = offset_add(value.offset, offset);
	for (size_t i = 0; i < results->count; i++)
		if (value_equal(results->pending[i], value))
			return true;
	if (results->count == RESULT_MAX_VALUES)
		return false;
	results->pending[results->count++] = value;
	return true;
}

static bool expand_effect(struct results *results, struct value value)
{
	const struct effect *effect =
		&results->body->nodes.items[value.node].insn.effects[value.step];
	struct value pointer = { .kind = VALUE_ADDRESS };
	const char *symbol = NULL;
	uint64_t target = 0;
	struct state state;

	values_at(results->values, value.node, value.step, &state);

	struct value base = state_operand(&state, &effect->operand);

	if (effect->kind == EFFECT_SELECT)
		return add_result(results, base, value.offset) &&
		       (effect->operand.index == REG_NONE ||
			add_result(results, state.places[effect->operand.index], value.offset));
	/* The address of an exported table comes from the GOT. */
	if (effect->kind != EFFECT_LOAD || effect->operand.index != REG_NONE ||
	    base.kind != VALUE_ADDRESS ||
	    elf_file_pointer(results->body->decoder->file, (uint64_t)base.offset, &target,
			     &symbol) ||
	    !symbol || !target)
		return false;
	pointer.offset = (int64_t)target;
	return add_result(results, pointer, value.offset);
}

static bool expand_result(struct results *results, struct value value)
{
	const struct body *body = results->body;
	const struct node *node = &body->nodes.items[value.node];
	struct state state;

	switch (value.kind) {
	case VALUE_NUMBER:
	case VALUE_ADDRESS:
		if (value.offset && results->address && results->address != (uint64_t)value.offset)
			return false;
		results->address |= (uint64_t)value.offset;
		return true;
	case VALUE_MERGED:
		for (size_t i = 0; i < node->in_count; i++) {
			values_after(results->values, body->edges_in.items[node->first_in + i].from,
				     &state);
			if (!add_result(results, state.places[value.place], value.offset))
				return false;
		}
		return value.node != body->entry;
	case VALUE_EFFECT:
		return expand_effect(results, value);
	default:
		return false;
	}
}

int constant_result(const struct body *body, uint64_t *address)
{
	CLEANUP(values_free) struct values *values = NULL;
	struct state state;

	if (body->irregular || values_solve(body, &values))
		return -ENOENT;

	struct results results = { .body = body, .values = values };

	for (uint32_t at = 0; at < body->nodes.count; at++) {
		const struct node *node = &body->nodes.items[at];

		if (node->jump == JUMP_LEAVES || node->jump == JUMP_UNCLEAR)
			return -ENOENT;
		if (node->insn.flow != FLOW_RETURN)
			continue;
		values_at(values, at, 0, &state);
		if (!add_result(&results, state.places[body->decoder->cpu->result_regs[0]], 0))
			return -ENOENT;
	}
	for (size_t i = 0; i < results.count; i++)
		if (!expand_result(&results, results.pending[i]))
			return -ENOENT;
	if (!results.address)
		return -ENOENT;
	*address = results.address;
	return 0;
}
