/*
 * Keeps the kernel's links in step with a process's bindings.
 *
 * Probes are attached for one process at a time, so no other user of a file ever traps, and one
 * process can be throttled alone. Where the kernel allows, a link holds all of one pack's probes in
 * one file, because closing a link takes as long for 200 probes as for one. To take a hot probe
 * out, the rest get a new link and the gate switches over to it: they miss nothing meanwhile.
 */
#pragma once

#include "daemon/capture/state.h"

/* Starts what attaching and detaching is due. Returns whether any attaching is under way. */
bool links_reconcile(struct capture *capture, struct process *process);

bool link_is_live(const struct link *link);

/* Silences it at once, detaches it in the background, and unhooks its bindings. */
void links_close(struct capture *capture, struct process *process, struct link *link);

/* The main thread has exited. Probes attached through perf end with it, and become gaps. */
void links_lose_leader(struct capture *capture, struct process *process);
