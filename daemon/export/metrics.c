#include "daemon/export/metrics.h"

#include <inttypes.h>
#include <string.h>

#include "lib/base/clock.h"
#include "lib/base/file.h"
#include "lib/store/outbox.h"
#include "lib/store/totals.h"

#define HEALTH(field) offsetof(struct health, field)

static const struct {
	const char *name;
	size_t offset;
	const char *help;
} health_metrics[] = {
	{ "processes_watched", HEALTH(processes_watched), "Processes being watched." },
	{ "processes_probed", HEALTH(processes_probed), "Watched processes that have probes." },
	{ "probes_attached", HEALTH(probes_attached), "Probes attached now." },
	{ "probes_throttled", HEALTH(probes_throttled), "Probes detached by the cost budget now." },
	{ "probes_blocked", HEALTH(probes_blocked), "1 while a stuck process holds up probes." },
	{ "packs_loaded", HEALTH(packs_loaded), "Rule packs in use." },
	{ "packs_failed", HEALTH(packs_failed), "Rule packs that could not be loaded." },
	{ "history_bytes", HEALTH(history_bytes), "Memory that object histories hold." },
	{ "history_objects", HEALTH(history_objects), "Objects that have a history." },
	{ "snapshots_pending", HEALTH(snapshots_pending), "Crashes saved but not yet stored." },
	{ "probe_hits_total", HEALTH(probe_hits), "Times a probe fired." },
	{ "events_total", HEALTH(events), "Object events recorded." },
	{ "events_lost_total", HEALTH(events_lost), "Object events lost to a full ring." },
	{ "crashes_lost_total", HEALTH(crashes_lost), "Crash records lost." },
	{ "throttles_total", HEALTH(throttles), "Times the cost budget detached a probe." },
	{ "objects_evicted_total", HEALTH(objects_evicted), "Histories evicted to save memory." },
	{ "faults_recovered_total", HEALTH(faults_recovered), "Faults that a program survived." },
};

static void describe(FILE *out, const char *name, const char *help)
{
	const char *suffix = strrchr(name, '_');
	bool counter = suffix && strcmp(suffix, "_total") == 0;

	fprintf(out, "# HELP obsd_%s %s\n# TYPE obsd_%s %s\n", name, help, name,
		counter ? "counter" : "gauge");
}

/* `labels` alternates names and values, and ends with NULL. */
static void write_sample(FILE *out, const char *name, const char *const *labels, uint64_t value)
{
	fprintf(out, "obsd_%s", name);
	for (size_t i = 0; labels && labels[i]; i += 2) {
		fprintf(out, "%c%s=\"", i ? ',' : '{', labels[i]);
		for (const char *at = labels[i + 1]; *at; at++) {
			if (strchr("\\\"\n", *at))
				fputc('\\', out);
			fputc(*at == '\n' ? 'n' : *at, out);
		}
		fputs(labels[i + 2] ? "\"" : "\"}", out);
	}
	fprintf(out, " %" PRIu64 "\n", value);
}

#define LABELS(...) ((const char *const[]){ __VA_ARGS__, NULL })

static void write_seconds(FILE *out, const char *name, const char *help, uint64_t ns)
{
	describe(out, name, help);
	fprintf(out, "obsd_%s %" PRIu64 ".%09" PRIu64 "\n", name, ns / NS_PER_S, ns % NS_PER_S);
}

static void write_health(FILE *out, struct metrics *metrics)
{
	pthread_mutex_lock(&metrics->lock);

	struct health health = metrics->health;
	uint64_t health_ns = metrics->health_ns;

	pthread_mutex_unlock(&metrics->lock);

	describe(out, "build_info", "Always 1; the label gives the version.");
	write_sample(out, "build_info", LABELS("version", OBSD_VERSION), 1);
	/* After a reload, zeros would look like counters that start again. */
	if (!health_ns)
		return;
	write_seconds(out, "heartbeat_timestamp_seconds",
		      "When the observer last reported its health.", health_ns);
	for (size_t i = 0; i < ARRAY_SIZE(health_metrics); i++) {
		uint64_t value;

		memcpy(&value, (const char *)&health + health_metrics[i].offset, sizeof(value));
		describe(out, health_metrics[i].name, health_metrics[i].help);
		write_sample(out, health_metrics[i].name, NULL, value);
	}
	write_seconds(out, "probe_cost_seconds_total",
		      "Estimated CPU time that probes took from watched processes.",
		      health.probe_cost_ns);
}

/*
 * A counter's series begins at 1, where increase() sees nothing, so each has a twin that says when
 * it last rose.
 */
