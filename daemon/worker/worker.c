#include "daemon/worker/worker.h"

#include <elf.h>
#include <errno.h>
#include <fcntl.h>
#include <linux/magic.h>
#include <signal.h>
#include <spawn.h>
#include <stdbool.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/vfs.h>
#include <sys/wait.h>

#include "lib/base/clock.h"
#include "lib/base/file.h"

#define IDLE_NS (3 * NS_PER_S)
#define HOST_DEBUG_FOLDER "/usr/lib/debug"

static int start(struct worker *worker)
{
	char *const arguments[] = { "obsd", WORKER_FLAG, NULL };
	char *const environment[] = { NULL };
	posix_spawn_file_actions_t actions;
	int pair[2];

	if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, pair) < 0)
		return -errno;
	posix_spawn_file_actions_init(&actions);
	posix_spawn_file_actions_adddup2(&actions, pair[1], STDIN_FILENO);
	posix_spawn_file_actions_addopen(&actions, STDOUT_FILENO, "/dev/null", O_WRONLY, 0);
	posix_spawn_file_actions_adddup2(&actions, STDOUT_FILENO, STDERR_FILENO);
	posix_spawn_file_actions_addclosefrom_np(&actions, STDERR_FILENO + 1);

	pid_t pid;
	int err = posix_spawn(&pid, "/proc/self/exe", &actions, NULL, arguments, environment);

	posix_spawn_file_actions_destroy(&actions);
	close(pair[1]);
	if (err) {
		close(pair[0]);
		return -err;
	}
	*worker = (struct worker){ .pid = pid, .socket = pair[0] };
	return 0;
}

/* Returns its wait status. One that is already dying keeps its own. */
static int end(struct worker *worker)
{
	int status = 0;

	kill(worker->pid, SIGKILL);
	close(worker->socket);
	TEMP_FAILURE_RETRY(waitpid(worker->pid, &status, 0));
	worker->pid = 0;
	return status;
}

void worker_retire(struct worker *worker)
{
	if (worker->pid)
		end(worker);
}

void worker_retire_if_idle(struct worker *worker, uint64_t now_ns)
{
	if (now_ns > worker->last_used_ns + IDLE_NS)
		worker_retire(worker);
}

/* The path comes from a tenant's file, so it must not get the worker anything but an ELF file. */
static int open_elf(int root_fd, const char *path)
{
	CLEANUP(close) int fd = file_open_in_root(root_fd, path);
	struct statfs system;
	char magic[SELFMAG];

	if (fd < 0)
		return fd;
	if (fstatfs(fd, &system) < 0 || system.f_type == PROC_SUPER_MAGIC ||
	    system.f_type == SYSFS_MAGIC || system.f_type == TRACEFS_MAGIC ||
	    system.f_type == DEBUGFS_MAGIC || pread(fd, magic, SELFMAG, 0) != SELFMAG ||
	    memcmp(magic, ELFMAG, SELFMAG) != 0)
		return -ENOEXEC;
	return TAKE_FD(fd);
}

/*
 * Where probes go in a file is worked out once, for all who map it, and a debug file has a say in
 * that. Anyone with a mount namespace can put one in place, so it counts only if it lies on the
 * file's own file system and comes from its owner or from root.
 */
static bool may_speak_for(int debug_fd, int file_fd)
{
	struct stat debug;
	struct stat file;

	return fstat(debug_fd, &debug) == 0 && fstat(file_fd, &file) == 0 &&
	       debug.st_dev == file.st_dev && (debug.st_uid == 0 || debug.st_uid == file.st_uid);
}

/* The operator may have installed on the host the debug files that a container lacks. */
static int open_debug_file(int root_fd, int file_fd, const char *path)
{
	int fd = root_fd < 0 ? -ENOENT : open_elf(root_fd, path);

	if (fd >= 0 && file_fd >= 0 && !may_speak_for(fd, file_fd)) {
		close(fd);
		fd = -EACCES;
	}

	if (fd >= 0 || strncmp(path, HOST_DEBUG_FOLDER "/", sizeof(HOST_DEBUG_FOLDER)) != 0)
		return fd;

	CLEANUP(close) int folder = open(HOST_DEBUG_FOLDER, O_PATH | O_DIRECTORY | O_CLOEXEC);

	return folder < 0 ? -ENOENT : open_elf(folder, path + sizeof(HOST_DEBUG_FOLDER));
}

static int grant(int socket, const struct message *request, const struct message *wish,
		 const struct worker_access *access, uint64_t deadline_ns)
{
	CLEANUP(close) int fd = -EPERM;

	if (wish->kind == MESSAGE_OPEN_DEBUG_FILE)
		fd = open_debug_file(access->root_fd, request->fd, wish->body);
	else if (wish->kind == MESSAGE_OPEN_MODULE && access->open_module)
		fd = access->open_module(access->context, (uint32_t)wish->value);

	struct message reply = { .kind = MESSAGE_REPLY, .value = fd < 0 ? fd : 0, .fd = fd };

	return channel_send(socket, &reply, deadline_ns);
}

static int converse(int socket, const struct message *request, const struct worker_access *access,
		    uint64_t deadline_ns, struct message *reply)
{
	int err = channel_send(socket, request, deadline_ns);

	while (!err) {
		CLEANUP(message_clear) struct message message = NO_MESSAGE;

		err = monotonic_ns() > deadline_ns ? -ETIMEDOUT
						   : channel_receive(socket, deadline_ns, &message);
		if (!err && message.kind == MESSAGE_REPLY) {
			*reply = message;
			message = NO_MESSAGE;
			break;
		}
		if (!err)
			err = grant(socket, request, &message, access, deadline_ns);
	}
	return err;
}

static int give_up(struct worker *worker, int err)
{
	struct error *failure = &worker->failure;
	int status = end(worker);

	if (err == -ETIMEDOUT)
		return error_set(failure, -ECHILD, "ran out of time");
	if (err != -EPIPE && err != -ECONNRESET)
		return error_set(failure, -ECHILD, "could not be talked to (%s)", strerror(-err));
	if (WIFSIGNALED(status))
		return error_set(failure, -ECHILD, "died of signal %d", WTERMSIG(status));
	return error_set(failure, -ECHILD, "exited with status %d", WEXITSTATUS(status));
}

int worker_call(struct worker *worker, const struct message *request,
		const struct worker_access *access, uint64_t timeout_ns, struct message *reply)
{
	/* One that was killed while it was idle is no fault of this request's file. */
	if (worker->pid && waitpid(worker->pid, NULL, WNOHANG) == worker->pid) {
		close(worker->socket);
		worker->pid = 0;
	}

	int err = worker->pid ? 0 : start(worker);

	if (err)
		return error_set(&worker->failure, -ECHILD, "could not start (%s)", strerror(-err));
	err = converse(worker->socket, request, access, monotonic_ns() + timeout_ns, reply);
	if (err)
		return give_up(worker, err);
	worker->last_used_ns = monotonic_ns();
	if (reply->value >= 0)
		return 0;
	return error_set(&worker->failure, reply->value, "answered with error %d", reply->value);
}
