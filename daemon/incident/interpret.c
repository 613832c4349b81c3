#include "daemon/incident/interpret.h"

#include <errno.h>
#include <fcntl.h>

#include "lib/base/clock.h"
#include "lib/base/file.h"
#include "lib/base/vec.h"
#include "lib/report/report.h"
#include "lib/snapshot/snapshot_file.h"

#define REPORT_TIMEOUT_NS (30 * NS_PER_S)
#define SLOW_BAN_NS (600 * NS_PER_S)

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

static json_t *ask(struct worker *worker, struct encoded_snapshot encoded,
		   const struct worker_access *access)
{
	struct message request = { MESSAGE_REPORT, 0, encoded.size, (char *)encoded.bytes, -1 };
	CLEANUP(message_clear) struct message reply = NO_MESSAGE;

	if (worker_call(worker, &request, access, REPORT_TIMEOUT_NS, &reply))
		return NULL;

	json_auto_t *report = json_loadb(reply.body, reply.size, 0, NULL);
	const char *id = json_string_value(json_object_get(report, "uuid"));

	/* Under another's id it would replace that incident. */
	if (id && strcmp(id, encoded.id) == 0)
		return json_incref(report);
	error_set(&worker->failure, 0, "answered with something other than the report");
	return NULL;
}

static json_t *ask_by_path(struct worker *worker, struct encoded_snapshot encoded,
			   const struct snapshot *snapshot)
{
	/* A service's own view of the file system is narrower than the host's. */
	CLEANUP(close) int root = open("/proc/1/root", O_PATH | O_DIRECTORY | O_CLOEXEC);

	if (root < 0)
		root = open("/", O_PATH | O_DIRECTORY | O_CLOEXEC);

	struct by_path by_path = { snapshot, root };
	struct worker_access access = { -1, open_by_path, &by_path };

	return ask(worker, encoded, &access);
}

/* The same in whatever order the files were mapped. */
static uint64_t hash_files(const struct module_files *files)
{
	uint64_t hash = 0;

	vec_for_each(file, &files->files)
		if (*file)
			hash += ((*file)->key.name_hash + 1) * ((*file)->key.size + 1);
	return hash;
}

static json_t *ask_with_files(struct interpreter *interpreter, struct encoded_snapshot encoded,
			      const struct module_files *files)
{
	struct worker_access held = { root_fd(files->root), open_held, (void *)files };
	uint64_t hash = hash_files(files);
	uint64_t start_ns = monotonic_ns();

	for (size_t i = 0; i < SLOW_PROGRAMS_KEPT; i++) {
		if (interpreter->slow[i].files_hash == hash &&
		    start_ns < interpreter->slow[i].until_ns) {
			error_set(&interpreter->worker.failure, 0,
				  "overran on them a short while ago");
			return NULL;
		}
	}

	json_t *report = ask(&interpreter->worker, encoded, &held);

	if (monotonic_ns() >= start_ns + REPORT_TIMEOUT_NS) {
		size_t slot = interpreter->slow_count++ % SLOW_PROGRAMS_KEPT;

		interpreter->slow[slot].files_hash = hash;
		interpreter->slow[slot].until_ns = monotonic_ns() + SLOW_BAN_NS;
	}
	return report;
}

json_t *interpret(struct interpreter *interpreter, struct encoded_snapshot encoded,
		  const struct module_files *files, struct error *error)
{
	CLEANUP(snapshot_free) struct snapshot *snapshot = NULL;
	json_t *report = files ? ask_with_files(interpreter, encoded, files) : NULL;

	if (report)
		return report;
	if (snapshot_decode(encoded.bytes, encoded.size, &snapshot, error))
		return NULL;
	report = files ? NULL : ask_by_path(&interpreter->worker, encoded, snapshot);
	if (report)
		return report;
	log_line("the worker that read the files of process %u %s, so its report has no symbols",
		 snapshot->process.pid, interpreter->worker.failure.message);
	return report_build(snapshot, NULL);
}
