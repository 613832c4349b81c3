/*
 * Executable mappings and execs, from perf's side-band records. The kernel writes them as they
 * happen, so they survive a process that is gone before the daemon wakes.
 */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "lib/base/error.h"

struct mapped_region {
	uint64_t start;
	uint64_t end;
	uint64_t file_offset;
	uint64_t inode;
	char *path;
};

struct sideband_record {
	uint64_t time_ns;
	uint32_t pid;
	bool is_exec; /* the old mappings are gone; otherwise `region` is new */
	struct mapped_region region;
};

struct sideband;

/* Each ring's descriptor is added to `epoll_fd`. */
struct sideband *sideband_new(int epoll_fd);
void sideband_free(struct sideband *sideband);

int sideband_watch_host(struct sideband *sideband, struct error *error);
int sideband_watch_cgroup(struct sideband *sideband, int cgroup_fd, struct error *error);

/* A process and its descendants. `page_fault_program` runs at each of their page faults. */
int sideband_watch_tree(struct sideband *sideband, uint32_t pid, int page_fault_program,
			struct error *error);

/* Queues what has been written by now, in order of time. Returns whether records were lost. */
bool sideband_pull(struct sideband *sideband);

/* The earliest queued record, or NULL. It lasts until sideband_skip(). */
const struct sideband_record *sideband_peek(const struct sideband *sideband);
void sideband_skip(struct sideband *sideband);
