/*
 * Keeps obsd from turning one stuck process into a stuck host.
 *
 * To attach or detach a uprobe, even for one pid, the kernel takes the memory lock of every process
 * that maps the file, and until it has had them all no process can fork. One that is stuck with its
 * lock held, in a driver or on a dead file server, would stop every fork on the host. So each such
 * change first waits until every lock that is held has been seen to move. A process can still get
 * stuck after that look, while the change waits its turn and its grace periods in the kernel.
 */
#pragma once

#include "daemon/capture/kernel.h"
#include "daemon/capture/uprobe.h"

struct memory_locks;

/* The kernel must have started. It may be unloaded while others still wait. */
struct memory_locks *memory_locks_new(const struct kernel *kernel);
void memory_locks_free(struct memory_locks *locks);

/*
 * uprobe_attach(), and closing its link, after that wait. For any thread. The first gives up with
 * -ESRCH after memory_locks_abandon().
 */
int memory_locks_attach(struct memory_locks *locks, const struct uprobe_request *request);
void memory_locks_detach(struct memory_locks *locks, int link);
void memory_locks_abandon(struct memory_locks *locks);

/* A lock that has kept a change waiting for seconds. */
struct blocker {
	bool present;
	uint32_t pid;
	char comm[WIRE_COMM_BYTES + 1];
};

/* Never waits, and leaves `blocker` as it is if it would have to. */
void memory_locks_read_blocker(struct memory_locks *locks, struct blocker *blocker);
