/*
 * Where an HTTP sink posts, and with what credentials. Secret files are read for each request, so
 * that a rotated secret needs no reload. Errors name a file and a line but never quote either a
 * file or a URL. A secret file holds at most 64 KiB.
 */
#pragma once

#include <curl/curl.h>

#include "lib/base/error.h"
#include "lib/config/config.h"

struct endpoint {
	CURLU *url;
	struct curl_slist *headers;
	const char *ca_file; /* borrowed from the configuration */
	uint64_t timeout_ns;
};

int endpoint_load(const struct sink_config *config, struct endpoint **endpoint,
		  struct error *error);
void endpoint_free(struct endpoint *endpoint);
DEFINE_CLEANUP(struct endpoint *, endpoint_free)

/* Whether endpoint_load() would succeed. */
int endpoint_check(const struct sink_config *config, struct error *error);

void endpoint_add_header(struct endpoint *endpoint, const char *format, ...) PRINTF_LIKE(2, 3);

/* A part of the URL, or "" if it has none. The caller frees it. */
char *endpoint_part(const struct endpoint *endpoint, CURLUPart part);
