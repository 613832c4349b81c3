#include "lib/report/code_map.h"

#include <inttypes.h>
#include <uthash.h>

#include "lib/analysis/facts.h"
#include "lib/base/text.h"
#include "lib/base/vec.h"
#include "lib/resolve/symbol_name.h"

/* No C library or allocator is this large, and searching a file that is takes time. */
#define RUNTIME_MAX_BYTES (32 << 20)

/* About a second's worth. */
#define READ_BUDGET_BYTES (2 << 20)

#define LONG_NAME_BYTES 60

struct slot {
	struct mapped_file mapped;
	bool classified;
	bool runtime;	/* it supplies the C or C++ runtime, or the heap */
	bool allocator; /* it supplies only the heap */
};

struct place_entry {
	uint64_t key[3]; /* the address, whether it is a return address, and its module */
	struct place place;
	UT_hash_handle hh;
};

struct lookup {
	char *key;
	symbol_vec found;
	code_target_vec targets;
	bool was_read;
	UT_hash_handle hh;
};

struct code_map {
	const struct snapshot *snapshot;
	const struct report_files *files;
	struct slot *slots;
	struct place_entry *places;
	struct lookup *lookups;
	string_vec strings;
	uint64_t bytes_read;
};

struct code_map *code_map_new(const struct snapshot *snapshot, const struct report_files *files)
{
	struct code_map *map = xnew(struct code_map);

	map->snapshot = snapshot;
	map->files = files;
	map->slots = xcalloc(snapshot->modules.count, sizeof(*map->slots));
	return map;
}

void code_map_free(struct code_map *map)
{
	struct place_entry *place = map->places;
	struct lookup *lookup = map->lookups;

	HASH_CLEAR(hh, map->places);
	HASH_CLEAR(hh, map->lookups);
	for (struct place_entry *next; place; place = next) {
		next = place->hh.next;
		source_locations_free(&place->place.locations);
		free(place);
	}
	for (struct lookup *next; lookup; lookup = next) {
		next = lookup->hh.next;
		vec_free(&lookup->found);
		vec_free(&lookup->targets);
		free(lookup->key);
		free(lookup);
	}
	string_vec_free(&map->strings);
	free(map->slots);
	free(map);
}

static const char *keep(struct code_map *map, char *text)
{
	*vec_push(&map->strings) = text;
	return text;
}

static void open_file(const struct code_map *map, uint32_t index, struct mapped_file *mapped)
{
	const struct snapshot *snapshot = map->snapshot;
	const struct module *module = &snapshot->modules.items[index];
	struct elf_file *file = map->files ? map->files->file_of(map->files->context, index) : NULL;
	uint64_t bias, start, end;

	*mapped = (struct mapped_file){
		.module = module,
		.base_name = module->path ? text_base_name(module->path) : "anonymous code",
		.bias = module->start - module->file_offset,
		.start = module->start,
		.end = module->end,
		.is_program = module->path && snapshot->process.exe &&
			      strcmp(module->path, snapshot->process.exe) == 0,
	};
	if (!file || elf_file_cpu(file) != snapshot->host.cpu ||
	    elf_file_bias(file, module->start, module->file_offset, &bias) < 0)
		return;
	elf_file_span(file, &start, &end);
	mapped->file = file;
	mapped->bias = bias;
	mapped->start = bias + start;
	mapped->end = bias + end;
}

const struct mapped_file *code_map_file(struct code_map *map, uint32_t module)
{
	if (module == NO_INDEX)
		return NULL;
	if (!code_map_has_opened(map, module))
		open_file(map, module, &map->slots[module].mapped);
	return &map->slots[module].mapped;
}

bool code_map_has_opened(const struct code_map *map, uint32_t module)
{
	return map->slots[module].mapped.module;
}

static bool is_exported(const symbol_vec *symbols)
{
	vec_for_each(symbol, symbols)
		if (symbol->is_exported)
			return true;
	return false;
}

