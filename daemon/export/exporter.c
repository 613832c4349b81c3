#include "daemon/export/exporter.h"

#include <curl/curl.h>
#include <errno.h>

#include "daemon/export/prometheus.h"
#include "lib/base/clock.h"
#include "lib/base/vec.h"
#include "lib/config/sinks.h"

#define STOP_PATIENCE_NS NS_PER_S
#define DRAIN_POLL_NS (2 * NS_PER_MS)

struct exporter {
	char *db_path;
	struct export_config config;
	struct courier *couriers; /* one for each of config.sinks */
	bool uses_curl;
	struct metrics metrics;
	struct prometheus prometheus;
};

static const struct sink *const sinks[] = {
	[SINK_OTLP] = &otlp_sink,
	[SINK_SENTRY] = &sentry_sink,
	[SINK_WEBHOOK] = &webhook_sink,
	[SINK_JOURNAL] = &journal_sink,
};

static void copy_config(const struct export_config *from, struct export_config *to)
{
	to->metrics_listen = xstrdup(from->metrics_listen);
	to->metrics_textfile = xstrdup(from->metrics_textfile);
	to->outbox_limit = from->outbox_limit;
	vec_for_each(sink, &from->sinks) {
		struct sink_config *copy = vec_push(&to->sinks);

		*copy = *sink;
		copy->name = xstrdup(sink->name);
		copy->url = xstrdup(sink->url);
		copy->url_file = xstrdup(sink->url_file);
		copy->token_file = xstrdup(sink->token_file);
		copy->headers_file = xstrdup(sink->headers_file);
		copy->ca_file = xstrdup(sink->ca_file);
	}
}

static void free_config(struct export_config *config)
{
	sinks_free(config);
	free(config->metrics_listen);
	free(config->metrics_textfile);
}

int exporter_check(const struct export_config *config, struct error *error)
{
	vec_for_each(sink, &config->sinks) {
		struct error why;
		int err = sinks[sink->kind]->check(sink, &why);

		if (err)
			return error_set(error, err, "sink %s: %s", sink->name, why.message);
	}
	return prometheus_check(config->metrics_listen, config->metrics_textfile, error);
}

static int start_curl(struct exporter *exporter, struct error *error)
{
	bool wanted = false;

	vec_for_each(sink, &exporter->config.sinks)
		wanted |= sinks[sink->kind]->uses_http;
	if (wanted && curl_global_init(CURL_GLOBAL_DEFAULT))
		return error_set(error, -EIO, "cannot start libcurl");
	exporter->uses_curl = wanted;
	return 0;
}

static int start_threads(struct exporter *exporter, struct error *error)
{
	const struct export_config *config = &exporter->config;

	for (size_t i = 0; i < config->sinks.count; i++) {
		struct courier *courier = &exporter->couriers[i];

		courier->sink = sinks[config->sinks.items[i].kind];
		courier->config = &config->sinks.items[i];
		courier->db_path = exporter->db_path;
		courier->outbox_limit = config->outbox_limit;

		int err = courier_start(courier, error);

		if (err)
			return err;
	}
	return prometheus_start(&exporter->prometheus, error);
}

static struct exporter *exporter_new(const struct export_config *config, const char *db_path)
{
	struct exporter *exporter = xnew(struct exporter);

	exporter->db_path = xstrdup(db_path);
	copy_config(config, &exporter->config);
	exporter->couriers = xcalloc(config->sinks.count + 1, sizeof(*exporter->couriers));
	exporter->metrics = (struct metrics){
		.db_path = exporter->db_path,
		.couriers = exporter->couriers,
		.courier_count = config->sinks.count,
		.lock = PTHREAD_MUTEX_INITIALIZER,
	};
	exporter->prometheus.metrics = &exporter->metrics;
	exporter->prometheus.listen = exporter->config.metrics_listen;
	exporter->prometheus.textfile = exporter->config.metrics_textfile;
	return exporter;
}

int exporter_start(const struct export_config *config, const char *db_path,
		   struct exporter **exporter, struct error *error)
{
	int err = exporter_check(config, error);

	if (err)
		return err;

	struct exporter *started = exporter_new(config, db_path);

	/* Jansson seeds its hashes on first use, which must not race. */
	json_object_seed(0);
	err = start_curl(started, error);
	if (!err)
		err = start_threads(started, error);
	if (err)
		exporter_stop(started);
	else
		*exporter = started;
	return err;
}

void exporter_notify(struct exporter *exporter)
{
	if (!exporter)
		return;
	for (size_t i = 0; i < exporter->config.sinks.count; i++)
		courier_notify(&exporter->couriers[i]);
	thread_wake(&exporter->prometheus.textfile_thread);
}

void exporter_set_health(struct exporter *exporter, const struct health *health)
{
	if (exporter && metrics_set_health(&exporter->metrics, health))
		thread_wake(&exporter->prometheus.textfile_thread);
}

void exporter_drain(struct exporter *exporter, uint64_t patience_ns)
{
	uint64_t deadline_ns = monotonic_ns() + patience_ns;
	const struct timespec moment = { .tv_nsec = DRAIN_POLL_NS };

	for (size_t i = 0; exporter && i < exporter->config.sinks.count; i++)
		while (!courier_caught_up(&exporter->couriers[i]) && monotonic_ns() < deadline_ns)
			nanosleep(&moment, NULL);
}

static bool stop_threads(struct exporter *exporter)
{
	uint64_t deadline_ns = realtime_ns() + STOP_PATIENCE_NS;
	VEC(struct thread *) threads = { 0 };
	bool all_ended = true;

	*vec_push(&threads) = &exporter->prometheus.server_thread;
	*vec_push(&threads) = &exporter->prometheus.textfile_thread;
	for (size_t i = 0; i < exporter->config.sinks.count; i++)
		*vec_push(&threads) = &exporter->couriers[i].thread;
	vec_for_each(thread, &threads)
		thread_ask_stop(*thread);
	vec_for_each(thread, &threads)
		all_ended &= thread_join(*thread, deadline_ns);
	vec_free(&threads);
	return all_ended;
}

void exporter_stop(struct exporter *exporter)
{
	/* A thread stuck on a disk, a lock or a name server keeps these few bytes for good. */
	if (!exporter || !stop_threads(exporter))
		return;
	if (exporter->uses_curl)
		curl_global_cleanup();
	free_config(&exporter->config);
	free(exporter->couriers);
	free(exporter->db_path);
	free(exporter);
}
