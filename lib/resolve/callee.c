#include "lib/resolve/callee.h"

#include <fnmatch.h>
#include <string.h>

#include "lib/resolve/unwind.h"

#define MAX_LEAF_INSNS 24
#define STUB_MAX_INSNS 6
#define NO_RETURN_MAX_BYTES 2048

/* From the C and C++ standards and ABIs. An import's code cannot be read to find this out. */
static const char *const never_return[] = {
	"abort",	"exit",		 "_exit",	  "_Exit",	    "quick_exit",
	"pthread_exit", "*longjmp*",	 "__assert*fail", "__*chk_fail",    "_Unwind_Resume",
	"__cxa_throw*", "__cxa_rethrow", "__cxa_bad_*",	  "_ZSt*__throw_*", "_ZSt9terminatev",
};

static struct callee callee_in_slot(struct decoder *decoder, uint64_t slot)
{
	struct callee callee = { .through_slot = true };

	/* With no symbol it is a variable or an IFUNC, and the file holds only its first value. */
	if (elf_file_pointer(decoder->file, slot, &callee.address, &callee.symbol) ||
	    !callee.symbol)
		return (struct callee){ .through_slot = true };
	return callee;
}

/* A stub loads one slot and jumps there, touching no argument. Returns the slot, or 0. */
static uint64_t stub_slot(struct decoder *decoder, uint64_t address)
{
	uint32_t arguments = reg_bit(decoder->cpu->sp);
	uint8_t page_reg = REG_NONE;
	uint8_t loaded_reg = REG_NONE;
	uint64_t page = 0;
	uint64_t slot = 0;
	struct insn insn;

	for (size_t i = 0; i < decoder->cpu->arg_reg_count; i++)
		arguments |= reg_bit(decoder->cpu->arg_regs[i]);
	for (size_t i = 0; i < STUB_MAX_INSNS; i++, address = insn_end(&insn)) {
		if (decoder_read(decoder, address, &insn) || insn_stores(&insn) ||
		    (insn_writes(&insn) & arguments))
			return 0;

		const struct effect *effect = insn.effects;
		const struct operand *from = &effect->operand;

		if (insn.effect_count && effect->kind == EFFECT_LOAD) {
			if (from->index != REG_NONE || (!from->in_file && from->base != page_reg))
				return 0;
			slot = (from->in_file ? 0 : page) + (uint64_t)from->offset;
			loaded_reg = effect->reg;
		} else if (insn.effect_count && from->in_file) {
			page_reg = effect->reg;
			page = (uint64_t)from->offset;
		}
		if (!insn.plain)
			return insn.flow == FLOW_JUMP && insn.target_reg == loaded_reg ? slot : 0;
	}
	return 0;
}

struct callee callee_at(struct decoder *decoder, uint64_t address)
{
	uint64_t slot = stub_slot(decoder, address);

	return slot ? callee_in_slot(decoder, slot) : (struct callee){ .address = address };
}

struct callee callee_of(struct decoder *decoder, const struct insn *insn)
{
	if (!insn_is_indirect(insn))
		return callee_at(decoder, insn->target);
	if (insn->access_count && insn->accesses[0].in_file)
		return callee_in_slot(decoder, (uint64_t)insn->accesses[0].offset);
	return (struct callee){ 0 };
}

static bool has_no_way_out(struct decoder *decoder, uint64_t address)
{
	struct insn insn = { 0 };
	uint64_t start;
	uint64_t end;

	if (elf_file_function_at(decoder->file, address, &start, &end) || start != address ||
	    end - start > NO_RETURN_MAX_BYTES)
		return false;
	for (; address < end; address = insn_end(&insn)) {
		if (decoder_read(decoder, address, &insn) || insn.flow == FLOW_RETURN)
			return false;
		if (insn_jumps(&insn) && (insn.target < start || insn.target >= end))
			return false;
	}
	return insn.flow != FLOW_NEXT;
}

bool callee_never_returns(struct decoder *decoder, const struct insn *call)
{
	struct callee callee = callee_of(decoder, call);

	for (size_t i = 0; callee.symbol && i < ARRAY_SIZE(never_return); i++)
		if (fnmatch(never_return[i], callee.symbol, 0) == 0)
			return true;
	return callee.address && has_no_way_out(decoder, callee.address);
}

enum frame_state frame_state_at(struct decoder *decoder, uint64_t address)
{
	struct unwind_rule rule;

	if (unwind_rule_read(decoder->file, address, &rule))
		return FRAME_UNKNOWN;
	if (rule.signal_frame || rule.cfa_indirect || rule.cfa_reg != decoder->cpu->sp)
		return FRAME_BUILT;
	return rule.cfa_offset == decoder->cpu->call_push_bytes ? FRAME_EMPTY : FRAME_BUILT;
}

bool function_starts_at(struct decoder *decoder, uint64_t address)
{
	struct symbol symbol;
	uint64_t start;
	uint64_t end;

	if (frame_state_at(decoder, address) == FRAME_BUILT)
		return false;
	if (elf_file_symbol_at(decoder->file, address, &symbol) == 0 && symbol.address == address)
		return symbol.is_function && !symbol.is_indirect && !strstr(symbol.name, ".cold");
	return elf_file_function_at(decoder->file, address, &start, &end) == 0 && start == address;
}

bool callee_keeps(struct decoder *decoder, const struct insn *call, uint8_t reg)
{
	struct callee callee = callee_of(decoder, call);
	struct insn insn;

	if (call->flow != FLOW_CALL || !callee.address || callee.through_slot)
		return false;
	for (int i = 0; i < MAX_LEAF_INSNS; i++, callee.address = insn_end(&insn)) {
		if (decoder_read(decoder, callee.address, &insn) ||
		    (insn_writes(&insn) & reg_bit(reg)))
			return false;
		if (insn.flow != FLOW_NEXT)
			return insn.flow == FLOW_RETURN;
	}
	return false;
}