/* By what a file exports, since its name differs between systems. */
static const struct slot *classify(struct code_map *map, uint32_t module)
{
	static const char *const names[] = { "malloc", "abort", "_dl_debug_state", "__cxa_throw",
					     "_Unwind_Resume" };
	symbol_vec found[ARRAY_SIZE(names)] = { 0 };
	struct slot *slot = &map->slots[module];

	if (slot->classified || !slot->mapped.file || slot->mapped.is_program ||
	    slot->mapped.module->file_size > RUNTIME_MAX_BYTES)
		return slot;
	elf_file_find_symbols(slot->mapped.file, names, ARRAY_SIZE(names), found);
	slot->classified = true;
	slot->allocator = is_exported(&found[0]) && !found[1].count && !found[2].count;
	for (size_t i = 0; i < ARRAY_SIZE(names); i++) {
		slot->runtime |= is_exported(&found[i]);
		vec_free(&found[i]);
	}
	return slot;
}

static bool is_standard_template(const struct source_location *location)
{
	const char *name = location->function;

	return name && (strncmp(name, "std::", 5) == 0 || strncmp(name, "__gnu_cxx::", 11) == 0);
}

/* Code that a system header inlines is not where a reader wants to look. */
static const char *choose_name(const source_location_vec *locations)
{
	vec_for_each(location, locations) {
		bool from_header = location->inlined && location->file &&
				   strncmp(location->file, "/usr/include/", 13) == 0;

		if (location->function && !is_standard_template(location) && !from_header)
			return location->function;
	}
	return NULL;
}

/* For a program that has the C library linked in: these names are reserved for it. */
static bool has_runtime_name(const char *name)
{
	static const char *const prefixes[] = { "__pthread_", "__libc_",      "__assert_",
						"__cxa_",     "__stack_chk_", "__fortify_" };

	for (size_t i = 0; i < ARRAY_SIZE(prefixes); i++)
		if (strncmp(name, prefixes[i], strlen(prefixes[i])) == 0)
			return true;
	return strcmp(name, "abort") == 0 || strcmp(name, "raise") == 0;
}

/* Template arguments can make a name longer than the sentence that it is in. */
static const char *shorten(struct code_map *map, const char *name)
{
	if (!name || strlen(name) <= LONG_NAME_BYTES)
		return name;

	CLEANUP(free) char *text = xstrdup(name);
	size_t length = 0, depth = 0;

	for (const char *at = name; *at; at++) {
		depth -= *at == '>' && depth;
		if (!depth)
			text[length++] = *at;
		depth += *at == '<';
	}
	text[length] = 0;
	return depth ? name : keep(map, TAKE(text));
}

static void describe(struct code_map *map, uint64_t address, uint64_t pc, struct place *place)
{
	const struct mapped_file *mapped = code_map_file(map, place->site.module);
	const struct slot *slot = classify(map, place->site.module);
	struct site *site = &place->site;
	uint64_t start = pc - mapped->bias, end;

	if (mapped->file && elf_file_function_at(mapped->file, start, &start, &end) == 0) {
		site->start = mapped->bias + start;
		site->end = mapped->bias + end;
	}
	if (mapped->file)
		symbolize(mapped->file, pc - mapped->bias, &place->locations);
	site->allocator = slot->allocator;
	vec_for_each(location, &place->locations) {
		place->function = location->function;
		site->allocator |= location->function && !location->inlined &&
				   text_matches_any(&map->snapshot->record.catalog.allocators,
						    location->function);
	}
	site->runtime = slot->runtime || (place->function && has_runtime_name(place->function));
	place->key = choose_name(&place->locations);
	place->site.is_template = !place->key && place->function;
	if (!place->key)
		place->key = place->function;
	site->name = shorten(map, place->key);
	place->label = place->function ? shorten(map, place->function) : site->name;
	if (site->name)
		return;
	/* A person needs the very address, to look it up where the symbols are. */
	site->name =
		keep(map, xasprintf("%s+0x%" PRIx64, mapped->base_name, address - mapped->bias));
	place->label = place->key = keep(map, xasprintf("%s+0x%" PRIx64, mapped->base_name, start));
}

