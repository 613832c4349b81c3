/* The daemon's life: start the stages, run one loop over them, reload on SIGHUP, and stop. */
#pragma once

#include "daemon/options.h"

int observer_run(const struct options *options, struct error *error);