static const struct totals_metric {
	const char *name;
	const char *help;
	bool violations;
	bool time;
} totals_metrics[] = {
	{ "incidents_total", "Crashes stored.", false, false },
	{ "last_incident_timestamp_seconds", "When the latest such crash was stored.", false,
	  true },
	{ "violations_total", "Distinct misuses of an object that did not crash.", true, false },
	{ "last_violation_timestamp_seconds", "When the latest such misuse was stored.", true,
	  true },
};

struct totals_writer {
	FILE *out;
	const struct totals_metric *metric;
};

static void write_total(void *context, const struct total *total)
{
	const struct totals_writer *writer = context;
	const struct totals_metric *metric = writer->metric;

	write_sample(writer->out, metric->name,
		     LABELS("program", total->program, "verdict", total->verdict,
			    metric->violations ? NULL : "signal", total->signal),
		     metric->time ? total->last_us * NS_PER_US / NS_PER_S : total->count);
}

static const char *sink_name(const struct metrics *metrics, size_t i)
{
	return metrics->couriers[i].config->name;
}

static void write_outboxes(FILE *out, const struct metrics *metrics,
			   const struct outbox_counts *counts)
{
	describe(out, "export_backlog", "Incidents waiting for a sink.");
	for (size_t i = 0; i < metrics->courier_count; i++)
		write_sample(out, "export_backlog", LABELS("sink", sink_name(metrics, i)),
			     counts[i].waiting);
	describe(out, "export_delivered_total", "Incidents that a sink's receiver accepted.");
	for (size_t i = 0; i < metrics->courier_count; i++)
		write_sample(out, "export_delivered_total", LABELS("sink", sink_name(metrics, i)),
			     counts[i].delivered);
	describe(out, "export_dropped_total", "Incidents that a sink will never deliver.");
	for (size_t i = 0; i < metrics->courier_count; i++) {
		const char *name = "export_dropped_total";
		const char *sink = sink_name(metrics, i);

		write_sample(out, name, LABELS("reason", "overflow", "sink", sink),
			     counts[i].overflowed);
		write_sample(out, name, LABELS("reason", "pruned", "sink", sink), counts[i].pruned);
		write_sample(out, name, LABELS("reason", "rejected", "sink", sink),
			     counts[i].rejected);
	}
}

static void write_couriers(FILE *out, const struct metrics *metrics)
{
	describe(out, "export_up", "0 if a sink's last try failed.");
	for (size_t i = 0; i < metrics->courier_count; i++)
		write_sample(out, "export_up", LABELS("sink", sink_name(metrics, i)),
			     !metrics->couriers[i].failing);
	describe(out, "export_failures_total", "Tries that did not deliver.");
	for (size_t i = 0; i < metrics->courier_count; i++)
		write_sample(out, "export_failures_total", LABELS("sink", sink_name(metrics, i)),
			     metrics->couriers[i].failures);
}

/* What cannot be read is left out: a zero would look like a counter starting again. */
static int write_stored(FILE *out, const struct metrics *metrics)
{
	CLEANUP(store_close) struct store *store = NULL;
	CLEANUP(free)
	struct outbox_counts *counts = xcalloc(metrics->courier_count + 1, sizeof(*counts));
	struct error ignored;
	int err = store_open(metrics->db_path, STORE_READ, &store, &ignored);

	for (size_t i = 0; !err && i < ARRAY_SIZE(totals_metrics); i++) {
		struct totals_writer writer = { out, &totals_metrics[i] };

		describe(out, writer.metric->name, writer.metric->help);
		err = totals_each(store, writer.metric->violations, write_total, &writer, &ignored);
	}
	for (size_t i = 0; !err && i < metrics->courier_count; i++)
		err = outbox_count(store, sink_name(metrics, i), &counts[i], &ignored);
	if (!err)
		write_outboxes(out, metrics, counts);
	return err;
}

bool metrics_set_health(struct metrics *metrics, const struct health *health)
{
	pthread_mutex_lock(&metrics->lock);

	bool first = !metrics->health_ns;

	metrics->health = *health;
	metrics->health_ns = realtime_ns();
	pthread_mutex_unlock(&metrics->lock);
	return first;
}

char *metrics_render(struct metrics *metrics)
{
	char *text = NULL;
	size_t size = 0;
	FILE *out = open_memstream(&text, &size);

	if (!out)
		abort();

	int err = write_stored(out, metrics);

	describe(out, "database_up", "0 if the database could not be read.");
	write_sample(out, "database_up", NULL, !err);
	write_couriers(out, metrics);
	write_health(out, metrics);
	if (fclose(out))
		abort();
	return text;
}
