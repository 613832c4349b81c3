#include "lib/resolve/dwarf_scopes.h"

#include <dwarf.h>

#include "lib/resolve/symbol_name.h"

/* Ranges overlap only where a linker merged copies of a function, and then they start together. */
#define OVERLAP_MAX 16

struct range {
	uint64_t start, end;
	size_t owner;
};

struct range_map {
	VEC(struct range) ranges;
	VEC(Dwarf_Die) owners;
};

struct dwarf_index {
	struct range_map units;
	struct range_map **functions; /* for each unit; NULL until it is needed */
};

static void range_map_add(struct range_map *map, Dwarf_Die *die)
{
	size_t before = map->ranges.count;
	Dwarf_Addr base;
	Dwarf_Addr start;
	Dwarf_Addr end;

	/* Code that the linker dropped is left at address 0 or 1. */
	for (ptrdiff_t at = 0; (at = dwarf_ranges(die, at, &base, &start, &end)) > 0;)
		if (start > 1 && start < end)
			*vec_push(&map->ranges) = (struct range){ start, end, map->owners.count };
	if (map->ranges.count > before)
		*vec_push(&map->owners) = *die;
}

/* The search goes backwards, and of several copies the linker keeps the first. */
static int by_start(const void *left, const void *right)
{
	const struct range *a = left;
	const struct range *b = right;

	if (a->start != b->start)
		return a->start < b->start ? -1 : 1;
	return (a->owner < b->owner) - (a->owner > b->owner);
}

static const struct range *range_map_find(const struct range_map *map, uint64_t address)
{
	size_t low = 0;

	for (size_t high = map->ranges.count; low < high;) {
		size_t middle = low + (high - low) / 2;

		if (map->ranges.items[middle].start <= address)
			low = middle + 1;
		else
			high = middle;
	}
	for (size_t back = 1; back <= low && back <= OVERLAP_MAX; back++)
		if (address < map->ranges.items[low - back].end)
			return &map->ranges.items[low - back];
	return NULL;
}

static void range_map_clear(struct range_map *map)
{
	vec_free(&map->ranges);
	vec_free(&map->owners);
}

void dwarf_index_free(struct dwarf_index *index)
{
	if (!index)
		return;
	for (size_t i = 0; i < index->units.owners.count; i++) {
		if (index->functions[i])
			range_map_clear(index->functions[i]);
		free(index->functions[i]);
	}
	free(index->functions);
	range_map_clear(&index->units);
	free(index);
}

static struct dwarf_index *index_units(Dwarf *dwarf)
{
	struct dwarf_index *index = xnew(struct dwarf_index);
	Dwarf_CU *unit = NULL;
	Dwarf_Die die;
	uint8_t type;

	/* Asked for a skeleton's other half, libdw would open a .dwo file by itself. */
	while (dwarf && dwarf_get_units(dwarf, unit, &unit, NULL, &type, &die, NULL) == 0)
		if (type == DW_UT_compile || type == DW_UT_skeleton)
			range_map_add(&index->units, &die);
	vec_sort(&index->units.ranges, by_start);
	index->functions = xcalloc(index->units.owners.count, sizeof(struct range_map *));
	return index;
}

static bool is_class(int tag)
{
	return tag == DW_TAG_class_type || tag == DW_TAG_structure_type || tag == DW_TAG_union_type;
}

/* A lambda's code is described inside a class inside the function that wrote it. */
static bool may_hold_functions(int tag)
{
	return is_class(tag) || tag == DW_TAG_namespace || tag == DW_TAG_module ||
	       tag == DW_TAG_subprogram || tag == DW_TAG_lexical_block;
}

static struct range_map *index_functions(Dwarf_Die *unit)
{
	struct range_map *map = xnew(struct range_map);
	Dwarf_Die path[DWARF_MAX_DEPTH];
	size_t depth = dwarf_child(unit, &path[0]) == 0;

	while (depth) {
		Dwarf_Die *die = &path[depth - 1];
		int tag = dwarf_tag(die);

		if (tag == DW_TAG_subprogram)
			range_map_add(map, die);
		if (may_hold_functions(tag) && depth < DWARF_MAX_DEPTH &&
		    !dwarf_hasattr(die, DW_AT_declaration) && dwarf_child(die, &path[depth]) == 0) {
			depth++;
			continue;
		}
		while (depth && dwarf_siblingof(&path[depth - 1], &path[depth - 1]) != 0)
			depth--;
	}
	vec_sort(&map->ranges, by_start);
	return map;
}

