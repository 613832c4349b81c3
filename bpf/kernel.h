/*
 * The kernel's types, with only the members that we read. CO-RE finds each at load time, so their
 * order here means nothing. The constants have been stable since long before 5.15.
 */
#pragma once

#include <linux/bpf.h>
#include <linux/types.h>
#include <stdbool.h>

#include <bpf/bpf_core_read.h>
#include <bpf/bpf_helpers.h>
#include <bpf/bpf_tracing.h>

#include "bpf/cpu.h"

#define SIGILL 4
#define SIGTRAP 5
#define SIGABRT 6
#define SIGBUS 7
#define SIGFPE 8
#define SIGKILL 9
#define SIGSEGV 11
#define SIGSTOP 19
#define SIGSYS 31

#define SIG_DFL 0
#define SIG_IGN 1
#define SA_NODEFER 0x40000000
#define SI_USER 0
#define SI_QUEUE (-1)
#define SI_TKILL (-6)

#define WAIT_SIGNAL_MASK 0x7f
#define SIGNAL_GROUP_EXIT 0x04
#define SIGNAL_UNKILLABLE 0x40
#define TRACE_SIGNAL_IGNORED 1
#define PF_SIGNALED 0x400
#define PF_KTHREAD 0x200000
#define S_IFMT 0170000
#define S_IFCHR 0020000
#define MINOR_BITS 20
#define RWSEM_WAITING 0x6      /* the bits of a semaphore's count that are not its holders' */
#define RWSEM_NONSPINNABLE 0x2 /* a bit of its owner that waiters set */

/* The smallest page: whatever does not cross one of these is readable whole or not at all. */
#define SMALL_PAGE 4096ULL

#pragma clang attribute push(__attribute__((preserve_access_index)), apply_to = record)

typedef struct {
	int counter;
} atomic_t;

typedef struct {
	long long counter;
} atomic64_t;

typedef struct {
	__u32 val;
} kuid_t;

typedef struct {
	unsigned long sig[1];
} sigset_t;

struct upid {
	int nr;
	void *ns;
};

struct pid {
	unsigned int level;
	struct upid numbers[1];
};

struct cred {
	kuid_t uid;
};

struct qstr {
	const unsigned char *name;
};

struct dentry {
	struct dentry *d_parent;
	struct qstr d_name;
};

struct vfsmount {
	struct dentry *mnt_root;
};

struct mount {
	struct mount *mnt_parent;
	struct dentry *mnt_mountpoint;
	struct vfsmount mnt;
};

struct path {
	struct vfsmount *mnt;
	struct dentry *dentry;
};

struct inode {
	unsigned short i_mode;
	__u32 i_rdev;
	long long i_size;
};

struct file {
	struct path f_path;
	struct inode *f_inode;
};

struct fdtable {
	unsigned int max_fds;
	struct file **fd;
};

struct files_struct {
	struct fdtable *fdt;
};

struct fs_struct {
	struct path root;
};

struct vm_area_struct {
	unsigned long vm_start;
	unsigned long vm_pgoff;
	struct file *vm_file;
};

struct rw_semaphore {
	atomic64_t count;
	atomic64_t owner;
};

struct mm_struct {
	struct rw_semaphore mmap_lock;
	atomic64_t pgtables_bytes;
	unsigned long flags;
	unsigned long exec_vm;
	unsigned long start_stack;
	unsigned long arg_start;
	unsigned long arg_end;
	unsigned long env_start;
	unsigned long env_end;
};

struct mm_struct___bitmap { /* from 6.18 */
	struct {
		unsigned long __mm_flags[1];
	} flags;
};

struct kernfs_node {
	const char *name;
	struct kernfs_node *parent;
};

struct kernfs_node___rcu { /* from 6.15 */
	struct kernfs_node *__parent;
};

struct cgroup {
	struct kernfs_node *kn;
};

struct css_set {
	struct cgroup *dfl_cgrp;
};

struct signal_struct {
	atomic_t live;
	int nr_threads;
	int group_exit_code;
	unsigned int flags;
};

struct task_struct {
	unsigned int flags;
	int pid;
	int tgid;
	int exit_code;
	char comm[16];
	struct task_struct *real_parent;
	struct task_struct *group_leader;
	struct pid *thread_pid;
	const struct cred *cred;
	struct mm_struct *mm;
	struct fs_struct *fs;
	struct files_struct *files;
	struct css_set *cgroups;
	struct signal_struct *signal;
	sigset_t blocked;
	unsigned long sas_ss_sp;
	unsigned long sas_ss_size;
	struct thread_struct thread;
};

enum task_dumpable {
	TASK_DUMPABLE_OFF
};

struct task_exec_state {
	enum task_dumpable dumpable;
};

struct task_struct___exec_state { /* where it is no longer among the mm's flags */
	struct task_exec_state *exec_state;
};

struct sigaction {
	void *sa_handler;
	unsigned long sa_flags;
};

struct k_sigaction {
	struct sigaction sa;
};

struct bpf_iter_meta {
	struct seq_file *seq;
};

struct bpf_iter__task {
	struct bpf_iter_meta *meta;
	struct task_struct *task;
};

#pragma clang attribute pop

/* The start of every siginfo, which is ABI. */
struct signal_info {
	int number;
	int error;
	int code;
	__u64 address;
};
