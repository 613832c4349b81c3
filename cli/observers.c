#include "cli/observers.h"

#include <dirent.h>
#include <errno.h>
#include <fnmatch.h>
#include <string.h>
#include <sys/socket.h>

#include "lib/base/control.h"
#include "lib/base/file.h"

#define MAX_REPLY_BYTES (256 << 20)

static int ask(int folder_fd, const char *name, const char *request, json_t **reply)
{
	CLEANUP(close) int fd = control_connect(folder_fd, name);
	CLEANUP(free) char *line = xasprintf("%s\n", request);
	CLEANUP(free) char *text = NULL;
	size_t size = 0;

	if (fd < 0)
		return fd;
	if (send(fd, line, strlen(line), MSG_NOSIGNAL) < 0)
		return -errno;

	int err = file_read_fd(fd, MAX_REPLY_BYTES, &text, &size);

	if (err)
		return err;
	*reply = json_loadb(text, size, 0, NULL);
	return *reply ? 0 : -ECONNRESET;
}

int observers_ask(const char *db_path, const char *request, const char *until, json_t *replies,
		  struct error *error)
{
	CLEANUP(free) char *path = xasprintf("%s" CONTROL_FOLDER_SUFFIX, db_path);
	CLEANUP(closedir) DIR *folder = opendir(path);

	if (!folder && errno != ENOENT)
		return error_set(
			error, -errno,
			"cannot open %s: %s; run as root, or as a member of the obsd group", path,
			strerror(errno));
	for (struct dirent *entry; folder && (entry = readdir(folder));) {
		json_t *reply = NULL;

		if (fnmatch("*" CONTROL_SOCKET_SUFFIX, entry->d_name, 0) != 0)
			continue;

		int err = ask(dirfd(folder), entry->d_name, request, &reply);

		/* It was killed, or has just stopped. */
		if (err == -ECONNREFUSED || err == -ENOENT || err == -ECONNRESET || err == -EPIPE)
			continue;
		if (err)
			return error_set(error, err, "the observer at %s/%s does not answer: %s",
					 path, entry->d_name, strerror(-err));
		json_array_append_new(replies, reply);
		if (until && json_object_get(reply, until))
			break;
	}
	return 0;
}
