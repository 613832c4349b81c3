/*
 * The parts of a crash record. By the time the daemon wakes, a small process is gone and /proc has
 * nothing, so all that a report needs from it is copied here. Each part is a record of its own, and
 * gives way when the ring is filling: there is always room for the next crash's registers.
 */
#pragma once

#include "bpf/stack.bpf.h"

#define FAULT_STACK_BYTES (256 << 10)
#define THREAD_STACK_BYTES (32 << 10)
#define PEEK_BYTES 320
#define PEEK_BEFORE_BYTES 64 /* a cursor has often moved on from what it read */
#define PEEK_STACK_WORDS 96
#define PEEK_CODE_BYTES 160
#define PEEK_RETURN_WORDS 16
#define OVERFLOW_SEARCH_PAGES 4096
#define PATH_BYTES 1024
#define PATH_DEPTH 24
#define NAME_BYTES 256
#define DESCRIPTORS_SEARCHED 4096

struct dump {
	struct wire_header header;
	__u64 fill_limit; /* add no part once the ring holds this much */
	__u64 sp;
	__u64 stack_top;
	__u64 mapped_file_size;
	__u32 flags;
};

static __always_inline struct wire_part *reserve_part(struct dump *dump, __u32 kind, __u64 room)
{
	struct wire_part *part = NULL;

	if (bpf_ringbuf_query(&crashes, BPF_RB_AVAIL_DATA) < dump->fill_limit)
		part = bpf_ringbuf_reserve(&crashes, sizeof(*part) + room, 0);
	if (part)
		*part = (struct wire_part){ .header = dump->header, .kind = kind };
	else
		dump->flags |= WIRE_INCOMPLETE;
	return part;
}

static __always_inline int dump_memory_in(struct dump *dump, __u32 kind, __u64 room, __u64 address,
					  __u64 size)
{
	struct wire_part *part = reserve_part(dump, kind, room);

	if (!part)
		return 0;
	part->address = address;
	part->size = size;
	copy_user(part + 1, room, address, size);
	bpf_ringbuf_submit(part, BPF_RB_NO_WAKEUP);
	return 0;
}

__noinline int dump_memory(struct dump *dump, __u32 kind, __u64 address, __u64 size)
{
	if (!dump || !size)
		return 0;
	if (size <= 2 << 10)
		return dump_memory_in(dump, kind, 2 << 10, address, size);
	if (size <= 8 << 10)
		return dump_memory_in(dump, kind, 8 << 10, address, size);
	if (size <= THREAD_STACK_BYTES)
		return dump_memory_in(dump, kind, THREAD_STACK_BYTES, address, size);
	if (size <= 64 << 10)
		return dump_memory_in(dump, kind, 64 << 10, address, size);
	if (size <= 128 << 10)
		return dump_memory_in(dump, kind, 128 << 10, address, size);
	return dump_memory_in(dump, kind, FAULT_STACK_BYTES, address,
			      size < FAULT_STACK_BYTES ? size : FAULT_STACK_BYTES);
}

static __always_inline __u64 at_most(__u64 size, __u64 limit)
{
	return size < limit ? size : limit;
}

static __always_inline bool readable(__u64 address)
{
	__u8 byte;

	return !bpf_probe_read_user(&byte, 1, (void *)address);
}

/* The first readable page among the 64 from `page`, or 0. */
__noinline __u64 first_readable(__u64 page, __u64 end)
{
#pragma nounroll
	for (int i = 0; i < 64 && page < end; i++, page += SMALL_PAGE)
		if (readable(page))
			return page;
	return 0;
}

/* After an overflow the stack pointer lies below the stack, by as much as one whole frame. */
__noinline int dump_stack(struct dump *dump, __u64 limit)
{
	if (!dump)
		return 0;

	__u64 start = stack_start(dump->sp);
	__u64 top = dump->stack_top ? dump->stack_top : start + THREAD_STACK_BYTES;

	if (!readable(start)) {
		__u64 page = (start & ~(SMALL_PAGE - 1)) + SMALL_PAGE;

		start = 0;
#pragma nounroll
		for (int i = 0; i < OVERFLOW_SEARCH_PAGES / 64 && !start; i++)
			start = first_readable(page + i * 64 * SMALL_PAGE, top);
	}
	if (!start)
		return 0;
	return dump_memory(dump, WIRE_PART_STACK, start, top - start < limit ? top - start : limit);
}

/* The environment holds secrets and no objects. */
static __always_inline bool touches_environment(__u64 address)
{
	struct mm_struct *mm = bpf_get_current_task_btf()->mm;

	return address + PEEK_BYTES > mm->env_start && address < mm->env_end + PEEK_BEFORE_BYTES;
}

