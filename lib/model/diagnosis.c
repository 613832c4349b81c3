#include "lib/model/diagnosis.h"

const char *const verdict_kind_names[VERDICT_KIND_COUNT] = {
	[VERDICT_SIGNAL_SENT] = "signal-sent",
	[VERDICT_STACK_OVERFLOW] = "stack-overflow",
	[VERDICT_MAPPED_FILE] = "mapped-file",
	[VERDICT_UNLOADED_CODE] = "unloaded-code",
	[VERDICT_DOUBLE_DESTROY] = "double-destroy",
	[VERDICT_DESTROY_DURING_CALL] = "destroy-during-call",
	[VERDICT_USE_AFTER_TRANSFER] = "use-after-transfer",
	[VERDICT_PARENT_DESTROYED] = "parent-destroyed",
	[VERDICT_EXIT_ORDER] = "exit-order",
	[VERDICT_USE_AFTER_DESTROY] = "use-after-destroy",
	[VERDICT_FAILED_COMPLETION] = "failed-completion",
	[VERDICT_NULL_HANDLE] = "null-handle",
	[VERDICT_NULL_DEREFERENCE] = "null-dereference",
	[VERDICT_ABORT] = "abort",
	[VERDICT_UNKNOWN] = "unknown",
};

const char *const confidence_names[CONFIDENCE_COUNT] = { "low", "medium", "high" };
const char *const strength_names[STRENGTH_COUNT] = { "weak", "medium", "strong" };
