/* What became of the handler for a fault that a thread took earlier. */
#pragma once

#include "daemon/capture/capture.h"

/* A handler that returned or jumped out has recovered. */
bool handler_is_running(struct capture *capture, struct process *process,
			const struct sighting *fault, const struct sighting *now);

/* It has finished, and is on its way back to the faulting instruction. */
bool handler_is_returning(struct capture *capture, struct process *process,
			  const struct sighting *fault, const struct sighting *now);

/* The handler returned to the same state, there to die of the same fault or of one it raised. */
bool handler_fixed_nothing(const struct sighting *fault, const struct sighting *now);

/* The thread's next fault is the same one, and neither registers nor stack show any progress. */
bool handler_fault_recurs(const struct sighting *fault, const struct sighting *next);
