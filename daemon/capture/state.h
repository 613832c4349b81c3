/* What the parts of capture share. Nothing outside this folder includes it. */
#pragma once

#include "daemon/capture/capture.h"
#include "daemon/capture/kernel.h"
#include "daemon/capture/memory_locks.h"
#include "daemon/capture/rulebook.h"
#include "daemon/capture/scope.h"
#include "daemon/worker/worker.h"
#include "lib/base/jobs.h"

/* Rows of a kernel table. Row 0 is never given out. */
struct rows {
	VEC(uint32_t) returned;
	uint32_t used;
};

/* The daemon's side of a row of the meter table. */
struct meter_owner {
	struct process *process;
	struct watch *watch;
	struct wire_meter seen;
};

/* What one trap costs the workload. */
struct trap_costs {
	uint64_t emulated_ns;
	uint64_t stepped_ns;
	bool measuring;
	bool measured;
};

#define EVENT_STACK_SLOTS 16

/* The stack that a hit carried, for its further events. */
struct event_stack {
	uint64_t time_ns;
	uint32_t tid;
	size_t first;
	size_t count;
	bool complete;
	struct frame frames[STACK_MAX_FRAMES];
};

struct capture {
	struct capture_sink sink;
	uint32_t tree_pid; /* 0 unless in tree mode */
	struct scope scope;
	struct budget_config budget;
	char *learned_folder;

	struct kernel kernel;
	struct sideband *sideband;
	struct rulebook book;
	int epoll_fd;
	int jobs_fd;

	struct files files;
	struct process *processes;
	struct process *dirty;
	struct process *latest; /* the last one looked up */
	uint64_t serial;

	struct jobs *planning;
	struct jobs *attaching;
	struct jobs *detaching;
	struct errands *errands;
	struct memory_locks *memory_locks; /* NULL until the start */
	struct blocker blocker;		   /* while there is one, no attaching begins */
	struct worker planner;		   /* belongs to the planning thread while that has a job */
	struct unwinding *unwinding;
	struct event_stack stacks[EVENT_STACK_SLOTS];
	struct crash_parts *parts;

	struct rows meter_rows;
	struct rows gate_rows;
	VEC(struct meter_owner) meters;
	VEC(uint16_t) generations;
	struct trap_costs costs;

	struct wire_state seen; /* the loss counters as last acted on */
	uint64_t losses_read_ns;
	uint64_t notices_whole_ns; /* none had been lost by then */
	struct health health;
	uint64_t next_tick_ns;
	uint64_t next_retry_ns; /* of a throttled probe */
	uint64_t next_sweep_ns;
};

static inline struct book_function *function_of(struct capture *capture, const struct watch *watch)
{
	return &capture->book.functions.items[watch->function];
}

/* Asks for another look at the process's probes, at the end of this pass. */
void process_touch(struct capture *capture, struct process *process);
