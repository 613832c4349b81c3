#include "lib/model/snapshot.h"

const char *const outcome_names[OUTCOME_COUNT] = {
	[OUTCOME_KILLED] = "killed",	 [OUTCOME_EXITED] = "exited",	    [OUTCOME_HUNG] = "hung",
	[OUTCOME_SNAPSHOT] = "snapshot", [OUTCOME_VIOLATION] = "violation",
};
