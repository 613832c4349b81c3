#include "daemon/capture/processes.h"

#include <dirent.h>
#include <errno.h>
#include <signal.h>
#include <unistd.h>
#include <utlist.h>

#include "daemon/capture/identity.h"
#include "daemon/capture/links.h"
#include "daemon/capture/placement.h"
#include "daemon/capture/watches.h"
#include "lib/base/clock.h"
#include "lib/base/vec.h"

/* Most forks are followed at once by an exec: let those go unprobed. */
#define SETTLE_AFTER_FORK_NS (5 * NS_PER_MS)
/* A file server that is always too slow would otherwise be asked for ever. */
#define MAX_RESUMES 3

struct process *processes_find(struct capture *capture, uint32_t pid)
{
	if (!capture->latest || capture->latest->identity.pid != pid)
		HASH_FIND(hh, capture->processes, &pid, sizeof(pid), capture->latest);
	return capture->latest;
}

void process_touch(struct capture *capture, struct process *process)
{
	if (!process->dirty)
		DL_APPEND(capture->dirty, process);
	process->dirty = true;
}

static void layout_changed(struct capture *capture, struct process *process)
{
	process->layout_serial = ++capture->serial;
	if (process->selected && !layout_open_files(&process->layout, &capture->files,
						    process->identity.pid, process->root))
		process->stalled = true;
	process_touch(capture, process);
}

static struct process *add(struct capture *capture, uint32_t pid, uint64_t time_ns)
{
	struct process *process = xnew(struct process);

	process->identity.pid = pid;
	process->watched_since_ns = time_ns;
	process->asking_meter = NO_INDEX;
	HASH_ADD(hh, capture->processes, identity.pid, sizeof(pid), process);
	return process;
}

static void depart(struct capture *capture, struct process *process, enum departure how,
		   int wait_status, uint64_t time_ns)
{
	if (!process->selected)
		return;
	watches_review(capture, process);
	capture->sink.departed(capture->sink.context, process, how, wait_status, time_ns);
	process->selected = false;
}

void processes_remove(struct capture *capture, struct process *process, enum departure how,
		      int wait_status, uint64_t time_ns)
{
	depart(capture, process, how, wait_status, time_ns);
	watches_drop_all(capture, process);
	if (process->held && how != DEPARTED_BY_EXIT)
		kill((pid_t)process->identity.pid, SIGCONT);
	if (process->dirty)
		DL_DELETE(capture->dirty, process);
	HASH_DEL(capture->processes, process);
	capture->latest = NULL;
	layout_clear(&process->layout);
	root_unref(process->root);
	identity_clear(&process->identity);
	free(process);
}

static void select_child_of(struct capture *capture, struct process *process,
			    struct process *parent, uint32_t parent_tid)
{
	bool wanted = process->confirmed && !process->execing &&
		      scope_selects(&capture->scope, &process->identity);

	if (wanted && !process->selected) {
		process->selected = true;
		capture->sink.arrived(capture->sink.context, process, parent, parent_tid);
		layout_changed(capture, process);
	} else if (!wanted && !process->execing) {
		depart(capture, process, DEPARTED_UNSEEN, 0, monotonic_ns());
		watches_drop_all(capture, process);
	}
}

void processes_select(struct capture *capture, struct process *process)
{
	select_child_of(capture, process, NULL, 0);
}

/* If it has gone already, what its parent or its last program had is the best guess. */
static void read_surroundings(struct capture *capture, struct process *process)
{
	uint32_t pid = process->identity.pid;
	CLEANUP(free) char *cgroup = identity_read_cgroup(pid);
	struct root *root = files_open_root(&capture->files, identity_live_thread(pid));

	if (cgroup)
		identity_set_cgroup(&process->identity, cgroup);
	identity_read_status(pid, "Uid", &process->identity.uid);
	/* The inode check makes init's root safe to try for a process of which we know nothing. */
	if (!root && !process->root)
		root = files_open_root(&capture->files, 1);
	if (root) {
		root_unref(process->root);
		process->root = root;
	}
}

