/* From a snapshot and its files to the evidence that the analysis reads. */
#pragma once

#include "lib/report/code_map.h"

/* The evidence borrows from the snapshot and the map. */
void gather_evidence(const struct snapshot *snapshot, struct code_map *map,
		     struct evidence *evidence);
void evidence_clear(struct evidence *evidence);

/* The first frame of a recorded stack that is the program's own, else its first; or NULL. */
const struct place *gather_caller(struct code_map *map, const struct call_stack *stack,
				  uint64_t time_ns);

/* What the parts of the gathering share. */
struct gathering {
	const struct snapshot *snapshot;
	const struct cpu *cpu;
	struct code_map *map;
	struct evidence *evidence;
	uint64_t now;
	/* For each frame of the focus. */
	struct regs regs[STACK_MAX_FRAMES];
	uint64_t first_arguments[STACK_MAX_FRAMES]; /* 0 unless a trace came across it */
};

static inline const struct place *place_of_frame(struct code_map *map, const struct frame *frame,
						 uint64_t time_ns)
{
	return code_map_place(map, frame->pc, !frame->interrupted, time_ns);
}

/* In the order in which they run. */
void gather_threads(struct gathering *gathering);
void gather_clues(struct gathering *gathering);
void gather_exit(struct gathering *gathering);
