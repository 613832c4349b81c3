#include "daemon/export/endpoint.h"

#include <ctype.h>
#include <errno.h>
#include <fcntl.h>
#include <string.h>

#include "lib/base/clock.h"
#include "lib/base/file.h"

#define SECRET_LIMIT 65536
#define DEFAULT_TIMEOUT_NS (10 * NS_PER_S)
#define BYTE_ORDER_MARK "\xef\xbb\xbf"
#define HEADER_NAME_CHARACTERS                                                                     \
	"abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789!#$%&'*+-.^_`|~"

static char *trim(char *text)
{
	size_t length = strlen(text);

	while (length && isspace((unsigned char)text[length - 1]))
		text[--length] = '\0';
	return text + strspn(text, " \t\r\n");
}

static bool has_control(const char *text)
{
	for (; *text; text++)
		if (iscntrl((unsigned char)*text) && *text != '\t')
			return true;
	return false;
}

static int open_regular(const char *key, const char *path, struct error *error)
{
	CLEANUP(close) int path_fd = open(path, O_PATH | O_CLOEXEC);
	int fd = path_fd < 0 ? -errno : file_reopen(path_fd);

	if (fd < 0)
		return error_set(error, fd, "cannot read %s %s: %s", key, path,
				 fd == -EINVAL ? "not a regular file" : strerror(-fd));
	return fd;
}

static int read_text(const char *key, const char *path, char **text, struct error *error)
{
	CLEANUP(close) int fd = open_regular(key, path, error);
	CLEANUP(free) char *bytes = NULL;
	size_t mark = strlen(BYTE_ORDER_MARK);
	size_t size = 0;

	if (fd < 0)
		return fd;

	int err = file_read_fd(fd, SECRET_LIMIT, &bytes, &size);

	if (err)
		return error_set(error, err, "cannot read %s %s: %s", key, path,
				 err == -EFBIG ? "larger than 64 KiB" : strerror(-err));
	if (strlen(bytes) != size)
		return error_set(error, -EINVAL, "%s %s holds a NUL byte: save it as UTF-8", key,
				 path);
	*text = xstrdup(strncmp(bytes, BYTE_ORDER_MARK, mark) == 0 ? bytes + mark : bytes);
	return 0;
}

static int read_value(const char *key, const char *path, char **value, struct error *error)
{
	CLEANUP(free) char *text = NULL;
	int err = read_text(key, path, &text, error);

	if (err || !text)
		return err;

	const char *line = trim(text);

	if (!*line || has_control(line))
		return error_set(error, -EINVAL, "%s %s must hold exactly one line of text", key,
				 path);
	*value = xstrdup(line);
	return 0;
}

static int load_url(const struct sink_config *config, struct endpoint *endpoint,
		    struct error *error)
{
	CLEANUP(free) char *url = NULL;

	if (!config->url == !config->url_file)
		return error_set(error, -EINVAL, "needs either url or url_file");

	int err = config->url ? 0 : read_value("url_file", config->url_file, &url, error);

	if (err)
		return err;
	endpoint->url = curl_url();

	bool parsed = !curl_url_set(endpoint->url, CURLUPART_URL, url ? url : config->url, 0);
	CLEANUP(free) char *scheme = endpoint_part(endpoint, CURLUPART_SCHEME);

	if (!parsed || (strcmp(scheme, "http") != 0 && strcmp(scheme, "https") != 0))
		return error_set(error, -EINVAL, "%s must hold a valid http:// or https:// URL",
				 config->url ? "url" : config->url_file);
	return 0;
}

static int load_token(const char *path, struct endpoint *endpoint, struct error *error)
{
	CLEANUP(free) char *token = NULL;
	int err = read_value("token_file", path, &token, error);

	if (!err)
		endpoint_add_header(endpoint, "Authorization: Bearer %s", token);
	return err;
}

static int load_headers(const char *path, struct endpoint *endpoint, struct error *error)
{
	CLEANUP(free) char *text = NULL;
	int err = read_text("headers_file", path, &text, error);
	char *rest = text;

	for (unsigned number = 1; rest; number++) {
		const char *line = trim(strsep(&rest, "\n"));
		size_t name = strspn(line, HEADER_NAME_CHARACTERS);

		if (!*line || *line == '#')
			continue;
		if (!name || line[name] != ':' || !line[name + 1] || has_control(line))
			return error_set(error, -EINVAL, "%s:%u: expected \"Name: value\"", path,
					 number);
		endpoint_add_header(endpoint, "%s", line);
	}
	return err;
}

static int check_ca_file(const char *path, struct error *error)
{
	CLEANUP(close) int fd = open_regular("ca_file", path, error);

	return fd < 0 ? fd : 0;
}

int endpoint_load(const struct sink_config *config, struct endpoint **endpoint, struct error *error)
{
	CLEANUP(endpoint_free) struct endpoint *loaded = xnew(struct endpoint);
	int err = load_url(config, loaded, error);

	if (!err && config->token_file)
		err = load_token(config->token_file, loaded, error);
	if (!err && config->headers_file)
		err = load_headers(config->headers_file, loaded, error);
	if (!err && config->ca_file)
		err = check_ca_file(config->ca_file, error);
	if (err)
		return err;
	loaded->ca_file = config->ca_file;
	loaded->timeout_ns = config->timeout_ns ? config->timeout_ns : DEFAULT_TIMEOUT_NS;
	*endpoint = TAKE(loaded);
	return 0;
}

void endpoint_free(struct endpoint *endpoint)
{
	curl_url_cleanup(endpoint->url);
	curl_slist_free_all(endpoint->headers);
	free(endpoint);
}

int endpoint_check(const struct sink_config *config, struct error *error)
{
	CLEANUP(endpoint_free) struct endpoint *endpoint = NULL;

	return endpoint_load(config, &endpoint, error);
}

void endpoint_add_header(struct endpoint *endpoint, const char *format, ...)
{
	va_list args;

	va_start(args, format);
	CLEANUP(free) char *header = xvasprintf(format, args);
	va_end(args);

	endpoint->headers = curl_slist_append(endpoint->headers, header);
	if (!endpoint->headers)
		abort();
}

char *endpoint_part(const struct endpoint *endpoint, CURLUPart part)
{
	char *value = NULL;

	if (curl_url_get(endpoint->url, part, &value, 0))
		return xstrdup("");

	char *copy = xstrdup(value);

	curl_free(value);
	return copy;
}
