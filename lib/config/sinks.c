#include "lib/config/sinks.h"

#include <ctype.h>

#include "lib/base/clock.h"
#include "lib/base/vec.h"

#define MAX_SINKS 16
#define MAX_SINK_NAME 64
#define DEFAULT_TIMEOUT_NS (10 * NS_PER_S)
#define MAX_TIMEOUT_NS (3600 * NS_PER_S)

static const char *const kind_names[] = {
	[SINK_OTLP] = "otlp",
	[SINK_SENTRY] = "sentry",
	[SINK_WEBHOOK] = "webhook",
	[SINK_JOURNAL] = "journal",
};

static char *read_path(struct document *document, const struct node *entry, const char *key)
{
	const char *path = document_text(document, node_get(entry, key));

	return path ? config_path(document, path) : NULL;
}

static uint64_t read_timeout(struct document *document, const struct node *node)
{
	const char *text = document_text(document, node);
	uint64_t ns = DEFAULT_TIMEOUT_NS;
	struct error error;

	if (!text)
		return ns;
	if (config_parse_timeout(text, &ns, &error))
		document_fail(document, node->line, "timeout: %s", error.message);
	if (ns < NS_PER_MS || ns > MAX_TIMEOUT_NS)
		document_fail(document, node->line, "timeout must be from 1ms to 1h");
	return ns;
}

static bool is_sink_name(const char *name)
{
	for (size_t i = 0; name[i]; i++)
		if (i == MAX_SINK_NAME ||
		    !(isalnum((unsigned char)name[i]) || strchr("_-.", name[i])))
			return false;
	return *name != '\0';
}

static void check_sink(struct document *document, unsigned int line,
		       const struct export_config *export, const struct sink_config *sink)
{
	if (!is_sink_name(sink->name))
		document_fail(document, line, "a sink's name is 1 to %d letters, digits and _-.",
			      MAX_SINK_NAME);
	vec_for_each(other, &export->sinks)
		if (strcmp(other->name, sink->name) == 0)
			document_fail(document, line,
				      "two sinks are called %s; give each its own name",
				      sink->name);
	if (sink->kind != SINK_JOURNAL && !sink->url == !sink->url_file)
		document_fail(document, line, "sink %s needs either \"url\" or \"url_file\"",
			      sink->name);
	if (export->sinks.count == MAX_SINKS)
		document_fail(document, line, "more than the limit of %d sinks", MAX_SINKS);
}

static void free_sink(struct sink_config *sink)
{
	free(sink->name);
	free(sink->url);
	free(sink->url_file);
	free(sink->token_file);
	free(sink->headers_file);
	free(sink->ca_file);
}

static void read_sink(struct document *document, const struct node *entry,
		      struct export_config *export)
{
	static const char *const keys[] = { "type",	"name",	      "url",
					    "url_file", "token_file", "headers_file",
					    "ca_file",	"redact",     "timeout" };
	struct sink_config sink = { 0 };

	if (!document_keys(document, entry, keys, ARRAY_SIZE(keys)))
		return;
	sink.kind = document_choice(document, document_require(document, entry, "type", "otlp"),
				    kind_names, ARRAY_SIZE(kind_names), SINK_JOURNAL);

	const char *name = document_text(document, node_get(entry, "name"));

	sink.name = xstrdup(name ? name : kind_names[sink.kind]);
	sink.url = xstrdup(document_text(document, node_get(entry, "url")));
	sink.url_file = read_path(document, entry, "url_file");
	sink.token_file = read_path(document, entry, "token_file");
	sink.headers_file = read_path(document, entry, "headers_file");
	sink.ca_file = read_path(document, entry, "ca_file");
	sink.redact = document_flag(document, node_get(entry, "redact"), false);
	sink.timeout_ns = read_timeout(document, node_get(entry, "timeout"));
	check_sink(document, entry->line, export, &sink);
	if (document->status)
		free_sink(&sink);
	else
		*vec_push(&export->sinks) = sink;
}

void sinks_read(struct document *document, const struct node *list, struct export_config *export)
{
	for (size_t i = 0; i < node_count(list); i++)
		read_sink(document, node_item(list, i), export);
}

void sinks_free(struct export_config *export)
{
	vec_for_each(sink, &export->sinks)
		free_sink(sink);
	vec_free(&export->sinks);
}
