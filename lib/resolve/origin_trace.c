/*
 * Walks from a value to those it was made from. At each link it names the places that hold that
 * very value at the instruction asked about, so a register that was merely left over has no part.
 */
#include "lib/resolve/origin_trace.h"

#include "lib/base/vec.h"
#include "lib/resolve/callee.h"
#include "lib/resolve/origin_holders.h"

#define MAX_LOADS 6
#define MAX_DEPTH 64
#define MAX_STEP_BYTES 64
#define MAX_WORK 1000000 /* roughly, instructions visited */
#define STATE_WORK 16	 /* what copying a state counts for */

struct link {
	struct value value;
	int64_t offset;
	uint32_t load; /* the node that dereferenced it */
	uint8_t loads;
	uint8_t depth;
	bool indexed;
	bool across_call;
	bool is_number; /* it was used as no pointer, so only what it was loaded through matters */
	const holder_vec *holders;
	const struct link *later; /* the link that was made from this one */
};

struct trace {
	const struct question *question;
	const struct body *body;
	size_t work;
};

/* What walking one way tells about the others that meet it. */
enum way {
	WAY_COUNTS,
	WAY_IGNORED, /* it goes round a loop, or no correct program takes it */
};

static enum way walk(struct trace *trace, const struct link *link, origin_vec *origins);

static struct origin *find_origin(const origin_vec *origins, const struct origin *like)
{
	vec_for_each(origin, origins)
		if (origin->kind == like->kind && origin->reg == like->reg &&
		    origin->slot_offset == like->slot_offset && origin->address == like->address)
			return origin;
	return NULL;
}

static void add_origin(origin_vec *origins, struct origin origin)
{
	struct origin *known = find_origin(origins, &origin);

	if (!known)
		*vec_push(origins) = origin;
	else if (origin.certain && !known->certain)
		*known = origin;
}

static struct origin origin_of(const struct trace *trace, const struct link *link,
			       enum origin_kind kind)
{
	return (struct origin){
		.kind = kind,
		.loads = link->loads,
		.certain = true,
		.indexed = link->indexed,
		.across_call = link->across_call,
		.offset = offset_add(link->value.offset, link->offset),
		.load_address = link->loads ? trace->body->nodes.items[link->load].insn.address : 0,
	};
}

static void name_holders(const struct trace *trace, const struct link *link, bool exact,
			 origin_vec *origins)
{
	vec_for_each(holder, link->holders) {
		struct origin origin = origin_of(
			trace, link, holder->is_slot ? ORIGIN_STACK_SLOT : ORIGIN_REGISTER);

		origin.reg = holder->reg;
		origin.slot_offset = holder->slot_offset;
		origin.offset = offset_sub(origin.offset, holder->value.offset);
		origin.certain = !holder->unsure;
		if (exact ? !value_equal(holder->value, link->value)
			  : !value_same_name(holder->value, link->value))
			continue;
		/* A cursor past the place that was used may be at the next object, so step back. */
		if (!exact && origin.offset < 0) {
			if (holder->is_slot || !link->loads || origin.offset < -MAX_STEP_BYTES)
				continue;
			origin.slot_offset = origin.offset;
			origin.offset = 0;
		}
		add_origin(origins, origin);
	}
}

/* In a file that is loaded at a fixed place, a plain number may be an address. */
static bool is_file_address(const struct trace *trace, struct value value, int64_t offset)
{
	uint64_t address = (uint64_t)offset_add(value.offset, offset);
	uint64_t start;
	uint64_t end;

	elf_file_span(trace->body->decoder->file, &start, &end);
	return value.kind == VALUE_ADDRESS ||
	       (value.kind == VALUE_NUMBER && start && address >= start && address < end);
}

static void name_link(const struct trace *trace, const struct link *link, origin_vec *origins)
{
	const struct cpu *cpu = trace->body->decoder->cpu;
	struct value value = link->value;

	if (value.kind != VALUE_NUMBER || link->later == NULL)
		name_holders(trace, link, true, origins);
	if (value.kind > VALUE_ADDRESS)
		name_holders(trace, link, false, origins);
	if (is_file_address(trace, value, link->offset)) {
		struct origin origin = origin_of(trace, link, ORIGIN_ADDRESS);

		/* Nothing, or a page, is only half of an address. */
		origin.address = (uint64_t)(value.offset % 4096 ? value.offset : origin.offset);
		origin.offset = offset_sub(origin.offset, (int64_t)origin.address);
		add_origin(origins, origin);
	}
	if (value.kind == VALUE_ENTRY && memchr(cpu->arg_regs, value.place, cpu->arg_reg_count)) {
		struct origin origin = origin_of(trace, link, ORIGIN_ARGUMENT);

		origin.reg = value.place;
		add_origin(origins, origin);
	}
}

