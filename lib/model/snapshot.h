/*
 * Everything known about a process at one moment, before any of it is interpreted. It holds raw
 * memory, so it stays on the host. Strings are bytes from the process: they may be NULL and need
 * not be UTF-8. Pids are those of the observer's namespace unless named otherwise.
 */
#pragma once

#include "lib/model/record.h"
#include "lib/model/stack.h"

#define SNAPSHOT_ID_LENGTH 32

enum outcome {
	OUTCOME_KILLED,
	OUTCOME_EXITED, /* a handler ended the process */
	OUTCOME_HUNG,
	OUTCOME_SNAPSHOT,
	OUTCOME_VIOLATION, /* no incident: it reports the violation `violation_serial` */
	OUTCOME_COUNT,
};

extern const char *const outcome_names[OUTCOME_COUNT];

struct host {
	char *name;
	char *boot_id;
	char *kernel;
	enum cpu_kind cpu;
	uint32_t page_size;
	uint64_t realtime_offset_ns; /* added to a monotonic time, gives the time since the epoch */
};

struct identity {
	uint32_t pid;
	uint32_t ns_pid;
	uint32_t uid;
	uint64_t start_ns;
	char *comm;
	char *exe;
	string_vec command_line;
	char *cgroup;
	char *unit;
	char *container;
	char *pod_uid;
	char *slurm_job;
	char *rank;
	string_vec devices;
};

/* One executable mapping. Stacks in the history may refer to one that is gone. */
struct module {
	char *path; /* as the process saw it */
	uint64_t start;
	uint64_t end;
	uint64_t file_offset;
	uint64_t mapped_ns;   /* 0: before it was watched */
	uint64_t replaced_ns; /* when it was found to be gone; 0 if it never was */
	/* Enough to tell whether a file found later is the same. */
	char *build_id; /* hexadecimal */
	uint64_t file_size;
	uint64_t file_mtime_ns;
};

struct thread {
	uint32_t tid;
	char *name;
	struct regs regs;
	/* From just below the stack pointer, or from the first readable page above it. */
	struct memory stack;
};

struct fault {
	int32_t signal;
	int32_t code;	  /* si_code */
	bool has_address; /* false for a sent signal and for SI_KERNEL */
	uint64_t address;
	uint64_t time_ns;
	bool handled;	    /* the program's handler took it */
	bool sent_by_other; /* by another process, which the next three describe */
	uint32_t sender_pid;
	uint32_t sender_uid;
	char *sender_comm;
	char *abort_message;
	/* The file mapped at `address`, where the kernel can tell. */
	char *mapped_path;
	uint64_t mapped_offset;
	uint64_t mapped_file_size;
};

/* How the process ended after a handler took the fault. */
struct ending {
	uint64_t time_ns; /* 0: it has not ended */
	int32_t signal;	  /* 0: it exited */
	int32_t exit_status;
	bool handler_faulted;
	bool handler_loops; /* it returns with nothing fixed, and the fault recurs */
	bool by_exec;	    /* the handler ran another program, so there is no exit status */
};

struct coverage {
	uint64_t watched_since_ns;
	uint32_t functions_wanted;
	uint32_t functions_attached;
	uint64_t recovered_faults;
	string_vec packs;
};

struct snapshot {
	/* Hexadecimal. A hung process that dies later gives a second snapshot with the same id. */
	char id[SNAPSHOT_ID_LENGTH + 1];
	enum outcome outcome;
	uint64_t time_ns; /* of the fault, if there is one */
	uint64_t taken_ns;
	uint32_t violation_serial;
	struct host host;
	struct identity process;
	struct fault fault; /* signal is 0 if there is none */
	struct ending ending;
	/* The first is the faulting thread as it was at the fault; the rest as they were last seen.
	 */
	VEC(struct thread) threads;
	VEC(struct memory)
	memory; /* around what the registers and the nearest stack words point at */
	VEC(struct module) modules;
	struct coverage coverage;
	struct record record;
};