/* What a word points at, if it looks like a pointer to anything but this stack. */
__noinline int dump_peek(struct dump *dump, __u64 word)
{
	__u64 address = word & POINTER_MASK & ~7ULL;

	if (!dump || address < 16 * SMALL_PAGE || address >> USER_ADDRESS_BITS ||
	    (address >= dump->sp && address < dump->stack_top) || touches_environment(address) ||
	    !readable(address))
		return 0;

	struct wire_part *part = reserve_part(dump, WIRE_PART_PEEK, PEEK_BYTES);

	if (!part)
		return 0;
	address -= at_most(address & (SMALL_PAGE - 1), PEEK_BEFORE_BYTES);
	part->address = address;
	part->size = PEEK_BYTES;
	if (bpf_probe_read_user(part + 1, PEEK_BYTES, (void *)address)) {
		__u64 to_page_end = -address & (SMALL_PAGE - 1);

		asm volatile("" : "+r"(to_page_end));
		if (to_page_end > PEEK_BYTES)
			to_page_end = 0;
		part->size = to_page_end;
		bpf_probe_read_user(part + 1, to_page_end, (void *)address);
	}
	bpf_ringbuf_submit(part, BPF_RB_NO_WAKEUP);
	return 0;
}

__noinline int dump_variable_read_at(struct dump *dump, __u64 address)
{
	__u64 code = 0;

	if (bpf_probe_read_user(&code, sizeof(code), (void *)address))
		return false;

	__u64 variable = variable_read_by(code, address);

	if (variable && !bpf_probe_read_user(&code, sizeof(code), (void *)variable)) {
		dump_peek(dump, variable);
		dump_peek(dump, code);
	}
	return true;
}

/*
 * After `global->table->run()` no register holds the object any more, but the variable does. This
 * decodes nothing: a chance match only copies a few more bytes.
 */
__noinline int dump_variables_before(struct dump *dump, __u64 pc)
{
	if (pc < 16 * SMALL_PAGE || pc >> USER_ADDRESS_BITS)
		return 0;
#pragma nounroll
	for (__u64 back = 4; back < PEEK_CODE_BYTES; back++)
		if (!dump_variable_read_at(dump, pc - back))
			break;
	return 0;
}

/* The stack words stand in for the callers' registers, which only unwinding can tell apart. */
__noinline int dump_peeks(struct dump *dump)
{
	struct task_struct *task = bpf_get_current_task_btf();
	__u64 word = 0;

	if (!dump)
		return 0;
#pragma nounroll
	for (__u64 i = 0; i < REG_GENERAL; i++)
		dump_peek(dump, user_reg(task, i));
#pragma nounroll
	for (__u64 i = 0; i < PEEK_STACK_WORDS; i++) {
		bpf_probe_read_user(&word, sizeof(word), (void *)(dump->sp + i * sizeof(word)));
		dump_peek(dump, word);
		if (i < PEEK_RETURN_WORDS)
			dump_variables_before(dump, word);
	}
	dump_variables_before(dump, user_reg(task, REG_PC));
#ifdef REG_LINK
	dump_variables_before(dump, user_reg(task, REG_LINK));
#endif
	return 0;
}

struct path_part {
	struct wire_part part;
	char names[PATH_BYTES + NAME_BYTES];
};

static __always_inline struct path_part *reserve_path(struct dump *dump, __u32 kind)
{
	return (void *)reserve_part(dump, kind, PATH_BYTES + NAME_BYTES);
}

__noinline int add_name(struct path_part *path, __u64 name)
{
	if (!path)
		return 0;

	__u64 used = path->part.size;

	asm volatile("" : "+r"(used));
	if (used > PATH_BYTES)
		return 0;

	long size = bpf_probe_read_kernel_str(path->names + used, NAME_BYTES, (void *)name);

	if (size > 1)
		path->part.size += size;
	return 0;
}

struct path_cursor {
	__u64 dentry;
	__u64 mount;
};

/* One step towards the process's root, across mounts. False once there. */
__noinline int climb(struct path_part *path, struct path_cursor *at)
{
	struct task_struct *task = bpf_get_current_task_btf();

	if (!at)
		return false;

	struct dentry *dentry = (void *)at->dentry;
	struct mount *mount = (void *)at->mount;

	if (dentry == BPF_CORE_READ(task, fs, root.dentry))
		return false;
	if (dentry == BPF_CORE_READ(mount, mnt.mnt_root)) {
		at->dentry = (__u64)BPF_CORE_READ(mount, mnt_mountpoint);
		at->mount = (__u64)BPF_CORE_READ(mount, mnt_parent);
		return at->mount != (__u64)mount;
	}
	add_name(path, (__u64)BPF_CORE_READ(dentry, d_name.name));
	at->dentry = (__u64)BPF_CORE_READ(dentry, d_parent);
	return at->dentry != (__u64)dentry;
}

__noinline int dump_path(struct dump *dump, __u32 kind, __u64 file_address, __u64 offset)
{
	struct file *file = (void *)file_address;
	struct path_part *path = dump ? reserve_path(dump, kind) : NULL;

	if (!path)
		return 0;

	struct path_cursor at = {
		.dentry = (__u64)BPF_CORE_READ(file, f_path.dentry),
		.mount = (__u64)BPF_CORE_READ(file, f_path.mnt) -
			 bpf_core_field_offset(struct mount, mnt),
	};

	path->part.address = offset;
#pragma nounroll
	for (int i = 0; i < PATH_DEPTH; i++)
		if (!climb(path, &at))
			break;
	bpf_ringbuf_submit(path, BPF_RB_NO_WAKEUP);
	return 0;
}

