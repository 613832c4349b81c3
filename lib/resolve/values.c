/*
 * Blocks are run in reverse postorder, hoping that loops change nothing. Each place that a way
 * back does change is marked as merged at the loop's head for good, and the pass is repeated.
 */
#include "lib/resolve/values.h"

#include <errno.h>

#include "lib/base/vec.h"
#include "lib/resolve/unwind.h"

#define MAX_HOPEFUL_PASSES 12

struct block {
	uint32_t first;
	uint32_t last;
	uint32_t rank;
	bool visited;
	bool has_state; /* in this pass */
	bool merged[PLACE_COUNT];
	struct state in;
};

struct values {
	const struct body *body;
	const struct cpu *cpu;
	VEC(struct block) blocks;
	uint32_t *block_of;  /* for each node */
	VEC(uint32_t) order; /* blocks, in postorder */
	struct value slots[VALUES_MAX_SLOTS];
	size_t slot_count;
	/* The lowest addresses in the frame that a callee may have been given, one for each base.
	 */
	VEC(struct value) escaped;
	bool changed;
};

void state_at_entry(struct state *state)
{
	for (size_t place = 0; place < PLACE_COUNT; place++)
		state->places[place] =
			(struct value){ .kind = VALUE_ENTRY, .place = (uint8_t)place };
}

struct value state_operand(const struct state *state, const struct operand *operand)
{
	struct value value = { .kind = operand->in_file ? VALUE_ADDRESS : VALUE_NUMBER };

	if (operand->base != REG_NONE)
		value = state->places[operand->base];
	value.offset = offset_add(value.offset, operand->offset);
	return value;
}

bool values_in_frame(const struct values *values, struct value address)
{
	return address.kind >= VALUE_ENTRY && address.place == values->cpu->sp;
}

bool values_slot_address(const struct values *values, size_t place, struct value *address)
{
	if (place - FIRST_SLOT >= values->slot_count)
		return false;
	*address = values->slots[place - FIRST_SLOT];
	return true;
}

/* The place for a whole word of the frame, or 0. */
static size_t slot_for(struct values *values, const struct state *state,
		       const struct effect *effect)
{
	struct value address = state_operand(state, &effect->operand);

	if (effect->size != 8 || effect->operand.index != REG_NONE ||
	    !values_in_frame(values, address))
		return 0;
	for (size_t i = 0; i < values->slot_count; i++)
		if (value_equal(values->slots[i], address))
			return FIRST_SLOT + i;
	if (values->slot_count == VALUES_MAX_SLOTS)
		return 0;
	values->changed = true;
	values->slots[values->slot_count] = address;
	return FIRST_SLOT + values->slot_count++;
}

static void note_escape(struct values *values, struct value address)
{
	if (!values_in_frame(values, address))
		return;
	vec_for_each(lowest, &values->escaped) {
		if (value_same_name(*lowest, address)) {
			values->changed |= address.offset < lowest->offset;
			lowest->offset =
				address.offset < lowest->offset ? address.offset : lowest->offset;
			return;
		}
	}
	*vec_push(&values->escaped) = address;
	values->changed = true;
}

static void clobber(struct state *state, uint32_t node, size_t place)
{
	state->places[place] =
		(struct value){ .kind = VALUE_CLOBBERED, .node = node, .place = (uint8_t)place };
}

/* A size of 0 reaches to the top of the frame. */
static void clobber_slots(const struct values *values, struct state *state, uint32_t node,
			  struct value address, uint8_t size)
{
	for (size_t i = 0; i < values->slot_count; i++) {
		int64_t distance = offset_sub(values->slots[i].offset, address.offset);

		if (value_same_name(values->slots[i], address) && distance > -8 &&
		    (!size || distance < size))
			clobber(state, node, FIRST_SLOT + i);
	}
}

static void run_store(struct values *values, uint32_t node, const struct effect *effect,
		      struct state *state)
{
	size_t slot = slot_for(values, state, effect);

	clobber_slots(values, state, node, state_operand(state, &effect->operand),
		      effect->operand.index == REG_NONE ? effect->size : 0);
	if (effect->reg == REG_NONE)
		return;
	note_escape(values, state->places[effect->reg]);
	if (slot)
		state->places[slot] = state->places[effect->reg];
}

