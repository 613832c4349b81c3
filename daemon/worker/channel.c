#include "daemon/worker/channel.h"

#include <errno.h>
#include <poll.h>
#include <stdbool.h>
#include <string.h>
#include <sys/socket.h>
#include <unistd.h>

#include "lib/base/clock.h"

struct header {
	uint32_t kind;
	int32_t value;
	uint64_t size;
};

union one_descriptor {
	struct cmsghdr header;
	char space[CMSG_SPACE(sizeof(int))];
};

static int await(int socket, short event, uint64_t deadline_ns)
{
	struct pollfd wanted = { .fd = socket, .events = event };
	uint64_t now_ns = monotonic_ns();

	if (deadline_ns && now_ns >= deadline_ns)
		return -ETIMEDOUT;
	if (poll(&wanted, 1, deadline_ns ? (int)((deadline_ns - now_ns) / NS_PER_MS) + 1 : -1) <
		    0 &&
	    errno != EINTR)
		return -errno;
	return 0;
}

static ssize_t send_some(int socket, struct iovec part, int fd)
{
	union one_descriptor control = { .header = { CMSG_LEN(sizeof(fd)), SOL_SOCKET,
						     SCM_RIGHTS } };
	struct msghdr packet = { .msg_iov = &part, .msg_iovlen = 1 };

	if (fd >= 0) {
		memcpy(CMSG_DATA(&control.header), &fd, sizeof(fd));
		packet.msg_control = &control;
		packet.msg_controllen = sizeof(control);
	}
	return sendmsg(socket, &packet, MSG_DONTWAIT | MSG_NOSIGNAL);
}

static ssize_t receive_some(int socket, struct iovec part, int *fd)
{
	union one_descriptor control = { 0 };
	struct msghdr packet = { .msg_iov = &part, .msg_iovlen = 1 };

	if (*fd < 0) {
		packet.msg_control = &control;
		packet.msg_controllen = CMSG_LEN(sizeof(*fd));
	}

	ssize_t got = recvmsg(socket, &packet, MSG_DONTWAIT | MSG_CMSG_CLOEXEC);

	if (got > 0 && control.header.cmsg_len == CMSG_LEN(sizeof(*fd)))
		memcpy(fd, CMSG_DATA(&control.header), sizeof(*fd));
	return got;
}

static int transfer(int socket, bool sending, struct iovec rest, int *fd, uint64_t deadline_ns)
{
	while (rest.iov_len) {
		ssize_t moved =
			sending ? send_some(socket, rest, *fd) : receive_some(socket, rest, fd);

		if (moved == 0)
			return -EPIPE;
		if (moved > 0) {
			rest = (struct iovec){ (char *)rest.iov_base + moved,
					       rest.iov_len - moved };
			if (sending)
				*fd = -1;
			continue;
		}

		int err = errno == EAGAIN ? await(socket, sending ? POLLOUT : POLLIN, deadline_ns)
					  : -errno;

		if (err)
			return err;
	}
	return 0;
}

int channel_send(int socket, const struct message *message, uint64_t deadline_ns)
{
	struct header header = { message->kind, message->value, message->size };
	int fd = message->fd;
	int err =
		transfer(socket, true, (struct iovec){ &header, sizeof(header) }, &fd, deadline_ns);

	return err ? err
		   : transfer(socket, true, (struct iovec){ message->body, message->size }, &fd,
			      deadline_ns);
}

int channel_receive(int socket, uint64_t deadline_ns, struct message *message)
{
	struct header header = { 0 };
	struct message got = NO_MESSAGE;
	int err = transfer(socket, false, (struct iovec){ &header, sizeof(header) }, &got.fd,
			   deadline_ns);

	if (!err && header.size > MESSAGE_MAX_BYTES)
		err = -EMSGSIZE;
	if (!err) {
		got = (struct message){ header.kind, header.value, header.size,
					xcalloc(header.size + 1, 1), got.fd };
		err = transfer(socket, false, (struct iovec){ got.body, got.size }, &got.fd,
			       deadline_ns);
	}
	if (err)
		message_clear(&got);
	else
		*message = got;
	return err;
}

void message_clear(struct message *message)
{
	free(message->body);
	if (message->fd >= 0)
		close(message->fd);
	*message = NO_MESSAGE;
}
