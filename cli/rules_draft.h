/* A pack in the making, for `obsctl rules suggest`. */
#pragma once

#include "lib/model/catalog.h"
#include "lib/resolve/signature.h"

#define DRAFT_MAX_OBJECTS 100
#define DRAFT_MAX_PROBES 1500
#define DRAFT_MAX_USES 40 /* for each object */

/* Says where a function keeps its object. */
enum handle {
	HANDLE_ARGUMENT,
	HANDLE_RESULT,
	HANDLE_OUT_PARAMETER,
};

struct draft_probe {
	char *symbol;
	enum event_kind kind;
	enum handle handle;
	unsigned int arg;
	const char *when;
};

struct draft_object {
	char *name;
	uint64_t size;
	bool declared;	 /* debug information backs it */
	size_t left_out; /* probes beyond the limits */
	VEC(struct draft_probe) probes;
};

struct draft {
	VEC(struct draft_object) objects;
	string_vec unpaired; /* functions that seem to destroy what nothing was seen to create */
};

/* The first looks at C names and the second at mangled ones. Each name must be there once. */
void draft_from_functions(struct decoder *decoder, const symbol_vec *symbols, struct draft *draft);
void draft_from_classes(struct decoder *decoder, const symbol_vec *symbols, struct draft *draft);

bool draft_is_full(const struct draft *draft);

/* Adds an object under a name that no other has. The pointer lasts until the next is added. */
struct draft_object *draft_add_object(struct draft *draft, const char *name);
void draft_add_probe(struct draft_object *object, const char *symbol, struct draft_probe probe);
