/*
 * Work that may block, kept off the thread that drains the rings. Threads start when there is work
 * and end when there is none. With one thread, jobs run in order. Only the owning thread calls
 * these.
 */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* Embed it as the first member. */
struct job {
	/* On a thread of the pool. */
	void (*run)(struct job *job);
	/* On the owner's, in jobs_collect(). It may free or resubmit the job. */
	void (*done)(struct job *job);
	struct job *prev;
	struct job *next;
};

struct jobs;

/* Adds one to the eventfd `wake_fd` whenever a job is ready to be collected. */
struct jobs *jobs_new(unsigned int max_threads, int wake_fd);
void jobs_submit(struct jobs *jobs, struct job *job);
void jobs_collect(struct jobs *jobs);

/* If the job ends by then, collects it without calling `done`, and returns true. */
bool jobs_await(struct jobs *jobs, struct job *job, uint64_t deadline_ns);

/* Those submitted and not yet collected. */
size_t jobs_outstanding(const struct jobs *jobs);

/* Waits for every job, collects it, and frees the pool. */
void jobs_finish(struct jobs *jobs);
