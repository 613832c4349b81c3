/* Events as a table, oldest first, with their times relative to the report's. */
#pragma once

#include <jansson.h>

#include "lib/base/vec.h"
#include "lib/render/pen.h"

struct timeline {
	const json_t *report;
	VEC(const json_t *) events; /* borrowed */
	bool names_objects;	    /* the events are of several objects */
	bool brief;		    /* a long history keeps only its turning points and its end */
	bool accuses;		    /* its destroys and hand-overs are at fault, and so stand out */
	bool ends_in_fault;
};

void timeline_add(struct timeline *timeline, const json_t *events);

/* Prints the table and frees the events. Returns false if `brief` left some out. */
bool timeline_print(struct pen *pen, struct timeline *timeline);

/* Whether the table shows all that is of interest in this event's stack. */
bool timeline_shows_stack(const json_t *report, const json_t *event);
