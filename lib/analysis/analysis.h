/*
 * Evidence in, ranked suspects and a verdict out. Pure: no I/O, no clocks, no files. Names in the
 * sentences are the process's own bytes. docs/verdicts.md explains each decision.
 */
#pragma once

#include "lib/model/diagnosis.h"
#include "lib/model/evidence.h"

#define ANALYSIS_MAX_SUSPECTS 8
#define ANALYSIS_MAX_LIVE_SUSPECTS 32 /* for a process that has not crashed */

/* Fills in thread->calls from the thread's frames. */
void analysis_find_open_calls(const struct snapshot *snapshot, struct thread_evidence *thread);

/* The exit handler whose static starts nearest below the address, or SIZE_MAX. */
size_t exit_find_static(const struct evidence *evidence, uint64_t address);

void analyse(const struct evidence *evidence, struct diagnosis *diagnosis);
void diagnosis_clear(struct diagnosis *diagnosis);
