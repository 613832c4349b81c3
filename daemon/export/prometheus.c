#include "daemon/export/prometheus.h"

#include <errno.h>
#include <fcntl.h>
#include <microhttpd.h>
#include <netdb.h>
#include <poll.h>
#include <string.h>
#include <sys/param.h>

#include "lib/base/clock.h"
#include "lib/base/file.h"

#define CLIENT_LIMIT 32U
#define CLIENT_TIMEOUT_S 10U
#define TEXTFILE_INTERVAL_NS (15 * NS_PER_S)
#define TEXTFILE_REST_NS NS_PER_S

DEFINE_CLEANUP(struct addrinfo *, freeaddrinfo)

static bool is_port(const char *text)
{
	long port = strtol(text, NULL, 10);

	return !text[strspn(text, "0123456789")] && port >= 1 && port <= 65535;
}

/* Numeric addresses only: a name lookup could hold up a reload. */
static int parse_listen(const char *listen, struct addrinfo **address, struct error *error)
{
	struct addrinfo hints = { .ai_socktype = SOCK_STREAM,
				  .ai_flags = AI_NUMERICHOST | AI_NUMERICSERV };
	const char *colon = strrchr(listen, ':');
	const char *port = colon ? colon + 1 : listen;
	size_t length = colon ? (size_t)(colon - listen) : 0;
	bool bracketed = length > 2 && listen[0] == '[' && listen[length - 1] == ']';
	CLEANUP(free) char *host = xstrndup(listen + bracketed, bracketed ? length - 2 : length);
	bool loopback = !*host || strcasecmp(host, "localhost") == 0;

	if (!is_port(port) || (!bracketed && strchr(host, ':')) ||
	    getaddrinfo(loopback ? "127.0.0.1" : host, port, &hints, address))
		return error_set(error, -EINVAL,
				 "metrics: cannot listen on \"%s\": write a port from 1 to 65535, "
				 "as in 9464, 0.0.0.0:9464 or [::1]:9464",
				 listen);
	return 0;
}

static int open_listener(const char *where, struct error *error)
{
	CLEANUP(freeaddrinfo) struct addrinfo *address = NULL;
	int err = parse_listen(where, &address, error);
	int on = 1;

	if (err || !address)
		return err;

	CLEANUP(close)
	int fd = socket(address->ai_family, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);

	if (fd < 0 || setsockopt(fd, SOL_SOCKET, SO_REUSEADDR, &on, sizeof(on)) < 0 ||
	    bind(fd, address->ai_addr, address->ai_addrlen) < 0 || listen(fd, SOMAXCONN) < 0)
		return error_set(error, -errno, "metrics: cannot listen on %s: %m", where);
	return TAKE_FD(fd);
}

static enum MHD_Result reply(struct MHD_Connection *connection, unsigned status, char *text)
{
	struct MHD_Response *response =
		MHD_create_response_from_buffer(strlen(text), text, MHD_RESPMEM_MUST_FREE);

	if (!response) {
		free(text);
		return MHD_NO;
	}
	MHD_add_response_header(response, MHD_HTTP_HEADER_CONTENT_TYPE, METRICS_CONTENT_TYPE);
	MHD_add_response_header(response, "X-Content-Type-Options", "nosniff");
	if (status == MHD_HTTP_METHOD_NOT_ALLOWED)
		MHD_add_response_header(response, MHD_HTTP_HEADER_ALLOW, "GET, HEAD");

	enum MHD_Result result = MHD_queue_response(connection, status, response);

	MHD_destroy_response(response);
	return result;
}

/* Answering before the request's body has been asked for also closes the connection. */
static enum MHD_Result on_request(void *metrics, struct MHD_Connection *connection,
				  const char *path, const char *method, const char *version,
				  const char *upload, size_t *upload_size, void **state)
{
	(void)version;
	(void)upload;
	(void)upload_size;
	(void)state;
	if (strcmp(path, "/metrics") != 0)
		return reply(connection, MHD_HTTP_NOT_FOUND, xstrdup("See /metrics\n"));
	if (strcmp(method, "GET") != 0 && strcmp(method, "HEAD") != 0)
		return reply(connection, MHD_HTTP_METHOD_NOT_ALLOWED, xstrdup("Use GET\n"));
	return reply(connection, MHD_HTTP_OK, metrics_render(metrics));
}

