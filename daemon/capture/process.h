/* One watched process. Capture owns it; later stages may read it and hang their own state on it. */
#pragma once

#include "daemon/capture/layout.h"
#include "daemon/capture/rate.h"

/* One function of a pack, in one process: the unit of cost, of loss and of throttling. */
struct watch {
	uint32_t function; /* in the rulebook */
	uint32_t meter;	   /* NO_INDEX until it has a site */
	enum watch_state {
		WATCH_WAITING, /* for a plan, or for its probes to be attached */
		WATCH_ATTACHED,
		WATCH_THROTTLED,
		WATCH_FAILED,
		WATCH_MISSING,	/* no file has it */
		WATCH_UNNEEDED, /* optional and absent, not learned yet, or an alias of another */
	} state;
	const char *trouble; /* why it failed or is missing; static */
	bool is_alias;
	bool failed;
	bool throttled;
	bool alone;		  /* keep it in links of its own */
	uint32_t open_gaps;	  /* bit N: a gap of kind N is open */
	uint64_t unheld_since_ns; /* a site was learned then, and the process should be waiting */
	/* What the meter has shown. */
	uint64_t calls;
	uint64_t lost;
	uint64_t cost_ns;
	struct rate call_rate;
	struct rate cost_rate;
	uint64_t recent_cost_ns; /* since the budget last looked */
	uint64_t retry_ns;
	uint64_t pause_ns;
	uint64_t trial_until_ns;
};

/* One probed instruction. */
struct binding {
	struct watch *watch;
	struct file *file;
	uint64_t offset;
	uint64_t function_offset;
	uint16_t site;
	struct link *link; /* NULL while it is detached */
};

/* A plan whose functions the process expects. */
struct plan_mark {
	uint64_t serial;
	bool ambient;
	uint32_t revision; /* of the plan, when they were bound; 0: not yet */
};

struct allowance {
	int64_t all_ns;
	int64_t lifetimes_ns;
	uint64_t checked_ns;
	uint64_t cpu_ns;
};

struct process {
	struct identity identity;
	struct root *root;
	struct layout layout;
	uint64_t layout_serial;	   /* unique to this layout as it now is */
	uint64_t watched_since_ns; /* this program, not an earlier one before an exec */
	void *owner_state;

	bool confirmed;	     /* in scope, and not just mentioned by a side-band record */
	bool selected;	     /* it is probed and reported; the sink has been told of it */
	bool was_running;    /* before it was watched */
	bool execing;	     /* its old program is gone, and the new one is still being mapped */
	bool borrows_memory; /* a vfork child, which its parent's probes see */
	bool unreported_mappings; /* the kernel dropped our perf events at a setuid exec */
	bool starting;		  /* it has run nothing since its exec or fork */
	bool stalled;		  /* an errand for it failed, so something about it is unread */
	bool seemed_gone;
	bool unattachable; /* the kernel says that it has gone */
	bool held;
	bool dirty; /* its probes need another look */
	bool planning;
	bool reviewed; /* missing functions have been reported */
	bool abort_message_set;
	uint32_t stalls;       /* how many of its errands have ended late */
	uint32_t asking_meter; /* the loader's, waiting for an answer; else NO_INDEX */
	uint64_t attach_after_ns;

	VEC(struct plan_mark) plan_marks;
	VEC(struct watch *) watches;
	VEC(struct binding) bindings;
	VEC(struct link *) links;
	struct allowance allowance;

	struct process *prev; /* among the dirty */
	struct process *next;
	UT_hash_handle hh;
};
