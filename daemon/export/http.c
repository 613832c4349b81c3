#include "daemon/export/http.h"

#include <ctype.h>
#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <sys/param.h>

#include "lib/base/clock.h"

#define HEADERS_LIMIT 65536
#define LONGEST_PAUSE_S 86400

struct http {
	CURLM *multi;
	int cancel_fd;
};

struct exchange {
	struct http_reply *reply;
	const char *wanted_header;
	size_t header_bytes;
	size_t body_bytes;
	bool answered; /* the headers of a final reply have all arrived */
	CURL *easy;
};

DEFINE_CLEANUP(CURL *, curl_easy_cleanup)

struct http *http_open(int cancel_fd)
{
	struct http *http = xnew(struct http);

	http->multi = curl_multi_init();
	http->cancel_fd = cancel_fd;
	return http;
}

void http_close(struct http *http)
{
	curl_multi_cleanup(http->multi);
	free(http);
}

const char *http_parse_seconds(const char *text, uint64_t *ns)
{
	char *end;

	if (!isdigit((unsigned char)*text))
		return NULL;

	double seconds = strtod(text, &end);

	*ns = (uint64_t)(MIN(seconds, LONGEST_PAUSE_S) * (double)NS_PER_S);
	return end;
}

/* Retry-After is a number of seconds or a date. */
static void read_retry_after(const char *value, struct http_reply *reply)
{
	const char *rest = http_parse_seconds(value, &reply->retry_after_ns);

	if (rest && !rest[strspn(rest, " \t")]) {
		reply->has_retry_after = true;
		return;
	}

	time_t date = curl_getdate(value, NULL);
	time_t seconds = date - time(NULL);

	reply->has_retry_after = date >= 0;
	reply->retry_after_ns = (uint64_t)MAX(0, MIN(seconds, LONGEST_PAUSE_S)) * NS_PER_S;
}

static const char *header_value(const char *line, const char *name)
{
	size_t length = name ? strlen(name) : 0;

	if (!name || strncasecmp(line, name, length) != 0 || line[length] != ':')
		return NULL;
	return line + length + 1 + strspn(line + length + 1, " \t");
}

static size_t on_header(char *bytes, size_t one, size_t size, void *context)
{
	struct exchange *exchange = context;
	struct http_reply *reply = exchange->reply;
	CLEANUP(free) char *line = xstrndup(bytes, size);

	line[strcspn(line, "\r\n")] = '\0';

	const char *retry_after = header_value(line, "Retry-After");
	const char *wanted = header_value(line, exchange->wanted_header);
	size_t used = strlen(reply->header);

	if (retry_after)
		read_retry_after(retry_after, reply);
	if (wanted)
		snprintf(reply->header + used, sizeof(reply->header) - used, "%s%s",
			 used ? "," : "", wanted);
	if (!*line) {
		curl_easy_getinfo(exchange->easy, CURLINFO_RESPONSE_CODE, &reply->status);
		exchange->answered = reply->status >= 200 && reply->status < 600;
	}
	exchange->header_bytes += size;
	return exchange->header_bytes > HEADERS_LIMIT ? 0 : one * size;
}

/* Taking less than was offered ends the transfer. */
static size_t on_body(char *bytes, size_t one, size_t size, void *context)
{
	struct exchange *exchange = context;
	size_t taken = MIN(one * size, sizeof(exchange->reply->body) - 1 - exchange->body_bytes);

	memcpy(exchange->reply->body + exchange->body_bytes, bytes, taken);
	exchange->body_bytes += taken;
	return taken;
}

static int on_socket(void *context, curl_socket_t fd, curlsocktype purpose)
{
	(void)context;
	(void)purpose;
	return fcntl(fd, F_SETFD, FD_CLOEXEC) < 0 ? CURL_SOCKOPT_ERROR : CURL_SOCKOPT_OK;
}

