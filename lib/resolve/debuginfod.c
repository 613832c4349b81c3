#include "lib/resolve/debuginfod.h"

#include <dlfcn.h>
#include <errno.h>
#include <stdbool.h>
#include <string.h>

#include "lib/base/vec.h"

#define LIBRARY "libdebuginfod.so.1"

struct debuginfod {
	void *handle;
	/* With a size of 0 the build id is hexadecimal text. */
	int (*find_debuginfo)(void *handle, const char *build_id, int size, char **path);
	void (*end)(void *handle);
};

static bool is_web_address(const char *url)
{
	const char *host = strstr(url, "://");

	return (strncasecmp(url, "http://", 7) == 0 || strncasecmp(url, "https://", 8) == 0) &&
	       host[3] && !strpbrk(url, " \t\r\n");
}

static int name_servers(const string_vec *urls, struct error *error)
{
	CLEANUP(free) char *list = NULL;

	vec_for_each(url, urls) {
		if (!is_web_address(*url))
			return error_set(error, -EINVAL, "'%s' is not an http:// or https:// URL",
					 *url);

		CLEANUP(free) char *shorter = list;

		list = shorter ? xasprintf("%s %s", shorter, *url) : xstrdup(*url);
	}
	setenv("DEBUGINFOD_URLS", list ? list : "", 1);
	return 0;
}

int debuginfod_open(const string_vec *urls, struct debuginfod **client, struct error *error)
{
	int err = name_servers(urls, error);

	if (err)
		return err;

	/* Never unloaded: libcurl and its TLS library register exit handlers. */
	void *library = dlopen(LIBRARY, RTLD_NOW | RTLD_LOCAL);
	void *(*begin)(void) = library ? dlsym(library, "debuginfod_begin") : NULL;

	if (!begin)
		return error_set(error, -ELIBACC,
				 "cannot load " LIBRARY "; install libdebuginfod1 (Debian, Ubuntu) "
				 "or elfutils-debuginfod-client");

	struct debuginfod loaded = {
		.find_debuginfo = dlsym(library, "debuginfod_find_debuginfo"),
		.end = dlsym(library, "debuginfod_end"),
	};

	if (loaded.find_debuginfo && loaded.end)
		loaded.handle = begin();
	if (!loaded.handle)
		return error_set(error, -ELIBBAD, "cannot start " LIBRARY);
	*client = xmemdup(&loaded, sizeof(loaded));
	return 0;
}

void debuginfod_close(struct debuginfod *client)
{
	if (client)
		client->end(client->handle);
	free(client);
}

int debuginfod_fetch(struct debuginfod *client, const char *build_id)
{
	return client->find_debuginfo(client->handle, build_id, 0, NULL);
}
