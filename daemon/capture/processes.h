/* The table of processes, and their lives: adoption, fork, exec, a change of cgroup, and exit. */
#pragma once

#include "daemon/capture/state.h"

struct process *processes_find(struct capture *capture, uint32_t pid);

/* The kernel has said that this one is in scope. */
struct process *processes_confirm(struct capture *capture, uint32_t pid, uint64_t time_ns);

/* Adopts those that are in scope and running. */
void processes_survey(struct capture *capture);

/* Drops those whose exit was not reported. */
void processes_reap(struct capture *capture);

/* Applies the scope's filters, after the process or they have changed. */
void processes_select(struct capture *capture, struct process *process);

void processes_on_sideband(struct capture *capture, const struct sideband_record *record);
void processes_on_notice(struct capture *capture, const struct wire_notice *notice);

/* Reads the mappings from /proc again, since records of them were lost. */
void processes_rescan(struct capture *capture, struct process *process);

/* An overdue errand has ended, so what it left unread may be read. `context` is the capture. */
void processes_resume(void *context, uint32_t pid);

void processes_remove(struct capture *capture, struct process *process, enum departure how,
		      int wait_status, uint64_t time_ns);
