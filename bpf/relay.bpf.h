/*
 * A wrapper such as timeout, sudo or unshare ends as its command did, by sending itself the signal
 * that the command died of. That is one crash, and it is the command's.
 */
#pragma once

#include "bpf/common.bpf.h"

/* Sudo has a monitor process between itself and the command. */
#define RELAY_GENERATIONS 2
#define RELAY_WINDOW_NS 1000000000ULL
#define MM_DUMPABLE_MASK 3

static __always_inline void tell_ancestors(struct task_struct *task, int signal)
{
	for (int i = 0; i < RELAY_GENERATIONS; i++) {
		task = BPF_CORE_READ(task, real_parent);

		__u32 pid = pid_of(task);
		struct wire_process *ancestor = bpf_map_lookup_elem(&processes, &pid);

		if (!ancestor)
			return;
		ancestor->child_signal = signal;
		ancestor->child_signal_ns = bpf_ktime_get_ns();
	}
}

static __always_inline bool is_dumpable(struct task_struct *task)
{
	struct task_struct___exec_state *newer = (void *)task;
	struct mm_struct *mm = BPF_CORE_READ(task, mm);

	if (bpf_core_field_exists(newer->exec_state))
		return BPF_CORE_READ(newer, exec_state, dumpable);
	if (bpf_core_field_exists(mm->flags))
		return BPF_CORE_READ(mm, flags) & MM_DUMPABLE_MASK;
	return BPF_CORE_READ((struct mm_struct___bitmap *)mm, flags.__mm_flags[0]) &
	       MM_DUMPABLE_MASK;
}

static __always_inline bool is_relay(struct task_struct *task, const struct wire_process *process,
				     const struct signal_info *info)
{
	if (info->code > SI_USER || process->sender.present || task->signal->live.counter != 1 ||
	    info->number != process->child_signal ||
	    bpf_ktime_get_ns() - process->child_signal_ns > RELAY_WINDOW_NS)
		return false;
	/* An abort() of its own looks the same as a raise(), but a wrapper wants no core dump. */
	return info->number != SIGABRT || info->code != SI_TKILL || !is_dumpable(task);
}
