#include "daemon/incident/reporter.h"

#include <errno.h>
#include <inttypes.h>
#include <sys/eventfd.h>
#include <sys/random.h>
#include <unistd.h>

#include "daemon/incident/archive.h"
#include "daemon/incident/interpret.h"
#include "lib/base/clock.h"
#include "lib/base/jobs.h"
#include "lib/base/vec.h"
#include "lib/snapshot/snapshot_file.h"
#include "lib/store/spool.h"

/* Beyond these a crash is counted as lost. They are reached only if nothing can be stored. */
#define MAX_UNSAVED_BYTES (128ULL << 20)
#define MIN_BACKLOG_BYTES (256ULL << 20)
#define STOP_PATIENCE_NS (3 * NS_PER_S)
#define UPKEEP_NS (5 * NS_PER_S)
#define PRUNE_WHEN_IDLE_NS (600 * NS_PER_S)

struct reporter {
	struct reporter_owner owner;
	uint32_t mark;
	int wake_fd;
	struct jobs *saving;
	struct jobs *telling;
	struct retention retention;
	size_t pending;
	uint64_t backlog_bytes;
	uint64_t unsaved_bytes;
	uint64_t lost;
	uint64_t upkeep_ns;
	uint64_t prune_ns;
	bool wants_upkeep;
	bool save_failing;
	atomic_bool hurried;
	/* These belong to the telling thread. */
	struct archive archive;
	struct interpreter interpreter;
};

struct task {
	struct job job;
	struct reporter *reporter;
	char id[SNAPSHOT_ID_LENGTH + 1];
	void *bytes; /* NULL once the spool has them */
	size_t size;
	struct module_files files;
	bool is_new;
	int save_err;
	uint64_t count;
	struct retention retention;
	struct report_listener listener;
	json_t *report;
};

static struct task *new_task(struct reporter *reporter, const char *id, void (*run)(struct job *),
			     void (*done)(struct job *))
{
	struct task *task = xnew(struct task);

	task->job = (struct job){ .run = run, .done = done };
	task->reporter = reporter;
	task->retention = reporter->retention;
	snprintf(task->id, sizeof(task->id), "%s", id);
	return task;
}

static void free_task(struct job *job)
{
	struct task *task = (struct task *)job;

	module_files_release(&task->files);
	json_decref(task->report);
	free(task->bytes);
	free(task);
}

static void store(struct task *task, const void *bytes, size_t size)
{
	struct reporter *reporter = task->reporter;
	struct archive *archive = &reporter->archive;
	struct error error;

	task->report = interpret(&reporter->interpreter,
				 (struct encoded_snapshot){ task->id, bytes, size },
				 task->is_new ? &task->files : NULL, &error);

	int err = task->report ? archive_add(archive, task->report, &error) : -EINVAL;

	/* A disk that took the report may now take the snapshot too. */
	if (task->bytes && err != -EINVAL)
		task->save_err = spool_save(archive->spool_fd, task->id, bytes, size);
	if (!err) {
		spool_mark_stored(archive->spool_fd, task->id);
	} else if (err == -EINVAL) {
		log_line("snapshot %s is set aside: %s", task->id, error.message);
		spool_set_aside(archive->spool_fd, task->id);
	} else {
		log_line("%s; %s", error.message,
			 task->save_err ? "a crash is lost"
					: "the next start will store the report");
	}
}

static void tell(struct job *job)
{
	struct task *task = (struct task *)job;
	struct reporter *reporter = task->reporter;
	struct archive *archive = &reporter->archive;
	CLEANUP(free) char *saved = NULL;
	size_t size = task->size;

	if (!task->bytes && reporter->hurried && monotonic_ns() > archive->give_up_ns)
		return;
	if (!task->is_new && archive_has(archive, task->id)) {
		spool_mark_stored(archive->spool_fd, task->id);
		return;
	}

	int err = task->bytes ? 0 : spool_load(archive->spool_fd, task->id, &saved, &size);

	if (err) {
		log_line("snapshot %s is set aside: %s", task->id, strerror(-err));
		spool_set_aside(archive->spool_fd, task->id);
		return;
	}
	store(task, task->bytes ? task->bytes : saved, size);
	archive->retention = task->retention;
	archive_prune(archive);
}

static void told(struct job *job)
{
	struct task *task = (struct task *)job;
	struct reporter *reporter = task->reporter;

	reporter->pending--;
	reporter->backlog_bytes -= task->size;
	reporter->unsaved_bytes -= task->bytes ? task->size : 0;
	reporter->wants_upkeep = true;
	if (task->report)
		reporter->owner.stored(reporter->owner.context, task->report,
				       task->is_new && !task->listener.heard);
	if (task->listener.heard)
		task->listener.heard(task->listener.context, task->report);
	free_task(job);
}

static void save(struct job *job)
{
	struct task *task = (struct task *)job;

	task->save_err =
		spool_save(task->reporter->archive.spool_fd, task->id, task->bytes, task->size);
}

static void saved(struct job *job)
{
	struct task *task = (struct task *)job;
	struct reporter *reporter = task->reporter;

	if (!task->save_err) {
		free(TAKE(task->bytes));
		reporter->unsaved_bytes -= task->size;
	} else if (!reporter->save_failing) {
		log_line(
			"cannot save a snapshot beside %s (%s); keeping snapshots in memory until they can be stored",
			reporter->archive.path, strerror(-task->save_err));
	}
	reporter->save_failing = task->save_err != 0;
	*job = (struct job){ .run = tell, .done = told };
	jobs_submit(reporter->telling, job);
}

