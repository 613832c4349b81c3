#include "lib/resolve/plan.h"

#include <endian.h>
#include <errno.h>

#include "lib/base/vec.h"
#include "lib/resolve/body_cache.h"
#include "lib/resolve/callee.h"
#include "lib/resolve/plan_sites.h"

/* Standard functions that a whole program calls all the time, should the file itself hold them. */
static const char *const shared_names[] = {
	"malloc",
	"calloc",
	"realloc",
	"aligned_alloc",
	"posix_memalign",
	"free",
	"strdup",
	"_Znwm",
	"_Znam",
	"_ZdlPv",
	"_ZdlPvm",
	"_ZdaPv",
	"pthread_mutex_unlock",
};

struct planner {
	struct decoder *decoder;
	const struct pack *pack;
	struct plan *plan;
	size_t first_placement; /* earlier ones belong to the caller */
	address_vec shared;
};

static void add_placement(struct planner *planner, uint32_t function, enum placement_status status,
			  uint64_t offset, const site_vec *sites)
{
	struct plan *plan = planner->plan;

	*vec_push(&plan->placements) = (struct placement){
		.function = function,
		.status = status,
		.offset = offset,
		.first_site = (uint32_t)plan->sites.count,
		.site_count = sites ? (uint32_t)sites->count : 0,
	};
	for (size_t i = 0; sites && i < sites->count; i++)
		memcpy(vec_push(&plan->sites), &sites->items[i], sizeof(struct site));
}

static void note_expr(const struct expr *expr, struct exit_needs *needs)
{
	needs->only_creates &= !expr->loads;
	vec_for_each(step, &expr->code)
		needs->reads_second_result |= step->op == EXPR_RET && step->imm;
}

static struct exit_needs needs_of(const struct planner *planner, uint32_t function)
{
	struct exit_needs needs = { .shared = &planner->shared, .only_creates = true };

	vec_for_each(rule, &planner->pack->rules) {
		const struct expr *exprs[] = { &rule->when,  &rule->pointer, &rule->parent,
					       &rule->queue, &rule->size,    &rule->failed,
					       &rule->first, &rule->count };

		if (rule->function != function || !rule->at_return)
			continue;
		needs.only_creates &=
			rule->probe.kind == EVENT_CREATE && rule->repeat == REPEAT_NONE;
		for (size_t i = 0; i < ARRAY_SIZE(exprs); i++)
			note_expr(exprs[i], &needs);
		for (size_t i = 0; i < PROBE_MAX_FIELDS; i++)
			note_expr(&rule->fields[i], &needs);
	}
	return needs;
}

static void add_exits(const struct planner *planner, uint32_t function, const struct body *body,
		      site_vec *sites)
{
	const address_vec none = { 0 };
	struct exit_needs needs = needs_of(planner, function);
	site_vec exits = { 0 };

	/* Whoever probes the allocator has chosen to pay for all of it. */
	vec_for_each(address, &planner->shared)
		if (*address == body->nodes.items[body->entry].insn.address)
			needs.shared = &none;
	if (sites_for_exits(body, &needs, &exits)) {
		/* Whatever the function does, its callers' landings will see the result. */
		exits.count = 0;
		*vec_push(&exits) = sites->items[0];
		exits.items[0].role = SITE_ESCAPE;
	}
	vec_for_each(site, &exits)
		*vec_push(sites) = *site;
	vec_free(&exits);
}

static enum placement_status find_sites(const struct planner *planner, uint32_t index,
					uint64_t address, site_vec *sites)
{
	const struct pack_function *function = &planner->pack->functions.items[index];
	CLEANUP(body_free) struct body *body = NULL;

	if (body_read(planner->decoder, address, &body) ||
	    site_for_entry(body, function->args, vec_push(sites)))
		return NOT_PROBEABLE;
	if (function->needs_return)
		add_exits(planner, index, body, sites);
	vec_for_each(site, sites)
		if (elf_file_offset_of(planner->decoder->file, site->offset, &site->offset))
			return NOT_PROBEABLE;
	return function->needs_return && sites->count == 1 ? PLACED_ENTRY_ONLY : PLACED;
}

