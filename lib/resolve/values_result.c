/* What a function returns. */
#include "lib/base/vec.h"
#include "lib/resolve/values.h"

#define RESULT_MAX_VALUES 256

static void add_value(value_vec *seen, struct value value, int64_t offset)
{
	value.offset = offset_add(value.offset, offset);
	vec_for_each(known, seen)
		if (value_equal(*known, value))
			return;
	*vec_push(seen) = value;
}

/* False if the value is not a choice among others. */
static bool add_choices(const struct body *body, struct values *values, struct value value,
			value_vec *seen)
{
	const struct node *node = &body->nodes.items[value.node];
	const struct effect *effect = &node->insn.effects[value.step];
	struct state state;

	if (value.kind == VALUE_MERGED && value.node != body->entry && node->in_count &&
	    node->in_count < RESULT_MAX_VALUES) {
		for (size_t i = 0; i < node->in_count; i++) {
			values_after(values, body->edges_in.items[node->first_in + i].from, &state);
			add_value(seen, state.places[value.place], value.offset);
		}
		return true;
	}
	if (value.kind != VALUE_EFFECT || effect->kind != EFFECT_SELECT)
		return false;

	struct operand other = operand_at(effect->operand.index, 0);

	values_at(values, value.node, value.step, &state);
	add_value(seen, state_operand(&state, &effect->operand), value.offset);
	add_value(seen, state_operand(&state, &other), value.offset);
	return true;
}

bool values_of_result(const struct body *body, struct values *values, value_vec *results)
{
	value_vec seen = { 0 };
	struct state state;

	for (uint32_t at = 0; at < body->nodes.count && seen.count < RESULT_MAX_VALUES; at++) {
		if (body->nodes.items[at].insn.flow != FLOW_RETURN)
			continue;
		values_at(values, at, 0, &state);
		add_value(&seen, state.places[body->decoder->cpu->result_regs[0]], 0);
	}
	for (size_t i = 0; i < seen.count && seen.count < RESULT_MAX_VALUES; i++)
		if (!add_choices(body, values, seen.items[i], &seen))
			*vec_push(results) = seen.items[i];

	bool complete = seen.count < RESULT_MAX_VALUES;

	vec_free(&seen);
	return complete;
}
