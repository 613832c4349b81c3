/* The ways between a function's instructions, jump tables included. */
#include <endian.h>

#include "lib/base/vec.h"
#include "lib/resolve/body.h"
#include "lib/resolve/callee.h"

#define TABLE_MAX_CASES 4096
#define DISPATCH_MAX_INSNS 16

static const struct insn *insn_of(const struct body *body, uint32_t node)
{
	return &body->nodes.items[node].insn;
}

/* The effect that set `reg` shortly before, or in, the instruction `*at`, which moves there. */
static const struct effect *recent_effect(const struct body *body, uint32_t *at, uint8_t reg)
{
	for (uint32_t back = 0; back < DISPATCH_MAX_INSNS && back <= *at; back++) {
		const struct insn *insn = insn_of(body, *at - back);
		const struct effect *effect = insn_effect_on(insn, reg);

		if (back && !insn_continues(insn))
			break;
		if (effect || (insn->clobbers & reg_bit(reg))) {
			*at -= back;
			return effect;
		}
	}
	return NULL;
}

/* The address in the file that an instruction names, or 0. */
static uint64_t address_named(const struct insn *insn)
{
	const struct operand *operand = &insn->effects[0].operand;

	return insn->effect_count && operand->in_file ? (uint64_t)operand->offset : 0;
}

/* Tables have no length, but whatever else the function names is not part of one. */
static uint64_t table_limit(const struct body *body, uint64_t table)
{
	uint64_t limit = UINT64_MAX;

	vec_for_each(node, &body->nodes) {
		const struct operand *operand = &node->insn.effects[0].operand;
		bool absolute = operand->base == REG_NONE && operand->scaled;
		uint64_t named = absolute ? (uint64_t)operand->offset : address_named(&node->insn);

		if (named > table && named < limit)
			limit = named;
	}
	return limit;
}

static uint64_t table_entry(const struct body *body, uint64_t table, uint8_t size, size_t index)
{
	struct elf_file *file = body->decoder->file;
	const char *symbol = NULL;
	uint64_t target = 0;
	size_t left = 0;
	uint32_t word;

	if (size == 8)
		return elf_file_pointer(file, table + 8 * index, &target, &symbol) ? 0 : target;

	const uint8_t *bytes = elf_file_bytes(file, table + 4 * index, &left);

	if (!bytes || left < sizeof(word))
		return 0;
	memcpy(&word, bytes, sizeof(word));
	return table + (uint64_t)(int64_t)(int32_t)le32toh(word);
}

/*
 * A case lies at an instruction of the function or, with the same frame, in a cold part. `cold` is
 * the last such part that was swept to make sure, which once is enough.
 */
static bool may_be_case(const struct body *body, uint32_t jump, uint64_t target, struct range *cold)
{
	struct decoder *decoder = body->decoder;
	struct range part;
	struct insn insn;

	if (body_covers(body, target))
		return body_find(body, target) != BODY_NOWHERE;
	if (target >= cold->start && target < cold->end)
		return true;
	if (elf_file_function_at(decoder->file, target, &part.start, &part.end))
		return false;
	if (target == part.start)
		return frame_state_at(decoder, target) ==
		       frame_state_at(decoder, insn_of(body, jump)->address);
	if (frame_state_at(decoder, part.start) != FRAME_BUILT)
		return false;
	*cold = part;
	while (part.start < target && decoder_read(decoder, part.start, &insn) == 0)
		part.start = insn_end(&insn);
	return part.start == target;
}

/* False, with nothing appended, if no entry leads into the function. */
static bool read_cases(const struct body *body, uint32_t jump, uint64_t table, uint8_t size,
		       address_vec *cases)
{
	uint64_t room = (table_limit(body, table) - table) / size;
	size_t before = cases->count;
	struct range cold = { 0 };
	bool inward = false;

	for (size_t i = 0; i < room && i < TABLE_MAX_CASES; i++) {
		uint64_t target = table_entry(body, table, size, i);
		bool at_an_end = false;

		/* Impossible cases point just past the function. */
		vec_for_each(part, &body->parts)
			at_an_end |= target == part->end && !body_covers(body, target);
		if (at_an_end && size == 4)
			continue;
		if (!at_an_end && !may_be_case(body, jump, target, &cold))
			break;
		inward |= body_covers(body, target) && target != body->parts.items[0].start;
		*vec_push(cases) = target;
	}
	if (!inward)
		cases->count = before;
	return inward;
}

