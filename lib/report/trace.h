/* Follows a value back through the frames of the focus, and adds a clue for each link. */
#pragma once

#include "lib/report/gather.h"

/* What the instruction at the program counter touches, or the call target that led nowhere. */
void trace_operand(struct gathering *gathering);

/* One argument of the call that `frame` made. */
void trace_argument(struct gathering *gathering, uint32_t frame, uint8_t argument);