static unsigned int count_clients(struct MHD_Daemon *server)
{
	return MHD_get_daemon_info(server, MHD_DAEMON_INFO_CURRENT_CONNECTIONS)->num_connections;
}

/* On a thread of ours rather than the library's, which would take signals and be waited for. */
static void *serve(void *context)
{
	struct prometheus *prometheus = context;
	struct MHD_Daemon *server = prometheus->server;
	struct pollfd events[] = {
		{ MHD_get_daemon_info(server, MHD_DAEMON_INFO_EPOLL_FD)->epoll_fd, POLLIN, 0 },
		{ prometheus->server_thread.stop_fd, POLLIN, 0 },
	};

	while (!prometheus->server_thread.stopping) {
		MHD_UNSIGNED_LONG_LONG timeout_ms = 0;
		unsigned int clients = count_clients(server);

		MHD_run(server);
		/* A full server stops listening, and starts again only at the top of a run. */
		if (count_clients(server) < clients)
			continue;

		bool timed = MHD_get_timeout(server, &timeout_ms) == MHD_YES;

		poll(events, ARRAY_SIZE(events), timed ? (int)MIN(timeout_ms, INT32_MAX) : -1);
	}
	MHD_stop_daemon(server);
	return NULL;
}

static int start_server(struct prometheus *prometheus, struct error *error)
{
	int fd = open_listener(prometheus->listen, error);

	if (fd < 0)
		return fd;
	/* The library owns the descriptor from here on. */
	prometheus->server = MHD_start_daemon(
		MHD_USE_EPOLL, 0, NULL, NULL, on_request, prometheus->metrics,
		MHD_OPTION_LISTEN_SOCKET, fd, MHD_OPTION_CONNECTION_LIMIT, CLIENT_LIMIT,
		MHD_OPTION_CONNECTION_TIMEOUT, CLIENT_TIMEOUT_S, MHD_OPTION_END);
	if (!prometheus->server)
		return error_set(error, -EIO, "metrics: cannot serve on %s", prometheus->listen);

	int err =
		thread_start(&prometheus->server_thread, "obsd-metrics", serve, prometheus, error);

	if (err)
		MHD_stop_daemon(prometheus->server);
	return err;
}

static int write_textfile(const struct prometheus *prometheus, int last_err)
{
	CLEANUP(free) char *text = metrics_render(prometheus->metrics);
	int err = file_replace(AT_FDCWD, prometheus->textfile, 0644, text, strlen(text));

	if (err && err != last_err)
		log_line("metrics: cannot write %s: %s; will try again", prometheus->textfile,
			 strerror(-err));
	return err;
}

/* The file stays when we stop; the heartbeat in it shows that it is stale. */
static void *keep_textfile(void *context)
{
	struct prometheus *prometheus = context;
	struct thread *thread = &prometheus->textfile_thread;
	int err = 0;

	while (!thread->stopping) {
		err = write_textfile(prometheus, err);
		thread_pause(thread, TEXTFILE_REST_NS);
		thread_await(thread, TEXTFILE_INTERVAL_NS - TEXTFILE_REST_NS);
	}
	write_textfile(prometheus, err);
	return NULL;
}

/* Its folder may come later, and is no reason to leave crashes unrecorded until then. */
static int check_textfile(const char *path, struct error *error)
{
	const char *suffix = strrchr(path, '.');

	if (!suffix || strcmp(suffix, ".prom") != 0)
		return error_set(
			error, -EINVAL,
			"metrics: textfile %s must end in .prom, or node_exporter ignores it",
			path);
	return 0;
}

int prometheus_check(const char *listen, const char *textfile, struct error *error)
{
	CLEANUP(freeaddrinfo) struct addrinfo *address = NULL;
	int err = listen ? parse_listen(listen, &address, error) : 0;

	return err || !textfile ? err : check_textfile(textfile, error);
}

int prometheus_start(struct prometheus *prometheus, struct error *error)
{
	int err = prometheus->listen ? start_server(prometheus, error) : 0;

	if (err || !prometheus->textfile)
		return err;
	return thread_start(&prometheus->textfile_thread, "obsd-textfile", keep_textfile,
			    prometheus, error);
}
