/*
 * Turns a row of call frame information into a `struct unwind_rule`. The row may hold DWARF
 * expressions; those of PLT stubs, signal trampolines and realigned stacks all fold to a register
 * plus a constant once the instruction's address is known.
 */
#include <dwarf.h>
#include <errno.h>

#include "lib/resolve/elf_private.h"
#include "lib/resolve/unwind.h"

#define BASE_NONE 0xfe
#define X86_64_RIP 16
#define MAX_DEPTH 8

/* base + offset or, if `loaded`, *(base + offset) + addend. */
struct term {
	uint8_t base;
	bool loaded;
	uint64_t offset;
	uint64_t addend;
};

struct folder {
	const struct cpu *cpu;
	uint64_t pc; /* the file's own; expressions use only the bits within a page */
	bool has_pc_register;
	struct term stack[MAX_DEPTH];
	size_t depth;
	bool is_value; /* rather than the place where the value is kept */
};

static bool push(struct folder *folder, uint8_t base, uint64_t offset)
{
	if (folder->depth == MAX_DEPTH)
		return false;
	folder->stack[folder->depth++] = (struct term){ .base = base, .offset = offset };
	return true;
}

static bool push_register(struct folder *folder, uint64_t reg, uint64_t offset)
{
	if (folder->has_pc_register && reg == X86_64_RIP)
		return push(folder, BASE_NONE, folder->pc + offset);
	return reg < folder->cpu->reg_count && push(folder, reg, offset);
}

static bool fold_binary(struct folder *folder, uint8_t atom)
{
	if (folder->depth < 2 || folder->stack[folder->depth - 1].base != BASE_NONE)
		return false;

	uint64_t right = folder->stack[--folder->depth].offset;
	struct term *left = &folder->stack[folder->depth - 1];

	if (atom == DW_OP_plus || atom == DW_OP_minus) {
		*(left->loaded ? &left->addend : &left->offset) +=
			atom == DW_OP_plus ? right : -right;
		return true;
	}
	if (left->base != BASE_NONE)
		return false;
	if (atom == DW_OP_and)
		left->offset &= right;
	else if (atom == DW_OP_ge)
		left->offset = (int64_t)left->offset >= (int64_t)right;
	else if (atom == DW_OP_shl && right < 64)
		left->offset <<= right;
	else
		return false;
	return true;
}

static bool fold_load(struct folder *folder)
{
	struct term *top = folder->depth ? &folder->stack[folder->depth - 1] : NULL;

	if (!top || top->loaded || top->base == BASE_NONE)
		return false;
	top->loaded = true;
	return true;
}

static bool fold_op(struct folder *folder, const Dwarf_Op *op)
{
	switch (op->atom) {
	case DW_OP_lit0 ... DW_OP_lit31:
		return push(folder, BASE_NONE, op->atom - DW_OP_lit0);
	case DW_OP_const1u ... DW_OP_consts:
		return push(folder, BASE_NONE, op->number);
	case DW_OP_breg0 ... DW_OP_breg31:
		return push_register(folder, op->atom - DW_OP_breg0, op->number);
	case DW_OP_bregx:
		return push_register(folder, op->number, op->number2);
	case DW_OP_regx:
		folder->is_value = true;
		return push_register(folder, op->number, 0);
	case DW_OP_call_frame_cfa:
		return push(folder, UNWIND_BASE_CFA, 0);
	case DW_OP_plus_uconst:
		return push(folder, BASE_NONE, op->number) && fold_binary(folder, DW_OP_plus);
	case DW_OP_deref:
		return fold_load(folder);
	case DW_OP_stack_value:
		folder->is_value = true;
		return true;
	default:
		return fold_binary(folder, op->atom);
	}
}

static bool fits(uint64_t offset)
{
	return (int64_t)offset == (int32_t)offset;
}

static bool fold(struct folder *folder, const Dwarf_Op *ops, size_t count, struct term *result)
{
	folder->depth = 0;
	folder->is_value = false;
	for (size_t i = 0; i < count; i++)
		if (!fold_op(folder, &ops[i]))
			return false;
	if (!folder->depth)
		return false;
	*result = folder->stack[folder->depth - 1];
	return result->base != BASE_NONE && fits(result->offset) && fits(result->addend);
}

/* A rule's CFA stops at the load, so steps that count from it take on `cfa_addend`. */
static struct unwind_step fold_step(struct folder *folder, const Dwarf_Op *ops, size_t count,
				    uint64_t cfa_addend)
{
	struct term term;

	if (!fold(folder, ops, count, &term) || (term.loaded && (!folder->is_value || term.addend)))
		return (struct unwind_step){ .how = UNWIND_LOST };
	return (struct unwind_step){
		.how = folder->is_value && !term.loaded ? UNWIND_VALUE_IS : UNWIND_SAVED_AT,
		.base = term.base,
		.offset = (int32_t)(term.offset + (term.base == UNWIND_BASE_CFA ? cfa_addend : 0)),
	};
}

static void add_step(struct folder *folder, Dwarf_Frame *frame, uint8_t reg, uint64_t cfa_addend,
		     struct unwind_rule *rule)
{
	const struct cpu *cpu = folder->cpu;
	struct unwind_step step;
	Dwarf_Op room[3];
	Dwarf_Op *ops;
	size_t count;

	if (dwarf_frame_register(frame, reg, room, &ops, &count) < 0)
		return;
	if (count) {
		step = fold_step(folder, ops, count, cfa_addend);
	} else if (reg == cpu->sp) {
		step = (struct unwind_step){ .how = UNWIND_VALUE_IS,
					     .base = UNWIND_BASE_CFA,
					     .offset = (int32_t)cfa_addend };
	} else {
		/* libdw says "undefined" also of registers that the entry does not mention. */
		rule->outermost |= ops && reg == cpu->return_column;
		return;
	}
	step.reg = reg;
	if (reg != cpu->sp || step.how != UNWIND_VALUE_IS || step.base != UNWIND_BASE_CFA ||
	    step.offset)
		rule->steps[rule->step_count++] = step;
}

int unwind_rule_read(struct elf_file *file, uint64_t address, struct unwind_rule *rule)
{
	const struct cpu *cpu = cpu_describe(file->cpu);
	struct folder folder = { .cpu = cpu,
				 .pc = address,
				 .has_pc_register = file->cpu == CPU_X86_64 };
	CLEANUP(free) Dwarf_Frame *frame = elf_frame_at(file, address);
	bool signal_frame = false;
	struct term cfa;
	Dwarf_Op *ops;
	size_t count;

	if (!frame || dwarf_frame_info(frame, NULL, NULL, &signal_frame) != cpu->return_column ||
	    dwarf_frame_cfa(frame, &ops, &count) < 0 || !fold(&folder, ops, count, &cfa) ||
	    cfa.base == UNWIND_BASE_CFA)
		return -ENOENT;

	/* Padding too: a rule is sent to another process. */
	memset(rule, 0, sizeof(*rule));
	rule->cfa_reg = cfa.base;
	rule->cfa_indirect = cfa.loaded;
	rule->cfa_offset = (int32_t)cfa.offset;
	rule->signal_frame = signal_frame;
	for (uint8_t reg = 0; reg < cpu->reg_count || reg == cpu->return_column; reg++)
		add_step(&folder, frame, reg, cfa.addend, rule);
	return 0;
}
