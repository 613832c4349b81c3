#include "lib/resolve/origin.h"

#include <errno.h>

#include "lib/base/vec.h"
#include "lib/resolve/body_cache.h"
#include "lib/resolve/origin_trace.h"

#define MAX_ACCESSOR_RETURNS 8

enum subject {
	SUBJECT_FAULT,
	SUBJECT_TARGET,
	SUBJECT_WILD_TARGET,
	SUBJECT_ARGUMENT,
	SUBJECT_JUMP_ARGUMENT,
};

/* Returns how many operands there are. */
static size_t choose_operands(const struct insn *insn, enum subject subject, uint8_t reg,
			      struct question *question, struct operand operands[2])
{
	if (subject == SUBJECT_FAULT && insn->access_count) {
		memcpy(operands, insn->accesses, sizeof(insn->accesses));
		return insn->access_count;
	}
	if (reg == REG_NONE)
		reg = insn_is_indirect(insn) ? insn->target_reg : insn->divisor;
	if (reg == REG_TEMP)
		question->step = insn->effect_count;
	operands[0] = operand_at(reg, 0);
	return reg != REG_NONE;
}

static int ask(struct elf_file *file, uint64_t address, enum subject subject, uint8_t reg,
	       origin_vec *origins)
{
	const struct body *body;
	struct values *values;
	bool at_start = subject == SUBJECT_FAULT || subject == SUBJECT_JUMP_ARGUMENT;
	struct operand operands[2];

	if (body_cache_get(file, address - !at_start, &body, &values))
		return -ENOENT;

	struct question question = {
		.body = body,
		.values = values,
		.node = at_start ? body_find(body, address) : body_find_call(body, address),
		.after_call = subject == SUBJECT_TARGET || subject == SUBJECT_ARGUMENT,
	};

	if (question.node == BODY_NOWHERE)
		return -ENOENT;
	question.held_at = question.node;

	size_t count = choose_operands(&body->nodes.items[question.node].insn, subject, reg,
				       &question, operands);

	for (size_t i = 0; i < count; i++) {
		question.operand = operands[i];
		trace_origins(&question, origins);
	}
	return count ? 0 : -ENOENT;
}

int origins_of_fault(struct elf_file *file, uint64_t address, origin_vec *origins)
{
	return ask(file, address, SUBJECT_FAULT, REG_NONE, origins);
}

int origins_of_call_target(struct elf_file *file, uint64_t return_address, origin_vec *origins)
{
	return ask(file, return_address, SUBJECT_TARGET, REG_NONE, origins);
}

int origins_of_wild_call(struct elf_file *file, uint64_t return_address, origin_vec *origins)
{
	return ask(file, return_address, SUBJECT_WILD_TARGET, REG_NONE, origins);
}

int origins_of_call_argument(struct elf_file *file, uint64_t return_address, uint8_t reg,
			     origin_vec *origins)
{
	if (reg >= cpu_describe(elf_file_cpu(file))->reg_count)
		return -ENOENT;
	return ask(file, return_address, SUBJECT_ARGUMENT, reg, origins);
}

int origins_of_jump_argument(struct elf_file *file, uint64_t address, uint8_t reg,
			     origin_vec *origins)
{
	if (reg >= cpu_describe(elf_file_cpu(file))->reg_count)
		return -ENOENT;
	return ask(file, address, SUBJECT_JUMP_ARGUMENT, reg, origins);
}

int origins_of_earlier_argument(struct elf_file *file, struct code_moment now,
				uint64_t return_address, uint8_t reg, origin_vec *origins)
{
	struct question question = { .operand = operand_at(reg, 0), .after_call = now.in_call };

	if (body_cache_get(file, now.address - now.in_call, &question.body, &question.values))
		return -ENOENT;
	question.node = body_find_call(question.body, return_address);
	question.held_at = now.in_call ? body_find_call(question.body, now.address)
				       : body_find(question.body, now.address);
	if (question.node == BODY_NOWHERE || question.held_at == BODY_NOWHERE)
		return -ENOENT;
	trace_origins(&question, origins);
	return 0;
}

int origins_of_result(struct elf_file *file, uint64_t function, origin_vec *origins)
{
	struct question question = {
		.operand = operand_at(cpu_describe(elf_file_cpu(file))->result_regs[0], 0),
		.held_at = BODY_NOWHERE,
	};
	uint32_t returns[MAX_ACCESSOR_RETURNS];
	size_t count = 0;

	if (body_cache_get(file, function, &question.body, &question.values) ||
	    question.body->irregular)
		return -ENOENT;
	for (uint32_t at = 0; at < question.body->nodes.count; at++) {
		const struct node *node = &question.body->nodes.items[at];
		bool is_return = node->insn.flow == FLOW_RETURN;

		if (node_may_leave(node) || (is_return && count == MAX_ACCESSOR_RETURNS))
			return -ENOENT;
		if (is_return)
			returns[count++] = at;
	}
	trace_origins_at_each(question, returns, count, origins);
	return 0;
}
