/*
 * Crashes. signal_deliver runs in the faulting thread before any handler, with its registers and
 * memory as they were. Whether a handler then recovers cannot be known yet, so each fault is sent,
 * and so is each thread's last state; the daemon works out which fault, if any, was the end.
 */
#pragma once

#include "bpf/parts.bpf.h"
#include "bpf/relay.bpf.h"

#define FAULTS_BEFORE_ROUTINE 4
#define ROUTINE_STACK_BYTES (8 << 10)

/* How full each kind of record may find the ring. Only a fatal signal may take the last of it. */
#define FILL_FOR_ROUTINE (WIRE_CRASH_RING_BYTES / 4ULL)
#define FILL_FOR_THREADS (WIRE_CRASH_RING_BYTES / 2ULL)
#define FILL_FOR_DETAILS (WIRE_CRASH_RING_BYTES / 8ULL * 5)
#define FILL_FOR_FAULTS (WIRE_CRASH_RING_BYTES / 8ULL * 7)

struct fault_site {
	__u64 pc;
	__u64 process; /* its address space, and its pid since that may be reused */
};

MAP(fault_sites, LRU_HASH, 4096, struct fault_site, __u32);

/* A runtime that uses faults for null checks or page tracking makes them at the same few places. */
static __always_inline bool is_routine(struct task_struct *task, __u32 pid)
{
	struct fault_site site = { user_reg(task, REG_PC), (__u64)BPF_CORE_READ(task, mm) + pid };
	__u32 *count = bpf_map_lookup_elem(&fault_sites, &site);
	__u32 first = 1;

	if (!count) {
		bpf_map_update_elem(&fault_sites, &site, &first, BPF_ANY);
		return false;
	}
	if (*count >= FAULTS_BEFORE_ROUTINE)
		return true;
	++*count;
	return false;
}

static __always_inline void describe_thread(struct wire_fault *record, struct task_struct *task)
{
	struct pid *pid = BPF_CORE_READ(task, group_leader, thread_pid);
	struct upid *innermost = upid_at(pid, BPF_CORE_READ(pid, level));

	copy_regs(record->regs, task);
	record->stack_top = stack_top(task, record->regs[REG_SP]);
	record->blocked = task->blocked.sig[0];
	record->ns_pid = BPF_CORE_READ(innermost, nr);
	record->uid = BPF_CORE_READ(task, cred, uid.val);
	record->thread_count = task->signal->live.counter;
	BPF_CORE_READ_STR_INTO(&record->comm, task, group_leader, comm);
	BPF_CORE_READ_STR_INTO(&record->thread_name, task, comm);
	if (on_signal_stack(task, record->regs[REG_SP]))
		record->flags |= WIRE_ON_SIGNAL_STACK;
	if (task->signal->flags & SIGNAL_GROUP_EXIT)
		record->flags |= WIRE_ENDS_PROGRAM;
}

static __always_inline struct dump begin_dump(__u32 pid, __u64 fill_limit)
{
	struct task_struct *task = bpf_get_current_task_btf();
	__u64 sp = user_reg(task, REG_SP);
	struct dump dump;

	__builtin_memset(&dump, 0, sizeof(dump));
	dump.header = header_for(pid);
	dump.fill_limit = fill_limit;
	dump.sp = sp;
	dump.stack_top = stack_top(task, sp);
	return dump;
}

/* `info` is NULL for a thread that is only a witness. */
__noinline int end_dump(struct dump *dump, __u32 kind, struct signal_info *info)
{
	if (!dump)
		return 0;

	__u32 pid = dump->header.pid;
	struct wire_process *process = bpf_map_lookup_elem(&processes, &pid);
	struct wire_fault *record = bpf_ringbuf_reserve(&crashes, sizeof(*record), 0);

	if (!record) {
		if (info)
			__sync_fetch_and_add(&state.crashes_lost, 1);
		return 0;
	}
	__builtin_memset(record, 0, sizeof(*record));
	record->header = dump->header;
	record->kind = kind;
	record->flags = dump->flags;
	record->mapped_file_size = dump->mapped_file_size;
	describe_thread(record, bpf_get_current_task_btf());
	if (info) {
		record->signal = info->number;
		record->code = info->code;
		record->address = info->address;
	}
	if (process) {
		record->faults = process->faults;
		if (info && info->code <= SI_USER)
			record->sender = process->sender;
	}
	bpf_ringbuf_submit(record, dump->flags & WIRE_ROUTINE
					   ? wake_when_filling(&crashes, WIRE_CRASH_RING_BYTES)
					   : BPF_RB_FORCE_WAKEUP);
	return 0;
}

static __always_inline void dump_fault(__u32 pid, __u32 kind, __u32 flags, struct signal_info *info)
{
	struct dump dump =
		begin_dump(pid, flags & WIRE_ROUTINE ? FILL_FOR_ROUTINE : FILL_FOR_FAULTS);

	dump.flags = flags;
	if (flags & WIRE_ROUTINE) {
		if (bpf_ringbuf_query(&crashes, BPF_RB_AVAIL_DATA) > FILL_FOR_THREADS)
			return;
		dump_stack(&dump, ROUTINE_STACK_BYTES);
	} else {
		dump_stack(&dump, FAULT_STACK_BYTES);
		/* In a storm of crashes, the next one's stack is worth more than this one's
		 * details. */
		dump.fill_limit = FILL_FOR_DETAILS;
		dump_peeks(&dump);
		dump_identity(&dump);
		if (info->number == SIGABRT)
			dump_abort_message(&dump);
		if (info->number == SIGBUS && info->code > SI_USER)
			dump_mapped_file(&dump, info->address);
	}
	end_dump(&dump, kind, info);
}

