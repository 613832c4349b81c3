/* Births and deaths. Mappings come from perf's side-band records instead: no tracepoint has them.
 */
#pragma once

#include "bpf/crash.bpf.h"

/* The daemon runs this once, on itself. */
SEC("raw_tp")
int locate_observer(void *context)
{
	struct task_struct *task = (void *)bpf_get_current_task();
	struct pid *pid = BPF_CORE_READ(task, thread_pid);
	struct upid *upid = upid_at(pid, BPF_CORE_READ(pid, level));

	observer_level = BPF_CORE_READ(pid, level);
	observer_namespace = (__u64)BPF_CORE_READ(upid, ns);
	return 0;
}

SEC("tp_btf/sched_process_fork")
int BPF_PROG(on_fork, struct task_struct *parent, struct task_struct *child)
{
	__u32 parent_pid = current_pid();

	if (parent->tgid == child->tgid)
		return 0;

	struct wire_process *origin = watched(parent_pid);

	if (!origin)
		return 0;

	__u32 pid = pid_of(child);
	bool shares_memory = BPF_CORE_READ(child, mm) == BPF_CORE_READ(parent, mm);
	struct wire_process process = {
		.code_pages = origin->code_pages,
		.newborn = tree_mode && !shares_memory,
	};
	__u64 *abort_message = bpf_map_lookup_elem(&abort_messages, &parent_pid);

	if (bpf_map_update_elem(&processes, &pid, &process, BPF_ANY)) {
		__sync_fetch_and_add(&state.notices_lost, 1);
		return 0;
	}
	if (abort_message)
		bpf_map_update_elem(&abort_messages, &pid, abort_message, BPF_ANY);
	notify(parent_pid, shares_memory ? WIRE_VFORKED : WIRE_FORKED, 0, pid);
	return 0;
}

/*
 * A forked child needs probes of its own, and can only be held from its own context. Its stack is
 * copy-on-write, so it faults before it can make a call; this runs on a perf event that only our
 * process tree inherits.
 */
SEC("perf_event")
int on_page_fault(void *context)
{
	__u32 pid = current_pid();
	struct wire_process *process = bpf_map_lookup_elem(&processes, &pid);

	if (process && process->newborn) {
		process->newborn = false;
		hold(pid);
	}
	return 0;
}

/* A crash handler may restart its program. This is the last sight of the old one's stack. */
SEC("tp_btf/sched_prepare_exec")
int BPF_PROG(before_exec)
{
	__u32 pid = current_pid();
	struct wire_process *process = bpf_map_lookup_elem(&processes, &pid);

	if (process && process->faults)
		dump_witness(pid, WIRE_LEAVING, WIRE_ENDS_PROGRAM);
	return 0;
}

SEC("tp_btf/sched_process_exec")
int BPF_PROG(on_exec, struct task_struct *task, int old_tid)
{
	__u32 pid = current_pid();
	struct wire_process *process = watched(pid);

	if (!process)
		return 0;
	*process = (struct wire_process){ .code_pages = task->mm->exec_vm };
	bpf_map_delete_elem(&abort_messages, &pid);
	notify(pid, WIRE_EXECED, 0, old_tid != task->pid);
	hold(pid);
	return 0;
}

SEC("tp_btf/sched_process_exit")
int BPF_PROG(on_exit, struct task_struct *task)
{
	__u32 pid = current_pid();
	struct wire_process *process = bpf_map_lookup_elem(&processes, &pid);
	struct signal_struct *group = task->signal;

	if (!process)
		return 0;
	if (process->faults && !(task->flags & PF_SIGNALED))
		dump_witness(pid, WIRE_LEAVING, 0);

	/* A crash's report wants the calls of the threads that die with it. */
	if (!(group->flags & SIGNAL_GROUP_EXIT) && !(task->flags & PF_SIGNALED))
		notify(pid, WIRE_THREAD_EXITED, 0, 0);

	/* Two threads can both find that none is left; only one can delete the entry. */
	if (group->live.counter || bpf_map_delete_elem(&processes, &pid))
		return 0;
	bpf_map_delete_elem(&abort_messages, &pid);

	int status = group->flags & SIGNAL_GROUP_EXIT ? group->group_exit_code : task->exit_code;

	if (status & WAIT_SIGNAL_MASK)
		tell_ancestors(task, status & WAIT_SIGNAL_MASK);
	notify(pid, WIRE_EXITED, 0, status);
	return 0;
}

SEC("tp_btf/cgroup_attach_task")
int BPF_PROG(on_move, struct cgroup *cgroup, const char *path, struct task_struct *task)
{
	__u32 pid = pid_of(task);

	if (pid)
		notify(pid, WIRE_MOVED, 0, 0);
	return 0;
}
