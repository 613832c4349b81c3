#include "lib/resolve/origin_holders.h"

#include "lib/base/vec.h"
#include "lib/resolve/callee.h"

#define RED_ZONE_BYTES 128

static void add_slot_holder(const struct question *question, const struct state *state,
			    size_t place, struct value address, holder_vec *holders)
{
	const struct cpu *cpu = question->body->decoder->cpu;
	uint8_t reg = value_same_name(address, state->places[cpu->sp]) ? cpu->sp : cpu->fp;
	int64_t offset = offset_sub(address.offset, state->places[reg].offset);
	int64_t lowest = question->after_call ? 0 : -RED_ZONE_BYTES;

	if (value_same_name(address, state->places[reg]) && (reg != cpu->sp || offset >= lowest))
		*vec_push(holders) =
			(struct holder){ state->places[place], offset, reg, true, false };
}

/* A compiler that can see an accessor leaves live values in scratch registers across it. */
static void add_kept_holder(const struct question *question, uint8_t reg, struct value value,
			    holder_vec *holders)
{
	struct state before;

	if (value.kind != VALUE_CLOBBERED || value.place >= CPU_MAX_REGS || value.offset ||
	    !callee_keeps(question->body->decoder, &question->body->nodes.items[value.node].insn,
			  value.place))
		return;
	values_at(question->values, value.node, 0, &before);
	*vec_push(holders) = (struct holder){ .value = before.places[value.place], .reg = reg };
}

void holders_find(const struct question *question, holder_vec *holders)
{
	const struct cpu *cpu = question->body->decoder->cpu;
	uint32_t nameable =
		question->after_call ? cpu->callee_saved | reg_bit(cpu->sp) : UINT32_MAX;
	uint8_t first = question->operand.base < CPU_MAX_REGS ? question->operand.base : 0;
	struct value address;
	struct state state;

	if (question->held_at == BODY_NOWHERE)
		return;
	if (question->after_call)
		values_after(question->values, question->held_at, &state);
	else
		values_at(question->values, question->held_at, 0, &state);
	for (uint8_t i = 0; i < cpu->reg_count; i++) {
		uint8_t reg = (first + i) % cpu->reg_count;

		if (!(nameable & reg_bit(reg)))
			continue;
		*vec_push(holders) = (struct holder){ .value = state.places[reg], .reg = reg };
		add_kept_holder(question, reg, state.places[reg], holders);
	}
	for (size_t place = FIRST_SLOT; values_slot_address(question->values, place, &address);
	     place++)
		add_slot_holder(question, &state, place, address, holders);
}

void holders_before(const struct values *values, const holder_vec *holders, uint32_t node,
		    const struct state *before, bool is_loop, holder_vec *renamed)
{
	vec_for_each(holder, holders) {
		struct holder copy = *holder;

		if (copy.value.kind == VALUE_MERGED && copy.value.node == node) {
			copy.value = before->places[holder->value.place];
			copy.value.offset = offset_add(copy.value.offset, holder->value.offset);
			copy.unsure |= is_loop;
		} else if (copy.value.kind > VALUE_ENTRY &&
			   values_rank(values, copy.value.node) >= values_rank(values, node)) {
			continue;
		}
		*vec_push(renamed) = copy;
	}
}