/* The table's address may have been put in its register anywhere, such as before a loop. */
static bool read_table(const struct body *body, uint32_t jump, const struct effect *load,
		       address_vec *cases)
{
	size_t count = body->nodes.count;

	if (load->operand.base == REG_NONE)
		return read_cases(body, jump, (uint64_t)load->operand.offset, load->size, cases);
	for (size_t back = 1, tries = 0; back < count && tries < 8; back++) {
		const struct insn *insn = insn_of(body, (uint32_t)((jump + count - back) % count));
		const struct effect *effect = insn_effect_on(insn, load->operand.base);

		if (!effect || effect->kind != EFFECT_ASSIGN || !effect->operand.in_file)
			continue;
		if (read_cases(body, jump, address_named(insn), load->size, cases))
			return true;
		tries++;
	}
	return false;
}

static bool is_table_load(const struct effect *effect, uint8_t size)
{
	return effect && effect->kind == EFFECT_LOAD && effect->size == size &&
	       effect->operand.index != REG_NONE;
}

enum node_jump body_read_jump_table(const struct body *body, uint32_t jump, address_vec *cases)
{
	uint32_t at = jump;
	const struct effect *last = recent_effect(body, &at, insn_of(body, jump)->target_reg);
	bool sums = last && last->kind == EFFECT_ASSIGN && last->operand.index != REG_NONE && at;

	if (is_table_load(last, 8) && read_table(body, jump, last, cases))
		return JUMP_SEEN;
	for (size_t side = 0; sums && side < 2; side++) {
		uint32_t from = at - 1;
		const struct effect *term =
			recent_effect(body, &from, side ? last->operand.index : last->operand.base);

		if (is_table_load(term, 4) && read_table(body, jump, term, cases))
			return JUMP_SEEN;
		/* arm64 adds small entries, any of which looks valid, to a label. */
		if (term && body_covers(body, address_named(insn_of(body, from))))
			return JUMP_UNSEEN;
	}
	switch (frame_state_at(body->decoder, insn_of(body, jump)->address)) {
	case FRAME_BUILT:
		return JUMP_UNSEEN;
	case FRAME_EMPTY:
		return sums ? JUMP_UNCLEAR : JUMP_LEAVES;
	default:
		return JUMP_UNCLEAR;
	}
}

static void add_edge(struct body *body, uint32_t from, uint32_t to)
{
	*vec_push(&body->edges_out) = (struct edge){ from, to };
	body->nodes.items[to].in_count++;
}

static void link_target(struct body *body, uint32_t from, uint64_t target)
{
	struct node *node = &body->nodes.items[from];
	uint32_t to = body_find(body, target);

	if (to != BODY_NOWHERE)
		add_edge(body, from, to);
	else if (body_covers(body, target))
		body->irregular = true;
	else if (frame_state_at(body->decoder, node->insn.address) != FRAME_BUILT)
		node->jump = JUMP_LEAVES;
}

static void link_jumps(struct body *body)
{
	size_t tables = 0;

	for (uint32_t at = 0; at < body->nodes.count; at++) {
		struct node *node = &body->nodes.items[at];
		address_vec targets = { 0 };

		if (!insn_jumps(&node->insn))
			continue;
		if (!insn_is_indirect(&node->insn))
			link_target(body, at, node->insn.target);
		else if (tables++ < BODY_MAX_TABLE_JUMPS)
			node->jump = body_read_jump_table(body, at, &targets);
		else
			node->jump = JUMP_UNCLEAR;
		vec_for_each(target, &targets)
			link_target(body, at, *target);
		vec_free(&targets);
	}
}

/* Asking is dear, and the answer matters only where the call would spoil what a jump brings. */
static bool call_ends_path(const struct body *body, uint32_t call)
{
	uint32_t next = body_next(body, call);

	while (next != BODY_NOWHERE && insn_of(body, next)->padding &&
	       !body->nodes.items[next].in_count)
		next = body_next(body, next);
	return next == BODY_NOWHERE || (body->nodes.items[next].in_count &&
					callee_never_returns(body->decoder, insn_of(body, call)));
}

