/* Sliding forward, from a function's start or a return address, to an emulated instruction. */
#include <errno.h>

#include "lib/base/vec.h"
#include "lib/resolve/callee.h"
#include "lib/resolve/plan_sites.h"

#define SLIDE_MAX_INSNS 32
#define SLIDE_MAX_DEPTH (1 << 20)
#define HOLE_MAX_BYTES (64 << 10)
#define HOLDS_NOTHING 0xff

struct site site_at(const struct body *body, uint32_t node, enum site_role role,
		    int64_t return_sp_delta)
{
	const struct insn *insn = &body->nodes.items[node].insn;
	struct site site;

	/* Padding too, as plans cross a process boundary. */
	memset(&site, 0, sizeof(site));
	site.offset = insn->address;
	site.role = role;
	site.emulated = insn->probe == PROBE_EMULATED;
	site.return_sp_delta = (int32_t)return_sp_delta;
	memcpy(site.arg_regs, body->decoder->cpu->arg_regs, sizeof(site.arg_regs));
	return site;
}

/* What a straight run of instructions has done so far. */
struct slide {
	const struct cpu *cpu;
	uint8_t holds[REG_TEMP + 1]; /* whose first value each register has */
	int64_t depth;		     /* how far the stack pointer has gone down */
	uint32_t in_file;	     /* bit N: register N holds an address in the file */
};

static struct slide slide_start(const struct cpu *cpu)
{
	struct slide slide = { .cpu = cpu };

	for (size_t reg = 0; reg < ARRAY_SIZE(slide.holds); reg++)
		slide.holds[reg] = (uint8_t)reg;
	return slide;
}

static bool slide_past(struct slide *slide, const struct insn *insn)
{
	int64_t change;

	if (insn->flow != FLOW_NEXT || insn->reserves ||
	    !insn_stack_change(insn, slide->cpu, &change) ||
	    llabs(slide->depth - change) > SLIDE_MAX_DEPTH)
		return false;
	slide->depth -= change;
	slide->in_file &= ~insn_writes(insn);
	for (size_t i = 0; i < insn->effect_count; i++) {
		const struct effect *effect = &insn->effects[i];
		const struct operand *from = &effect->operand;
		bool assigns = effect->kind == EFFECT_ASSIGN && from->index == REG_NONE;
		bool copies = assigns && from->base != REG_NONE && !from->offset;

		if (effect->kind != EFFECT_STORE)
			slide->holds[effect->reg] =
				copies ? slide->holds[from->base] : HOLDS_NOTHING;
		if (assigns && from->in_file)
			slide->in_file |= reg_bit(effect->reg);
	}
	for (uint8_t reg = 0; reg < CPU_MAX_REGS; reg++)
		if (insn->clobbers & reg_bit(reg))
			slide->holds[reg] = HOLDS_NOTHING;
	return true;
}

/* It cannot fault on a caller's pointer, and stores only below where the stack pointer began. */
static bool is_harmless(const struct slide *slide, const struct insn *insn)
{
	for (size_t i = 0; i < insn->access_count; i++) {
		const struct operand *at = &insn->accesses[i];

		if (at->index != REG_NONE || !(at->in_file || at->base == slide->cpu->sp ||
					       (slide->in_file & reg_bit(at->base))))
			return false;
	}
	for (size_t i = 0; i < insn->effect_count; i++) {
		const struct effect *effect = &insn->effects[i];

		if (effect->kind == EFFECT_STORE &&
		    (effect->operand.base != slide->cpu->sp || !effect->size ||
		     effect->operand.offset + effect->size > slide->depth))
			return false;
	}
	return insn->plain;
}

static bool find_arguments(const struct slide *slide, uint32_t args, struct site *site)
{
	const struct cpu *cpu = slide->cpu;

	if (!cpu->call_push_bytes && slide->holds[cpu->return_column] != cpu->return_column)
		return false;
	for (size_t i = 0; i < cpu->arg_reg_count; i++) {
		const uint8_t *holder = memchr(slide->holds, cpu->arg_regs[i], cpu->reg_count);

		if (slide->holds[cpu->arg_regs[i]] == cpu->arg_regs[i])
			continue;
		if (holder)
			site->arg_regs[i] = (uint8_t)(holder - slide->holds);
		else if (args >> i & 1)
			return false;
	}
	return true;
}

