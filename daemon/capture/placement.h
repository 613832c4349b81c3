/* Which probes a process should have: from its files, the packs, and what it has taught us. */
#pragma once

#include "daemon/capture/state.h"

/* Adds the watches and bindings that it lacks, and sets `planning` if some plan is not ready. */
void placement_update(struct capture *capture, struct process *process);

/* WIRE_LEARNED or WIRE_ESCAPED. */
void placement_learn(struct capture *capture, struct process *process,
		     const struct wire_notice *notice);
