/* Records of the event ring, as observations. This is the daemon's hot path. */
#pragma once

#include "daemon/capture/state.h"

void events_deliver(struct capture *capture, const struct wire_event *event, size_t size);
