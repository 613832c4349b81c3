#include "lib/resolve/insn.h"

#include <capstone/capstone.h>
#include <endian.h>
#include <errno.h>
#include <string.h>

int decoder_open(struct elf_file *file, struct decoder **decoder)
{
	enum cpu_kind kind = elf_file_cpu(file);
	csh capstone = 0;
	cs_err failure = kind == CPU_X86_64 ? cs_open(CS_ARCH_X86, CS_MODE_64, &capstone)
					    : cs_open(CS_ARCH_ARM64, CS_MODE_ARM, &capstone);

	if (failure)
		return -ENOTSUP;
	cs_option(capstone, CS_OPT_DETAIL, CS_OPT_ON);

	cs_insn *scratch = cs_malloc(capstone);

	if (!scratch)
		abort();
	*decoder = xnew(struct decoder);
	**decoder = (struct decoder){ file, cpu_describe(kind), capstone, scratch };
	return 0;
}

void decoder_close(struct decoder *decoder)
{
	cs_free(decoder->scratch, 1);
	cs_close(&decoder->capstone);
	free(decoder);
}

static bool disassemble(struct decoder *decoder, uint64_t address)
{
	size_t size = 0;
	const uint8_t *bytes = elf_file_bytes(decoder->file, address, &size);

	return bytes &&
	       cs_disasm_iter(decoder->capstone, &bytes, &size, &address, decoder->scratch);
}

static int read_unknown_arm64(struct decoder *decoder, struct insn *insn)
{
	size_t size = 0;
	const uint8_t *bytes = elf_file_bytes(decoder->file, insn->address, &size);
	uint32_t word;

	if (!bytes || size < sizeof(word))
		return -EILSEQ;
	memcpy(&word, bytes, sizeof(word));
	insn->size = sizeof(word);
	return arm64_translate_unknown(le32toh(word), insn);
}

int decoder_read(struct decoder *decoder, uint64_t address, struct insn *insn)
{
	bool is_x86 = elf_file_cpu(decoder->file) == CPU_X86_64;

	*insn = (struct insn){
		.address = address,
		.probe = PROBE_STEPPED,
		.target_reg = REG_NONE,
		.divisor = REG_NONE,
	};
	if (!is_x86 && address % 4)
		return -EILSEQ;
	if (!disassemble(decoder, address))
		return is_x86 ? -EILSEQ : read_unknown_arm64(decoder, insn);
	insn->size = (uint8_t)decoder->scratch->size;
	if (is_x86)
		x86_64_translate(decoder, decoder->scratch, insn);
	else
		arm64_translate(decoder->scratch, insn);
	return 0;
}

char *decoder_text(struct decoder *decoder, uint64_t address)
{
	const cs_insn *raw = decoder->scratch;

	if (!disassemble(decoder, address))
		return NULL;
	return xasprintf("%s%s%s", raw->mnemonic, raw->op_str[0] ? " " : "", raw->op_str);
}

uint32_t insn_writes(const struct insn *insn)
{
	uint32_t written = insn->clobbers;

	for (size_t i = 0; i < insn->effect_count; i++)
		if (insn->effects[i].kind != EFFECT_STORE)
			written |= reg_bit(insn->effects[i].reg);
	return written;
}

bool insn_stores(const struct insn *insn)
{
	for (size_t i = 0; i < insn->effect_count; i++)
		if (insn->effects[i].kind == EFFECT_STORE)
			return true;
	return false;
}

const struct effect *insn_effect_on(const struct insn *insn, uint8_t reg)
{
	for (size_t i = insn->effect_count; i-- > 0;)
		if (insn->effects[i].kind != EFFECT_STORE && insn->effects[i].reg == reg)
			return &insn->effects[i];
	return NULL;
}

bool insn_stack_change(const struct insn *insn, const struct cpu *cpu, int64_t *change)
{
	const struct effect *effect = insn_effect_on(insn, cpu->sp);

	if (insn->clobbers & reg_bit(cpu->sp))
		return false;
	if (effect && (effect->kind != EFFECT_ASSIGN || effect->operand.base != cpu->sp ||
		       effect->operand.index != REG_NONE))
		return false;
	*change = effect ? effect->operand.offset : 0;
	return true;
}

void insn_add_effect(struct insn *insn, enum effect_kind kind, uint8_t reg, struct operand operand,
		     uint8_t size)
{
	if (reg == REG_NONE && kind != EFFECT_STORE)
		return;
	if (insn->effect_count == INSN_MAX_EFFECTS)
		abort();
	insn->effects[insn->effect_count++] = (struct effect){ operand, kind, reg, size };
}

void insn_add_access(struct insn *insn, struct operand operand)
{
	if (insn->access_count < ARRAY_SIZE(insn->accesses))
		insn->accesses[insn->access_count++] = operand;
}