/* The link for a value from which `later` was made by adding a constant. */
static struct link link_before(const struct link *later, struct value value)
{
	struct link link = *later;

	link.value = value;
	link.offset = offset_add(later->value.offset, later->offset);
	link.depth++;
	link.later = later;
	return link;
}

/* Walks both parts of base + index. `link` has all but the value and the operand's offset. */
static enum way walk_operand(struct trace *trace, struct link link, const struct state *state,
			     const struct operand *operand, origin_vec *origins)
{
	struct operand base = *operand;

	base.offset = 0;
	link.value = state_operand(state, &base);
	link.offset = offset_add(link.offset, operand->offset);
	link.indexed |= operand->index != REG_NONE;

	enum way way = walk(trace, &link, origins);

	if (operand->index == REG_NONE)
		return way;
	link.value = state->places[operand->index];
	link.is_number |= operand->scaled;
	/* A counter that goes round a loop says nothing about the way the pointer came. */
	return walk(trace, &link, origins) == WAY_IGNORED && !operand->scaled ? WAY_IGNORED : way;
}

/* The values that meet at one place, each with what it leads to. */
struct meeting {
	origin_vec origins;
	size_t ways;
	origin_vec extras; /* from ways that do not count */
};

/* Takes what was found. */
static void add_way(struct meeting *meeting, origin_vec found, bool counts)
{
	vec_for_each(known, &meeting->origins) {
		const struct origin *again = find_origin(&found, known);

		known->certain &= !counts || (again && again->certain);
		known->across_call |= counts && again && again->across_call;
		known->indexed |= again && (again->indexed || again->offset != known->offset);
	}
	vec_for_each(origin, &found) {
		origin->certain &= counts && !meeting->ways;
		add_origin(counts ? &meeting->origins : &meeting->extras, *origin);
	}
	meeting->ways += counts;
	vec_free(&found);
}

static void meet(struct trace *trace, const struct link *link, struct meeting *meeting)
{
	origin_vec found = { 0 };
	bool counts = walk(trace, link, &found) == WAY_COUNTS;

	add_way(meeting, found, counts);
}

static enum way close_meeting(struct meeting *meeting, origin_vec *origins)
{
	vec_for_each(origin, &meeting->origins)
		add_origin(origins, *origin);
	vec_for_each(origin, &meeting->extras)
		add_origin(origins, *origin);
	vec_free(&meeting->origins);
	vec_free(&meeting->extras);
	return meeting->ways ? WAY_COUNTS : WAY_IGNORED;
}

static bool heads_loop(const struct trace *trace, uint32_t at)
{
	const struct node *node = &trace->body->nodes.items[at];
	const struct values *values = trace->question->values;

	for (size_t i = 0; i < node->in_count; i++)
		if (values_rank(values, trace->body->edges_in.items[node->first_in + i].from) >=
		    values_rank(values, at))
			return true;
	return false;
}

static enum way walk_merge(struct trace *trace, const struct link *link, origin_vec *origins)
{
	const struct body *body = trace->body;
	uint32_t at = link->value.node;
	const struct node *node = &body->nodes.items[at];
	bool is_loop = heads_loop(trace, at);
	struct meeting meeting = { 0 };
	struct state before;

	for (size_t i = 0; i < node->in_count + (at == body->entry); i++) {
		holder_vec holders = { 0 };

		if (trace->work > MAX_WORK) {
			meet(trace, link, &meeting); /* finds nothing, so nothing is certain */
			break;
		}
		if (i == node->in_count)
			state_at_entry(&before);
		else
			trace->work += STATE_WORK +
				       values_after(trace->question->values,
						    body->edges_in.items[node->first_in + i].from,
						    &before);
		holders_before(trace->question->values, link->holders, at, &before, is_loop,
			       &holders);

		struct link input = link_before(link, before.places[link->value.place]);

		input.holders = &holders;
		input.indexed |= is_loop;
		meet(trace, &input, &meeting);
		vec_free(&holders);
	}
	return close_meeting(&meeting, origins);
}

static enum way walk_load(struct trace *trace, const struct link *link, const struct state *state,
			  const struct effect *effect, origin_vec *origins)
{
	struct value from = state_operand(state, &effect->operand);
	struct link through = link_before(link, from);

	if (link->loads == MAX_LOADS || values_in_frame(trace->question->values, from))
		return WAY_COUNTS;
	if (is_file_address(trace, from, 0) && effect->operand.index == REG_NONE) {
		struct origin origin = origin_of(trace, link, ORIGIN_GLOBAL);
		const char *symbol = NULL;
		uint64_t target = 0;

		elf_file_pointer(trace->body->decoder->file, (uint64_t)from.offset, &target,
				 &symbol);
		origin.address = (uint64_t)from.offset;
		if (!link->is_number && effect->size == 8)
			add_origin(origins, origin);
		/* A slot of the GOT is no object: it is a way to spell an address. */
		if (symbol) {
			through.value =
				(struct value){ .kind = VALUE_ADDRESS, .offset = (int64_t)target };
			return target ? walk(trace, &through, origins) : WAY_COUNTS;
		}
	}
	through.offset = 0;
	through.load = link->value.node;
	through.loads++;
	trace->work += trace->body->nodes.count / 4;
	through.across_call =
		trace->question->held_at != trace->question->node ||
		body_has_call_between(trace->body, through.load, trace->question->node);
	through.indexed = through.is_number = false;
	return walk_operand(trace, through, state, &effect->operand, origins);
}

