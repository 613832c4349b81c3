/*
 * Names the frames of a finished report from debug files that its host did not have. The report may
 * come from anywhere, so any key may be missing or of the wrong type. Only frames change: the
 * verdict and the signature stay as they were recorded.
 */
#pragma once

#include <jansson.h>

#include "lib/resolve/debug_source.h"

/*
 * Sets `unmatched[PATH]` to the build id, or null, of each module that has a frame with no function
 * and for which there is no debug file.
 */
void report_rename_frames(json_t *report, struct debug_source *source, json_t *unmatched);
