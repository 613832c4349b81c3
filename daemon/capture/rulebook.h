/*
 * The packs, compiled into the kernel's tables and the catalog. Both only grow: events that are in
 * a ring or a history still mean what they did before a reload. A pack that a reload leaves
 * unchanged keeps its rows, and so its probes.
 */
#pragma once

#include "bpf/wire.h"
#include "lib/resolve/plan.h"
#include "lib/rules/pack_set.h"

struct loaded_pack {
	struct pack *pack;
	uint64_t digest;	 /* of its text */
	uint32_t first_function; /* the rest follow in the pack's order */
	bool current;		 /* in the latest set, and enabled */
};

/* What to give up first when a process is over its budget. */
enum shed_order {
	SHED_FIRST,  /* uses and polls */
	SHED_SECOND, /* posts, which explain a completion that was not seen */
	SHED_LAST,   /* lifetimes */
	SHED_NEVER,  /* the loader, without which nothing more would be attached */
};

struct book_function {
	struct loaded_pack *pack;
	const struct pack_function *function;
	uint32_t first_rule;
	uint32_t rule_count; /* those that are enabled */
	bool awaits_return;
	bool is_loader;
	bool complained; /* its trouble has been logged */
	enum shed_order order;
};

struct book_rule {
	uint32_t probe;	 /* NO_INDEX if it records nothing */
	uint32_t learns; /* a function, or NO_INDEX */
	uint32_t function;
	bool dated_at_return;
};

struct rulebook {
	struct wire_tables *tables;
	struct catalog catalog;
	VEC(struct loaded_pack *) packs;
	VEC(struct book_function) functions;
	VEC(struct book_rule) rules;
	string_vec errors; /* of the latest set */
	uint32_t edition;  /* counts the sets */
	uint32_t code_count;
	uint32_t site_count;
	struct known_site *sites;
};

/* Takes the set's packs and errors, and leaves it empty. */
void rulebook_update(struct rulebook *book, struct pack_set *set);

/*
 * The row of the site table for this way of reading a call, or -ENOSPC. `then` is SITE_ENTRY unless
 * the same instruction also ends the call.
 */
int rulebook_site(struct rulebook *book, uint32_t function, const struct site *site,
		  enum site_role then);

/* Whether two functions record the same events, so that one probe serves if they are aliases. */
bool rulebook_alike(const struct rulebook *book, uint32_t function, uint32_t other);

/* Whether a pack only follows the process's phases, so that its probes can wait and survive exec.
 */
static inline bool pack_is_ambient(const struct pack *pack)
{
	return pack->everywhere && !pack->types.count && !pack->programs.count;
}

void rulebook_free(struct rulebook *book);
