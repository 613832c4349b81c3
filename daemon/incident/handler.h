/* Whether a thread is still inside the handler for a fault that it took earlier. */
#pragma once

#include "daemon/capture/sighting.h"

/* `frames` were unwound from `now`. A handler that returned or jumped out has recovered. */
bool handler_is_running(const struct sighting *fault, const struct sighting *now,
			const struct frame *frames, size_t frame_count, bool complete);

/* The handler returned to the same state, there to die of the same fault or of one it raised. */
bool handler_fixed_nothing(const struct sighting *fault, const struct sighting *now);