static void add_inlined(struct dwarf_scopes *scopes, uint64_t address)
{
	Dwarf_Die die;
	int status = dwarf_child(&scopes->functions[0], &die);

	while (status == 0 && scopes->count < DWARF_MAX_DEPTH) {
		int tag = dwarf_tag(&die);
		Dwarf_Die parent = die;

		if ((tag != DW_TAG_inlined_subroutine && tag != DW_TAG_lexical_block) ||
		    dwarf_haspc(&die, address) <= 0) {
			status = dwarf_siblingof(&die, &die);
			continue;
		}
		if (tag == DW_TAG_inlined_subroutine)
			scopes->functions[scopes->count++] = die;
		status = dwarf_child(&parent, &die);
	}
}

bool dwarf_scopes_at(struct elf_file *file, uint64_t address, struct dwarf_scopes *scopes)
{
	if (!file->dwarf_index)
		file->dwarf_index = index_units(elf_dwarf(file));

	struct dwarf_index *index = file->dwarf_index;
	const struct range *unit = range_map_find(&index->units, address);

	if (!unit)
		return false;
	scopes->unit = index->units.owners.items[unit->owner];
	scopes->count = 0;
	if (!index->functions[unit->owner])
		index->functions[unit->owner] = index_functions(&scopes->unit);

	const struct range_map *functions = index->functions[unit->owner];
	const struct range *function = range_map_find(functions, address);

	if (function) {
		scopes->functions[scopes->count++] = functions->owners.items[function->owner];
		add_inlined(scopes, address);
	}
	return true;
}

/* The entry that stands inside the function's namespace or class. */
static Dwarf_Die declaration_of(Dwarf_Die die)
{
	for (int hops = 0; hops < 8; hops++) {
		Dwarf_Attribute link;
		Dwarf_Die target;

		if ((!dwarf_attr(&die, DW_AT_abstract_origin, &link) &&
		     !dwarf_attr(&die, DW_AT_specification, &link)) ||
		    !dwarf_formref_die(&link, &target))
			break;
		die = target;
	}
	return die;
}

/* Entries are laid out in order, so the last child that starts no later holds `offset`. */
static bool descend_towards(Dwarf_Die *scope, Dwarf_Off offset)
{
	Dwarf_Die child;
	bool found = false;

	for (int status = dwarf_child(scope, &child);
	     status == 0 && dwarf_dieoffset(&child) <= offset;
	     status = dwarf_siblingof(&child, &child)) {
		*scope = child;
		found = true;
	}
	return found;
}

static const char *scope_name(Dwarf_Die *scope)
{
	int tag = dwarf_tag(scope);

	if (tag == DW_TAG_namespace)
		return dwarf_diename(scope) ?: "(anonymous namespace)";
	if (is_class(tag))
		return dwarf_diename(scope) ?: "{unnamed}";
	return tag == DW_TAG_subprogram ? dwarf_diename(scope) : NULL;
}

static char *qualified_name(Dwarf_Die *function, const char *name)
{
	Dwarf_Die declaration = declaration_of(*function);
	Dwarf_Off offset = dwarf_dieoffset(&declaration);
	CLEANUP(free) char *prefix = xstrdup("");
	Dwarf_Die scope;

	if (!dwarf_diecu(&declaration, &scope, NULL, NULL))
		return xstrdup(name);
	for (int depth = 0; depth < DWARF_MAX_DEPTH && descend_towards(&scope, offset) &&
			    dwarf_dieoffset(&scope) != offset;
	     depth++) {
		const char *outer = scope_name(&scope);

		if (outer) {
			CLEANUP(free) char *shorter = prefix;

			prefix = xasprintf("%s%s::", shorter, outer);
		}
	}
	return xasprintf("%s%s", prefix, name);
}

static const char *text_attribute(Dwarf_Die *die, unsigned int name)
{
	Dwarf_Attribute attribute;

	return dwarf_formstring(dwarf_attr_integrate(die, name, &attribute));
}

char *dwarf_function_name(Dwarf_Die *function)
{
	const char *name = text_attribute(function, DW_AT_name);
	const char *linked = text_attribute(function, DW_AT_linkage_name)
				     ?: text_attribute(function, DW_AT_MIPS_linkage_name);

	if (linked && (symbol_is_mangled(linked) || !name))
		return symbol_display_name(linked);
	return name ? qualified_name(function, name) : NULL;
}
