/*
 * What a trap costs here. A single step is three times an emulated trap on some hardware and
 * fifteen times under a hypervisor, so the daemon times both on two functions of its own.
 */
#pragma once

#include "daemon/capture/state.h"

/* Low, so that no probe is throttled on a guess that turns out too dear. */
#define ASSUMED_TRAP_COSTS ((struct trap_costs){ .emulated_ns = 500, .stepped_ns = 2000 })

/* Starts the measurement in the background, the first time it is called. */
void calibrate(struct capture *capture);
