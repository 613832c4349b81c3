/* The parts of a plan. Until plan.c converts them, a site's `offset` is an address. */
#pragma once

#include "lib/resolve/body.h"
#include "lib/resolve/plan.h"

typedef VEC(struct site) site_vec;

/* `args` has bit N if argN is read. -ENOTSUP if the kernel would refuse every choice. */
int site_for_entry(const struct body *body, uint32_t args, struct site *site);
int site_for_landing(const struct body *body, uint32_t call, struct site *site);

struct exit_needs {
	/* A tail jump to one of these is not followed, since all its other callers would pay. */
	const address_vec *shared;
	bool reads_second_result;
	bool only_creates; /* from registers alone, so the new object need not be filled in yet */
};

/* Appends exits and escapes. -ENOTSUP if they are not certain or number over PLAN_MAX_EXITS. */
int sites_for_exits(const struct body *body, const struct exit_needs *needs, site_vec *sites);

/* The one address of the file that the function can return, besides NULL. */
int constant_result(const struct body *body, uint64_t *address);

struct site site_at(const struct body *body, uint32_t node, enum site_role role,
		    int64_t return_sp_delta);
