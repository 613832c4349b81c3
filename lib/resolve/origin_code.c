/* The questions of origin.h that are about code, not about one value. */
#include <errno.h>

#include "lib/base/vec.h"
#include "lib/resolve/body_cache.h"
#include "lib/resolve/callee.h"
#include "lib/resolve/origin.h"
#include "lib/resolve/signature.h"

#define MAX_TAIL_TARGETS 128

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
	const struct body *body;

	if (body_cache_get(file, return_address - 1, &body, NULL))
		return -ENOENT;

	uint32_t call = body_find_call(body, return_address);

	if (call == BODY_NOWHERE)
		return -ENOENT;
	*target = named_target(file, callee_of(body->decoder, &body->nodes.items[call].insn));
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

static int add_tail_targets(struct elf_file *file, uint64_t address, code_target_vec *targets,
			    code_target_vec *parts)
{
	const struct body *body;
	int rc = body_cache_get(file, address, &body, NULL);

	if (rc || body->irregular)
		add_target(targets, (struct code_target){ 0 });
	if (rc)
		return rc;
	for (size_t i = 1; i < body->parts.count; i++)
		add_target(parts,
			   named_target(file,
					(struct callee){ .address = body->parts.items[i].start }));
	vec_for_each(node, &body->nodes)
		if (node_may_leave(node))
			add_target(targets,
				   named_target(file, callee_of(body->decoder, &node->insn)));
	return 0;
}

int code_tail_targets(struct elf_file *file, uint64_t address, code_target_vec *targets)
{
	code_target_vec found = { 0 };
	code_target_vec parts = { 0 };
	int rc = add_tail_targets(file, address, &found, &parts);

	for (size_t i = 0; !rc && i < found.count; i++) {
		struct code_target target = found.items[i];

		add_target(targets, target);
		if (target.address && i < MAX_TAIL_TARGETS)
			add_tail_targets(file, target.address, &found, &parts);
		else if (target.address)
			add_target(targets, (struct code_target){ 0 });
	}
	vec_for_each(part, &parts)
		add_target(targets, *part);
	vec_free(&found);
	vec_free(&parts);
	return rc;
}

int code_tail_jumps(struct elf_file *file, uint64_t function, code_jump_vec *jumps)
{
	const struct body *body;

	if (body_cache_get(file, function, &body, NULL))
		return -ENOENT;
	vec_for_each(node, &body->nodes)
		if (node_may_leave(node))
			*vec_push(jumps) = (struct code_jump){
				node->insn.address,
				named_target(file, callee_of(body->decoder, &node->insn))
			};
	return 0;
}

int code_argument_extent(struct elf_file *file, uint64_t function, uint8_t reg, uint64_t *bytes)
{
	CLEANUP(decoder_close) struct decoder *decoder = NULL;

	if (decoder_open(file, &decoder))
		return -ENOENT;

	struct pointer_use use = pointer_use_of(decoder, function, reg);

	if (!use.bytes)
		return -ENOENT;
	*bytes = use.bytes;
	return 0;
}

char *code_describe(struct elf_file *file, uint64_t address)
{
	CLEANUP(decoder_close) struct decoder *decoder = NULL;

	return decoder_open(file, &decoder) ? NULL : decoder_text(decoder, address);
}
