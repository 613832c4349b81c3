/* A function that ends in a jump leaves no frame. Could a call to it have led to this one? */
#pragma once

#include "lib/report/code_map.h"

enum reach {
	REACH_NEVER,
	REACH_MAYBE,
	REACH_BY_JUMP,
	REACH_SAME, /* it is that function, or a cold part of it */
};

/* From a target as the code of `module` names it. */
enum reach reach_from(struct code_map *map, uint32_t module, struct code_target target,
		      const struct place *to);

/* What the call that `caller` made names. False if it is indirect, or was not read. */
bool reach_call_target(struct code_map *map, const struct evidence_frame *caller,
		       struct code_target *target);

/* Whether a symbol, spelled as in a file or as in a pack, is the function of this place. */
bool reach_names(const char *symbol, const struct place *place);
