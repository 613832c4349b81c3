/* What a C function's name says: ctx_new, TF_DeleteSession and gzopen are a verb and a stem. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

#include "lib/model/catalog.h"

struct verb {
	const char *word;
	enum event_kind kind;
	const char *undone_by; /* for a create: the verbs that end it, likeliest first */
	bool in_place;	       /* it may set up memory that the caller owns */
};

/* Words are in lower case, each followed by '_'. A version such as v2 at the end is dropped. */
struct name_parts {
	const struct verb *verb; /* NULL if there is none */
	char *stem;		 /* all but the verb */
	char *head;		 /* what comes before the verb */
	bool glued;		 /* the verb was the end of a longer word */
};

struct name_parts name_parts_of(const char *name);
void name_parts_free(struct name_parts *parts);

/* 0 if `destroy` is the likeliest end of `create` (NULL: of any), more if less so, -1 if none. */
int verb_distance(const struct verb *create, const struct verb *destroy);
