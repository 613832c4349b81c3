/* Who a process is, from /proc or from what the kernel copied at a crash. Setters replace. */
#pragma once

#include "lib/model/snapshot.h"

/* Also sets the unit, container and pod that the path names, and a Slurm job if it has one. */
void identity_set_cgroup(struct identity *identity, const char *path);

/* Both take NUL-separated strings. Of the environment only the job and the rank are kept. */
void identity_set_arguments(struct identity *identity, const char *bytes, size_t size);
void identity_set_environment(struct identity *identity, const char *bytes, size_t size);

/* Keeps the path if it is a GPU or an RDMA device. */
void identity_add_device(struct identity *identity, const char *path);

/*
 * The id under which /proc shows the process's memory and files: its pid, unless the main thread
 * has exited and others run on.
 */
uint32_t identity_live_thread(uint32_t pid);

/* The cgroup v2 path and the executable of a live process, which the caller frees; or NULL. */
char *identity_read_cgroup(uint32_t pid);
char *identity_read_exe(uint32_t pid);

/* A number in /proc/PID/status, the last on its line: "Uid", "PPid", "NSpid". */
int identity_read_status(uint32_t pid, const char *key, uint32_t *value);

/* The name, command line, job, rank and devices of a live process. */
void identity_read_details(struct identity *identity);

void identity_copy(struct identity *to, const struct identity *from);
void identity_clear(struct identity *identity);