static bool has_placement(const struct planner *planner, uint32_t function, const uint64_t *offset)
{
	for (size_t i = planner->first_placement; i < planner->plan->placements.count; i++) {
		const struct placement *placement = &planner->plan->placements.items[i];

		if (placement->function == function && (!offset || placement->offset == *offset))
			return true;
	}
	return false;
}

static void place(struct planner *planner, uint32_t function, uint64_t address)
{
	site_vec sites = { 0 };
	uint64_t offset;

	if (elf_file_offset_of(planner->decoder->file, address, &offset) ||
	    has_placement(planner, function, &offset))
		return;

	enum placement_status status = find_sites(planner, function, address, &sites);

	add_placement(planner, function, status, offset, status == NOT_PROBEABLE ? NULL : &sites);
	vec_free(&sites);
}

/* For an address that came from data, not from a symbol. */
static void place_if_function(struct planner *planner, uint32_t function, uint64_t address)
{
	struct callee callee = callee_at(planner->decoder, address);

	if (function_starts_at(planner->decoder, address) && !callee.address)
		place(planner, function, address);
	else if (callee.address && function_starts_at(planner->decoder, callee.address))
		place(planner, function, callee.address);
}

static void place_by_symbol(struct planner *planner, uint32_t index, const symbol_vec *symbols)
{
	const struct pack_function *function = &planner->pack->functions.items[index];

	vec_for_each(symbol, symbols) {
		const char *name = NULL;
		uint64_t target = 0;

		if (function->source == FOUND_BY_SYMBOL) {
			if (symbol->is_function && !symbol->is_indirect)
				place(planner, index, symbol->address);
		} else if (elf_file_pointer(planner->decoder->file,
					    symbol->address + function->table_offset, &target,
					    &name) == 0) {
			place_if_function(planner, index, target);
		}
	}
	if (!has_placement(planner, index, NULL))
		add_placement(planner, index, symbols->count ? NOT_A_FUNCTION : NOT_FOUND, 0, NULL);
}

/* One pass over the symbols serves the pack's names and ours. */
static void place_named(struct planner *planner, const char *base_name)
{
	const struct pack *pack = planner->pack;
	size_t room = ARRAY_SIZE(shared_names) + pack->functions.count;
	CLEANUP(free) const char **names = xcalloc(room, sizeof(*names));
	CLEANUP(free) uint32_t *functions = xcalloc(room, sizeof(*functions));
	CLEANUP(free) symbol_vec *found = xcalloc(room, sizeof(*found));
	size_t count = ARRAY_SIZE(shared_names);

	memcpy((void *)names, (const void *)shared_names, sizeof(shared_names));
	for (uint32_t i = 0; base_name && i < pack->functions.count; i++) {
		const struct pack_function *function = &pack->functions.items[i];

		if (function->source == FOUND_BY_RULE ||
		    !pack_function_in(pack, function, base_name))
			continue;
		functions[count] = i;
		names[count++] =
			function->source == FOUND_IN_TABLE ? function->table : function->name;
	}
	elf_file_find_symbols(planner->decoder->file, names, count, found);
	for (size_t i = 0; i < count; i++) {
		if (i >= ARRAY_SIZE(shared_names))
			place_by_symbol(planner, functions[i], &found[i]);
		else
			vec_for_each(symbol, &found[i])
				*vec_push(&planner->shared) = symbol->address;
		vec_free(&found[i]);
	}
}

static int load_from_file(void *file, uint64_t address, unsigned int size, uint64_t *value)
{
	const char *symbol = NULL;
	uint64_t raw = 0;
	size_t left = 0;

	if (size == 8 && elf_file_pointer(file, address, value, &symbol) == 0 && *value)
		return 0;

	const uint8_t *bytes = elf_file_bytes(file, address, &left);

	if (!bytes || left < size || symbol)
		return -EFAULT;
	memcpy(&raw, bytes, size);
	*value = le64toh(raw);
	return 0;
}

static bool returns_table(struct planner *planner, uint64_t offset, uint64_t *table)
{
	CLEANUP(body_free) struct body *body = NULL;
	uint64_t address;

	return elf_file_address_of(planner->decoder->file, offset, &address) == 0 &&
	       body_read(planner->decoder, address, &body) == 0 &&
	       constant_result(body, table) == 0;
}

