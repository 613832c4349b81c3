/* What the daemon keeps for one program in one process, beyond what capture does. */
#pragma once

#include "daemon/capture/capture.h"
#include "daemon/history/history.h"
#include "daemon/incident/reporter.h"

/* A snapshot, with the files that its report will need. */
struct draft {
	struct snapshot *snapshot;
	struct module_files files;
};

/* A fault that a handler took. It may yet turn out to be the crash. */
struct candidate {
	struct sighting *fault;
	struct draft draft; /* as of the fault, before the handler could change the history */
	bool reported_hung;
	bool refaulted;		     /* its handler has faulted in turn */
	uint64_t repeating_since_ns; /* 0, unless the fault has recurred in the very same state */
	bool seen_returning;
	unsigned int checks;
	unsigned int misses; /* the checks that found the thread elsewhere */
	uint64_t check_ns;
};

struct noted_violation {
	uint32_t serial;
	uint32_t tid;
	uint64_t return_address;
	uint64_t return_sp;
	uint64_t time_ns;
	uint64_t due_ns;       /* 0 once it has been dealt with */
	uint64_t stored_count; /* 0: not stored */
	char id[SNAPSHOT_ID_LENGTH + 1];
};

struct subject {
	struct process *process;
	struct history *history;

	VEC(struct candidate) candidates; /* oldest first */
	VEC(uint64_t) passed_pcs; /* where a fault recurred although the thread was not stuck */
	struct sighting *fatal;
	sighting_vec witnesses; /* threads as the process took them down */
	uint64_t conclude_ns;	/* stop waiting for more of them */
	uint32_t faults;
	uint32_t faults_counted;
	bool concluded;

	VEC(struct noted_violation) violations;
	uint64_t recount_ns;

	bool listed;
	struct subject *prev; /* among those with something due */
	struct subject *next;
};

/* All the subjects, and what they share. */
struct subjects {
	struct capture *capture;
	struct history_pool *pool;
	struct reporter *reporter;
	struct subject *busy;
	uint64_t hang_ns;
	uint64_t faults_recovered;
};

struct capture_sink subjects_sink(struct subjects *subjects);

/* Does what is due, and returns when to come back. */
uint64_t subjects_work(struct subjects *subjects, uint64_t now_ns);

/* Reports on a live process. The listener hears of it unless this fails. */
int subjects_snapshot(struct subjects *subjects, uint32_t pid, struct report_listener listener,
		      struct error *error);
