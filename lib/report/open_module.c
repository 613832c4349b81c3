#include <errno.h>
#include <sys/stat.h>

#include "lib/base/clock.h"
#include "lib/base/file.h"
#include "lib/report/report.h"

int report_open_module(int root_fd, const struct module *module)
{
	struct stat status;

	if (!module->path || module->path[0] != '/')
		return -ENOENT;

	CLEANUP(close) int fd = file_open_in_root(root_fd, module->path);

	if (fd < 0)
		return fd;
	if (fstat(fd, &status) < 0)
		return -errno;

	uint64_t mtime_ns =
		(uint64_t)status.st_mtim.tv_sec * NS_PER_S + (uint64_t)status.st_mtim.tv_nsec;

	/* Archives and image layers keep only whole seconds. */
	if ((module->file_size && (uint64_t)status.st_size != module->file_size) ||
	    (module->file_mtime_ns && mtime_ns != module->file_mtime_ns &&
	     mtime_ns != module->file_mtime_ns / NS_PER_S * NS_PER_S))
		return -ESTALE;
	return TAKE_FD(fd);
}