static void run_effect(struct values *values, uint32_t node, size_t step, struct state *state)
{
	const struct effect *effect = &values->body->nodes.items[node].insn.effects[step];
	struct value made = { 0, node, VALUE_EFFECT, effect->reg, (uint8_t)step };
	size_t slot = effect->kind == EFFECT_LOAD ? slot_for(values, state, effect) : 0;

	if (effect->kind == EFFECT_STORE) {
		run_store(values, node, effect, state);
		return;
	}
	if (effect->kind != EFFECT_LOAD && effect->reg != values->cpu->sp &&
	    effect->reg != values->cpu->fp)
		note_escape(values, state_operand(state, &effect->operand));
	if (slot)
		made = state->places[slot];
	else if (effect->kind == EFFECT_ASSIGN && effect->operand.index == REG_NONE)
		made = state_operand(state, &effect->operand);
	state->places[effect->reg] = made;
}

static void run_node(struct values *values, uint32_t node, struct state *state)
{
	const struct insn *insn = &values->body->nodes.items[node].insn;
	const struct cpu *cpu = values->cpu;
	uint32_t lost = insn->clobbers;

	for (size_t step = 0; step < insn->effect_count; step++)
		run_effect(values, node, step, state);
	if (insn->flow == FLOW_CALL) {
		lost |= ~(cpu->callee_saved | reg_bit(cpu->sp));
		vec_for_each(lowest, &values->escaped)
			clobber_slots(values, state, node, *lowest, 0);
	}
	for (uint8_t reg = 0; lost && reg < cpu->reg_count; reg++)
		if (lost & reg_bit(reg))
			clobber(state, node, reg);
}

size_t values_at(struct values *values, uint32_t node, size_t steps, struct state *state)
{
	const struct block *block = &values->blocks.items[values->block_of[node]];

	*state = block->in;
	for (uint32_t at = block->first; at < node; at++)
		run_node(values, at, state);
	for (size_t step = 0; step < steps; step++)
		run_effect(values, node, step, state);
	return 1 + node - block->first;
}

size_t values_after(struct values *values, uint32_t node, struct state *state)
{
	size_t work = values_at(values, node, 0, state);

	run_node(values, node, state);
	return work;
}

uint64_t values_rank(const struct values *values, uint32_t node)
{
	return (uint64_t)values->blocks.items[values->block_of[node]].rank << 32 | node;
}

static bool continues_block(const struct body *body, uint32_t at)
{
	const struct node *node = &body->nodes.items[at];

	if (!at || at == body->entry)
		return false;
	if (node->dead)
		return true;
	return node->in_count == 1 && body->edges_in.items[node->first_in].from == at - 1 &&
	       node[-1].out_count == 1;
}

static int find_blocks(struct values *values)
{
	const struct body *body = values->body;

	values->block_of = xcalloc(body->nodes.count, sizeof(*values->block_of));
	for (uint32_t at = 0; at < body->nodes.count; at++) {
		if (!continues_block(body, at)) {
			if (values->blocks.count == VALUES_MAX_BLOCKS)
				return -E2BIG;
			vec_push(&values->blocks)->first = at;
		}

		struct block *block = &values->blocks.items[values->blocks.count - 1];

		values->block_of[at] = (uint32_t)values->blocks.count - 1;
		if (!body->nodes.items[at].dead || block->first == at)
			block->last = at;
	}
	return 0;
}

static struct block *successor(const struct values *values, const struct block *block, size_t i)
{
	const struct node *last = &values->body->nodes.items[block->last];

	if (i >= last->out_count)
		return NULL;

	uint32_t to = values->body->edges_out.items[last->first_out + i].to;

	return &values->blocks.items[values->block_of[to]];
}

static void order_from(struct values *values, struct block *root)
{
	struct visit {
		struct block *block;
		size_t next;
	};
	VEC(struct visit) path = { 0 };

	if (root->visited)
		return;
	root->visited = true;
	vec_push(&path)->block = root;
	while (path.count) {
		struct visit *top = &path.items[path.count - 1];
		struct block *next = successor(values, top->block, top->next++);

		if (!next) {
			top->block->rank = (uint32_t)(values->blocks.count - values->order.count);
			*vec_push(&values->order) = (uint32_t)(top->block - values->blocks.items);
			path.count--;
		} else if (!next->visited) {
			next->visited = true;
			vec_push(&path)->block = next;
		}
	}
	vec_free(&path);
}

