/* What can be told about a place in the code without reading the whole function around it. */
#pragma once

#include "lib/resolve/insn.h"

struct callee {
	uint64_t address;   /* 0 if it is not in this file, or is chosen at run time */
	const char *symbol; /* the name it is imported by, or NULL */
	bool through_slot;  /* reached through the PLT or the GOT, so it may be interposed */
};

/* Where control ends up from `address`, which may be that of a PLT stub. */
struct callee callee_at(struct decoder *decoder, uint64_t address);

/* Where a call or jump leads. */
struct callee callee_of(struct decoder *decoder, const struct insn *insn);

/* False unless that is known. */
bool callee_never_returns(struct decoder *decoder, const struct insn *call);

/* Whether the call is to a short, straight function that leaves the register alone. */
bool callee_keeps(struct decoder *decoder, const struct insn *call, uint8_t reg);

enum frame_state {
	FRAME_UNKNOWN,
	FRAME_EMPTY, /* the stack is as the caller left it */
	FRAME_BUILT,
};

/* By the call frame information. */
enum frame_state frame_state_at(struct decoder *decoder, uint64_t address);

/* Whether a function that can be called begins exactly here. */
bool function_starts_at(struct decoder *decoder, uint64_t address);
