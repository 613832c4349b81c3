/* Private to lib/config: the export.sinks list. Failures go to the document. */
#pragma once

#include "lib/base/document.h"
#include "lib/config/config.h"

void sinks_read(struct document *document, const struct node *list, struct export_config *export);
void sinks_free(struct export_config *export);

/* A relative path in a file starts from that file's folder. The caller frees the result. */
char *config_path(const struct document *document, const char *path);

/* A duration in which a bare number is seconds, as timeouts are commonly written. */
int config_parse_timeout(const char *text, uint64_t *ns, struct error *error);
