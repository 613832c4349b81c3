/* The loaded BPF object: its programs, maps and rings. Nothing else includes the skeleton. */
#pragma once

#include "bpf/wire.h"
#include "daemon/capture/ring.h"
#include "lib/base/error.h"
#include "lib/model/stack.h"
#include "lib/model/vec.h"

struct kernel {
	struct obsd_bpf *skeleton;
	struct wire_tables *tables;
	volatile struct wire_state *state;
	struct ring events;
	struct ring notices;
	struct ring crashes;
	int probe_program;
	int page_fault_program;
	bool has_uprobe_multi;
};

typedef VEC(int) fd_vec;
typedef VEC(struct wire_fault) wire_fault_vec;
typedef VEC(struct wire_memory_lock) wire_memory_lock_vec;

/* `tree_mode`: watch only what kernel_watch() names, and its descendants, and hold them. */
int kernel_load(struct kernel *kernel, bool tree_mode, size_t event_ring_bytes,
		struct error *error);

/* Starts the tracepoints. With no cgroups, and not in tree mode, they watch the whole host. */
int kernel_start(struct kernel *kernel, const fd_vec *cgroups, struct error *error);
void kernel_unload(struct kernel *kernel);

int kernel_watch(struct kernel *kernel, uint32_t pid);
void kernel_forget(struct kernel *kernel, uint32_t pid);
void kernel_set_abort_message(struct kernel *kernel, uint32_t pid, uint64_t address);

/* Calls `visit` for each process that the kernel watches. */
void kernel_each_process(struct kernel *kernel,
			 void (*visit)(void *context, uint32_t pid,
				       const struct wire_process *process),
			 void *context);

/* Deletes the awaited calls for which `stale` holds. */
void kernel_sweep_calls(struct kernel *kernel,
			bool (*stale)(void *context, const struct wire_call_key *key,
				      const struct wire_call *call),
			void *context);

/* Appends one record for each thread of a live process. */
int kernel_sample_threads(struct kernel *kernel, uint32_t pid, wire_fault_vec *threads);

/* A descriptor for kernel_find_locks(), which any thread may use, even after kernel_unload(). */
int kernel_share_lock_finder(const struct kernel *kernel);

/* Appends the memory locks that are held now. */
int kernel_find_locks(int finder, wire_memory_lock_vec *locks);

void kernel_decode_regs(const __u64 *words, struct regs *regs);

/* The word that holds a register, given by its DWARF number. */
uint8_t kernel_reg_word(unsigned int reg);
