#include "daemon/incident/interpret.h"

#include <errno.h>
#include <fcntl.h>

#include "lib/base/clock.h"
#include "lib/base/file.h"
#include "lib/report/report.h"
#include "lib/snapshot/snapshot_file.h"

#define REPORT_TIMEOUT_NS (60 * NS_PER_S)

struct by_path {
	const struct snapshot *snapshot;
	int root_fd;
};

static int open_held(void *context, size_t index)
{
	const struct module_files *files = context;
	const struct file *file = index < files->files.count ? files->files.items[index] : NULL;

	return file ? fcntl(file->fd, F_DUPFD_CLOEXEC, 0) : -ENOENT;
}

static int open_by_path(void *context, size_t index)
{
	const struct by_path *by_path = context;

	if (index >= by_path->snapshot->modules.count)
		return -ENOENT;
	return report_open_module(by_path->root_fd, &by_path->snapshot->modules.items[index]);
}

static json_t *ask(struct worker *worker, const void *bytes, size_t size,
		   const struct worker_access *access)
{
	struct message request = { MESSAGE_REPORT, 0, size, (char *)bytes, -1 };
	CLEANUP(message_clear) struct message reply = NO_MESSAGE;

	if (worker_call(worker, &request, access, REPORT_TIMEOUT_NS, &reply))
		return NULL;

	json_error_t flaw;
	json_t *report = json_loadb(reply.body, reply.size, 0, &flaw);

	if (!report)
		error_set(&worker->failure, 0, "answered with bad JSON (%s)", flaw.text);
	return report;
}

static json_t *ask_by_path(struct worker *worker, const void *bytes, size_t size,
			   const struct snapshot *snapshot)
{
	/* A service's own view of the file system is narrower than the host's. */
	CLEANUP(close) int root = open("/proc/1/root", O_PATH | O_DIRECTORY | O_CLOEXEC);

	if (root < 0)
		root = open("/", O_PATH | O_DIRECTORY | O_CLOEXEC);

	struct by_path by_path = { snapshot, root };
	struct worker_access access = { -1, open_by_path, &by_path };

	return ask(worker, bytes, size, &access);
}

json_t *interpret(struct worker *worker, const void *bytes, size_t size,
		  const struct module_files *files, struct error *error)
{
	CLEANUP(snapshot_free) struct snapshot *snapshot = NULL;
	struct worker_access held = { files ? root_fd(files->root) : -1, open_held, (void *)files };
	json_t *report = files ? ask(worker, bytes, size, &held) : NULL;

	if (report)
		return report;
	if (snapshot_decode(bytes, size, &snapshot, error))
		return NULL;
	report = files ? NULL : ask_by_path(worker, bytes, size, snapshot);
	if (report)
		return report;
	log_line("the worker that read the files of process %u %s, so its report has no symbols",
		 snapshot->process.pid, worker->failure.message);
	return report_build(snapshot, NULL);
}
