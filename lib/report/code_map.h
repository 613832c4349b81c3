/*
 * The process's code as it was mapped: which file an address was in, and what it is called there.
 * Files are opened, and addresses named, once and only when asked for. Addresses are the process's
 * own, and what is returned lives as long as the map.
 */
#pragma once

#include "lib/model/evidence.h"
#include "lib/report/report.h"
#include "lib/resolve/origin.h"
#include "lib/resolve/symbolize.h"

struct code_map;

struct mapped_file {
	const struct module *module;
	const char *base_name;
	struct elf_file *file; /* NULL if it cannot be had */
	uint64_t bias;
	uint64_t start; /* of the whole file where that is known, else of the one mapping */
	uint64_t end;
	bool is_program;
};

struct place {
	struct site site;
	const char *key;      /* names the function wherever it is loaded; NULL outside modules */
	const char *function; /* the one that the others are inlined into; may be NULL */
	const char *label;    /* the same for a sentence, and never NULL inside a module */
	source_location_vec locations;
};

struct code_map *code_map_new(const struct snapshot *snapshot, const struct report_files *files);
void code_map_free(struct code_map *map);
DEFINE_CLEANUP(struct code_map *, code_map_free)

/* NULL for NO_INDEX. */
const struct mapped_file *code_map_file(struct code_map *map, uint32_t module);
bool code_map_has_opened(const struct code_map *map, uint32_t module);

/* A return address is named after the call before it. */
const struct place *code_map_place(struct code_map *map, uint64_t address, bool is_return,
				   uint64_t time_ns);

/* The data or function symbol that covers `address`, for people; NULL if there is none. */
const char *code_map_symbol(struct code_map *map, uint32_t module, uint64_t address,
			    struct symbol *symbol);

/* The definitions of `name` in a module, at the file's own addresses. */
const symbol_vec *code_map_find(struct code_map *map, uint32_t module, const char *name);

/* A module that defines `name`, trying `likely` first; or NO_INDEX. */
uint32_t code_map_find_module(struct code_map *map, uint32_t likely, const char *name);

/*
 * A question about code costs the analysis of a whole function, so one report may ask only so much.
 * False once that is spent, which costs clues and never names. These take the file's own addresses.
 */
bool code_map_may_read(struct code_map *map, uint32_t module, uint64_t address);

/* As code_call_target() and code_tail_targets(). NULL if the code was not read. */
const struct code_target *code_map_call_target(struct code_map *map, uint32_t module,
					       uint64_t return_address);
const code_target_vec *code_map_tail_targets(struct code_map *map, uint32_t module,
					     uint64_t function);
