#include "daemon/capture/capture.h"

#include <errno.h>
#include <signal.h>
#include <sys/epoll.h>
#include <sys/eventfd.h>
#include <unistd.h>
#include <utlist.h>

#include "daemon/capture/budget.h"
#include "daemon/capture/calibrate.h"
#include "daemon/capture/drain.h"
#include "daemon/capture/faults.h"
#include "daemon/capture/learned.h"
#include "daemon/capture/links.h"
#include "daemon/capture/placement.h"
#include "daemon/capture/plans.h"
#include "daemon/capture/processes.h"
#include "daemon/capture/unwinding.h"
#include "daemon/capture/watches.h"
#include "lib/base/clock.h"
#include "lib/base/vec.h"

#define ATTACH_THREADS 4
/* Closing a link mostly waits for grace periods, which any number can share. */
#define DETACH_THREADS 64
#define BLOCKED_RETRY_NS (200 * NS_PER_US)
#define SWEEP_NS (5 * NS_PER_S)
/* A process with nothing but the C runtime to probe must first live this long. */
#define AMBIENT_DELAY_NS (50 * NS_PER_MS)
#define STALE_CALL_NS (10 * NS_PER_S)

static void forget_file(void *context, struct file *file)
{
	struct capture *capture = context;

	plans_forget(file);
	unwinding_forget(capture->unwinding, file);
}

static int listen_to(struct capture *capture, int fd)
{
	struct epoll_event wanted = { .events = EPOLLIN | EPOLLET };

	return epoll_ctl(capture->epoll_fd, EPOLL_CTL_ADD, fd, &wanted);
}

static int open_parts(struct capture *capture, const struct config *config, struct error *error)
{
	struct kernel *kernel = &capture->kernel;
	int err = capture->tree_pid ? 0 : scope_open(&capture->scope, &config->cgroups, error);

	if (!err)
		err = kernel_load(kernel, capture->tree_pid, config->ring_bytes, error);
	if (err)
		return err;
	if (listen_to(capture, capture->jobs_fd) || listen_to(capture, kernel->events.fd) ||
	    listen_to(capture, kernel->notices.fd) || listen_to(capture, kernel->crashes.fd))
		return error_set(error, -errno, "cannot wait for events: %s", strerror(errno));
	capture->book.tables = kernel->tables;
	return 0;
}

int capture_open(const struct config *config, uint32_t tree_pid, const struct capture_sink *sink,
		 struct capture **opened, struct error *error)
{
	struct capture *capture = xnew(struct capture);

	capture->sink = *sink;
	capture->tree_pid = tree_pid;
	capture->costs = ASSUMED_TRAP_COSTS;
	capture->learned_folder = xasprintf("%s.learned", config->db);
	capture->epoll_fd = epoll_create1(EPOLL_CLOEXEC);
	capture->jobs_fd = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);
	capture->errands = errands_new(capture->jobs_fd, processes_resume, capture);
	capture->files = (struct files){ .errands = capture->errands,
					 .forget = forget_file,
					 .context = capture };
	capture->sideband = sideband_new(capture->epoll_fd);
	capture->unwinding = unwinding_new(&capture->files);
	capture->planning = jobs_new(1, capture->jobs_fd);
	capture->attaching = jobs_new(ATTACH_THREADS, capture->jobs_fd);
	capture->detaching = jobs_new(DETACH_THREADS, capture->jobs_fd);

	int err = open_parts(capture, config, error);

	if (err)
		capture_free(capture);
	else
		*opened = capture;
	return err;
}

void capture_configure(struct capture *capture, const struct config *config, struct pack_set *packs)
{
	capture->budget = config->budget;
	capture->next_retry_ns = 0;
	if (!capture->tree_pid)
		scope_set_filters(&capture->scope, config);
	rulebook_update(&capture->book, packs);
	vec_for_each(message, &capture->book.errors)
		log_line("%s", *message);
	learned_prune(capture->learned_folder);
	/* It remembers which debug files it did not find. */
	if (!jobs_outstanding(capture->planning))
		worker_retire(&capture->planner);
	hash_for_each(process, capture->processes) {
		watches_drop_retired(capture, process);
		processes_select(capture, process);
		process_touch(capture, process);
	}
}

static int watch_mappings(struct capture *capture, struct error *error)
{
	int err = 0;

	if (capture->tree_pid)
		return sideband_watch_tree(capture->sideband, capture->tree_pid,
					   capture->kernel.page_fault_program, error);
	vec_for_each(fd, &capture->scope.cgroup_fds)
		if (!err)
			err = sideband_watch_cgroup(capture->sideband, *fd, error);
	/* Where the perf controller is bound to cgroup v1, others' records come too and are
	 * ignored. */
	if (err || !capture->scope.cgroup_fds.count)
		err = sideband_watch_host(capture->sideband, error);
	return err;
}

