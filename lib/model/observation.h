/* One rule firing once, as capture hands it to the history. It borrows its frames. */
#pragma once

#include "lib/model/catalog.h"
#include "lib/model/stack.h"

enum observation_moment {
	SEEN_AT_ENTRY,
	SEEN_PENDING,	/* at entry, and it holds only if a SEEN_SUCCEEDED follows */
	SEEN_SUCCEEDED, /* settles every pending observation of this probe in this call */
	SEEN_FAILED,	/* undoes them */
	SEEN_AT_RETURN,
};

struct observation {
	uint32_t probe;
	uint32_t tid;
	enum observation_moment moment;
	bool same_hit; /* a further rule or item of the probe hit that made the thread's last one */
	bool failed;   /* an error completion */
	uint64_t time_ns;    /* as it is dated, which for SEEN_AT_RETURN may be the entry */
	uint64_t entered_ns; /* SEEN_AT_RETURN: when the call began; 0: unknown */
	uint64_t function;   /* any number that differs between probed functions; 0: unknown */
	uint64_t return_address;
	uint64_t return_sp;
	/*
	 * The return_sp of the call that lately destroyed `pointer`, if that call's stack slot no
	 * longer held its return address at this hit: it has ended, on whichever thread. Else 0.
	 */
	uint64_t ended_sp;
	uint64_t pointer;
	uint64_t parent; /* 0: none */
	uint64_t queue;	 /* 0: none */
	uint64_t size;	 /* 0: unknown */
	uint32_t known_fields;
	uint64_t fields[PROBE_MAX_FIELDS];
	/*
	 * The stack from the caller outwards. Creates, destroys, transfers, unrefs and most phases
	 * have one. Other events have one only if their pointer was lately destroyed, handed over
	 * or unreferenced, and then not always.
	 */
	const struct frame *frames;
	size_t frame_count;
	bool frames_complete;
};
