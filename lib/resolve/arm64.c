/* What arm64 instructions mean, and what arch/arm64/kernel/probes does with a probe on one. */
#include <capstone/capstone.h>
#include <endian.h>
#include <errno.h>
#include <string.h>

#include "lib/resolve/insn.h"

enum {
	X29 = 29,
	X30,
	SP
};

/* Classes of encodings, by the fixed bits that the architecture gives them. */
static bool is_hint(uint32_t word)
{
	return (word & 0xfffff01f) == 0xd503201f;
}

static bool is_branch_or_system(uint32_t word)
{
	return (word & 0x1c000000) == 0x14000000;
}

static bool is_load_or_store(uint32_t word)
{
	return (word & 0x0a000000) == 0x08000000;
}

static bool is_exclusive(uint32_t word)
{
	return (word & 0x3f800000) == 0x08000000;
}

static bool is_literal_load(uint32_t word)
{
	return (word & 0x3b000000) == 0x18000000;
}

static bool is_atomic(uint32_t word)
{
	return (word & 0x3f200c00) == 0x38200000 || (word & 0x3f200000) == 0x08200000;
}

static bool is_signed_branch(uint32_t word)
{
	return (word & 0xfe1ff800) == 0xd61f0800;
}

static uint8_t general(unsigned int reg)
{
	if (reg >= ARM64_REG_X0 && reg <= ARM64_REG_X28)
		return (uint8_t)(reg - ARM64_REG_X0);
	if (reg >= ARM64_REG_W0 && reg <= ARM64_REG_W30)
		return (uint8_t)(reg - ARM64_REG_W0);
	if (reg == ARM64_REG_X29 || reg == ARM64_REG_X30)
		return reg == ARM64_REG_X29 ? X29 : X30;
	return reg == ARM64_REG_SP || reg == ARM64_REG_WSP ? SP : REG_NONE;
}

static uint8_t reg_of(const cs_arm64_op *op)
{
	return op->type == ARM64_OP_REG ? general(op->reg) : REG_NONE;
}

/* In bytes; for vector registers, the most it can be. */
static uint8_t width_of(const cs_arm64_op *op)
{
	unsigned int reg = op->reg;

	if ((reg >= ARM64_REG_W0 && reg <= ARM64_REG_W30) || reg == ARM64_REG_WZR ||
	    (reg >= ARM64_REG_S0 && reg <= ARM64_REG_S31))
		return 4;
	if (general(reg) != REG_NONE || reg == ARM64_REG_XZR ||
	    (reg >= ARM64_REG_D0 && reg <= ARM64_REG_D31))
		return 8;
	return 16;
}

static int64_t immediate_of(const cs_arm64_op *op)
{
	return (int64_t)((uint64_t)op->imm
			 << (op->shift.type == ARM64_SFT_LSL ? op->shift.value : 0));
}

static bool translate_flow(const cs_insn *raw, struct insn *insn)
{
	const cs_arm64 *arm = &raw->detail->arm64;
	const cs_arm64_op *last = &arm->operands[arm->op_count ? arm->op_count - 1 : 0];

	switch (raw->id) {
	case ARM64_INS_RET:
		insn->flow = arm->op_count && reg_of(last) != X30 ? FLOW_JUMP : FLOW_RETURN;
		break;
	case ARM64_INS_BL:
	case ARM64_INS_BLR:
		insn->flow = FLOW_CALL;
		break;
	case ARM64_INS_B:
	case ARM64_INS_BR:
		insn->flow = raw->mnemonic[1] == '.' ? FLOW_BRANCH : FLOW_JUMP;
		break;
	case ARM64_INS_CBZ:
	case ARM64_INS_CBNZ:
	case ARM64_INS_TBZ:
	case ARM64_INS_TBNZ:
		insn->flow = FLOW_BRANCH;
		break;
	default:
		return false;
	}
	insn->probe = PROBE_EMULATED;
	if (insn->flow != FLOW_RETURN && last->type == ARM64_OP_IMM)
		insn->target = (uint64_t)last->imm;
	else if (insn->flow != FLOW_RETURN)
		insn->target_reg = reg_of(last);
	return true;
}