/* Runs the rules of one placed function that learn others from its result alone. */
static void place_from_table(struct planner *planner, struct placement from)
{
	struct expr_inputs inputs = { .load = load_from_file, .context = planner->decoder->file };

	vec_for_each(rule, &planner->pack->rules) {
		uint64_t holds = 1;
		uint64_t address;

		if (rule->function != from.function || rule->learns == NO_INDEX ||
		    !rule->pointer.uses_ret || rule->pointer.args || rule->when.args ||
		    rule->repeat != REPEAT_NONE)
			continue;
		if (!inputs.ret[0] && !returns_table(planner, from.offset, &inputs.ret[0]))
			return;
		if (expr_present(&rule->when) && expr_evaluate(&rule->when, &inputs, &holds))
			continue;
		if (holds && expr_evaluate(&rule->pointer, &inputs, &address) == 0)
			place_if_function(planner, rule->learns, address);
	}
}

void plan_pack(struct elf_file *file, const char *base_name, const struct pack *pack,
	       struct plan *plan)
{
	CLEANUP(decoder_close) struct decoder *decoder = NULL;

	if (decoder_open(file, &decoder))
		return;

	struct planner planner = { decoder, pack, plan, plan->placements.count, { 0 } };

	place_named(&planner, base_name);
	/* The list grows as it is walked, so tables found through tables are followed too. */
	for (size_t i = planner.first_placement; i < plan->placements.count; i++)
		if (plan->placements.items[i].site_count)
			place_from_table(&planner, plan->placements.items[i]);
	for (uint32_t i = 0; i < pack->functions.count; i++) {
		const struct pack_function *function = &pack->functions.items[i];

		if (function->source == FOUND_BY_RULE && !has_placement(&planner, i, NULL) &&
		    pack_function_in(pack, function, base_name))
			add_placement(&planner, i, LEARNED_AT_RUN_TIME, 0, NULL);
	}
	vec_free(&planner.shared);
}

void plan_learned(struct elf_file *file, const struct pack *pack, uint32_t function,
		  uint64_t offset, struct plan *plan)
{
	CLEANUP(decoder_close) struct decoder *decoder = NULL;
	struct planner planner = { NULL, pack, plan, plan->placements.count, { 0 } };
	uint64_t address;

	if (function < pack->functions.count && elf_file_address_of(file, offset, &address) == 0 &&
	    decoder_open(file, &decoder) == 0) {
		planner.decoder = decoder;
		if (pack->functions.items[function].needs_return)
			place_named(&planner, NULL);
		place_if_function(&planner, function, address);
	}
	if (!has_placement(&planner, function, NULL))
		add_placement(&planner, function, NOT_A_FUNCTION, offset, NULL);
	vec_free(&planner.shared);
}

int plan_landing(struct elf_file *file, uint64_t return_offset, struct site *site)
{
	const struct body *body;
	struct site landing;
	uint64_t address;

	if (elf_file_address_of(file, return_offset, &address) ||
	    body_cache_get(file, address - 1, &body, NULL))
		return -ENOENT;

	uint32_t call = body_find_call(body, address);
	int rc = call == BODY_NOWHERE ? -EINVAL : site_for_landing(body, call, &landing);

	if (rc)
		return rc;
	landing.offset = return_offset + landing.slide;
	*site = landing;
	return 0;
}

void plan_free(struct plan *plan)
{
	vec_free(&plan->placements);
	vec_free(&plan->sites);
}

const char *placement_status_text(enum placement_status status)
{
	static const char *const texts[PLACEMENT_STATUS_COUNT] = {
		[PLACED] = "placed",
		[PLACED_ENTRY_ONLY] = "it has no exit at which to read a result",
		[NOT_FOUND] = "no such symbol",
		[NOT_A_FUNCTION] = "not a function, or one chosen at load time",
		[NOT_PROBEABLE] = "the kernel cannot probe its first instructions",
		[LEARNED_AT_RUN_TIME] = "its address is learned at run time",
	};

	return status < PLACEMENT_STATUS_COUNT ? texts[status] : "unknown";
}