void processes_rescan(struct capture *capture, struct process *process)
{
	process->stalled = !layout_scan(&process->layout, capture->errands, process->identity.pid);
	if (!process->identity.exe)
		process->identity.exe = identity_read_exe(process->identity.pid);
	layout_changed(capture, process);
}

void processes_resume(void *context, uint32_t pid)
{
	struct capture *capture = context;
	struct process *process = processes_find(capture, pid);

	if (process && ++process->stalls <= MAX_RESUMES && process->confirmed && !process->execing)
		processes_rescan(capture, process);
}

struct process *processes_confirm(struct capture *capture, uint32_t pid, uint64_t time_ns)
{
	struct process *process = processes_find(capture, pid);

	if (!process)
		process = add(capture, pid, time_ns);
	if (process->confirmed)
		return process;
	process->confirmed = true;
	if (process->execing)
		return process;
	process->was_running = true;
	read_surroundings(capture, process);
	processes_rescan(capture, process);
	processes_select(capture, process);
	return process;
}

/* Neither the daemon, nor one of its workers, nor a kernel thread. */
static bool is_workload(uint32_t pid)
{
	CLEANUP(free) char *exe = identity_read_exe(pid);
	uint32_t self = getpid();
	uint32_t parent = 0;

	return exe && pid != self && !identity_read_status(pid, "PPid", &parent) && parent != self;
}

static void reconsider(struct capture *capture, uint32_t pid, uint64_t time_ns)
{
	CLEANUP(free) char *cgroup = identity_read_cgroup(pid);
	struct process *process = processes_find(capture, pid);

	if (!cgroup)
		return;
	if (!scope_has_cgroup(&capture->scope, cgroup)) {
		if (process) {
			kernel_forget(&capture->kernel, pid);
			processes_remove(capture, process, DEPARTED_UNSEEN, 0, time_ns);
		}
	} else if (process && process->confirmed) {
		identity_set_cgroup(&process->identity, cgroup);
		processes_select(capture, process);
	} else if (is_workload(pid) && !kernel_watch(&capture->kernel, pid)) {
		processes_confirm(capture, pid, time_ns);
	}
}

void processes_survey(struct capture *capture)
{
	DIR *proc = opendir("/proc");
	uint64_t now_ns = monotonic_ns();

	for (struct dirent *entry; proc && (entry = readdir(proc));) {
		uint32_t pid = strtoul(entry->d_name, NULL, 10);

		if (pid)
			reconsider(capture, pid, now_ns);
	}
	if (proc)
		closedir(proc);
}

static void forget_if_gone(void *context, uint32_t pid, const struct wire_process *process)
{
	struct capture *capture = context;

	(void)process;
	if (!processes_find(capture, pid) && kill((pid_t)pid, 0) < 0 && errno == ESRCH)
		kernel_forget(&capture->kernel, pid);
}

void processes_reap(struct capture *capture)
{
	struct process *process;
	struct process *next;

	/* Twice in a row, since the first time its exit may still be in a ring. */
	HASH_ITER(hh, capture->processes, process, next) {
		bool gone = kill((pid_t)process->identity.pid, 0) < 0 && errno == ESRCH;

		if (gone && (process->seemed_gone || !process->confirmed))
			processes_remove(capture, process, DEPARTED_UNSEEN, 0, monotonic_ns());
		else
			process->seemed_gone = gone;
	}
	kernel_each_process(&capture->kernel, forget_if_gone, capture);
}

static void begin_exec(struct capture *capture, struct process *process, uint64_t time_ns)
{
	depart(capture, process, DEPARTED_BY_EXEC, 0, time_ns);
	layout_clear(&process->layout);
	free(TAKE(process->identity.exe));
	free(TAKE(process->identity.comm));
	process->execing = true;
	process->watched_since_ns = time_ns;
}

