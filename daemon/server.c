#include "daemon/server.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <grp.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <utlist.h>

#include "lib/base/control.h"
#include "lib/base/file.h"

#define MAX_CLIENTS 32
#define MAX_REQUEST_BYTES 256

struct client {
	struct server *server;
	int fd;
	sd_event_source *source; /* NULL while the handler has it */
	char request[MAX_REQUEST_BYTES];
	size_t received;
	char *reply;
	size_t size;
	size_t sent;
	struct client *prev;
	struct client *next;
};

struct server {
	sd_event *loop;
	request_handler *handler;
	void *context;
	int folder_fd;
	int fd;
	char *name;
	sd_event_source *source;
	struct client *clients; /* oldest first */
	size_t client_count;
};

static void hang_up(struct client *client)
{
	DL_DELETE(client->server->clients, client);
	client->server->client_count--;
	sd_event_source_disable_unref(client->source);
	close(client->fd);
	free(client->reply);
	free(client);
}

static int on_writable(sd_event_source *source, int fd, uint32_t events, void *context)
{
	struct client *client = context;
	ssize_t sent =
		send(fd, client->reply + client->sent, client->size - client->sent, MSG_NOSIGNAL);

	(void)source;
	(void)events;
	if (sent > 0)
		client->sent += sent;
	if (client->sent == client->size || (sent < 0 && errno != EAGAIN))
		hang_up(client);
	return 0;
}

void server_reply(struct client *client, json_t *reply)
{
	client->reply = json_dumps(reply, JSON_COMPACT);
	client->size = client->reply ? strlen(client->reply) : 0;
	json_decref(reply);
	if (sd_event_add_io(client->server->loop, &client->source, client->fd, EPOLLOUT,
			    on_writable, client) < 0)
		hang_up(client);
}

static int on_readable(sd_event_source *source, int fd, uint32_t events, void *context)
{
	struct client *client = context;
	ssize_t got = recv(fd, client->request + client->received,
			   sizeof(client->request) - client->received, 0);
	struct ucred peer;
	socklen_t size = sizeof(peer);

	(void)events;
	if (got < 0 && errno == EAGAIN)
		return 0;
	if (got <= 0 || getsockopt(fd, SOL_SOCKET, SO_PEERCRED, &peer, &size) < 0) {
		hang_up(client);
		return 0;
	}
	client->received += got;
	if (client->request[client->received - 1] != '\n')
		return 0;

	json_t *request = json_loadb(client->request, client->received, 0, NULL);

	client->source = sd_event_source_disable_unref(source);
	client->server->handler(client->server->context, client, request, peer.uid);
	json_decref(request);
	return 0;
}

static int on_connection(sd_event_source *source, int listener, uint32_t events, void *context)
{
	struct server *server = context;
	struct client *client = server->clients;
	int fd = accept4(listener, NULL, NULL, SOCK_NONBLOCK | SOCK_CLOEXEC);

	(void)source;
	(void)events;
	if (fd < 0)
		return 0;
	/* The oldest makes way, so that idle connections cannot lock an operator out. */
	while (client && !client->source)
		client = client->next;
	if (client && server->client_count >= MAX_CLIENTS)
		hang_up(client);
	client = xnew(struct client);
	client->server = server;
	client->fd = fd;
	DL_APPEND(server->clients, client);
	server->client_count++;
	if (sd_event_add_io(server->loop, &client->source, fd, EPOLLIN, on_readable, client) < 0)
		hang_up(client);
	return 0;
}

static void remove_dead_sockets(const char *path, int folder_fd)
{
	CLEANUP(closedir) DIR *folder = opendir(path);

	for (struct dirent *entry; folder && (entry = readdir(folder));) {
		CLEANUP(close)
		int fd = strstr(entry->d_name, CONTROL_SOCKET_SUFFIX)
				 ? control_connect(folder_fd, entry->d_name)
				 : -1;

		if (fd == -ECONNREFUSED)
			unlinkat(folder_fd, entry->d_name, 0);
	}
}

/* Whoever may read the reports may ask for the status. The folder's mode is what decides that. */
static int open_folder(struct server *server, const struct config *config)
{
	CLEANUP(free) char *path = xasprintf("%s" CONTROL_FOLDER_SUFFIX, config->db);
	const struct group *group = config->group ? getgrnam(config->group) : NULL;

	if (mkdir(path, 0700) < 0 && errno != EEXIST)
		return -errno;
	server->folder_fd = open(path, O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
	if (server->folder_fd < 0)
		return -errno;
	if (group && fchown(server->folder_fd, (uid_t)-1, group->gr_gid) == 0)
		fchmod(server->folder_fd, 0750);
	remove_dead_sockets(path, server->folder_fd);
	return 0;
}

/* It takes its name only once it listens, or another observer could take it for dead. */
static int listen_in_folder(struct server *server)
{
	CLEANUP(free) char *draft = xasprintf("%d.new", getpid());
	struct sockaddr_un address = control_address(server->folder_fd, draft);

	unlinkat(server->folder_fd, draft, 0);
	server->fd = socket(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
	if (server->fd < 0 ||
	    bind(server->fd, (const struct sockaddr *)&address, sizeof(address)) < 0 ||
	    fchmodat(server->folder_fd, draft, 0666, 0) < 0 ||
	    listen(server->fd, MAX_CLIENTS) < 0 ||
	    renameat(server->folder_fd, draft, server->folder_fd, server->name) < 0)
		return -errno;
	return sd_event_add_io(server->loop, &server->source, server->fd, EPOLLIN, on_connection,
			       server);
}

int server_open(sd_event *loop, const struct config *config, request_handler *handler,
		void *context, struct server **opened, struct error *error)
{
	struct server *server = xnew(struct server);

	*server = (struct server){
		.loop = loop, .handler = handler, .context = context, .folder_fd = -1, .fd = -1
	};
	server->name = xasprintf("%d" CONTROL_SOCKET_SUFFIX, getpid());

	int err = open_folder(server, config);

	if (!err)
		err = listen_in_folder(server);
	if (err < 0) {
		server_close(server);
		return error_set(error, err,
				 "cannot listen in %s" CONTROL_FOLDER_SUFFIX
				 " (%s), so 'obsctl status' and 'obsctl snapshot' will not work",
				 config->db, strerror(-err));
	}
	*opened = server;
	return 0;
}

void server_close(struct server *server)
{
	struct client *client;
	struct client *next;

	DL_FOREACH_SAFE(server->clients, client, next)
		hang_up(client);
	sd_event_source_disable_unref(server->source);
	if (server->fd >= 0)
		close(server->fd);
	if (server->folder_fd >= 0) {
		unlinkat(server->folder_fd, server->name, 0);
		close(server->folder_fd);
	}
	free(server->name);
	free(server);
}
