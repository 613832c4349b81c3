/*
 * The first stage: finds processes and their files, places and attaches probes within the budget,
 * and turns the kernel's records into calls on a sink, in the order in which things happened.
 * Everything here belongs to one thread; whatever may block runs on others.
 */
#pragma once

#include "daemon/capture/process.h"
#include "daemon/capture/sighting.h"
#include "lib/config/config.h"
#include "lib/model/health.h"
#include "lib/model/observation.h"
#include "lib/rules/pack_set.h"

struct capture;

enum departure {
	DEPARTED_BY_EXIT,
	DEPARTED_BY_EXEC,
	DEPARTED_UNSEEN, /* it left the scope, its exit was lost, or the daemon is stopping */
};

/* Between `arrived` and `departed` a process runs one program. */
struct capture_sink {
	void *context;
	/* `parent` is NULL unless the process is a copy of it. */
	void (*arrived)(void *context, struct process *process, struct process *parent,
			uint32_t parent_tid);
	void (*departed)(void *context, struct process *process, enum departure how,
			 int wait_status, uint64_t time_ns);
	void (*observed)(void *context, struct process *process,
			 const struct observation *observation);
	void (*thread_ended)(void *context, struct process *process, uint32_t tid);
	void (*gap_began)(void *context, struct process *process, struct gap gap);
	void (*gap_ended)(void *context, struct process *process, enum gap_kind kind,
			  uint32_t probe, uint64_t time_ns);
	/* Takes the sighting. */
	void (*sighted)(void *context, struct process *process, struct sighting *sighting);
};

/* With a `tree_pid`, only that process and its descendants are watched, and they may be held. */
int capture_open(const struct config *config, uint32_t tree_pid, const struct capture_sink *sink,
		 struct capture **opened, struct error *error);

/* Takes the packs. The first call comes before capture_start(). */
void capture_configure(struct capture *capture, const struct config *config,
		       struct pack_set *packs);
int capture_start(struct capture *capture, struct error *error);

/* Call capture_work() when this is readable, and no later than the time that it last returned. */
int capture_fd(const struct capture *capture);
uint64_t capture_work(struct capture *capture);

/* Lets every process depart and begins to detach, after delivering what is left if told to. */
void capture_stop(struct capture *capture, bool deliver);

/* Every module_files must have been released. */
void capture_free(struct capture *capture);

const struct catalog *capture_catalog(const struct capture *capture);
struct process *capture_find(struct capture *capture, uint32_t pid); /* selected, or NULL */

/* Adds the name, command line, job, rank and devices of a live process to its identity. */
void capture_read_details(struct capture *capture, struct process *process);

/*
 * Every thread of a live process, without stopping it. `tid` picks one, or is 0. If its memory is
 * locked, they come with no stack.
 */
int capture_sample(struct capture *capture, struct process *process, uint32_t tid,
		   sighting_vec *threads);

/* `frames` has room for STACK_MAX_FRAMES. */
size_t capture_unwind(struct capture *capture, struct process *process, const struct thread *thread,
		      struct frame *frames, bool *complete);

/* What a report needs kept open: the file, or NULL, of each of a snapshot's modules. */
struct module_files {
	VEC(struct file *) files;
	struct root *root;
};

/* Fills in the snapshot's process, modules and coverage, and brings the gaps up to date. */
void capture_describe(struct capture *capture, struct process *process, struct snapshot *snapshot,
		      struct module_files *files);
void module_files_copy(struct module_files *to, const struct module_files *from);
void module_files_release(struct module_files *files);

/* Fills in what capture knows. */
void capture_health(struct capture *capture, struct health *health);