const struct place *code_map_place(struct code_map *map, uint64_t address, bool is_return,
				   uint64_t time_ns)
{
	uint64_t pc = address - is_return;
	uint32_t module = snapshot_module_at(map->snapshot, pc, time_ns);
	struct place_entry wanted = { .key = { address, is_return, module },
				      .place.site.module = module };
	unsigned int hash = (unsigned int)(pc ^ pc >> 12);
	struct place_entry *entry;

	HASH_FIND_BYHASHVALUE(hh, map->places, wanted.key, sizeof(wanted.key), hash, entry);
	if (entry)
		return &entry->place;
	entry = xmemdup(&wanted, sizeof(wanted));
	if (module != NO_INDEX)
		describe(map, address, pc, &entry->place);
	HASH_ADD_BYHASHVALUE(hh, map->places, key, sizeof(entry->key), hash, entry);
	return &entry->place;
}

const char *code_map_symbol(struct code_map *map, uint32_t module, uint64_t address,
			    struct symbol *symbol)
{
	const struct mapped_file *mapped = code_map_file(map, module);

	if (!mapped || !mapped->file ||
	    elf_file_symbol_at(mapped->file, address - mapped->bias, symbol) < 0)
		return NULL;
	return shorten(map, keep(map, symbol_display_name(symbol->name)));
}

/* Takes the key. False if the answer is new, and still to be filled in. */
static bool recall(struct code_map *map, char *key, struct lookup **answer)
{
	struct lookup *lookup;

	HASH_FIND_STR(map->lookups, key, lookup);
	*answer = lookup;
	if (lookup) {
		free(key);
		return true;
	}
	*answer = lookup = xnew(struct lookup);
	lookup->key = key;
	HASH_ADD_STR(map->lookups, key, lookup);
	return false;
}

const symbol_vec *code_map_find(struct code_map *map, uint32_t module, const char *name)
{
	const struct mapped_file *mapped = code_map_file(map, module);
	struct lookup *lookup;

	if (!recall(map, xasprintf("symbol %" PRIu32 " %s", module, name), &lookup) && mapped &&
	    mapped->file)
		elf_file_find_symbols(mapped->file, &name, 1, &lookup->found);
	return &lookup->found;
}

uint32_t code_map_find_module(struct code_map *map, uint32_t likely, const char *name)
{
	if (code_map_find(map, likely, name)->count)
		return likely;
	for (uint32_t module = 0; module < map->snapshot->modules.count; module++)
		if (!map->snapshot->modules.items[module].replaced_ns &&
		    code_map_find(map, module, name)->count)
			return module;
	return NO_INDEX;
}

bool code_map_may_read(struct code_map *map, uint32_t module, uint64_t address)
{
	const struct mapped_file *mapped = code_map_file(map, module);
	uint64_t start, end;

	if (!mapped || !mapped->file || map->bytes_read >= READ_BUDGET_BYTES)
		return false;
	if (elf_file_function_at(mapped->file, address, &start, &end) == 0)
		map->bytes_read +=
			end - start < READ_BUDGET_BYTES ? end - start : READ_BUDGET_BYTES;
	return true;
}

const struct code_target *code_map_call_target(struct code_map *map, uint32_t module,
					       uint64_t return_address)
{
	struct lookup *lookup;

	if (!recall(map, xasprintf("call %" PRIu32 " %" PRIx64, module, return_address), &lookup) &&
	    code_map_may_read(map, module, return_address - 1))
		lookup->was_read =
			code_call_target(code_map_file(map, module)->file, return_address,
					 vec_push(&lookup->targets)) == 0;
	return lookup->was_read ? lookup->targets.items : NULL;
}

const code_target_vec *code_map_tail_targets(struct code_map *map, uint32_t module,
					     uint64_t function)
{
	struct lookup *lookup;

	if (!recall(map, xasprintf("tails %" PRIu32 " %" PRIx64, module, function), &lookup) &&
	    code_map_may_read(map, module, function))
		lookup->was_read = code_tail_targets(code_map_file(map, module)->file, function,
						     &lookup->targets) == 0;
	return lookup->was_read ? &lookup->targets : NULL;
}