/* ldr, ldp, str, stp and their kin, whose operands are registers, memory and a post-index. */
static void translate_transfer(const cs_insn *raw, size_t count, struct insn *insn)
{
	const cs_arm64 *arm = &raw->detail->arm64;
	const cs_arm64_op *memory = &arm->operands[count];
	struct operand at = insn->accesses[0];
	bool loads = raw->mnemonic[0] == 'l';
	char suffix = raw->mnemonic[strlen(raw->mnemonic) - 1];
	uint8_t size = suffix == 'b' ? 1 : suffix == 'h' ? 2 : width_of(arm->operands);
	/* A load that replaces its own base comes last. */
	bool reversed = loads && reg_of(arm->operands) == at.base;
	bool stores_zero = !loads && count == 1 && arm->operands[0].reg == ARM64_REG_XZR;

	if (suffix == 'w')
		size = 4;
	if (stores_zero)
		insn_add_effect(insn, EFFECT_ASSIGN, REG_TEMP, operand_at(REG_NONE, 0), 0);
	for (size_t done = 0; done < count; done++) {
		size_t i = reversed ? count - 1 - done : done;
		struct operand part = at;

		part.offset += (int64_t)(i * size);
		insn_add_effect(insn, loads ? EFFECT_LOAD : EFFECT_STORE,
				stores_zero ? REG_TEMP : reg_of(&arm->operands[i]), part, size);
	}
	if (arm->op_count > count + 1)
		insn_add_effect(insn, EFFECT_ASSIGN, at.base, operand_at(at.base, memory[1].imm),
				0);
	else if (arm->writeback)
		insn_add_effect(insn, EFFECT_ASSIGN, at.base, at, 0);
}

static void translate_memory(const cs_insn *raw, uint32_t word, struct insn *insn)
{
	const cs_arm64 *arm = &raw->detail->arm64;
	const cs_arm64_op *op = arm->operands;
	size_t count = 0;

	while (count < arm->op_count && op[count].type == ARM64_OP_REG)
		count++;
	if (count < arm->op_count && op[count].type == ARM64_OP_MEM) {
		struct operand at = operand_at(general(op[count].mem.base), op[count].mem.disp);

		at.index = general(op[count].mem.index);
		at.scaled = true;
		insn_add_access(insn, at);
	}
	if (is_literal_load(word) || is_exclusive(word))
		insn->probe = PROBE_REFUSED;

	insn->reserves = is_exclusive(word);

	bool is_vector_list = (word & 0xbe000000) == 0x0c000000;
	bool stores_status = is_exclusive(word) && raw->mnemonic[0] == 's';

	insn->plain = insn->access_count && count >= 1 && count <= 2 && !is_vector_list &&
		      !stores_status && strchr("ls", raw->mnemonic[0]);
	if (insn->plain) {
		translate_transfer(raw, count, insn);
		return;
	}
	for (size_t i = 0; i < count; i++)
		insn->clobbers |= reg_bit(reg_of(&op[i]));
	if (insn->access_count && arm->writeback)
		insn->clobbers |= reg_bit(insn->accesses[0].base);
	if (insn->access_count && raw->mnemonic[0] == 's')
		insn_add_effect(insn, EFFECT_STORE, REG_NONE, insn->accesses[0], 0);
}

static void translate_sum(const cs_insn *raw, struct insn *insn)
{
	const cs_arm64_op *op = raw->detail->arm64.operands;
	struct operand sum = operand_pair(reg_of(&op[1]), reg_of(&op[2]));
	enum effect_kind kind = EFFECT_ASSIGN;

	if (op[2].type == ARM64_OP_IMM)
		sum.offset =
			raw->id == ARM64_INS_ADD ? immediate_of(&op[2]) : -immediate_of(&op[2]);
	else if (raw->id == ARM64_INS_ADD)
		sum.scaled = op[2].shift.value || width_of(&op[2]) != 8;
	else
		kind = EFFECT_ADJUST;
	insn_add_effect(insn, kind, reg_of(op), sum, 0);
}