static __always_inline struct kernfs_node *parent_node(struct kernfs_node *node)
{
	if (bpf_core_field_exists(node->parent))
		return BPF_CORE_READ(node, parent);
	return BPF_CORE_READ((struct kernfs_node___rcu *)node, __parent);
}

__noinline int dump_cgroup(struct dump *dump)
{
	struct task_struct *task = bpf_get_current_task_btf();
	struct kernfs_node *node = BPF_CORE_READ(task, cgroups, dfl_cgrp, kn);
	struct path_part *path = dump ? reserve_path(dump, WIRE_PART_CGROUP) : NULL;

	if (!path)
		return 0;
#pragma nounroll
	for (int i = 0; i < PATH_DEPTH && node; i++, node = parent_node(node))
		add_name(path, (__u64)BPF_CORE_READ(node, name));
	bpf_ringbuf_submit(path, BPF_RB_NO_WAKEUP);
	return 0;
}

struct device_search {
	__u64 files;
	__u32 count;
	__u32 last_device;
};

/* Character devices, but for /dev/null and its kin, and terminals. The daemon picks from them. */
__noinline int dump_device(struct dump *dump, struct device_search *search, __u32 fd)
{
	struct file *file = NULL;

	if (!search || fd >= search->count)
		return false;
	bpf_probe_read_kernel(&file, 8, (void *)(search->files + fd * 8ULL));
	if (!file)
		return true;

	struct inode *inode = BPF_CORE_READ(file, f_inode);
	__u32 device = BPF_CORE_READ(inode, i_rdev);
	__u32 major = device >> MINOR_BITS;

	if (major <= 5 || major == 136 || device == search->last_device ||
	    (BPF_CORE_READ(inode, i_mode) & S_IFMT) != S_IFCHR)
		return true;
	search->last_device = device;
	dump_path(dump, WIRE_PART_DEVICE, (__u64)file, 0);
	return true;
}

__noinline int dump_64_devices(struct dump *dump, struct device_search *search, __u32 first)
{
#pragma nounroll
	for (__u32 i = 0; i < 64; i++)
		if (!dump_device(dump, search, first + i))
			return false;
	return true;
}

static __always_inline void dump_devices(struct dump *dump, struct task_struct *task)
{
	struct fdtable *table = BPF_CORE_READ(task, files, fdt);
	struct device_search search = {
		.files = (__u64)BPF_CORE_READ(table, fd),
		.count = BPF_CORE_READ(table, max_fds),
	};

#pragma nounroll
	for (__u32 first = 0; first < DESCRIPTORS_SEARCHED; first += 64)
		if (!dump_64_devices(dump, &search, first))
			break;
}

/* Who the process is. The daemon takes the job and rank from the environment and drops the rest. */
__noinline int dump_identity(struct dump *dump)
{
	struct task_struct *task = bpf_get_current_task_btf();
	struct mm_struct *mm = task->mm;

	dump_cgroup(dump);
	dump_memory(dump, WIRE_PART_ARGUMENTS, mm->arg_start,
		    at_most(mm->arg_end - mm->arg_start, 8 << 10));
	dump_memory(dump, WIRE_PART_ENVIRONMENT, mm->env_start,
		    at_most(mm->env_end - mm->env_start, 64 << 10));
	dump_devices(dump, task);
	return 0;
}

__noinline int dump_abort_message(struct dump *dump)
{
	__u32 pid = dump ? dump->header.pid : 0;
	__u64 *variable = bpf_map_lookup_elem(&abort_messages, &pid);
	__u64 message = 0;

	if (!variable || bpf_probe_read_user(&message, sizeof(message), (void *)*variable) ||
	    !message)
		return 0;
	return dump_memory(dump, WIRE_PART_ABORT_MESSAGE, message + sizeof(__u32), 1 << 10);
}

struct mapped_file {
	__u64 address;
	__u64 file;
};

static long note_mapped_file(struct task_struct *task, struct vm_area_struct *area,
			     struct mapped_file *found)
{
	found->file = (__u64)BPF_CORE_READ(area, vm_file);
	found->address += (area->vm_pgoff << page_shift) - area->vm_start;
	return 0;
}

static __always_inline void dump_mapped_file(struct dump *dump, __u64 address)
{
	struct mapped_file found = { .address = address };

	if (!can_find_vma)
		return;
	bpf_find_vma(bpf_get_current_task_btf(), address, note_mapped_file, &found, 0);

	struct file *file = (void *)found.file;

	if (!file)
		return;
	dump->mapped_file_size = BPF_CORE_READ(file, f_inode, i_size);
	dump_path(dump, WIRE_PART_MAPPED_FILE, found.file, found.address);
}
