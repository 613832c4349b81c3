/*
 * Copying a user stack. One large read costs far less than following frames here would, and the
 * daemon has the call frame information, so we copy all that is in use and let it unwind.
 */
#pragma once

#include "bpf/common.bpf.h"

#define RED_ZONE 128
#define CHUNK 512ULL /* divides every page size */
#define LARGEST_STACK (1ULL << 30)

static __always_inline bool on_signal_stack(struct task_struct *task, __u64 sp)
{
	return sp - task->sas_ss_sp < task->sas_ss_size;
}

/*
 * The end of the stack that `sp` is in, or 0. C libraries put a thread's control block just above
 * its stack. A coroutine's stack has no known end, and may be given some other's: that costs a
 * longer copy and nothing else.
 */
static __always_inline __u64 stack_top(struct task_struct *task, __u64 sp)
{
	if (on_signal_stack(task, sp))
		return task->sas_ss_sp + task->sas_ss_size;

	__u64 to_main = task->mm->start_stack + 16 - sp;
	__u64 to_thread = task->THREAD_POINTER - sp;
	__u64 nearest = to_main < to_thread ? to_main : to_thread;

	return nearest < LARGEST_STACK ? sp + nearest : 0;
}

static __always_inline __u64 stack_start(__u64 sp)
{
	return (sp - RED_ZONE) & ~(CHUNK - 1);
}

struct chunk {
	__u8 bytes[CHUNK];
};

struct chunk_cursor {
	__u64 address;
	__u64 end;
	__u64 bad_page;
};

/* Global, so that its branches are verified once and not in each turn of each caller's loop. */
__noinline int copy_chunk(struct chunk *to, struct chunk_cursor *cursor)
{
	if (!to || !cursor)
		return 0;

	__u64 page = cursor->address / SMALL_PAGE;
	__u64 size = cursor->end - cursor->address;

	if (size > CHUNK)
		size = CHUNK;
	/* A failed read takes a page fault, so try each bad page only once. */
	if (page != cursor->bad_page && bpf_probe_read_user(to, size, (void *)cursor->address))
		cursor->bad_page = page;
	cursor->address += CHUNK;
	return cursor->address < cursor->end;
}

/*
 * One page that is not resident, such as the untouched middle of a large local array, fails a whole
 * read and zeroes the buffer. Then we fill in what can be had. `room` must be a constant.
 */
static __always_inline void copy_user(void *to, __u64 room, __u64 address, __u64 size)
{
	asm volatile("" : "+r"(size));
	if (size > room || !bpf_probe_read_user(to, size, (void *)address))
		return;

	struct chunk_cursor cursor = { address, address + size, 0 };

#pragma nounroll
	for (__u64 at = 0; at < room; at += CHUNK)
		if (!copy_chunk(to + at, &cursor))
			break;
}

static __always_inline void copy_regs(__u64 *words, struct task_struct *task)
{
	bpf_probe_read_kernel(words, sizeof(__u64[REG_WORDS]), (void *)bpf_task_pt_regs(task));
}

static __always_inline __u64 user_reg(struct task_struct *task, __u64 word)
{
	__u64 value = 0;

	bpf_probe_read_kernel(&value, sizeof(value), (__u64 *)bpf_task_pt_regs(task) + word);
	return value;
}

/* 0 if it cannot be read. */
static __always_inline __u64 user_word(__u64 address)
{
	__u64 value = 0;

	bpf_probe_read_user(&value, sizeof(value), (void *)address);
	return value;
}
