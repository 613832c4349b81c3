/* What a function's code says about its arguments and its result. */
#include "lib/base/vec.h"
#include "lib/resolve/callee.h"
#include "lib/resolve/signature.h"
#include "lib/resolve/values.h"

#define MAX_FUNCTIONS 16 /* read to answer one question */
#define MAX_INSNS 8192	 /* in each of them */
#define MAX_OBJECT_BYTES (1 << 20)

/* A function to read; for a pointer, one that is given it `offset` bytes into the object. */
struct visit {
	uint64_t function;
	uint8_t reg;
	int64_t offset;
};

struct tour {
	struct decoder *decoder;
	struct visit visits[MAX_FUNCTIONS];
	size_t count;
};

static void add_visit(struct tour *tour, struct visit visit)
{
	for (size_t i = 0; i < tour->count; i++)
		if (tour->visits[i].function == visit.function &&
		    tour->visits[i].reg == visit.reg && tour->visits[i].offset == visit.offset)
			return;
	if (visit.function && tour->count < MAX_FUNCTIONS)
		tour->visits[tour->count++] = visit;
}

static bool read_function(const struct tour *tour, size_t index, struct body **body,
			  struct values **values)
{
	return body_read(tour->decoder, tour->visits[index].function, body) == 0 &&
	       (*body)->nodes.count <= MAX_INSNS && values_solve(*body, values) == 0;
}

/* How far into the object a value points, or -1. */
static int64_t offset_in_object(const struct visit *visit, struct value value)
{
	int64_t offset = offset_add(visit->offset, value.offset);
	bool derived = value.kind == VALUE_ENTRY && value.place == visit->reg;

	return derived && offset >= 0 && offset < MAX_OBJECT_BYTES ? offset : -1;
}

static void note_access(struct pointer_use *use, int64_t offset, uint8_t size, bool stores)
{
	if (offset < 0)
		return;
	if ((uint64_t)offset + size > use->bytes)
		use->bytes = (uint64_t)offset + size;
	use->sets_word |= stores && !offset && size == 8;
	use->sets_more |= stores && (offset || size != 8);
	use->reads_more |= !stores && offset;
}

static void note_call(struct tour *tour, const struct visit *visit, const struct insn *call,
		      const struct state *state, struct pointer_use *use)
{
	const struct cpu *cpu = tour->decoder->cpu;

	for (size_t i = 0; i < cpu->arg_reg_count; i++) {
		int64_t offset = offset_in_object(visit, state->places[cpu->arg_regs[i]]);

		if (offset < 0)
			continue;

		struct callee callee = callee_of(tour->decoder, call);
		const char *name = callee.symbol ?: "";

		/* Any other register may hold it by chance, which the callee's code will show. */
		if (i == 0) {
			use->is_freed |= !offset && (strcmp(name, "free") == 0 ||
						     strncmp(name, "_ZdlPv", 6) == 0);
			note_access(use, offset, 1, false);
		}
		add_visit(tour, (struct visit){ callee.address, cpu->arg_regs[i], offset });
	}
}

static void note_node(struct tour *tour, const struct visit *visit, const struct node *node,
		      const struct state *state, struct pointer_use *use)
{
	const struct insn *insn = &node->insn;

	for (size_t i = 0; i < insn->access_count; i++)
		note_access(use, offset_in_object(visit, state_operand(state, &insn->accesses[i])),
			    1, false);
	for (size_t i = 0; i < insn->effect_count; i++) {
		const struct effect *effect = &insn->effects[i];

		if (effect->kind == EFFECT_LOAD || effect->kind == EFFECT_STORE)
			note_access(use,
				    offset_in_object(visit, state_operand(state, &effect->operand)),
				    effect->size, effect->kind == EFFECT_STORE);
	}
	if (insn->flow == FLOW_CALL || node->jump == JUMP_LEAVES)
		note_call(tour, visit, insn, state, use);
}

struct pointer_use pointer_use_of(struct decoder *decoder, uint64_t function, uint8_t reg)
{
	struct tour tour = { decoder, { { function, reg, 0 } }, 1 };
	struct pointer_use use = { 0 };
	struct state state;

	for (size_t i = 0; i < tour.count; i++) {
		CLEANUP(body_free) struct body *body = NULL;
		CLEANUP(values_free) struct values *values = NULL;

		if (!read_function(&tour, i, &body, &values))
			continue;
		for (uint32_t at = 0; at < body->nodes.count; at++) {
			values_at(values, at, 0, &state);
			note_node(&tour, &tour.visits[i], &body->nodes.items[at], &state, &use);
		}
	}
	return use;
}

/* The result is whatever the call or tail jump `at` returns. */
static void note_callee(struct tour *tour, const struct body *body, struct values *values,
			uint32_t at, struct result_use *use)
{
	struct callee callee = callee_of(tour->decoder, &body->nodes.items[at].insn);
	const char *name = callee.symbol ?: "";
	bool is_calloc = strcmp(name, "calloc") == 0;
	struct state state;

	if (!is_calloc && strcmp(name, "malloc") != 0 && strncmp(name, "_Znwm", 5) != 0) {
		add_visit(tour, (struct visit){ .function = callee.address });
		return;
	}
	values_at(values, at, 0, &state);

	struct value size = state.places[tour->decoder->cpu->arg_regs[0]];
	struct value times = is_calloc ? state.places[tour->decoder->cpu->arg_regs[1]]
				       : (struct value){ .kind = VALUE_NUMBER, .offset = 1 };

	use->is_new = true;
	if (size.kind == VALUE_NUMBER && times.kind == VALUE_NUMBER)
		use->size = (uint64_t)size.offset * (uint64_t)times.offset;
}

static bool is_number(const struct body *body, struct value value)
{
	const struct effect *effect = &body->nodes.items[value.node].insn.effects[value.step];

	if (value.kind == VALUE_EFFECT)
		return effect->kind == EFFECT_COMPUTE ||
		       (effect->kind == EFFECT_LOAD && effect->size < 8);
	return value.kind == VALUE_NUMBER && value.offset;
}

static void note_results(struct tour *tour, size_t index, struct result_use *use)
{
	CLEANUP(body_free) struct body *body = NULL;
	CLEANUP(values_free) struct values *values = NULL;
	value_vec results = { 0 };

	if (!read_function(tour, index, &body, &values))
		return;
	values_of_result(body, values, &results);
	vec_for_each(result, &results) {
		use->is_number |= is_number(body, *result);
		use->is_first_argument |= !index && result->kind == VALUE_ENTRY &&
					  result->place == tour->decoder->cpu->arg_regs[0];
		if (result->kind == VALUE_CLOBBERED && result->place < CPU_MAX_REGS &&
		    body->nodes.items[result->node].insn.flow == FLOW_CALL)
			note_callee(tour, body, values, result->node, use);
	}
	for (uint32_t at = 0; at < body->nodes.count; at++)
		if (body->nodes.items[at].jump == JUMP_LEAVES)
			note_callee(tour, body, values, at, use);
	vec_free(&results);
}

struct result_use result_use_of(struct decoder *decoder, uint64_t function)
{
	struct tour tour = { decoder, { { .function = function } }, 1 };
	struct result_use use = { 0 };

	/* The nearest function that gives an answer decides. */
	for (size_t i = 0; i < tour.count && !use.is_new && !use.is_number; i++)
		note_results(&tour, i, &use);
	return use;
}
