/* Descriptors and whole files. Every descriptor opened here is close-on-exec. */
#pragma once

#include <dirent.h>
#include <stdio.h>
#include <sys/types.h>
#include <unistd.h>

#include "lib/base/alloc.h"

DEFINE_CLEANUP(FILE *, fclose)
DEFINE_CLEANUP(DIR *, closedir)

/* `CLEANUP(close) int fd = -1;` */
static inline void close_cleanup(const int *fd)
{
	if (*fd >= 0)
		close(*fd);
}

#define TAKE_FD(owner)                                                                             \
	({                                                                                         \
		int taken_ = (owner);                                                              \
		(owner) = -1;                                                                      \
		taken_;                                                                            \
	})

/* Reads to the end and adds a NUL. -EFBIG beyond `limit` bytes. `size` may be NULL. */
int file_read_fd(int fd, size_t limit, char **bytes, size_t *size);
int file_read(int dir_fd, const char *path, size_t limit, char **bytes, size_t *size);

int file_write_all(int fd, const void *bytes, size_t size);

/* Replaces `path` so that a reader, or a power cut, finds the old contents or the new. */
int file_replace(int dir_fd, const char *path, mode_t mode, const void *bytes, size_t size);

/*
 * Opens a regular file for reading as a process rooted at `root_fd` would see it: neither ".." nor
 * a link leads outside, and a device or FIFO is never opened. Returns the descriptor.
 */
int file_open_in_root(int root_fd, const char *path);

/* Turns an O_PATH descriptor of a regular file into a readable one. */
int file_reopen(int path_fd);

/* `relative` as seen from the folder of the running executable. The caller frees it. */
char *file_beside_executable(const char *relative);