static void order_blocks(struct values *values)
{
	const struct body *body = values->body;

	if (body->entry != BODY_NOWHERE)
		order_from(values, &values->blocks.items[values->block_of[body->entry]]);
	vec_for_each(block, &values->blocks)
		if (!body->nodes.items[block->first].in_count)
			order_from(values, block);
	vec_for_each(block, &values->blocks)
		order_from(values, block);
}

static void start_root(struct values *values, struct block *block)
{
	const struct body *body = values->body;
	uint64_t address = body->nodes.items[block->first].insn.address;
	struct unwind_rule rule;

	state_at_entry(&block->in);
	if (block->first == body->entry)
		return;
	for (size_t place = 0; place < PLACE_COUNT; place++) {
		block->in.places[place].kind = VALUE_INHERITED;
		block->in.places[place].node = block->first;
	}
	if (unwind_rule_read(body->decoder->file, address, &rule) || rule.cfa_indirect ||
	    rule.cfa_reg >= CPU_MAX_REGS)
		return;
	block->in.places[rule.cfa_reg] = (struct value){
		.kind = VALUE_ENTRY,
		.place = values->cpu->sp,
		.offset = (int64_t)values->cpu->call_push_bytes - rule.cfa_offset,
	};
}

/* Unwinding restores the frame and the saved registers, so a handler rejoins with the same. */
static bool is_restored(const struct values *values, struct value value, size_t place)
{
	return value.kind == VALUE_INHERITED && value.place == place && !value.offset &&
	       values->body->entry != BODY_NOWHERE && !values->body->holes.count;
}

static struct value merged_value(const struct block *block, size_t place)
{
	return (struct value){ .kind = VALUE_MERGED,
			       .node = block->first,
			       .place = (uint8_t)place };
}

static void flow_into(struct values *values, const struct state *state, struct block *to, bool back)
{
	if (!to->has_state) {
		to->in = *state;
		to->has_state = true;
		return;
	}
	for (size_t place = 0; place < FIRST_SLOT + values->slot_count; place++) {
		struct value *held = &to->in.places[place];
		struct value brought = state->places[place];

		if (to->merged[place] || value_equal(*held, brought) ||
		    is_restored(values, brought, place))
			continue;
		if (back)
			values->changed = to->merged[place] = true;
		else
			*held = is_restored(values, *held, place) ? brought
								  : merged_value(to, place);
	}
}

static void run_pass(struct values *values)
{
	struct state state;

	vec_for_each(block, &values->blocks) {
		block->has_state = block->first == values->body->entry;
		if (block->has_state)
			start_root(values, block);
	}
	for (size_t i = values->order.count; i-- > 0;) {
		struct block *block = &values->blocks.items[values->order.items[i]];
		struct block *next;

		if (!block->has_state)
			start_root(values, block);
		block->has_state = true;
		for (size_t place = 0; place < PLACE_COUNT; place++)
			if (block->merged[place])
				block->in.places[place] = merged_value(block, place);
		values_after(values, block->last, &state);
		for (size_t way = 0; (next = successor(values, block, way)); way++)
			flow_into(values, &state, next, next->rank <= block->rank);
	}
}

int values_solve(const struct body *body, struct values **values)
{
	CLEANUP(values_free) struct values *solved = xnew(struct values);

	solved->body = body;
	solved->cpu = body->decoder->cpu;

	int rc = find_blocks(solved);

	if (rc)
		return rc;
	order_blocks(solved);
	for (size_t pass = 0; pass < MAX_HOPEFUL_PASSES; pass++) {
		solved->changed = false;
		run_pass(solved);
		if (!solved->changed) {
			*values = TAKE(solved);
			return 0;
		}
	}
	/* It will not settle: carry nothing from one block to the next. */
	vec_for_each(block, &solved->blocks)
		for (size_t place = 0; place < PLACE_COUNT; place++)
			block->in.places[place] = merged_value(block, place);
	*values = TAKE(solved);
	return 0;
}

void values_free(struct values *values)
{
	vec_free(&values->blocks);
	vec_free(&values->order);
	vec_free(&values->escaped);
	free(values->block_of);
	free(values);
}