void processes_on_sideband(struct capture *capture, const struct sideband_record *record)
{
	struct process *process = processes_find(capture, record->pid);

	if (!process && record->is_exec && record->pid)
		process = add(capture, record->pid, record->time_ns);
	if (!process)
		return;
	if (record->is_exec) {
		begin_exec(capture, process, record->time_ns);
		return;
	}
	/* The kernel maps the executable first. */
	if (process->execing && !process->identity.exe)
		process->identity.exe = xstrdup(record->region.path);
	if (layout_add(&process->layout, &record->region, record->time_ns))
		layout_changed(capture, process);
}

static void finish_exec(struct capture *capture, const struct wire_notice *notice)
{
	struct process *process = processes_find(capture, notice->header.pid);
	bool leader_changed = notice->value;

	if (!process)
		process = add(capture, notice->header.pid, notice->header.time_ns);
	if (!process->execing)
		begin_exec(capture, process, notice->header.time_ns);
	process->confirmed = true;
	process->execing = process->was_running = process->borrows_memory = false;
	process->starting = true;
	process->abort_message_set = false;
	process->attach_after_ns = 0;
	process->unreported_mappings = !process->layout.live.count;
	string_vec_free(&process->identity.command_line);
	string_vec_free(&process->identity.devices);
	read_surroundings(capture, process);
	if (process->unreported_mappings)
		processes_rescan(capture, process);

	/* Probes follow the task they were attached to, so the C library's can serve again. */
	if (leader_changed)
		watches_drop_all(capture, process);
	else
		watches_keep_ambient(capture, process);
	processes_select(capture, process);
}

static void on_fork(struct capture *capture, const struct wire_notice *notice)
{
	uint64_t time_ns = notice->header.time_ns;
	uint32_t pid = notice->value;
	struct process *parent = processes_confirm(capture, notice->header.pid, time_ns);
	struct process *child = processes_find(capture, pid);

	/* A survey may have found the child first; or this is a reused pid whose exit was lost. */
	if (child)
		processes_remove(capture, child, DEPARTED_UNSEEN, 0, time_ns);
	child = add(capture, pid, time_ns);
	identity_copy(&child->identity, &parent->identity);
	child->identity.pid = pid;
	child->identity.ns_pid = 0;
	child->identity.start_ns = time_ns;
	child->root = root_ref(parent->root);
	layout_copy(&child->layout, &parent->layout);
	child->confirmed = true;
	child->borrows_memory = notice->kind == WIRE_VFORKED;
	child->unreported_mappings = parent->unreported_mappings;
	child->starting = !parent->unreported_mappings;
	child->attach_after_ns = capture->tree_pid ? 0 : time_ns + SETTLE_AFTER_FORK_NS;
	select_child_of(capture, child, parent->selected ? parent : NULL, notice->header.tid);
}

void processes_on_notice(struct capture *capture, const struct wire_notice *notice)
{
	const struct wire_header *header = &notice->header;
	struct process *process = processes_find(capture, header->pid);

	switch (notice->kind) {
	case WIRE_FORKED:
	case WIRE_VFORKED:
		on_fork(capture, notice);
		break;
	case WIRE_EXECED:
		finish_exec(capture, notice);
		break;
	case WIRE_MOVED:
		reconsider(capture, header->pid, header->time_ns);
		break;
	case WIRE_THREAD_EXITED:
		if (process && process->selected)
			capture->sink.thread_ended(capture->sink.context, process, header->tid);
		if (process && header->tid == header->pid)
			links_lose_leader(capture, process);
		break;
	case WIRE_EXITED:
		if (process)
			processes_remove(capture, process, DEPARTED_BY_EXIT, (int)notice->value,
					 header->time_ns);
		break;
	case WIRE_STIRRED:
		capture->next_tick_ns = 0;
		break;
	case WIRE_HELD:
		process = processes_confirm(capture, header->pid, header->time_ns);
		process->held = true;
		process_touch(capture, process);
		break;
	case WIRE_LOADED:
		if (!process)
			break;
		if (process->unreported_mappings)
			processes_rescan(capture, process);
		process->asking_meter = notice->index % WIRE_MAX_METERS;
		process_touch(capture, process);
		break;
	default:
		if (process && process->selected)
			placement_learn(capture, process, notice);
	}
}