/* They need only be unique, so early in a boot this does not wait for entropy. */
static uint64_t random_bits(void)
{
	uint64_t bits;

	return getrandom(&bits, sizeof(bits), GRND_INSECURE) == sizeof(bits) ? bits : realtime_ns();
}

void reporter_name(const struct reporter *reporter, struct snapshot *snapshot)
{
	snprintf(snapshot->id, sizeof(snapshot->id), "%016" PRIx64 "%08" PRIx32 "%08" PRIx32,
		 random_bits(), (uint32_t)random_bits(), reporter->mark);
}

int reporter_submit(struct reporter *reporter, struct snapshot *snapshot,
		    const struct module_files *files, struct report_listener listener,
		    struct error *error)
{
	uint64_t room = reporter->retention.snapshot_max_bytes;
	void *bytes = NULL;
	size_t size = 0;
	int err = -ENOSPC;

	snapshot->taken_ns = monotonic_ns();
	if (reporter->unsaved_bytes < MAX_UNSAVED_BYTES &&
	    reporter->backlog_bytes < (room > MIN_BACKLOG_BYTES ? room : MIN_BACKLOG_BYTES))
		err = snapshot_encode(snapshot, &bytes, &size);
	if (err) {
		reporter->lost++;
		return error_set(
			error, err, "lost the snapshot of process %u: %s", snapshot->process.pid,
			err == -ENOSPC ? "too many are waiting to be stored" : strerror(-err));
	}

	struct task *task = new_task(reporter, snapshot->id, save, saved);

	task->bytes = bytes;
	task->size = size;
	task->is_new = true;
	task->listener = listener;
	module_files_copy(&task->files, files);
	reporter->pending++;
	reporter->backlog_bytes += size;
	reporter->unsaved_bytes += size;
	jobs_submit(reporter->saving, &task->job);
	return 0;
}

static void recount(struct job *job)
{
	struct task *task = (struct task *)job;

	archive_recount(&task->reporter->archive, task->id, task->count);
}

static void wait_in_line(struct job *job)
{
	(void)job;
}

static void pass_on(struct job *job)
{
	*job = (struct job){ .run = recount, .done = free_task };
	jobs_submit(((struct task *)job)->reporter->telling, job);
}

void reporter_recount(struct reporter *reporter, const char *id, uint64_t count)
{
	/* Through both queues, so that it cannot overtake the report that it updates. */
	struct task *task = new_task(reporter, id, wait_in_line, pass_on);

	task->count = count;
	jobs_submit(reporter->saving, &task->job);
}

/* What a daemon left when it died, or this one could not store. */
static void recover(struct reporter *reporter)
{
	string_vec ids = { 0 };

	spool_list_pending(reporter->archive.spool_fd, &ids);
	vec_for_each(id, &ids) {
		if (spool_is_claimed(reporter->archive.spool_fd, *id))
			continue;
		reporter->pending++;
		jobs_submit(reporter->telling, &new_task(reporter, *id, tell, told)->job);
	}
	string_vec_free(&ids);
}

static void keep_up(struct job *job)
{
	struct task *task = (struct task *)job;
	struct reporter *reporter = task->reporter;

	worker_retire_if_idle(&reporter->interpreter.worker, monotonic_ns());
	reporter->archive.retention = task->retention;
	archive_prune(&reporter->archive);
}

void reporter_work(struct reporter *reporter, uint64_t now_ns)
{
	eventfd_t count;

	if (jobs_outstanding(reporter->saving) || jobs_outstanding(reporter->telling)) {
		eventfd_read(reporter->wake_fd, &count);
		jobs_collect(reporter->saving);
		jobs_collect(reporter->telling);
		reporter->upkeep_ns = now_ns + UPKEEP_NS;
	} else if ((reporter->wants_upkeep && now_ns >= reporter->upkeep_ns) ||
		   now_ns >= reporter->prune_ns) {
		recover(reporter);
		reporter->wants_upkeep = false;
		reporter->prune_ns = now_ns + PRUNE_WHEN_IDLE_NS;
		jobs_submit(reporter->telling, &new_task(reporter, "", keep_up, free_task)->job);
	}
}

int reporter_open(const struct config *config, struct reporter_owner owner,
		  struct reporter **opened, struct error *error)
{
	struct reporter *reporter = xnew(struct reporter);
	int err = archive_open(&reporter->archive, config, error);

	if (err) {
		archive_close(&reporter->archive);
		free(reporter);
		return err;
	}
	reporter->owner = owner;
	reporter->mark = random_bits();
	spool_claim(reporter->archive.spool_fd, reporter->mark);
	reporter->retention = config->retention;
	reporter->wake_fd = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);
	reporter->saving = jobs_new(1, reporter->wake_fd);
	reporter->telling = jobs_new(1, reporter->wake_fd);
	*opened = reporter;
	return 0;
}

void reporter_set_retention(struct reporter *reporter, const struct retention *retention)
{
	reporter->retention = *retention;
	reporter->wants_upkeep = true;
}

int reporter_fd(const struct reporter *reporter)
{
	return reporter->wake_fd;
}

void reporter_health(const struct reporter *reporter, struct health *health)
{
	health->snapshots_pending = reporter->pending;
	health->crashes_lost += reporter->lost;
}

void reporter_close(struct reporter *reporter, bool thorough)
{
	reporter->hurried = !thorough;
	reporter->archive.give_up_ns = monotonic_ns() + STOP_PATIENCE_NS;
	jobs_finish(reporter->saving);
	jobs_finish(reporter->telling);
	reporter->archive.next_prune_ns = 0;
	archive_prune(&reporter->archive);
	worker_retire(&reporter->interpreter.worker);
	archive_close(&reporter->archive);
	close(reporter->wake_fd);
	free(reporter);
}
