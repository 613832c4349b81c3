/*
 * Unwinding in the daemon, which parses no file: it asks a worker once for the rule at each return
 * address, and keeps the answer with the file.
 */
#pragma once

#include "daemon/capture/state.h"
#include "lib/resolve/unwind.h"

struct unwinding *unwinding_new(struct files *files);
void unwinding_free(struct unwinding *unwinding);

/* `frames` has room for STACK_MAX_FRAMES. */
size_t unwinding_run(struct unwinding *unwinding, const struct process *process,
		     const struct regs *regs, const struct memory *stack, struct frame *frames,
		     bool *complete);

void unwinding_forget(struct unwinding *unwinding, struct file *file);
void unwinding_rest(struct unwinding *unwinding, uint64_t now_ns);
