/* Where a call ends: its returns, those of the functions it jumps to, and its escapes. */
#include <errno.h>

#include "lib/base/vec.h"
#include "lib/resolve/callee.h"
#include "lib/resolve/plan_sites.h"
#include "lib/resolve/values.h"

#define MAX_TAIL_DEPTH 6
#define MAX_TAIL_FUNCTIONS 64
#define EPILOGUE_MAX_INSNS 96 /* over all the ways to one return */

struct search {
	const struct exit_needs *needs;
	site_vec *sites;
	address_vec followed;
	size_t budget; /* functions that may still be read */
};

static bool has_address(const address_vec *addresses, uint64_t address)
{
	vec_for_each(known, addresses)
		if (*known == address)
			return true;
	return false;
}

static void add_site(site_vec *sites, struct site site)
{
	vec_for_each(known, sites)
		if (known->offset == site.offset && known->role == site.role)
			return;
	*vec_push(sites) = site;
}

static bool is_fatal(const struct body *body, uint32_t node)
{
	const struct insn *insn = &body->nodes.items[node].insn;

	return insn->flow == FLOW_CALL && callee_never_returns(body->decoder, insn);
}

/* It leaves alone all that the rules read, and cannot fault unless the result is a bad pointer. */
static bool only_tidies_up(const struct insn *insn, const struct cpu *cpu,
			   const struct exit_needs *needs)
{
	uint32_t results = reg_bit(cpu->result_regs[0]) |
			   (needs->reads_second_result ? reg_bit(cpu->result_regs[1]) : 0);

	for (size_t i = 0; i < insn->access_count; i++) {
		const struct operand *at = &insn->accesses[i];
		bool fills = needs->only_creates && at->base == cpu->result_regs[0];

		if (at->index != REG_NONE || !(at->base == cpu->sp || at->in_file || fills))
			return false;
	}
	return (insn->plain || insn_jumps(insn)) && (needs->only_creates || !insn_stores(insn)) &&
	       !(insn_writes(insn) & results);
}

/* Whether every way from `at` only tidies up and returns, or dies as the stack protector does. */
static bool return_is_certain(const struct body *body, const struct exit_needs *needs, uint32_t at)
{
	uint32_t ways[EPILOGUE_MAX_INSNS] = { at };
	size_t count = 1;

	/* Nothing is marked as seen, so a loop runs out of room. */
	for (size_t i = 0; i < count; i++) {
		const struct node *node = &body->nodes.items[ways[i]];

		if (node->insn.flow == FLOW_RETURN || (i && is_fatal(body, ways[i])))
			continue;
		if (node->jump != JUMP_SEEN || insn_is_indirect(&node->insn) ||
		    node->out_count != (node->insn.flow == FLOW_BRANCH ? 2 : 1) ||
		    count + node->out_count > ARRAY_SIZE(ways) ||
		    !only_tidies_up(&node->insn, body->decoder->cpu, needs))
			return false;
		for (size_t out = 0; out < node->out_count; out++)
			ways[count++] = body->edges_out.items[node->first_out + out].to;
	}
	return true;
}

/* Puts a site no dearer than `dearest` on every way to the return `last`, or adds nothing. */
static bool cover_return(struct search *search, const struct body *body, uint32_t last,
			 enum insn_probe dearest)
{
	const struct cpu *cpu = body->decoder->cpu;
	struct way {
		uint32_t node;
		int64_t delta;
	} ways[EPILOGUE_MAX_INSNS] = { { last, cpu->call_push_bytes } };
	size_t count = 1;

	for (size_t i = 0; i < count; i++) {
		const struct node *node = &body->nodes.items[ways[i].node];

		if (node->insn.probe <= dearest)
			continue;
		if (!node->in_count || ways[i].node == body->entry)
			return false;
		for (size_t in = 0; in < node->in_count; in++) {
			uint32_t from = body->edges_in.items[node->first_in + in].from;
			int64_t change;

			if (count == ARRAY_SIZE(ways) ||
			    !return_is_certain(body, search->needs, from) ||
			    !insn_stack_change(&body->nodes.items[from].insn, cpu, &change))
				return false;
			ways[count++] = (struct way){ from, ways[i].delta + change };
		}
	}
	for (size_t i = 0; i < count; i++)
		if (body->nodes.items[ways[i].node].insn.probe <= dearest)
			add_site(search->sites,
				 site_at(body, ways[i].node, SITE_EXIT, ways[i].delta));
	return true;
}