int capture_start(struct capture *capture, struct error *error)
{
	int err = watch_mappings(capture, error);

	if (!err)
		err = kernel_start(&capture->kernel, &capture->scope.cgroup_fds, error);
	if (err)
		return err;
	capture->memory_locks = memory_locks_new(&capture->kernel);
	if (!capture->tree_pid)
		processes_survey(capture);
	else if ((err = kernel_watch(&capture->kernel, capture->tree_pid)))
		return error_set(error, err, "cannot watch the command: %s", strerror(-err));
	return 0;
}

int capture_fd(const struct capture *capture)
{
	return capture->epoll_fd;
}

static bool has_only_ambient_probes(struct capture *capture, const struct process *process)
{
	vec_for_each(watch, &process->watches)
		if (!pack_is_ambient(function_of(capture, *watch)->pack->pack))
			return false;
	return true;
}

static uint64_t attach_time(struct capture *capture, const struct process *process, uint64_t now_ns)
{
	if (capture->tree_pid || !has_only_ambient_probes(capture, process))
		return process->attach_after_ns;
	/* Where links close one by one, processes can come and go faster than their probes do. */
	if (jobs_outstanding(capture->detaching) > DETACH_THREADS && !process->links.count)
		return now_ns + AMBIENT_DELAY_NS;
	return process->was_running ? 0 : process->watched_since_ns + AMBIENT_DELAY_NS;
}

/* Tells a process that waits for its probes whether to stop, or lets it go on. */
static void answer(struct capture *capture, struct process *process, bool busy)
{
	if (process->asking_meter != NO_INDEX)
		capture->kernel.tables->meters[process->asking_meter].answer =
			busy ? WIRE_STOP : WIRE_GO_ON;
	process->asking_meter = NO_INDEX;
	if (process->held && !busy) {
		process->held = process->starting = false;
		kill((pid_t)process->identity.pid, SIGCONT);
	}
}

/* Returns when to come back, or 0 if the process needs nothing until something changes. */
static uint64_t tend(struct capture *capture, struct process *process, uint64_t now_ns)
{
	bool busy = false;

	if (process->selected && !process->borrows_memory) {
		placement_update(capture, process);

		uint64_t attach_ns = attach_time(capture, process, now_ns);

		if (attach_ns > now_ns)
			return attach_ns;
		if (!capture->blocker.present)
			busy = links_reconcile(capture, process);
		busy |= process->planning;
		watches_settle(capture, process);
	}
	answer(capture, process, busy);
	return 0;
}

static uint64_t tend_dirty(struct capture *capture, uint64_t now_ns, uint64_t next_ns)
{
	struct process *process;
	struct process *next;

	DL_FOREACH_SAFE(capture->dirty, process, next) {
		uint64_t again_ns = tend(capture, process, now_ns);

		if (!again_ns) {
			DL_DELETE(capture->dirty, process);
			process->dirty = false;
		} else if (again_ns < next_ns) {
			next_ns = again_ns;
		}
	}
	return next_ns;
}

static void heed_memory_locks(struct capture *capture)
{
	struct blocker *blocker = &capture->blocker;
	bool was_present = blocker->present;

	memory_locks_read_blocker(capture->memory_locks, blocker);
	if (blocker->present == was_present)
		return;
	if (blocker->present)
		log_line(
			"%s[%u] is stuck with its memory map locked; no probe is attached or detached until it goes on or ends, and crashes are still reported",
			blocker->comm, blocker->pid);
	else
		log_line("probes are attached and detached again");
	hash_for_each(process, capture->processes)
		process_touch(capture, process);
}

static void find_unreported(void *context, uint32_t pid, const struct wire_process *watched)
{
	struct capture *capture = context;
	struct process *process = processes_confirm(capture, pid, monotonic_ns());
	struct gap gap = { GAP_LOST, NO_INDEX, capture->notices_whole_ns, monotonic_ns(), 0 };

	process->held |= watched->hold_unreported;
	processes_rescan(capture, process);
	if (process->selected)
		capture->sink.gap_began(capture->sink.context, process, gap);
}