static void prepare(struct exchange *exchange, const struct endpoint *endpoint, const char *body)
{
	CURL *easy = exchange->easy;

	curl_easy_setopt(easy, CURLOPT_CURLU, endpoint->url);
	curl_easy_setopt(easy, CURLOPT_HTTPHEADER, endpoint->headers);
	curl_easy_setopt(easy, CURLOPT_POSTFIELDS, body);
	curl_easy_setopt(easy, CURLOPT_USERAGENT, "obsd/" OBSD_VERSION);
	curl_easy_setopt(easy, CURLOPT_TIMEOUT_MS, (long)MAX(1, endpoint->timeout_ns / NS_PER_MS));
	curl_easy_setopt(easy, CURLOPT_NOSIGNAL, 1L);
	curl_easy_setopt(easy, CURLOPT_SOCKOPTFUNCTION, on_socket);
	curl_easy_setopt(easy, CURLOPT_HEADERFUNCTION, on_header);
	curl_easy_setopt(easy, CURLOPT_HEADERDATA, exchange);
	curl_easy_setopt(easy, CURLOPT_SUPPRESS_CONNECT_HEADERS, 1L);
	curl_easy_setopt(easy, CURLOPT_WRITEFUNCTION, on_body);
	curl_easy_setopt(easy, CURLOPT_WRITEDATA, exchange);
	curl_easy_setopt(easy, CURLOPT_SSLVERSION, (long)CURL_SSLVERSION_TLSv1_2);
	if (endpoint->ca_file) {
		curl_easy_setopt(easy, CURLOPT_CAINFO, endpoint->ca_file);
		curl_easy_setopt(easy, CURLOPT_CAPATH, NULL);
	}
#if CURL_AT_LEAST_VERSION(7, 87, 0)
	/* Otherwise giving up waits for a name lookup to end. */
	curl_easy_setopt(easy, CURLOPT_QUICK_EXIT, 1L);
#endif
}

static CURLcode perform(struct http *http, CURL *easy)
{
	struct curl_waitfd cancel = { .fd = http->cancel_fd, .events = CURL_WAIT_POLLIN };
	CURLcode result = CURLE_ABORTED_BY_CALLBACK;
	int count = 0;

	if (curl_multi_add_handle(http->multi, easy))
		return CURLE_FAILED_INIT;
	while (!curl_multi_perform(http->multi, &count) && count && !cancel.revents)
		if (curl_multi_poll(http->multi, &cancel, 1, 1000, NULL))
			break;

	const CURLMsg *message = curl_multi_info_read(http->multi, &count);

	if (message && message->msg == CURLMSG_DONE)
		result = message->data.result;
	curl_multi_remove_handle(http->multi, easy);
	return result;
}

/* libcurl's detailed messages may quote the URL, so only its fixed ones are passed on. */
static int explain(CURLcode result, struct error *error)
{
	switch (result) {
	case CURLE_PEER_FAILED_VERIFICATION:
		return error_set(error, -EKEYREJECTED,
				 "the receiver's certificate is not trusted, has expired or names "
				 "another host (ca_file names a private authority)");
	case CURLE_OK:
	case CURLE_UNSUPPORTED_PROTOCOL:
	case CURLE_WEIRD_SERVER_REPLY:
	case CURLE_WRITE_ERROR:
	case CURLE_OUT_OF_MEMORY: /* how libcurl refuses an endless header */
		return error_set(error, -EPROTO, "the reply was not valid HTTP");
	default:
		return error_set(error, -EIO, "%s", curl_easy_strerror(result));
	}
}

int http_post(struct http *http, struct endpoint *endpoint, const char *content_type,
	      const char *body, const char *wanted_header, struct http_reply *reply,
	      struct error *error)
{
	CLEANUP(curl_easy_cleanup) CURL *easy = curl_easy_init();
	struct exchange exchange = { .reply = reply, .wanted_header = wanted_header, .easy = easy };

	if (!easy || !http->multi)
		return explain(CURLE_FAILED_INIT, error);
	memset(reply, 0, sizeof(*reply));
	endpoint_add_header(endpoint, "Content-Type: %s", content_type);
	endpoint_add_header(endpoint, "Expect:");
	prepare(&exchange, endpoint, body);

	CURLcode result = perform(http, easy);

	/* The status settles it, even if the body then runs on or breaks off. */
	if (!exchange.answered)
		return explain(result, error);
	return error_set(error, 0, "HTTP status %ld%s", reply->status,
			 reply->status / 100 == 3 ? " (redirects are not followed)" : "");
}
