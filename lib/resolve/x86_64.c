/* What x86-64 instructions mean, and what arch/x86/kernel/uprobes.c does with a probe on one. */
#include <capstone/capstone.h>
#include <string.h>

#include "lib/resolve/insn.h"

enum {
	RAX,
	RDX,
	RCX,
	RBX,
	RSI,
	RDI,
	RBP,
	RSP,
	R8,
	R9,
	R10,
	R11,
	R12,
	R13,
	R14,
	R15
};

/* Entries are one more than the DWARF number, so that 0 is "no general register". */
#define WIDTHS(q, d, w, b)                                                                         \
	[X86_REG_##q] = (q) + 1, [X86_REG_##d] = (q) + 1, [X86_REG_##w] = (q) + 1,                 \
	[X86_REG_##b] = (q) + 1
#define NUMBERED(r) WIDTHS(r, r##D, r##W, r##B)

static const uint8_t general_regs[X86_REG_ENDING] = {
	WIDTHS(RAX, EAX, AX, AL),
	WIDTHS(RDX, EDX, DX, DL),
	WIDTHS(RCX, ECX, CX, CL),
	WIDTHS(RBX, EBX, BX, BL),
	WIDTHS(RSI, ESI, SI, SIL),
	WIDTHS(RDI, EDI, DI, DIL),
	WIDTHS(RBP, EBP, BP, BPL),
	WIDTHS(RSP, ESP, SP, SPL),
	NUMBERED(R8),
	NUMBERED(R9),
	NUMBERED(R10),
	NUMBERED(R11),
	NUMBERED(R12),
	NUMBERED(R13),
	NUMBERED(R14),
	NUMBERED(R15),
	[X86_REG_AH] = RAX + 1,
	[X86_REG_DH] = RDX + 1,
	[X86_REG_CH] = RCX + 1,
	[X86_REG_BH] = RBX + 1,
};

static uint8_t general(unsigned int reg)
{
	return reg < X86_REG_ENDING && general_regs[reg] ? general_regs[reg] - 1 : REG_NONE;
}

static uint8_t reg_of(const cs_x86_op *op)
{
	return op->type == X86_OP_REG ? general(op->reg) : REG_NONE;
}

static bool is_one_of(uint8_t byte, const char *set)
{
	return byte && strchr(set, byte);
}

static enum insn_probe probe_kind(const cs_insn *raw)
{
	const uint8_t *opcode = raw->bytes;
	const uint8_t *last = raw->bytes + raw->size - 1;
	bool narrow = false;

	for (; opcode < last && is_one_of(*opcode, "\x64\x65\x66\x67\xf2\xf3"); opcode++)
		narrow |= *opcode == 0x66;
	if (opcode < last && (*opcode & 0xf0) == 0x40)
		opcode++;
	/*
	 * Segment and lock prefixes, then opcodes that trap or mask interrupts. With VEX and EVEX
	 * the kernel takes the opcode for a plain one, so it may refuse it or emulate a jump.
	 */
	if (is_one_of(*opcode, "\x26\x2e\x36\x3e\xf0\x6c\x6d\x6e\x6f\x8e\xcc\xcd\xcf\xe4\xe5\xe6"
			       "\xe7\xec\xed\xee\xef\xf1\xf4\xfa\xfb\xc4\xc5\x62\x8f"))
		return PROBE_REFUSED;

	bool two_bytes = *opcode == 0x0f && opcode < last;

	if (*opcode == 0xe8 || *opcode == 0xe9 || *opcode == 0xeb || (*opcode & 0xf0) == 0x70 ||
	    (two_bytes && (opcode[1] & 0xf0) == 0x80))
		return narrow ? PROBE_REFUSED : PROBE_EMULATED;
	if (raw->size == 1 && *opcode == 0x90)
		return PROBE_EMULATED;
	if ((*opcode & 0xf8) == 0x50 && (raw->size == 1 || (raw->size == 2 && *raw->bytes == 0x41)))
		return PROBE_EMULATED;
	/* The kernel means to refuse system calls and the like, whether or not it does. */
	if (two_bytes && (opcode[1] <= 0x0b || is_one_of(opcode[1], "\x34\x35\x78\x79\xae")))
		return PROBE_REFUSED;
	return PROBE_STEPPED;
}

static bool is_thread_local(const cs_x86_op *op)
{
	return op->mem.segment == X86_REG_FS || op->mem.segment == X86_REG_GS;
}

static struct operand memory_of(const cs_insn *raw, const cs_x86_op *op)
{
	struct operand operand = operand_at(general(op->mem.base), op->mem.disp);

	if (is_thread_local(op))
		return operand_at(REG_NONE, 0);
	operand.index = general(op->mem.index);
	operand.scaled = op->mem.scale > 1;
	if (op->mem.base == X86_REG_RIP) {
		operand.offset = (int64_t)(raw->address + raw->size + (uint64_t)op->mem.disp);
		operand.in_file = true;
	}
	return operand;
}

/* The register that holds a source operand, loading it first if it is in memory. */
static uint8_t fetch(const cs_insn *raw, const cs_x86_op *op, struct insn *insn)
{
	if (op->type != X86_OP_MEM)
		return reg_of(op);
	insn_add_effect(insn, EFFECT_LOAD, REG_TEMP, memory_of(raw, op), op->size);
	return REG_TEMP;
}

static bool in_group(const cs_insn *raw, uint8_t group)
{
	return memchr(raw->detail->groups, group, raw->detail->groups_count);
}

static bool translate_flow(const cs_insn *raw, struct insn *insn)
{
	const cs_x86_op *op = raw->detail->x86.operands;

	switch (raw->id) {
	case X86_INS_RET:
		insn->flow = FLOW_RETURN;
		return true;
	case X86_INS_UD2:
	case X86_INS_INT3:
	case X86_INS_HLT:
		insn->flow = FLOW_STOP;
		return true;
	case X86_INS_CALL:
	case X86_INS_LCALL:
		insn->flow = FLOW_CALL;
		break;
	case X86_INS_JMP:
	case X86_INS_LJMP:
		insn->flow = FLOW_JUMP;
		break;
	case X86_INS_LOOP:
	case X86_INS_LOOPE:
	case X86_INS_LOOPNE:
	case X86_INS_XBEGIN:
		insn->clobbers = reg_bit(RCX) | reg_bit(RAX);
		insn->flow = FLOW_BRANCH;
		break;
	default:
		if (!in_group(raw, X86_GRP_JUMP))
			return false;
		insn->flow = FLOW_BRANCH;
	}
	if (op->type == X86_OP_IMM)
		insn->target = (uint64_t)op->imm;
	else
		insn->target_reg = fetch(raw, op, insn);
	return true;
}

static void translate_move(const cs_insn *raw, const cs_x86_op *to, const cs_x86_op *from,
			   struct insn *insn)
{
	uint8_t reg = reg_of(to);

	if (to->type == X86_OP_MEM) {
		if (from->type == X86_OP_IMM)
			insn_add_effect(insn, EFFECT_ASSIGN, REG_TEMP,
					operand_at(REG_NONE, from->imm), 0);
		insn_add_effect(insn, EFFECT_STORE,
				from->type == X86_OP_IMM ? REG_TEMP : reg_of(from),
				memory_of(raw, to), to->size);
		return;
	}
	if (from->type == X86_OP_MEM)
		insn_add_effect(insn, EFFECT_LOAD, reg, memory_of(raw, from), from->size);
	else if (from->type == X86_OP_IMM && to->size >= 4)
		insn_add_effect(
			insn, EFFECT_ASSIGN, reg,
			operand_at(REG_NONE, to->size == 4 ? (uint32_t)from->imm : from->imm), 0);
	else if (from->size == 8 && reg_of(from) != REG_NONE)
		insn_add_effect(insn, EFFECT_ASSIGN, reg, operand_at(reg_of(from), 0), 0);
	else
		insn_add_effect(insn, EFFECT_COMPUTE, reg, operand_at(reg_of(from), 0), 0);
}

static void translate_arithmetic(const cs_insn *raw, struct insn *insn)
{
	const cs_x86 *x86 = &raw->detail->x86;
	const cs_x86_op *to = &x86->operands[0];
	const cs_x86_op *from = &x86->operands[x86->op_count > 1];
	uint8_t reg = reg_of(to);
	uint8_t source = fetch(raw, from, insn);
	bool wide = to->size == 8;
	bool constant = from->type == X86_OP_IMM;
	enum effect_kind kind = EFFECT_ASSIGN;
	struct operand operand = operand_at(reg, 0);

	if (raw->id == X86_INS_XOR && source == reg && to->size >= 4)
		operand.base = REG_NONE;
	else if (wide && raw->id == X86_INS_ADD)
		operand = constant ? operand_at(reg, from->imm) : operand_pair(reg, source);
	else if (wide && raw->id == X86_INS_SUB && constant)
		operand.offset = -from->imm;
	else if (wide && (raw->id == X86_INS_INC || raw->id == X86_INS_DEC))
		operand.offset = raw->id == X86_INS_INC ? 1 : -1;
	else if (wide &&
		 (raw->id == X86_INS_SUB || (raw->id == X86_INS_AND && constant && from->imm < 0)))
		kind = EFFECT_ADJUST;
	else {
		kind = EFFECT_COMPUTE;
		operand = operand_pair(x86->op_count > 2 ? REG_NONE : reg, source);
	}
	insn_add_effect(insn, kind, reg, operand, 0);
}

static bool translate_stack(const cs_insn *raw, struct insn *insn)
{
	const cs_x86_op *op = raw->detail->x86.operands;
	uint8_t top = raw->id == X86_INS_LEAVE ? RBP : RSP;
	uint8_t popped = raw->id == X86_INS_LEAVE ? RBP : reg_of(op);

	if (raw->detail->x86.prefix[2])
		return false;
	if (raw->id == X86_INS_PUSH) {
		insn_add_effect(insn, EFFECT_STORE, fetch(raw, op, insn), operand_at(RSP, -8), 8);
		insn_add_effect(insn, EFFECT_ASSIGN, RSP, operand_at(RSP, -8), 0);
		return true;
	}
	insn_add_effect(insn, EFFECT_ASSIGN, RSP, operand_at(top, 8), 0);
	insn_add_effect(insn, EFFECT_LOAD, popped, operand_at(RSP, -8), 8);
	return popped != REG_NONE;
}

/* False if the effects do not describe it fully. */
static bool translate_data(const cs_insn *raw, struct insn *insn)
{
	const cs_x86 *x86 = &raw->detail->x86;
	const cs_x86_op *op = x86->operands;
	uint8_t reg = x86->op_count ? reg_of(op) : REG_NONE;

	switch (raw->id) {
	case X86_INS_NOP:
	case X86_INS_ENDBR64:
	case X86_INS_CMP:
	case X86_INS_TEST:
	case X86_INS_BT:
		return true;
	case X86_INS_MOV:
	case X86_INS_MOVABS:
	case X86_INS_MOVZX:
	case X86_INS_MOVSX:
	case X86_INS_MOVSXD:
		translate_move(raw, &op[0], &op[1], insn);
		return true;
	case X86_INS_LEA:
		insn_add_effect(insn, op->size == 8 ? EFFECT_ASSIGN : EFFECT_COMPUTE, reg,
				memory_of(raw, &op[1]), 0);
		return true;
	case X86_INS_CDQE:
		insn_add_effect(insn, EFFECT_COMPUTE, RAX, operand_at(RAX, 0), 0);
		return true;
	case X86_INS_PUSH:
	case X86_INS_POP:
	case X86_INS_LEAVE:
		return translate_stack(raw, insn);
	case X86_INS_DIV:
	case X86_INS_IDIV:
		insn->divisor = reg;
		return false;
	case X86_INS_ADD:
	case X86_INS_SUB:
	case X86_INS_INC:
	case X86_INS_DEC:
	case X86_INS_AND:
	case X86_INS_OR:
	case X86_INS_XOR:
	case X86_INS_NOT:
	case X86_INS_NEG:
	case X86_INS_SHL:
	case X86_INS_SHR:
	case X86_INS_SAR:
	case X86_INS_ROL:
	case X86_INS_ROR:
	case X86_INS_IMUL:
		if (reg == REG_NONE || (raw->id == X86_INS_IMUL && x86->op_count == 1))
			return false;
		translate_arithmetic(raw, insn);
		return true;
	default:
		if (!in_group(raw, X86_GRP_CMOV) || reg == REG_NONE)
			return false;
		insn_add_effect(insn, op->size == 8 ? EFFECT_SELECT : EFFECT_COMPUTE, reg,
				operand_pair(reg, fetch(raw, &op[1], insn)), 0);
		return true;
	}
}

/* Capstone's lists of written registers have gaps, so the first operand always counts. */
static void translate_other(const struct decoder *decoder, const cs_insn *raw, struct insn *insn)
{
	const cs_x86 *x86 = &raw->detail->x86;
	const cs_x86_op *op = x86->operands;
	bool repeats = x86->prefix[0] == X86_PREFIX_REP || x86->prefix[0] == X86_PREFIX_REPNE;
	bool exchanges = raw->id == X86_INS_XCHG || raw->id == X86_INS_XADD;
	uint8_t read_count = 0;
	uint8_t written_count = 0;
	cs_regs read;
	cs_regs written;

	if (cs_regs_access(decoder->capstone, raw, read, &read_count, written, &written_count))
		insn->clobbers = UINT16_MAX;
	for (size_t i = 0; i < written_count; i++)
		insn->clobbers |= reg_bit(general(written[i]));
	for (size_t i = 0; i < x86->op_count && i < (exchanges ? 2 : 1); i++) {
		if (insn->divisor == REG_NONE)
			insn->clobbers |= reg_bit(reg_of(&op[i]));
		if (op[i].type == X86_OP_MEM)
			insn_add_effect(insn, EFFECT_STORE, REG_NONE, memory_of(raw, &op[i]),
					repeats ? 0 : op[i].size);
	}
	if (raw->id == X86_INS_CMPXCHG)
		insn->clobbers |= reg_bit(RAX);
	if (raw->id == X86_INS_MULX)
		insn->clobbers |= reg_bit(reg_of(&op[1]));
	if (in_group(raw, X86_GRP_INT))
		insn->clobbers |= reg_bit(RAX) | reg_bit(RCX) | reg_bit(R11);
}

/* Common in prologues, and unable to trap but through a memory operand. */
static bool is_simple(const cs_insn *raw)
{
	switch (raw->id) {
	case X86_INS_PXOR:
	case X86_INS_XORPS:
	case X86_INS_VPXOR:
	case X86_INS_VXORPS:
	case X86_INS_MOVD:
	case X86_INS_MOVQ:
	case X86_INS_MOVAPS:
	case X86_INS_MOVUPS:
	case X86_INS_MOVDQA:
	case X86_INS_MOVDQU:
	case X86_INS_PUNPCKLQDQ:
	case X86_INS_VZEROUPPER:
		return true;
	default:
		return strncmp(raw->mnemonic, "set", 3) == 0 && raw->detail->x86.op_count == 1;
	}
}

void x86_64_translate(const struct decoder *decoder, const cs_insn *raw, struct insn *insn)
{
	const cs_x86 *x86 = &raw->detail->x86;

	insn->probe = probe_kind(raw);
	insn->padding = raw->id == X86_INS_NOP;
	for (size_t i = 0; i < x86->op_count; i++)
		if (x86->operands[i].type == X86_OP_MEM && !is_thread_local(&x86->operands[i]) &&
		    raw->id != X86_INS_LEA && raw->id != X86_INS_NOP)
			insn_add_access(insn, memory_of(raw, &x86->operands[i]));
	if (translate_flow(raw, insn))
		return;
	insn->plain = translate_data(raw, insn);
	if (insn->plain)
		return;
	translate_other(decoder, raw, insn);
	insn->plain = is_simple(raw);
}