static void translate_data(const cs_insn *raw, struct insn *insn)
{
	const cs_arm64 *arm = &raw->detail->arm64;
	const cs_arm64_op *op = arm->operands;
	uint8_t reg = arm->op_count ? reg_of(op) : REG_NONE;
	struct operand from = operand_pair(arm->op_count > 1 ? reg_of(&op[1]) : REG_NONE,
					   arm->op_count > 2 ? reg_of(&op[2]) : REG_NONE);
	bool wide = width_of(op) == 8;
	bool moves = raw->id == ARM64_INS_MOV || raw->id == ARM64_INS_MOVZ;
	enum effect_kind kind = EFFECT_COMPUTE;

	insn->plain = true;
	/* Comparisons are aliases that Capstone may give the id of the subtraction. */
	if (reg == REG_NONE || strstr("cmp cmn tst ccmp ccmn", raw->mnemonic))
		return;
	if (wide && (raw->id == ARM64_INS_ADD || raw->id == ARM64_INS_SUB) && arm->op_count == 3) {
		translate_sum(raw, insn);
		return;
	}
	if (raw->id == ARM64_INS_ADR || raw->id == ARM64_INS_ADRP) {
		insn->probe = PROBE_EMULATED;
		kind = EFFECT_ASSIGN;
		from.offset = op[1].imm;
		from.in_file = true;
	} else if (moves && op[1].type == ARM64_OP_IMM) {
		kind = EFFECT_ASSIGN;
		from.offset = wide ? immediate_of(&op[1]) : (uint32_t)immediate_of(&op[1]);
	} else if (moves && (op[1].reg == ARM64_REG_XZR || op[1].reg == ARM64_REG_WZR ||
			     (wide && from.base != REG_NONE))) {
		kind = EFFECT_ASSIGN;
	} else if (wide && raw->id == ARM64_INS_CSEL) {
		kind = EFFECT_SELECT;
	} else if (wide && raw->id == ARM64_INS_AND && op[2].type == ARM64_OP_IMM &&
		   (uint64_t)op[2].imm > UINT32_MAX) {
		kind = EFFECT_ADJUST;
	}
	insn_add_effect(insn, kind, reg, from, 0);
}

/*
 * Every instruction is four bytes long, so one that Capstone 4 does not know hides no boundary.
 * Those that compilers emit are described from their class alone, in every version of Capstone.
 */
int arm64_translate_unknown(uint32_t word, struct insn *insn)
{
	uint8_t first = word & 31;
	uint8_t base = word >> 5 & 31;
	uint8_t other = word >> 16 & 31;

	insn->probe = PROBE_REFUSED;
	if (is_signed_branch(word)) {
		static const uint8_t flows[] = { FLOW_JUMP, FLOW_CALL, FLOW_RETURN, FLOW_STOP };

		insn->flow = flows[word >> 21 & 3];
		insn->target_reg = insn->flow <= FLOW_JUMP ? base : REG_NONE;
		return 0;
	}
	if (word >> 16 == 0) {
		insn->flow = FLOW_STOP;
		return 0;
	}
	if (is_branch_or_system(word))
		return -EILSEQ;
	insn->clobbers = reg_bit(first) | reg_bit(other);
	if (is_load_or_store(word)) {
		insn_add_access(insn, operand_at(base, 0));
		insn_add_effect(insn, EFFECT_STORE, REG_NONE, operand_at(base, 0), 0);
		insn->clobbers |= is_atomic(word) ? 0 : reg_bit(base);
	}
	if (is_atomic(word))
		insn->clobbers &= ~reg_bit(SP); /* there, 31 is the zero register */
	return 0;
}

static void translate_system(const cs_insn *raw, uint32_t word, struct insn *insn)
{
	unsigned int hint = word >> 5 & 127;

	if (raw->id == ARM64_INS_BRK || raw->id == ARM64_INS_HLT)
		insn->flow = FLOW_STOP;
	if (raw->id == ARM64_INS_SVC)
		insn->clobbers = reg_bit(0);
	if (raw->id == ARM64_INS_MRS)
		insn->clobbers = reg_bit(reg_of(raw->detail->arm64.operands));
	/* nop, bti, and signing or checking the return address, which code_mask sees through */
	insn->plain = raw->id == ARM64_INS_MRS ||
		      (is_hint(word) && (hint == 0 || (hint >= 24 && hint <= 38)));
	insn->padding = is_hint(word) && hint == 0;

	bool authenticates = is_hint(word) && hint >= 28 && hint <= 31;

	if (!insn->plain || authenticates)
		insn->probe = PROBE_REFUSED;
}

void arm64_translate(const cs_insn *raw, struct insn *insn)
{
	uint32_t word;

	memcpy(&word, raw->bytes, sizeof(word));
	word = le32toh(word);
	if (is_signed_branch(word) || is_atomic(word) || word >> 16 == 0)
		arm64_translate_unknown(word, insn);
	else if (is_load_or_store(word))
		translate_memory(raw, word, insn);
	else if (!is_branch_or_system(word))
		translate_data(raw, insn);
	else if (!translate_flow(raw, insn))
		translate_system(raw, word, insn);
}