static bool starts_part(const struct body *body, uint32_t node)
{
	vec_for_each(part, &body->parts)
		if (part->start == insn_of(body, node)->address)
			return true;
	return false;
}

static void link_neighbours(struct body *body)
{
	for (uint32_t at = 0; at < body->nodes.count; at++) {
		struct node *node = &body->nodes.items[at];
		uint32_t next = body_next(body, at);

		node->dead = node->insn.padding && !node->in_count && at != body->entry;
		if (node->dead || !insn_continues(&node->insn))
			continue;
		if (node->insn.flow == FLOW_CALL && call_ends_path(body, at))
			continue;
		if (next != BODY_NOWHERE &&
		    !(node->insn.flow == FLOW_CALL && starts_part(body, next)))
			add_edge(body, at, next);
		else if (node->insn.flow != FLOW_CALL && !node->insn.padding)
			body->irregular = true;
	}
}

/* Code that nothing else reaches is taken for the cases of a table that could not be read. */
static void link_unseen_jumps(struct body *body)
{
	VEC(uint32_t) orphans = { 0 };
	size_t jumps = 0;

	for (uint32_t at = 0; at < body->nodes.count && orphans.count < TABLE_MAX_CASES; at++)
		if (!body->nodes.items[at].in_count && !body->nodes.items[at].dead &&
		    at != body->entry)
			*vec_push(&orphans) = at;
	for (uint32_t at = 0; at < body->nodes.count; at++)
		if (node_hides_targets(&body->nodes.items[at]) && jumps++ < BODY_MAX_TABLE_JUMPS)
			vec_for_each(orphan, &orphans)
				add_edge(body, at, *orphan);
	vec_free(&orphans);
}

/* A breakpoint in data would change it, and a call into its own middle is a retpoline. */
static bool plays_tricks(const struct body *body)
{
	uint64_t start = body->parts.items[0].start;
	bool names_itself = false;
	bool computes_jumps = false;

	vec_for_each(node, &body->nodes) {
		const struct insn *insn = &node->insn;
		uint64_t named = address_named(insn);
		bool is_page = named % 4096 == 0 && insn->probe == PROBE_EMULATED;

		if (insn->flow == FLOW_CALL && insn->target != start &&
		    body_covers(body, insn->target))
			return true;
		names_itself |= named != start && !is_page && body_covers(body, named);
		computes_jumps |= node->jump == JUMP_UNSEEN;
	}
	return names_itself && !computes_jumps;
}

static int compare_by_source(const void *left, const void *right)
{
	const struct edge *a = left;
	const struct edge *b = right;

	if (a->from != b->from)
		return a->from < b->from ? -1 : 1;
	return (a->to > b->to) - (a->to < b->to);
}

/* Drops repeated edges and gives each node its share of both lists. */
static void index_edges(struct body *body)
{
	struct node *nodes = body->nodes.items;
	edge_vec all = body->edges_out;
	uint32_t first_in = 0;
	uint32_t first_out = 0;

	body->edges_out = (edge_vec){ 0 };
	vec_sort(&all, compare_by_source);
	vec_for_each(edge, &all) {
		if (edge != all.items && compare_by_source(edge - 1, edge) == 0) {
			nodes[edge->to].in_count--;
			continue;
		}
		*vec_push(&body->edges_out) = *edge;
		*vec_push(&body->edges_in) = *edge;
		nodes[edge->from].out_count++;
	}
	vec_free(&all);
	vec_for_each(node, &body->nodes) {
		node->first_in = first_in;
		node->first_out = first_out;
		first_in += node->in_count;
		first_out += node->out_count;
		node->in_count = 0;
	}
	vec_for_each(edge, &body->edges_out)
		body->edges_in.items[nodes[edge->to].first_in + nodes[edge->to].in_count++] = *edge;
}

void body_link(struct body *body)
{
	link_jumps(body);
	link_neighbours(body);
	link_unseen_jumps(body);
	index_edges(body);
	body->irregular |= plays_tricks(body);
}
