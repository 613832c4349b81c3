/* Finds the processes whose memory lock is held. daemon/capture/memory_locks.h says why. */
#pragma once

#include "bpf/common.bpf.h"

SEC("iter/task")
int find_locks(struct bpf_iter__task *context)
{
	struct task_struct *task = context->task;

	/* One thread speaks for its process, unless the leader has exited. */
	if (!task || !task->mm || (task->pid != task->tgid && task->group_leader->mm))
		return 0;

	struct mm_struct *mm = task->mm;

	/* PREEMPT_RT has another kind of semaphore. */
	if (!bpf_core_field_exists(mm->mmap_lock.owner) ||
	    !(BPF_CORE_READ(mm, mmap_lock.count.counter) & ~RWSEM_WAITING))
		return 0;

	struct wire_memory_lock lock = {
		.holder = BPF_CORE_READ(mm, mmap_lock.owner.counter) & ~RWSEM_NONSPINNABLE,
		.page_table_bytes = BPF_CORE_READ(mm, pgtables_bytes.counter),
		.pid = pid_of(task),
	};

	BPF_CORE_READ_STR_INTO(&lock.comm, task, group_leader, comm);
	bpf_seq_write(context->meta->seq, &lock, sizeof(lock));
	return 0;
}
