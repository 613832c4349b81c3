#include "lib/model/record.h"

const char *const gap_kind_names[GAP_KIND_COUNT] = {
	[GAP_LATE] = "late-attach",	 [GAP_LOST] = "lost",	    [GAP_THROTTLED] = "throttled",
	[GAP_UNATTACHED] = "unattached", [GAP_EVICTED] = "evicted", [GAP_CAPTURE] = "capture",
};

const char *const event_flag_names[EVENT_FLAG_COUNT] = {
	"pending", "failed", "nested", "stale", "inferred", "deferred", "unmatched", "inherited",
};
