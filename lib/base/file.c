#include "lib/base/file.h"

#include <errno.h>
#include <fcntl.h>
#include <libgen.h>
#include <linux/openat2.h>
#include <sys/stat.h>
#include <sys/syscall.h>

int file_read_fd(int fd, size_t limit, char **bytes, size_t *size)
{
	size_t capacity = 4096;
	size_t used = 0;
	CLEANUP(free) char *buffer = xreallocarray(NULL, capacity, 1);

	for (;;) {
		ssize_t got = TEMP_FAILURE_RETRY(read(fd, buffer + used, capacity - used - 1));

		if (got < 0)
			return -errno;
		if (got == 0)
			break;
		used += got;
		if (used > limit)
			return -EFBIG;
		if (used + 1 == capacity) {
			capacity *= 2;
			buffer = xreallocarray(buffer, capacity, 1);
		}
	}
	buffer[used] = '\0';
	*bytes = TAKE(buffer);
	if (size)
		*size = used;
	return 0;
}

int file_read(int dir_fd, const char *path, size_t limit, char **bytes, size_t *size)
{
	CLEANUP(close) int fd = openat(dir_fd, path, O_RDONLY | O_CLOEXEC | O_NOCTTY);

	return fd < 0 ? -errno : file_read_fd(fd, limit, bytes, size);
}

int file_write_all(int fd, const void *bytes, size_t size)
{
	for (size_t done = 0; done < size;) {
		ssize_t put =
			TEMP_FAILURE_RETRY(write(fd, (const char *)bytes + done, size - done));

		if (put < 0)
			return -errno;
		done += put;
	}
	return 0;
}

static int sync_folder_of(int dir_fd, const char *path)
{
	CLEANUP(free) char *copy = xstrdup(path);
	CLEANUP(close) int fd = openat(dir_fd, dirname(copy), O_RDONLY | O_DIRECTORY | O_CLOEXEC);

	return fd < 0 || fsync(fd) < 0 ? -errno : 0;
}

int file_replace(int dir_fd, const char *path, mode_t mode, const void *bytes, size_t size)
{
	CLEANUP(free) char *draft = xasprintf("%s.%d.tmp", path, gettid());

	unlinkat(dir_fd, draft, 0);

	CLEANUP(close)
	int fd = openat(dir_fd, draft, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, mode);

	if (fd < 0)
		return -errno;

	int err = file_write_all(fd, bytes, size);

	if (!err &&
	    (fchmod(fd, mode) < 0 || fsync(fd) < 0 || renameat(dir_fd, draft, dir_fd, path) < 0))
		err = -errno;
	if (err) {
		unlinkat(dir_fd, draft, 0);
		return err;
	}
	return sync_folder_of(dir_fd, path);
}

int file_reopen(int path_fd)
{
	struct statx status;
	char path[32];

	if (statx(path_fd, "", AT_EMPTY_PATH | AT_STATX_DONT_SYNC, STATX_TYPE, &status) < 0)
		return -errno;
	if (!S_ISREG(status.stx_mode))
		return -EINVAL;
	snprintf(path, sizeof(path), "/proc/self/fd/%d", path_fd);

	/* Without O_NONBLOCK the file's owner could stall us with a lease. */
	int fd = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);

	return fd < 0 ? -errno : fd;
}

int file_open_in_root(int root_fd, const char *path)
{
	struct open_how how = {
		.flags = O_PATH | O_CLOEXEC,
		.resolve = RESOLVE_IN_ROOT | RESOLVE_NO_MAGICLINKS,
	};
	CLEANUP(close) int fd = -1;

	/* EAGAIN: a rename or mount anywhere on the host raced with a ".." in the path. */
	for (int tries = 0; fd < 0 && tries < 8; tries++) {
		fd = (int)syscall(SYS_openat2, root_fd, path, &how, sizeof(how));
		if (fd < 0 && errno != EAGAIN)
			break;
	}
	return fd < 0 ? -errno : file_reopen(fd);
}

char *file_beside_executable(const char *relative)
{
	char path[4096] = ".";
	ssize_t size = readlink("/proc/self/exe", path, sizeof(path) - 1);

	if (size > 0)
		path[size] = '\0';
	return xasprintf("%s/%s", dirname(path), relative);
}
