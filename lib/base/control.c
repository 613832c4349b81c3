#include "lib/base/control.h"

#include <errno.h>
#include <sys/socket.h>

#include "lib/base/file.h"

#define PATIENCE_S 120

struct sockaddr_un control_address(int folder_fd, const char *name)
{
	struct sockaddr_un address = { .sun_family = AF_UNIX };

	snprintf(address.sun_path, sizeof(address.sun_path), "/proc/self/fd/%d/%.64s", folder_fd,
		 name);
	return address;
}

int control_connect(int folder_fd, const char *name)
{
	struct sockaddr_un address = control_address(folder_fd, name);
	struct timeval patience = { .tv_sec = PATIENCE_S };
	CLEANUP(close) int fd = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0);

	if (fd < 0 || setsockopt(fd, SOL_SOCKET, SO_RCVTIMEO, &patience, sizeof(patience)) < 0 ||
	    setsockopt(fd, SOL_SOCKET, SO_SNDTIMEO, &patience, sizeof(patience)) < 0 ||
	    connect(fd, (const struct sockaddr *)&address, sizeof(address)) < 0)
		return -errno;
	return TAKE_FD(fd);
}
