#include "cli/rules_process.h"

#include <errno.h>
#include <fcntl.h>
#include <grp.h>
#include <limits.h>

#include "lib/base/file.h"
#include "lib/base/text.h"
#include "lib/base/vec.h"

#define MAPS_MAX_BYTES (256 << 20)
#define NOBODY 65534

static void drop_deleted_mark(char *path)
{
	static const char mark[] = " (deleted)";
	size_t length = strlen(path);

	if (length > strlen(mark) && strcmp(path + length - strlen(mark), mark) == 0)
		path[length - strlen(mark)] = '\0';
}

/* The line reads "START-END PERMISSIONS OFFSET DEVICE INODE PATH". */
static void add_mapping(struct process_files *process, int proc_fd, char *line)
{
	const char *permissions = strchr(line, ' ');
	char *path = strchr(line, '/');
	char *dash;

	if (!permissions || !path || permissions[3] != 'x')
		return;
	drop_deleted_mark(path);
	vec_for_each(known, &process->files)
		if (strcmp(known->path, path) == 0)
			return;

	unsigned long long start = strtoull(line, &dash, 16);
	/* This reaches a deleted or replaced file too, but only for root. */
	CLEANUP(free)
	char *link = xasprintf("map_files/%llx-%llx", start, strtoull(dash + 1, NULL, 16));
	CLEANUP(close) int mapped = openat(proc_fd, link, O_PATH | O_CLOEXEC);

	*vec_push(&process->files) = (struct process_file){
		.path = xstrdup(path),
		.fd = mapped >= 0 ? file_reopen(mapped) : file_open_in_root(process->root_fd, path),
	};
}

static int read_process(pid_t pid, struct process_files *process)
{
	CLEANUP(free) char *folder = xasprintf("/proc/%d", pid);
	CLEANUP(close) int proc_fd = open(folder, O_PATH | O_DIRECTORY | O_CLOEXEC);
	CLEANUP(free) char *maps = NULL;
	char program[PATH_MAX] = "";

	if (proc_fd < 0 || readlinkat(proc_fd, "exe", program, sizeof(program) - 1) < 0)
		return -errno;
	drop_deleted_mark(program);
	process->program = xstrdup(text_base_name(program));
	process->root_fd = openat(proc_fd, "root", O_PATH | O_DIRECTORY | O_CLOEXEC);

	int rc = process->root_fd < 0 ? -errno
				      : file_read(proc_fd, "maps", MAPS_MAX_BYTES, &maps, NULL);

	for (char *rest = maps; !rc && rest;)
		add_mapping(process, proc_fd, strsep(&rest, "\n"));
	return rc;
}

int process_files_open(pid_t pid, struct process_files **process, struct error *error)
{
	CLEANUP(process_files_free) struct process_files *opened = xnew(struct process_files);

	opened->root_fd = -1;

	int rc = read_process(pid, opened);

	if (rc == -ENOENT || rc == -ESRCH)
		return error_set(error, rc, "no program is running as process %d", pid);
	if (rc)
		return error_set(error, rc,
				 "cannot read the mappings of process %d: %s; try as root", pid,
				 strerror(-rc));
	if (geteuid() == 0 && (setgroups(0, NULL) || setgid(NOBODY) || setuid(NOBODY)))
		return error_set(error, -EPERM,
				 "cannot give up root to read the files of process %d", pid);
	*process = TAKE(opened);
	return 0;
}

void process_files_free(struct process_files *process)
{
	vec_for_each(file, &process->files) {
		close_cleanup(&file->fd);
		free(file->path);
	}
	vec_free(&process->files);
	close_cleanup(&process->root_fd);
	free(process->program);
	free(process);
}

static int open_debug_file(void *context, const char *path)
{
	const struct process_files *process = context;
	int fd = file_open_in_root(process->root_fd, path);

	return fd >= 0 ? fd : plain_file_opener.open(plain_file_opener.context, path);
}

int process_files_parse(struct process_files *process, const struct process_file *file,
			struct elf_file **elf)
{
	const struct file_opener opener = { open_debug_file, process };

	return file->fd < 0 ? file->fd : elf_file_open(file->fd, file->path, &opener, elf);
}
