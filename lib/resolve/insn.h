/*
 * One instruction in a form that no longer depends on the processor, so that placement and data
 * flow are written once. Capstone decodes; x86_64.c and arm64.c say what the result means.
 * Registers have their DWARF numbers. What is not understood is described as destroying more.
 */
#pragma once

#include "lib/resolve/elf_file.h"

#define REG_TEMP CPU_MAX_REGS /* holds a memory operand while one instruction runs */
#define REG_NONE 0xff
#define INSN_MAX_EFFECTS 3

/* base + index * scale + offset */
struct operand {
	int64_t offset;
	uint8_t base;
	uint8_t index;
	bool scaled;  /* so the index is no pointer */
	bool in_file; /* the offset is an address in the file, not a plain number */
};

enum effect_kind {
	EFFECT_ASSIGN,	/* reg = operand */
	EFFECT_ADJUST,	/* reg = a pointer near the operand's base: aligned, untagged or lowered */
	EFFECT_COMPUTE, /* reg = a number that depends on the operand's registers */
	EFFECT_SELECT,	/* reg = the operand's base or its index */
	EFFECT_LOAD,	/* reg = `size` bytes at the operand */
	EFFECT_STORE,	/* `size` bytes (0: any number) at the operand = reg, or anything */
};

struct effect {
	struct operand operand;
	uint8_t kind;
	uint8_t reg;
	uint8_t size;
};

enum insn_flow {
	FLOW_NEXT,
	FLOW_CALL,
	FLOW_JUMP,
	FLOW_BRANCH, /* to the target, or to the next instruction */
	FLOW_RETURN,
	FLOW_STOP, /* a deliberate trap */
};

/* What Linux does with a uprobe here, in every version from 5.15 on. Cheapest first. */
enum insn_probe {
	PROBE_EMULATED,
	PROBE_STEPPED,
	PROBE_REFUSED,
};

struct insn {
	uint64_t address;
	uint64_t target; /* of a direct call, jump or branch */
	uint8_t size;
	uint8_t flow;
	uint8_t probe;
	uint8_t target_reg; /* of an indirect one, after the effects */
	uint8_t divisor;
	bool plain;    /* it does nothing beyond what is described here, and sets flags at most */
	bool padding;  /* a no-op of the kind that fills the space between blocks */
	bool reserves; /* a trap before the store that follows would make that fail for ever */
	uint8_t access_count;
	uint8_t effect_count;
	uint32_t clobbers;	    /* bit N: after the effects, register N is unknown */
	struct operand accesses[2]; /* memory it names; not a push's, nor thread-local memory */
	struct effect effects[INSN_MAX_EFFECTS]; /* in order */
};

struct cs_insn;

/* Decodes one file, which must outlive it. */
struct decoder {
	struct elf_file *file;
	const struct cpu *cpu;
	size_t capstone;
	struct cs_insn *scratch;
};

int decoder_open(struct elf_file *file, struct decoder **decoder);
void decoder_close(struct decoder *decoder);
DEFINE_CLEANUP(struct decoder *, decoder_close)

/* -EILSEQ if Capstone does not know the instruction and its length cannot be told either. */
int decoder_read(struct decoder *decoder, uint64_t address, struct insn *insn);

/* The caller frees it; NULL if it does not decode. */
char *decoder_text(struct decoder *decoder, uint64_t address);

/* Bit N: the instruction may change register N. A callee's changes are not counted. */
uint32_t insn_writes(const struct insn *insn);
bool insn_stores(const struct insn *insn);

/* The last effect that sets `reg`, or NULL. */
const struct effect *insn_effect_on(const struct insn *insn, uint8_t reg);

/* False if it changes the stack pointer by other than a constant. */
bool insn_stack_change(const struct insn *insn, const struct cpu *cpu, int64_t *change);

static inline uint64_t insn_end(const struct insn *insn)
{
	return insn->address + insn->size;
}

static inline bool insn_is_indirect(const struct insn *insn)
{
	return insn->target_reg != REG_NONE;
}

static inline bool insn_jumps(const struct insn *insn)
{
	return insn->flow == FLOW_JUMP || insn->flow == FLOW_BRANCH;
}

static inline bool insn_continues(const struct insn *insn)
{
	return insn->flow == FLOW_NEXT || insn->flow == FLOW_CALL || insn->flow == FLOW_BRANCH;
}

static inline uint32_t reg_bit(uint8_t reg)
{
	return reg < CPU_MAX_REGS ? UINT32_C(1) << reg : 0;
}

/* For x86_64.c and arm64.c. */

static inline struct operand operand_at(uint8_t base, int64_t offset)
{
	return (struct operand){ .base = base, .index = REG_NONE, .offset = offset };
}

static inline struct operand operand_pair(uint8_t base, uint8_t index)
{
	return (struct operand){ .base = base, .index = index };
}

void insn_add_effect(struct insn *insn, enum effect_kind kind, uint8_t reg, struct operand operand,
		     uint8_t size);
void insn_add_access(struct insn *insn, struct operand operand);

void x86_64_translate(const struct decoder *decoder, const struct cs_insn *raw, struct insn *insn);
void arm64_translate(const struct cs_insn *raw, struct insn *insn);
int arm64_translate_unknown(uint32_t word, struct insn *insn);