static void recover_lost_notices(struct capture *capture, uint64_t now_ns)
{
	uint32_t lost = capture->kernel.state->notices_lost;

	if (lost != capture->seen.notices_lost) {
		log_line("lost %u notices of processes; reading them from /proc instead",
			 lost - capture->seen.notices_lost);
		capture->seen.notices_lost = lost;
		kernel_each_process(&capture->kernel, find_unreported, capture);
	}
	capture->notices_whole_ns = now_ns;

	lost = capture->kernel.state->crashes_lost;
	if (lost != capture->seen.crashes_lost)
		log_line("lost %u crashes: the crash ring was full",
			 lost - capture->seen.crashes_lost);
	capture->seen.crashes_lost = lost;
}

/* A call that was left by an exception, or whose process has gone, is never deleted by a probe. */
static bool is_stale_call(void *context, const struct wire_call_key *key,
			  const struct wire_call *call)
{
	struct capture *capture = context;
	struct meter_owner *meter =
		key->meter < capture->meters.count ? &capture->meters.items[key->meter] : NULL;

	if (!meter || !meter->watch || meter->process->identity.pid != key->pid)
		return true;
	if (!capture->seen.calls_full || call->entry_ns + STALE_CALL_NS > monotonic_ns())
		return false;
	/* It may yet return, and then its result will go unseen. */
	capture->kernel.tables->meters[key->meter].lost_since_ns = call->entry_ns;
	__atomic_fetch_add(&capture->kernel.tables->meters[key->meter].lost, 1, __ATOMIC_SEQ_CST);
	return true;
}

static void sweep(struct capture *capture, uint64_t now_ns)
{
	capture->next_sweep_ns = now_ns + SWEEP_NS;
	capture->seen.calls_full =
		__atomic_exchange_n(&capture->kernel.state->calls_full, 0, __ATOMIC_SEQ_CST);
	kernel_sweep_calls(&capture->kernel, is_stale_call, capture);
	processes_reap(capture);
	faults_drop_orphans(capture, now_ns - SWEEP_NS);
	unwinding_rest(capture->unwinding, now_ns);
	if (!jobs_outstanding(capture->planning))
		worker_retire_if_idle(&capture->planner, now_ns);
}

static void collect_jobs(struct capture *capture)
{
	struct epoll_event ready[16];
	eventfd_t count;

	while (epoll_wait(capture->epoll_fd, ready, ARRAY_SIZE(ready), 0) == ARRAY_SIZE(ready))
		;
	eventfd_read(capture->jobs_fd, &count);
	jobs_collect(capture->planning);
	jobs_collect(capture->attaching);
	jobs_collect(capture->detaching);
	errands_collect(capture->errands);
}

uint64_t capture_work(struct capture *capture)
{
	collect_jobs(capture);
	/* Before the drain: a ring that fills during it must cut the next sleep short. */
	capture->kernel.state->asleep = true;

	enum drain_result result = drain(capture);
	uint64_t now_ns = monotonic_ns();

	if (now_ns >= capture->next_tick_ns) {
		capture->next_tick_ns = now_ns + budget_enforce(capture, now_ns);
		recover_lost_notices(capture, now_ns);
		heed_memory_locks(capture);
	}
	if (now_ns >= capture->next_sweep_ns && result == DRAINED)
		sweep(capture, now_ns);

	uint64_t next_ns = tend_dirty(capture, now_ns, capture->next_tick_ns);

	if (result == DRAINED)
		return next_ns;
	return result == DRAIN_BLOCKED ? now_ns + BLOCKED_RETRY_NS : now_ns;
}

void capture_stop(struct capture *capture, bool deliver)
{
	capture->kernel.state->stopping = true;
	for (int tries = 0; deliver && drain(capture) == DRAIN_BLOCKED && tries < 1000; tries++)
		usleep(BLOCKED_RETRY_NS / NS_PER_US);
	while (capture->processes)
		processes_remove(capture, capture->processes, DEPARTED_UNSEEN, 0, monotonic_ns());
}

void capture_free(struct capture *capture)
{
	if (capture->memory_locks)
		memory_locks_abandon(capture->memory_locks);
	errands_free(capture->errands);
	jobs_finish(capture->planning);
	jobs_finish(capture->attaching);
	worker_retire(&capture->planner);
	kernel_unload(&capture->kernel);
	sideband_free(capture->sideband);
	jobs_finish(capture->detaching);
	memory_locks_free(capture->memory_locks);
	faults_drop_orphans(capture, UINT64_MAX);
	files_free(&capture->files);
	unwinding_free(capture->unwinding);
	rulebook_free(&capture->book);
	scope_free(&capture->scope);
	vec_free(&capture->meter_rows.returned);
	vec_free(&capture->gate_rows.returned);
	vec_free(&capture->meters);
	vec_free(&capture->generations);
	close(capture->jobs_fd);
	close(capture->epoll_fd);
	free(capture->learned_folder);
	free(capture);
}
