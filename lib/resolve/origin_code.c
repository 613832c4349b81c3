/* The questions of origin.h that are about code, not about one value. */
#include <errno.h>

#include "lib/base/vec.h"
#include "lib/resolve/callee.h"
#include "lib/resolve/origin.h"
#include "lib/resolve/values.h"

#define MAX_TAIL_TARGETS 128
#define EXTENT_MAX_FUNCTIONS 16
#define EXTENT_MAX_INSNS 4096
#define EXTENT_MAX_BYTES (1 << 20)

static struct code_target named_target(struct elf_file *file, struct callee callee)
{
	struct symbol symbol;

	if (!callee.symbol && callee.address &&
	    elf_file_symbol_at(file, callee.address, &symbol) == 0)
		callee.symbol = symbol.name;
	return (struct code_target){ callee.address, callee.symbol };
}

int code_call_target(struct elf_file *file, uint64_t return_address, struct code_target *target)
{
	CLEANUP(decoder_close) struct decoder *decoder = NULL;
	CLEANUP(body_free) struct body *body = NULL;

	if (decoder_open(file, &decoder) || body_read_around(decoder, return_address - 1, &body))
		return -ENOENT;

	uint32_t call = body_find_call(body, return_address);

	if (call == BODY_NOWHERE)
		return -ENOENT;
	*target = named_target(file, callee_of(decoder, &body->nodes.items[call].insn));
	return 0;
}

static void add_target(code_target_vec *targets, struct code_target target)
{
	vec_for_each(known, targets)
		if (known->address == target.address &&
		    (target.address || known->symbol == target.symbol))
			return;
	*vec_push(targets) = target;
}

static int add_tail_targets(struct decoder *decoder, uint64_t address, code_target_vec *targets,
			    code_target_vec *parts)
{
	CLEANUP(body_free) struct body *body = NULL;
	int rc = body_read(decoder, address, &body);

	if (rc || body->irregular)
		add_target(targets, (struct code_target){ 0 });
	if (rc)
		return rc;
	for (size_t i = 1; i < body->parts.count; i++)
		add_target(parts,
			   named_target(decoder->file,
					(struct callee){ .address = body->parts.items[i].start }));
	vec_for_each(node, &body->nodes)
		if (node->jump == JUMP_LEAVES || node->jump == JUMP_UNCLEAR)
			add_target(targets,
				   named_target(decoder->file, callee_of(decoder, &node->insn)));
	return 0;
}

int code_tail_targets(struct elf_file *file, uint64_t address, code_target_vec *targets)
{
	CLEANUP(decoder_close) struct decoder *decoder = NULL;
	code_target_vec found = { 0 };
	code_target_vec parts = { 0 };
	int rc = decoder_open(file, &decoder);

	if (!rc)
		rc = add_tail_targets(decoder, address, &found, &parts);
	for (size_t i = 0; !rc && i < found.count; i++) {
		struct code_target target = found.items[i];

		add_target(targets, target);
		if (target.address && i < MAX_TAIL_TARGETS)
			add_tail_targets(decoder, target.address, &found, &parts);
		else if (target.address)
			add_target(targets, (struct code_target){ 0 });
	}
	vec_for_each(part, &parts)
		add_target(targets, *part);
	vec_free(&found);
	vec_free(&parts);
	return rc;
}

/* A function that is given a pointer `offset` bytes into the object. */
struct visit {
	uint64_t function;
	uint8_t reg;
	int64_t offset;
};

struct extent {
	struct visit visits[EXTENT_MAX_FUNCTIONS];
	size_t count;
	int64_t bytes;
};

/* How far into the object a value points, or -1. */
static int64_t offset_in_object(const struct visit *visit, struct value value)
{
	int64_t offset = offset_add(visit->offset, value.offset);
	bool derived = value.kind == VALUE_ENTRY && value.place == visit->reg;

	return derived && offset >= 0 && offset < EXTENT_MAX_BYTES ? offset : -1;
}

static void extend(struct extent *extent, int64_t offset, uint8_t size)
{
	if (offset >= 0 && offset + size > extent->bytes)
		extent->bytes = offset + size;
}

static void measure_node(struct decoder *decoder, const struct node *node,
			 const struct state *state, const struct visit *visit,
			 struct extent *extent)
{
	const struct insn *insn = &node->insn;
	uint8_t first_arg = decoder->cpu->arg_regs[0];
	int64_t passed = offset_in_object(visit, state->places[first_arg]);

	for (size_t i = 0; i < insn->access_count; i++)
		extend(extent, offset_in_object(visit, state_operand(state, &insn->accesses[i])),
		       1);
	for (const struct effect *effect = insn->effects;
	     effect < insn->effects + insn->effect_count; effect++)
		if (effect->kind == EFFECT_LOAD || effect->kind == EFFECT_STORE)
			extend(extent,
			       offset_in_object(visit, state_operand(state, &effect->operand)),
			       effect->size);
	if (passed < 0 || (insn->flow != FLOW_CALL && node->jump != JUMP_LEAVES))
		return;

	uint64_t callee = callee_of(decoder, insn).address;

	extend(extent, passed, 1);
	if (callee && extent->count < EXTENT_MAX_FUNCTIONS)
		extent->visits[extent->count++] = (struct visit){ callee, first_arg, passed };
}

static void measure(struct decoder *decoder, const struct visit *visit, struct extent *extent)
{
	CLEANUP(body_free) struct body *body = NULL;
	CLEANUP(values_free) struct values *values = NULL;
	struct state state;

	if (body_read(decoder, visit->function, &body) || body->nodes.count > EXTENT_MAX_INSNS ||
	    values_solve(body, &values))
		return;
	for (uint32_t at = 0; at < body->nodes.count; at++) {
		values_at(values, at, 0, &state);
		measure_node(decoder, &body->nodes.items[at], &state, visit, extent);
	}
}

int code_argument_extent(struct elf_file *file, uint64_t function, uint8_t reg, uint64_t *bytes)
{
	CLEANUP(decoder_close) struct decoder *decoder = NULL;
	struct extent extent = { .visits = { { function, reg, 0 } }, .count = 1 };

	if (decoder_open(file, &decoder))
		return -ENOENT;
	for (size_t i = 0; i < extent.count; i++)
		measure(decoder, &extent.visits[i], &extent);
	if (!extent.bytes)
		return -ENOENT;
	*bytes = (uint64_t)extent.bytes;
	return 0;
}

char *code_describe(struct elf_file *file, uint64_t address)
{
	CLEANUP(decoder_close) struct decoder *decoder = NULL;

	return decoder_open(file, &decoder) ? NULL : decoder_text(decoder, address);
}
