/* What all the programs share: settings, maps, and who is being watched. */
#pragma once

#include "bpf/kernel.h"
#include "bpf/wire.h"

/* Fixed before loading, so the verifier removes what a mode does not need. */
const volatile bool tree_mode; /* one process tree, which we may hold */
const volatile bool can_find_vma;
const volatile __u32 observer_pid;
const volatile __u64 event_ring_bytes;
const volatile __u32 page_shift;

/* The daemon's pid namespace, from locate_observer(). */
__u32 observer_level;
__u64 observer_namespace;

__u32 cgroup_count; /* 0: the whole host */
struct wire_state state __attribute__((aligned(64)));
struct wire_tables tables __attribute__((aligned(64)));

#define RING(name, bytes)                                                                          \
	struct {                                                                                   \
		__uint(type, BPF_MAP_TYPE_RINGBUF);                                                \
		__uint(max_entries, bytes);                                                        \
	} name SEC(".maps")

#define MAP(name, kind, entries, key_type, value_type)                                             \
	struct {                                                                                   \
		__uint(type, BPF_MAP_TYPE_##kind);                                                 \
		__uint(max_entries, entries);                                                      \
		__type(key, key_type);                                                             \
		__type(value, value_type);                                                         \
	} name SEC(".maps")

/* Three rings, so that a flood of events can cost neither a crash nor the news of a process. */
RING(events, SMALL_PAGE); /* resized to event_ring_bytes */
RING(notices, WIRE_NOTICE_RING_BYTES);
RING(crashes, WIRE_CRASH_RING_BYTES);

MAP(cgroups, CGROUP_ARRAY, WIRE_MAX_CGROUPS, __u32, __u32);
MAP(processes, HASH, WIRE_MAX_PROCESSES, __u32, struct wire_process);
/* Where each process's C library keeps its abort message. The daemon fills it in. */
MAP(abort_messages, HASH, WIRE_MAX_PROCESSES / 4, __u32, __u64);

/* The barrier keeps the compiler from dropping a mask that only the verifier needs. */
#define ROW(table, index)                                                                          \
	({                                                                                         \
		__u64 row_ = (index);                                                              \
		asm volatile("" : "+r"(row_));                                                     \
		&(table)[row_ & (sizeof(table) / sizeof((table)[0]) - 1)];                         \
	})

static __always_inline struct upid *upid_at(struct pid *pid, __u32 level)
{
	return (void *)pid + bpf_core_field_offset(pid->numbers) +
	       (__u64)level * bpf_core_type_size(struct upid);
}

/* The task's id as the daemon sees it, or 0 if the daemon cannot see it. */
static __always_inline __u32 tid_of(struct task_struct *task)
{
	if (!observer_level)
		return BPF_CORE_READ(task, pid);

	struct pid *pid = BPF_CORE_READ(task, thread_pid);
	struct upid *upid = upid_at(pid, observer_level);

	if (BPF_CORE_READ(pid, level) < observer_level ||
	    (__u64)BPF_CORE_READ(upid, ns) != observer_namespace)
		return 0;
	return BPF_CORE_READ(upid, nr);
}

static __always_inline __u32 pid_of(struct task_struct *task)
{
	return tid_of(BPF_CORE_READ(task, group_leader));
}

static __always_inline __u32 current_tid(void)
{
	return observer_level ? tid_of(bpf_get_current_task_btf())
			      : bpf_get_current_task_btf()->pid;
}

static __always_inline __u32 current_pid(void)
{
	return observer_level ? pid_of(bpf_get_current_task_btf())
			      : bpf_get_current_pid_tgid() >> 32;
}

static __always_inline struct wire_header header_for(__u32 pid)
{
	return (struct wire_header){ bpf_ktime_get_ns(), pid, current_tid() };
}

__noinline int current_in_scope(void)
{
	struct task_struct *task = bpf_get_current_task_btf();
	__u32 pid = current_pid();

	/* A crash in our own sandboxed child must not start another to report it. */
	if (tree_mode || !pid || (task->flags & PF_KTHREAD) || pid == observer_pid ||
	    pid_of(task->real_parent) == observer_pid)
		return false;
	for (__u32 i = 0; i < WIRE_MAX_CGROUPS && i < cgroup_count; i++)
		if (bpf_current_task_under_cgroup(&cgroups, i) == 1)
			return true;
	return cgroup_count == 0;
}

/* The current process if it is watched, adopting it if it has only now come into scope. */
static __always_inline struct wire_process *watched(__u32 pid)
{
	struct wire_process *process = bpf_map_lookup_elem(&processes, &pid);

	if (process || !current_in_scope())
		return process;

	struct wire_process fresh = {};

	bpf_map_update_elem(&processes, &pid, &fresh, BPF_NOEXIST);
	return bpf_map_lookup_elem(&processes, &pid);
}

/* Wakes the daemon for a record that can wait only once the ring is an eighth full. */
static __always_inline __u64 wake_when_filling(void *ring, __u64 ring_bytes)
{
	if (!state.asleep || bpf_ringbuf_query(ring, BPF_RB_AVAIL_DATA) < ring_bytes / 8)
		return BPF_RB_NO_WAKEUP;
	state.asleep = 0;
	return BPF_RB_FORCE_WAKEUP;
}

__noinline int notify(__u32 pid, __u32 kind, __u32 index, __u64 value)
{
	struct wire_notice *notice = bpf_ringbuf_reserve(&notices, sizeof(*notice), 0);

	if (!notice) {
		__sync_fetch_and_add(&state.notices_lost, 1);
		return false;
	}
	notice->header.time_ns = bpf_ktime_get_ns();
	notice->header.pid = pid;
	notice->kind = kind;
	notice->index = index;
	notice->value = value;
	notice->header.tid = current_tid();
	bpf_ringbuf_submit(notice, kind == WIRE_THREAD_EXITED
					   ? wake_when_filling(&notices, WIRE_NOTICE_RING_BYTES)
					   : BPF_RB_FORCE_WAKEUP);
	return true;
}

/*
 * Stops the current process before it runs another instruction. The daemon hears of it when the
 * signal is delivered, not now, so that its SIGCONT can never come first.
 */
__noinline int hold(__u32 pid)
{
	struct wire_process *process = tree_mode ? bpf_map_lookup_elem(&processes, &pid) : NULL;

	if (!process || state.stopping)
		return 0;
	process->holding = true;
	if (bpf_send_signal_thread(SIGSTOP))
		process->holding = false;
	return 0;
}
