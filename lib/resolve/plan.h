/*
 * Where a pack's probes go in one file. A plan is plain data with no pointers inside its items, so
 * it can cross from the sandboxed child. Offsets are file offsets, as uprobes want them.
 *
 * An exit or escape may share its offset with the entry, and then counts as coming after it. Where
 * a function's exits are not certain, its only escape is its entry. An exit of a function that only
 * creates, with no load in its rules, may come before the new object is filled in. An entry follows
 * a store only where the kernel refuses the instruction that makes it, such as `lock add`.
 */
#pragma once

#include "lib/resolve/elf_file.h"
#include "lib/rules/pack.h"

#define PLAN_MAX_EXITS 64 /* for one function, tail calls included */

enum site_role {
	SITE_ENTRY,   /* runs once for each call, before anything that can fault or store */
	SITE_EXIT,    /* the result is final, and the call will return with no more to do */
	SITE_ESCAPE,  /* may jump to code that cannot be followed; the call ends at a landing */
	SITE_LANDING, /* in a caller, where one call has just returned with its result intact */
};

struct site {
	uint64_t offset;
	uint8_t role;
	bool emulated; /* the kernel need not single-step it */
	/* Entry: which register holds each register argument here. */
	uint8_t arg_regs[CPU_MAX_REGISTER_ARGS];
	/* Added to the stack pointer here, gives the caller's stack pointer after the return. */
	int32_t return_sp_delta;
	/* Landing: how far past the return address it lies. */
	uint32_t slide;
};

enum placement_status {
	PLACED,
	PLACED_ENTRY_ONLY, /* a result is needed, but the function never returns */
	NOT_FOUND,
	NOT_A_FUNCTION, /* a data symbol, an IFUNC, or an address at which no function starts */
	NOT_PROBEABLE,	/* undecodable, or an instruction on which the kernel refuses a probe */
	LEARNED_AT_RUN_TIME,
	PLACEMENT_STATUS_COUNT,
};

/* A C++ name may have several. A function that is not placed has one, with no sites. */
struct placement {
	uint32_t function; /* in the pack */
	uint32_t status;
	uint64_t offset;     /* of the function */
	uint32_t first_site; /* the entry; its exits and escapes follow */
	uint32_t site_count;
};

struct plan {
	VEC(struct placement) placements;
	VEC(struct site) sites;
};

/*
 * Places each function that a file of this base name should hold. A function that a rule learns is
 * placed too, if the rule's own function returns the address of a table in the file.
 */
void plan_pack(struct elf_file *file, const char *base_name, const struct pack *pack,
	       struct plan *plan);

/* Adds one placement for a function learned at run time. The offset is not trusted. */
void plan_learned(struct elf_file *file, const struct pack *pack, uint32_t function,
		  uint64_t offset, struct plan *plan);

/* The landing for a return address, which is not trusted: it must follow a call instruction. */
int plan_landing(struct elf_file *file, uint64_t return_offset, struct site *site);

void plan_free(struct plan *plan);

/* A few words for a person, such as "no such symbol". */
const char *placement_status_text(enum placement_status status);