static bool all_ways_are_known(const struct body *body)
{
	vec_for_each(node, &body->nodes)
		if (node_hides_targets(node))
			return false;
	return true;
}

static int add_exits(struct search *search, const struct body *body, unsigned int depth);

/* Adds the exits of a tail-called function, or nothing. */
static bool follow(struct search *search, struct decoder *decoder, uint64_t address,
		   unsigned int depth)
{
	CLEANUP(body_free) struct body *body = NULL;
	size_t sites_before = search->sites->count;
	size_t followed_before = search->followed.count;

	if (has_address(&search->followed, address))
		return true;
	if (!address || depth == MAX_TAIL_DEPTH || !search->budget ||
	    has_address(search->needs->shared, address))
		return false;
	search->budget--;
	if (body_read(decoder, address, &body) == 0 && add_exits(search, body, depth + 1) == 0)
		return true;
	search->sites->count = sites_before;
	search->followed.count = followed_before;
	return false;
}

static int add_tail_jump(struct search *search, const struct body *body, uint32_t at,
			 unsigned int depth)
{
	const struct insn *insn = &body->nodes.items[at].insn;
	struct callee callee = callee_of(body->decoder, insn);
	bool followed = follow(search, body->decoder, callee.address, depth);

	/* Another file may define the same symbol, and then these exits are never reached. */
	if (followed && !callee.through_slot)
		return 0;
	if (insn->probe == PROBE_REFUSED)
		return -ENOTSUP;
	add_site(search->sites,
		 site_at(body, at, SITE_ESCAPE, body->decoder->cpu->call_push_bytes));
	return 0;
}

static int add_exits(struct search *search, const struct body *body, unsigned int depth)
{
	bool may_move = all_ways_are_known(body);

	if (body->irregular)
		return -ENOTSUP;
	*vec_push(&search->followed) = body->nodes.items[body->entry].insn.address;
	for (uint32_t at = 0; at < body->nodes.count; at++) {
		const struct node *node = &body->nodes.items[at];
		bool done = true;

		if (node->insn.flow == FLOW_RETURN)
			done = (may_move && cover_return(search, body, at, PROBE_EMULATED)) ||
			       ((may_move || node->insn.probe != PROBE_REFUSED) &&
				cover_return(search, body, at, PROBE_STEPPED));
		else if (node_may_leave(node))
			done = add_tail_jump(search, body, at, depth) == 0;
		if (!done || search->sites->count > PLAN_MAX_EXITS)
			return -ENOTSUP;
	}
	return 0;
}

int sites_for_exits(const struct body *body, const struct exit_needs *needs, site_vec *sites)
{
	struct search search = { .needs = needs, .sites = sites, .budget = MAX_TAIL_FUNCTIONS };
	int rc = add_exits(&search, body, 0);

	vec_free(&search.followed);
	return rc;
}

/* False if the value is no constant. The address of an exported table comes from the GOT. */
static bool constant_of(const struct body *body, struct values *values, struct value value,
			uint64_t *constant)
{
	const struct effect *effect = &body->nodes.items[value.node].insn.effects[value.step];
	const char *symbol = NULL;
	uint64_t target = 0;
	struct state state;

	if (value.kind == VALUE_EFFECT && effect->kind == EFFECT_LOAD &&
	    effect->operand.index == REG_NONE) {
		values_at(values, value.node, value.step, &state);

		struct value slot = state_operand(&state, &effect->operand);

		if (slot.kind == VALUE_ADDRESS)
			elf_file_pointer(body->decoder->file, (uint64_t)slot.offset, &target,
					 &symbol);
	}
	*constant = target + (uint64_t)value.offset;
	return value.kind == VALUE_NUMBER || value.kind == VALUE_ADDRESS || (symbol && target);
}

int constant_result(const struct body *body, uint64_t *address)
{
	CLEANUP(values_free) struct values *values = NULL;
	value_vec results = { 0 };
	uint64_t found = 0;
	bool single = !body->irregular && values_solve(body, &values) == 0 &&
		      values_of_result(body, values, &results);

	vec_for_each(node, &body->nodes)
		single &= !node_may_leave(node);
	vec_for_each(result, &results) {
		uint64_t constant;

		single &= constant_of(body, values, *result, &constant) &&
			  (!constant || !found || constant == found);
		found |= constant;
	}
	vec_free(&results);
	if (!single || !found)
		return -ENOENT;
	*address = found;
	return 0;
}