/* Boundaries in a hole are unknown, so every byte of it is tried as the start of a jump. */
static bool hole_may_jump_into(const struct body *body, uint64_t after, uint64_t last)
{
	size_t tried = 0;
	struct insn insn;

	vec_for_each(hole, &body->holes) {
		for (uint64_t at = hole->start; at < hole->end; at++) {
			if (++tried > HOLE_MAX_BYTES)
				return true;
			if (decoder_read(body->decoder, at, &insn) == 0 && insn_jumps(&insn) &&
			    insn.target > after && insn.target <= last)
				return true;
		}
	}
	return false;
}

/* A jump with unknown targets goes only where the stack is as deep as it is at the jump. */
static bool table_may_jump_into(const struct body *body, uint32_t site, int64_t depth)
{
	const struct insn *insn = &body->nodes.items[site].insn;
	bool frame_to_come = !depth || insn_effect_on(insn, body->decoder->cpu->sp);

	vec_for_each(node, &body->nodes) {
		if (!node_hides_targets(node))
			continue;
		if (!frame_to_come ||
		    frame_state_at(body->decoder, node->insn.address) != FRAME_BUILT)
			return true;
	}
	return false;
}

static uint32_t next_unless_joined(const struct body *body, uint32_t node)
{
	uint32_t next = body_next(body, node);

	return next != BODY_NOWHERE && body->nodes.items[next].in_count == 1 ? next : BODY_NOWHERE;
}

int site_for_entry(const struct body *body, uint32_t args, struct site *site)
{
	uint64_t start = body->nodes.items[body->entry].insn.address;
	struct slide slide = slide_start(body->decoder->cpu);
	enum insn_probe best = PROBE_REFUSED;
	uint32_t at = body->entry;

	for (size_t i = 0; i < SLIDE_MAX_INSNS && at != BODY_NOWHERE; i++) {
		const struct insn *insn = &body->nodes.items[at].insn;
		struct site here =
			site_at(body, at, SITE_ENTRY, slide.depth + slide.cpu->call_push_bytes);

		if (!find_arguments(&slide, args, &here))
			break;
		if (insn->probe < best) {
			if (i && (hole_may_jump_into(body, start, insn->address) ||
				  table_may_jump_into(body, at, slide.depth)))
				break;
			best = insn->probe;
			*site = here;
		}
		/* `lock add` is all there is to some functions: a late probe beats none. */
		if (best == PROBE_EMULATED ||
		    (best != PROBE_REFUSED && !is_harmless(&slide, insn)) ||
		    !slide_past(&slide, insn))
			break;
		at = next_unless_joined(body, at);
	}
	return best == PROBE_REFUSED ? -ENOTSUP : 0;
}

int site_for_landing(const struct body *body, uint32_t call, struct site *site)
{
	const struct cpu *cpu = body->decoder->cpu;
	uint32_t results = reg_bit(cpu->result_regs[0]) | reg_bit(cpu->result_regs[1]);
	uint64_t start = insn_end(&body->nodes.items[call].insn);
	struct slide slide = slide_start(cpu);
	enum insn_probe best = PROBE_REFUSED;
	uint32_t at = body_next(body, call);

	for (size_t i = 0; i < SLIDE_MAX_INSNS && at != BODY_NOWHERE; i++) {
		const struct insn *insn = &body->nodes.items[at].insn;

		if (insn->probe < best) {
			best = insn->probe;
			*site = site_at(body, at, SITE_LANDING, slide.depth);
			site->slide = (uint32_t)(insn->address - start);
		}
		/* Rules read results from memory too, so no store may be passed. */
		bool disturbs = insn_stores(insn) || !is_harmless(&slide, insn);

		if (best == PROBE_EMULATED || (insn_writes(insn) & results) ||
		    (best != PROBE_REFUSED && disturbs) || !slide_past(&slide, insn))
			break;
		at = next_unless_joined(body, at);
	}
	return best == PROBE_REFUSED ? -ENOTSUP : 0;
}
