#include "lib/report/reach.h"

#include "lib/base/vec.h"
#include "lib/resolve/symbol_name.h"

static enum reach better(enum reach a, enum reach b)
{
	return a > b ? a : b;
}

bool reach_names(const char *symbol, const struct place *place)
{
	if (!symbol || !place->function)
		return false;

	CLEANUP(free) char *shown = symbol_is_mangled(symbol) ? symbol_display_name(symbol) : NULL;
	const char *name = shown ? shown : symbol;
	size_t length = strlen(place->function);

	return strncmp(name, place->function, length) == 0 && strchr("@(.", name[length]);
}

static bool is_at(struct code_map *map, uint32_t module, uint64_t address, const struct place *to)
{
	return address && code_map_file(map, module)->bias + address == to->site.start;
}

/* The C library's functions have aliases, variants for each processor, and inner functions. */
static enum reach reach_from_import(struct code_map *map, const char *symbol,
				    const struct place *to)
{
	enum reach reach = REACH_NEVER;

	if (reach_names(symbol, to))
		return REACH_SAME;
	if (!to->site.runtime)
		return REACH_NEVER;
	vec_for_each(found, code_map_find(map, to->site.module, symbol))
		if (found->is_indirect || is_at(map, to->site.module, found->address, to))
			reach = REACH_SAME;
	return better(reach, REACH_MAYBE);
}

static enum reach reach_by_jumps(struct code_map *map, uint32_t module, uint64_t function,
				 const struct place *to)
{
	const code_target_vec *targets = code_map_tail_targets(map, module, function);
	enum reach reach = REACH_NEVER;

	if (!targets)
		return REACH_MAYBE;
	vec_for_each(target, targets) {
		enum reach one = REACH_MAYBE;

		if (target->address)
			one = is_at(map, module, target->address, to) ||
					      reach_names(target->symbol, to)
				      ? REACH_BY_JUMP
				      : REACH_NEVER;
		else if (target->symbol)
			one = reach_from_import(map, target->symbol, to);
		reach = better(reach, one == REACH_SAME ? REACH_BY_JUMP : one);
	}

	return reach;
}

enum reach reach_from(struct code_map *map, uint32_t module, struct code_target target,
		      const struct place *to)
{
	enum reach reach = REACH_NEVER;

	if (reach_names(target.symbol, to) || is_at(map, module, target.address, to))
		return REACH_SAME;
	if (!to->site.start || (!target.address && !target.symbol))
		return REACH_MAYBE;
	if (target.address)
		return reach_by_jumps(map, module, target.address, to);
	if (reach_from_import(map, target.symbol, to) == REACH_SAME)
		return REACH_SAME;

	module = code_map_find_module(map, to->site.module, target.symbol);
	if (module == NO_INDEX)
		return REACH_MAYBE;
	vec_for_each(found, code_map_find(map, module, target.symbol))
		reach = better(reach, is_at(map, module, found->address, to)
					      ? REACH_SAME
					      : reach_by_jumps(map, module, found->address, to));
	return reach;
}

bool reach_call_target(struct code_map *map, const struct evidence_frame *caller,
		       struct code_target *target)
{
	const struct mapped_file *mapped = code_map_file(map, caller->site.module);
	const struct code_target *found =
		mapped && !caller->frame.interrupted
			? code_map_call_target(map, caller->site.module,
					       caller->frame.pc - mapped->bias)
			: NULL;

	if (!found || (!found->address && !found->symbol))
		return false;
	*target = *found;
	return true;
}