static enum way walk_effect(struct trace *trace, const struct link *link, origin_vec *origins)
{
	struct value value = link->value;
	const struct effect *effect =
		&trace->body->nodes.items[value.node].insn.effects[value.step];
	struct operand operand = effect->operand;
	struct link input = link_before(link, value);
	struct meeting meeting = { 0 };
	struct state state;

	trace->work +=
		STATE_WORK + values_at(trace->question->values, value.node, value.step, &state);
	switch (effect->kind) {
	case EFFECT_LOAD:
		return walk_load(trace, link, &state, effect, origins);
	case EFFECT_SELECT:
		for (size_t side = 0; side < 2; side++) {
			struct operand one = operand_at(side ? operand.index : operand.base, 0);

			input.value = state_operand(&state, &one);
			meet(trace, &input, &meeting);
		}
		return close_meeting(&meeting, origins);
	case EFFECT_ADJUST:
		input.indexed = operand.scaled = true;
		break;
	case EFFECT_COMPUTE:
		input.is_number = true;
		break;
	default:
		break;
	}
	return walk_operand(trace, input, &state, &operand, origins);
}

/* Code reads a scratch register after a call only if the compiler knew the callee to keep it. */
static enum way walk_clobber(struct trace *trace, const struct link *link, origin_vec *origins)
{
	struct decoder *decoder = trace->body->decoder;
	struct value value = link->value;
	const struct insn *insn = &trace->body->nodes.items[value.node].insn;
	struct state state;

	if (insn->flow == FLOW_CALL && value.place == decoder->cpu->result_regs[0] &&
	    !link->is_number) {
		struct origin origin = origin_of(trace, link, ORIGIN_RESULT);

		origin.address = insn_end(insn);
		add_origin(origins, origin);
	}
	if (insn->flow != FLOW_CALL || value.place >= CPU_MAX_REGS ||
	    (memchr(decoder->cpu->result_regs, value.place, sizeof(decoder->cpu->result_regs)) &&
	     !callee_keeps(decoder, insn, value.place)))
		return WAY_COUNTS;
	if (insn_is_indirect(insn) || callee_of(decoder, insn).through_slot)
		return WAY_IGNORED;
	trace->work += STATE_WORK + values_at(trace->question->values, value.node, 0, &state);

	struct link kept = link_before(link, state.places[value.place]);

	return walk(trace, &kept, origins);
}

static enum way walk(struct trace *trace, const struct link *link, origin_vec *origins)
{
	if (link->depth > MAX_DEPTH || ++trace->work > MAX_WORK)
		return WAY_COUNTS;
	if (!link->is_number)
		name_link(trace, link, origins);
	switch (link->value.kind) {
	case VALUE_MERGED:
		for (const struct link *later = link->later; later; later = later->later)
			if (value_same_name(later->value, link->value))
				return WAY_IGNORED;
		return walk_merge(trace, link, origins);
	case VALUE_EFFECT:
		return walk_effect(trace, link, origins);
	case VALUE_CLOBBERED:
		return walk_clobber(trace, link, origins);
	default:
		return WAY_COUNTS;
	}
}

void trace_origins(const struct question *question, origin_vec *origins)
{
	struct trace trace = { .question = question, .body = question->body };
	holder_vec holders = { 0 };
	origin_vec found = { 0 };
	struct state state;

	holders_find(question, &holders);
	values_at(question->values, question->node, question->step, &state);
	walk_operand(&trace, (struct link){ .holders = &holders }, &state, &question->operand,
		     &found);
	for (uint8_t loads = 0; loads <= MAX_LOADS; loads++)
		vec_for_each(origin, &found)
			if (origin->loads == loads)
				*vec_push(origins) = *origin;
	vec_free(&holders);
	vec_free(&found);
}

void trace_origins_at_each(struct question question, const uint32_t *nodes, size_t count,
			   origin_vec *origins)
{
	struct meeting meeting = { 0 };

	for (size_t i = 0; i < count; i++) {
		origin_vec found = { 0 };

		question.node = nodes[i];
		trace_origins(&question, &found);
		add_way(&meeting, found, true);
	}
	close_meeting(&meeting, origins);
}
