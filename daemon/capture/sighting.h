/* One thread at one moment, as the kernel saw it: at a fault, as it ended, or alive. */
#pragma once

#include "lib/base/alloc.h"
#include "lib/model/snapshot.h"

enum sighting_kind {
	SIGHTED_FATAL,	 /* the signal ends the process */
	SIGHTED_HANDLED, /* a handler runs next */
	SIGHTED_IGNORED, /* pid 1 raised SIGABRT, which the kernel drops */
	SIGHTED_KILLED,	 /* taken down with its process */
	SIGHTED_LEAVING, /* exiting by itself, or calling exec */
	SIGHTED_ALIVE,
};

struct sighting {
	enum sighting_kind kind;
	uint64_t time_ns;
	struct thread thread;
	struct fault fault;
	VEC(struct memory) peeks;
	uint64_t blocked_signals;
	uint64_t stack_top; /* 0: unknown */
	uint32_t thread_count;
	uint32_t faults; /* so far in the process, this one included */
	bool routine;	 /* the process has survived this instruction's faults before */
	bool incomplete;
	bool on_signal_stack;
	bool ends_process;
	bool relayed; /* it only passes on the signal that its child died of */
	bool handler_can_nest;
};

typedef VEC(struct sighting *) sighting_vec;

void sighting_free(struct sighting *sighting);
DEFINE_CLEANUP(struct sighting *, sighting_free)

/* Frees the sightings too. */
void sighting_vec_free(sighting_vec *sightings);