/* A thread of a process that has faulted, as it goes. On older kernels an exit has no memory. */
__noinline int dump_witness(__u32 pid, __u32 kind, __u32 flags)
{
	struct dump dump = begin_dump(pid, FILL_FOR_THREADS);

	dump.flags = flags;
	if (bpf_ringbuf_query(&crashes, BPF_RB_AVAIL_DATA) > FILL_FOR_FAULTS)
		return 0;
	if (bpf_get_current_task_btf()->mm)
		dump_stack(&dump, THREAD_STACK_BYTES);
	return end_dump(&dump, kind, NULL);
}

static __always_inline bool is_crash(int signal)
{
	return signal == SIGSEGV || signal == SIGBUS || signal == SIGABRT || signal == SIGILL ||
	       signal == SIGFPE;
}

/* These two end a program only by default; debuggers and sandboxes handle them all day. */
static __always_inline bool is_trap(int signal)
{
	return signal == SIGTRAP || signal == SIGSYS;
}

static __always_inline void on_kill_or_stop(int signal, __u32 pid)
{
	struct wire_process *process = bpf_map_lookup_elem(&processes, &pid);

	if (!process)
		return;
	if (signal == SIGKILL && process->faults)
		dump_witness(pid, WIRE_KILLED, 0);
	if (signal == SIGSTOP && process->holding) {
		process->holding = false;
		process->hold_unreported = !notify(pid, WIRE_HELD, 0, 0);
	}
}

SEC("tp_btf/signal_deliver")
int BPF_PROG(on_signal, int signal, void *siginfo, struct k_sigaction *action)
{
	struct task_struct *task = bpf_get_current_task_btf();
	__u64 handler = (__u64)BPF_CORE_READ(action, sa.sa_handler);
	bool fatal = handler == SIG_DFL;
	__u32 pid = current_pid();

	if (signal == SIGKILL || signal == SIGSTOP) {
		on_kill_or_stop(signal, pid);
		return 0;
	}
	if (!(is_crash(signal) || (is_trap(signal) && fatal)) || handler == SIG_IGN ||
	    (fatal && (task->signal->flags & SIGNAL_UNKILLABLE)))
		return 0;

	/* A full table of processes must not cost a crash. */
	struct wire_process *process = watched(pid);

	if (process)
		__sync_fetch_and_add(&process->faults, 1);
	else if (!current_in_scope())
		return 0;

	struct signal_info info;
	__u32 flags = BPF_CORE_READ(action, sa.sa_flags) & SA_NODEFER ? WIRE_NO_DEFER : 0;

	bpf_probe_read_kernel(&info, sizeof(info), siginfo);
	if (!fatal && is_routine(task, pid))
		flags |= WIRE_ROUTINE;
	if (fatal && process && is_relay(task, process, &info))
		flags |= WIRE_RELAYED;
	dump_fault(pid, fatal ? WIRE_FATAL : WIRE_HANDLED, flags, &info);
	return 0;
}

/* Runs in the sender, which may be gone by the time anyone asks its name. */
SEC("tp_btf/signal_generate")
int BPF_PROG(on_send, int signal, void *siginfo, struct task_struct *target, int group, int result)
{
	if (!is_crash(signal) && !is_trap(signal))
		return 0;

	struct task_struct *task = bpf_get_current_task_btf();
	__u32 pid = pid_of(target);
	struct wire_process *process = bpf_map_lookup_elem(&processes, &pid);
	struct signal_info info = { .number = signal,
				    .code = SI_USER }; /* as SEND_SIG_NOINFO means */

	if (!process || (siginfo && bpf_probe_read_kernel(&info, sizeof(info), siginfo)) ||
	    (info.code != SI_USER && info.code != SI_QUEUE && info.code != SI_TKILL))
		return 0;
	process->sender.present = task->tgid != target->tgid;
	process->sender.pid = current_pid();
	process->sender.uid = bpf_get_current_uid_gid();
	BPF_CORE_READ_STR_INTO(&process->sender.comm, task, group_leader, comm);

	/* Pid 1 cannot abort: the C library goes on to a bad instruction, which would hide the
	 * cause. */
	if (signal == SIGABRT && result == TRACE_SIGNAL_IGNORED && task->pid == target->pid &&
	    (task->signal->flags & SIGNAL_UNKILLABLE) && !is_routine(task, pid)) {
		__sync_fetch_and_add(&process->faults, 1);
		dump_fault(pid, WIRE_IGNORED, 0, &info);
	}
	return 0;
}

__u32 sampled_pid;

/* Each thread's registers as of its last entry to the kernel, which disturbs none of them. */
SEC("iter/task")
int sample_threads(struct bpf_iter__task *context)
{
	struct task_struct *task = context->task;
	struct wire_fault record;

	if (!task || pid_of(task) != sampled_pid || !task->mm)
		return 0;
	__builtin_memset(&record, 0, sizeof(record));
	record.header = (struct wire_header){ bpf_ktime_get_ns(), sampled_pid, tid_of(task) };
	record.kind = WIRE_SAMPLE;
	describe_thread(&record, task);
	bpf_seq_write(context->meta->seq, &record, sizeof(record));
	return 0;
}
