/* What the analysis concludes. It owns its strings, and borrows events from the snapshot. */
#pragma once

#include "lib/model/record.h"

/* In order of precedence: the first that the evidence supports is the verdict. */
enum verdict_kind {
	VERDICT_SIGNAL_SENT,
	VERDICT_STACK_OVERFLOW,
	VERDICT_MAPPED_FILE,
	VERDICT_UNLOADED_CODE,
	VERDICT_DOUBLE_DESTROY,
	VERDICT_DESTROY_DURING_CALL,
	VERDICT_USE_AFTER_TRANSFER,
	VERDICT_PARENT_DESTROYED,
	VERDICT_EXIT_ORDER,
	VERDICT_USE_AFTER_DESTROY,
	VERDICT_FAILED_COMPLETION,
	VERDICT_NULL_HANDLE,
	VERDICT_NULL_DEREFERENCE,
	VERDICT_ABORT,
	VERDICT_UNKNOWN,
	VERDICT_KIND_COUNT,
};

enum confidence {
	CONFIDENCE_LOW,
	CONFIDENCE_MEDIUM,
	CONFIDENCE_HIGH,
	CONFIDENCE_COUNT,
};

enum strength {
	STRENGTH_WEAK,
	STRENGTH_MEDIUM,
	STRENGTH_STRONG,
	STRENGTH_COUNT,
};

enum suspect_kind {
	SUSPECT_OBJECT,	 /* indexes record.objects */
	SUSPECT_LIBRARY, /* indexes evidence.images */
	SUSPECT_STATIC,	 /* indexes record.exit_handlers */
};

struct suspect {
	enum suspect_kind kind;
	uint32_t index;
	enum strength strength;
	char *found_by;
};

struct diagnosis {
	enum verdict_kind kind;
	enum confidence confidence;
	bool inferred;
	char *summary;
	string_vec notes;
	VEC(struct suspect) suspects; /* ranked */
	/* What tells this bug from another. */
	const struct event *cause; /* the destroy, hand-over, unload or post; may be NULL */
	const struct event *use;   /* the probed call that went wrong; may be NULL */
	uint32_t use_frame;	   /* else the frame that had the pointer, or NO_INDEX */
	bool in_allocator;
};

extern const char *const verdict_kind_names[VERDICT_KIND_COUNT];
extern const char *const confidence_names[CONFIDENCE_COUNT];
extern const char *const strength_names[STRENGTH_COUNT];
