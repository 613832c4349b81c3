/*
 * Work that may block, kept off the thread that drains the rings. Threads start when there is work
 * and end when there is none. With one thread, jobs run in order. Only the owning thread calls
 * these.
 */
#pragma once

#include <stddef.h>

/* Embed it as the first member. */
struct job {
	void (*run)(struct job *job); /* on a thread of the pool */
	void (*done)(
		struct job *job); /* on the owner's, in jobs_collect(); may free or resubmit it */
	struct job *prev;
	struct job *next;
};

struct jobs;

/* Adds one to the eventfd `wake_fd` whenever a job is ready to be collected. */
struct jobs *jobs_new(unsigned int max_threads, int wake_fd);
void jobs_submit(struct jobs *jobs, struct job *job);
void jobs_collect(struct jobs *jobs);

/* Those submitted and not yet collected. */
size_t jobs_outstanding(const struct jobs *jobs);

/* Waits for every job, collects it, and frees the pool. */
void jobs_finish(struct jobs *jobs);
