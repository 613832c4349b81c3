#include "daemon/observer.h"

#include <errno.h>
#include <fcntl.h>
#include <sched.h>
#include <signal.h>
#include <sys/resource.h>
#include <systemd/sd-daemon.h>
#include <unistd.h>

#include "daemon/capture/status.h"
#include "daemon/export/exporter.h"
#include "daemon/incident/subject.h"
#include "daemon/server.h"
#include "lib/base/clock.h"
#include "lib/base/file.h"
#include "lib/base/vec.h"
#include "lib/render/render.h"

#define DRAIN_NICENESS (-10)
#define HEALTH_PERIOD_NS NS_PER_S
#define EXPORT_PATIENCE_NS (5 * NS_PER_S)

struct observer {
	const struct options *options;
	struct config config;
	sd_event *loop;
	struct subjects subjects;
	struct exporter *exporter;
	struct server *server;
	uint64_t started_ns;
	uint64_t health_ns;
	uint64_t incidents;
	uint64_t violations;
	bool stopping;
};

static const char *string_at(const json_t *object, const char *key)
{
	const char *text = json_string_value(json_object_get(object, key));

	return text ? text : "?";
}

static void on_stored(void *context, json_t *report, bool is_new)
{
	struct observer *observer = context;
	const json_t *verdict = json_object_get(report, "verdict");
	bool is_violation =
		strcmp(string_at(report, "outcome"), outcome_names[OUTCOME_VIOLATION]) == 0;

	exporter_notify(observer->exporter);
	*(is_violation ? &observer->violations : &observer->incidents) += 1;
	if (!observer->options->tree_pid) {
		log_line("%s %lld: %s in %s[%lld]: %s", is_violation ? "violation" : "incident",
			 json_integer_value(json_object_get(report, "id")),
			 string_at(verdict, "kind"), string_at(report, "comm"),
			 json_integer_value(json_object_get(report, "pid")),
			 string_at(verdict, "summary"));
	} else if (is_new) {
		/* In one piece, since the command may be writing to the same place. */
		CLEANUP(free) char *text = NULL;
		size_t size = 0;
		FILE *memory = open_memstream(&text, &size);

		fputc('\n', memory);
		render_text(memory, report, render_wants_colour(stderr));
		fclose(memory);
		file_write_all(STDERR_FILENO, text, size);
	}
}

static struct health measure_health(struct observer *observer)
{
	struct history_usage usage = history_pool_usage(observer->subjects.pool);
	struct health health;

	capture_health(observer->subjects.capture, &health);
	reporter_health(observer->subjects.reporter, &health);
	health.history_bytes = usage.bytes;
	health.history_objects = usage.objects;
	health.objects_evicted = usage.evicted;
	health.faults_recovered = observer->subjects.faults_recovered;
	return health;
}

static json_t *describe(struct observer *observer)
{
	struct health health = measure_health(observer);
	const struct {
		const char *key;
		uint64_t value;
	} numbers[] = {
		{ "pid", getpid() },
		{ "uptime_seconds", (monotonic_ns() - observer->started_ns) / NS_PER_S },
		{ "incidents", observer->incidents },
		{ "violations", observer->violations },
		{ "processes_watched", health.processes_watched },
		{ "processes_probed", health.processes_probed },
		{ "probes_attached", health.probes_attached },
		{ "probes_throttled", health.probes_throttled },
		{ "throttles", health.throttles },
		{ "probe_hits", health.probe_hits },
		{ "events", health.events },
		{ "events_lost", health.events_lost },
		{ "crashes_lost", health.crashes_lost },
		{ "faults_recovered", health.faults_recovered },
		{ "snapshots_pending", health.snapshots_pending },
		{ "history_bytes", health.history_bytes },
		{ "history_limit_bytes", observer->config.history_bytes },
		{ "history_objects", health.history_objects },
		{ "objects_evicted", health.objects_evicted },
	};
	json_t *status = json_pack("{ss}", "version", OBSD_VERSION);

	for (size_t i = 0; i < ARRAY_SIZE(numbers); i++)
		json_object_set_new(status, numbers[i].key,
				    json_integer((json_int_t)numbers[i].value));
	capture_status(observer->subjects.capture, status);
	return status;
}

static void send_report(void *client, json_t *report)
{
	server_reply(client,
		     report ? json_pack("{sO}", "report", report)
			    : json_pack("{ss}", "error", "the snapshot could not be interpreted"));
}

static void on_request(void *context, struct client *client, const json_t *request, uid_t peer)
{
	struct observer *observer = context;
	json_int_t pid = json_integer_value(json_object_get(request, "snapshot"));
	struct error error;

	if (!pid) {
		server_reply(client, describe(observer));
		return;
	}

	int err =
		peer == 0 || peer == geteuid()
			? subjects_snapshot(&observer->subjects, pid,
					    (struct report_listener){ send_report, client }, &error)
			: error_set(&error, -EPERM, "only root may take a snapshot");

	if (err)
		server_reply(client, json_pack("{ss sb}", "error", error.message, "unwatched",
					       err == -ESRCH));
}

static struct history_limits limits_of(const struct config *config)
{
	return (struct history_limits){ config->history_events, config->history_bytes };
}

static void configure(struct observer *observer, struct pack_set *packs)
{
	observer->subjects.hang_ns = observer->config.hang_ns;
	history_pool_set_limits(observer->subjects.pool, limits_of(&observer->config));
	capture_configure(observer->subjects.capture, &observer->config, packs);
}

static bool same_strings(const string_vec *a, const string_vec *b)
{
	for (size_t i = 0; i < a->count && a->count == b->count; i++)
		if (strcmp(a->items[i], b->items[i]) != 0)
			return false;
	return a->count == b->count;
}

/* These are built into the kernel's maps and the open files. */
static int check_reloadable(const struct config *old, const struct config *new, struct error *error)
{
	if (strcmp(old->db, new->db) != 0 || old->ring_bytes != new->ring_bytes ||
	    !same_strings(&old->cgroups, &new->cgroups))
		return error_set(error, -EINVAL,
				 "a change of db, ring_size or watch.cgroups needs a restart");
	return exporter_check(&new->export, error);
}

static int reload(struct observer *observer, struct error *error)
{
	struct config config;
	struct pack_set packs;
	struct error cause;
	int err = options_load(observer->options, &config, &packs, error);

	if (err)
		return err;
	err = check_reloadable(&observer->config, &config, error);
	if (err) {
		pack_set_free(&packs);
		config_free(&config);
		return err;
	}
	config_free(&observer->config);
	observer->config = config;
	configure(observer, &packs);
	reporter_set_retention(observer->subjects.reporter, &config.retention);
	exporter_stop(TAKE(observer->exporter));
	observer->health_ns = 0;
	if (exporter_start(&config.export, config.db, &observer->exporter, &cause))
		log_line("%s; nothing is exported until the next reload", cause.message);
	return 0;
}

static int on_signal(sd_event_source *source, const struct signalfd_siginfo *signal, void *context)
{
	struct observer *observer = context;
	struct error error;

	(void)source;
	if (signal->ssi_signo != SIGHUP)
		observer->stopping = true;
	else if (reload(observer, &error))
		log_line("%s; the old configuration stays", error.message);
	else
		log_line("reloaded");
	return 0;
}

/* Every turn of the loop does all the work, so a descriptor need only end the wait. */
static int on_ready(sd_event_source *source, int fd, uint32_t events, void *context)
{
	struct observer *observer = context;

	(void)source;
	(void)events;
	if (fd == observer->options->run_fd)
		observer->stopping = true;
	return 0;
}

static int open_loop(struct observer *observer, struct error *error)
{
	static const int signals[] = { SIGHUP, SIGINT, SIGTERM };
	const int fds[] = { capture_fd(observer->subjects.capture),
			    reporter_fd(observer->subjects.reporter), observer->options->run_fd };
	sigset_t blocked;
	int err = sd_event_new(&observer->loop);

	sigemptyset(&blocked);
	for (size_t i = 0; i < ARRAY_SIZE(signals); i++)
		sigaddset(&blocked, signals[i]);
	sigprocmask(SIG_BLOCK, &blocked, NULL);
	for (size_t i = 0; err >= 0 && i < ARRAY_SIZE(signals); i++)
		err = sd_event_add_signal(observer->loop, NULL, signals[i], on_signal, observer);
	for (size_t i = 0; err >= 0 && i < ARRAY_SIZE(fds) && fds[i] >= 0; i++)
		err = sd_event_add_io(observer->loop, NULL, fds[i], EPOLLIN, on_ready, observer);
	if (err >= 0 && !observer->options->tree_pid)
		err = sd_event_set_watchdog(observer->loop, true);
	return err < 0 ? error_set(error, err, "cannot start the event loop: %s", strerror(-err))
		       : 0;
}

static int start(struct observer *observer, struct pack_set *packs, struct error *error)
{
	struct subjects *subjects = &observer->subjects;
	const struct config *config = &observer->config;
	struct capture_sink sink = subjects_sink(subjects);
	int err =
		capture_open(config, observer->options->tree_pid, &sink, &subjects->capture, error);

	if (err)
		return err;
	subjects->pool = history_pool_new(capture_catalog(subjects->capture), limits_of(config));
	configure(observer, packs);
	/* First, so that once the database exists no crash is missed; it waits in its ring. */
	err = capture_start(subjects->capture, error);
	if (!err)
		err = reporter_open(config, (struct reporter_owner){ on_stored, observer },
				    &subjects->reporter, error);
	if (!err)
		err = open_loop(observer, error);
	if (!err)
		err = exporter_start(&config->export, config->db, &observer->exporter, error);
	if (!err &&
	    server_open(observer->loop, config, on_request, observer, &observer->server, error))
		log_line("%s", error->message);
	return err;
}

static void announce(struct observer *observer)
{
	const string_vec *cgroups = &observer->config.cgroups;

	if (observer->options->tree_pid) {
		file_write_all(observer->options->run_fd, "", 1);
		return;
	}
	log_line("watching %s%s with %llu packs; reports go to %s",
		 cgroups->count ? cgroups->items[0] : "the whole host",
		 cgroups->count > 1 ? " and more" : "",
		 (unsigned long long)measure_health(observer).packs_loaded, observer->config.db);
	sd_notify(0, "READY=1");
}

/* On a busy host the rings must be drained in time. Threads and workers do not inherit this. */
static void favour_this_thread(void)
{
	struct sched_param none = { 0 };

	if (getpriority(PRIO_PROCESS, 0) == 0 && sched_getscheduler(0) == SCHED_OTHER &&
	    sched_setscheduler(0, SCHED_OTHER | SCHED_RESET_ON_FORK, &none) == 0)
		setpriority(PRIO_PROCESS, 0, DRAIN_NICENESS);
}

static int run(struct observer *observer, struct error *error)
{
	while (!observer->stopping) {
		uint64_t capture_ns = capture_work(observer->subjects.capture);
		uint64_t now_ns = monotonic_ns();
		uint64_t subjects_ns = subjects_work(&observer->subjects, now_ns);
		uint64_t next_ns = capture_ns < subjects_ns ? capture_ns : subjects_ns;

		reporter_work(observer->subjects.reporter, now_ns);
		if (now_ns >= observer->health_ns && (observer->config.export.metrics_listen ||
						      observer->config.export.metrics_textfile)) {
			struct health health = measure_health(observer);

			exporter_set_health(observer->exporter, &health);
			observer->health_ns = now_ns + HEALTH_PERIOD_NS;
		}

		int err = sd_event_run(observer->loop,
				       next_ns > now_ns ? (next_ns - now_ns) / NS_PER_US + 1 : 0);

		if (err < 0)
			return error_set(error, err, "the event loop failed: %s", strerror(-err));
	}
	return 0;
}

static void stop(struct observer *observer)
{
	struct subjects *subjects = &observer->subjects;
	bool is_run = observer->options->tree_pid;

	if (!is_run)
		sd_notify(0, "STOPPING=1");
	if (subjects->capture)
		capture_stop(subjects->capture, subjects->reporter != NULL);
	if (subjects->reporter)
		reporter_close(subjects->reporter, is_run);
	if (observer->server)
		server_close(observer->server);
	if (is_run)
		exporter_drain(observer->exporter, EXPORT_PATIENCE_NS);
	exporter_stop(observer->exporter);
	if (subjects->pool)
		history_pool_free(subjects->pool);
	sd_event_unref(observer->loop);
	if (subjects->capture)
		capture_free(subjects->capture);
}

int observer_run(const struct options *options, struct error *error)
{
	struct observer observer = { .options = options, .started_ns = monotonic_ns() };
	struct pack_set packs;
	int err = options_load(options, &observer.config, &packs, error);

	if (err)
		return err;
	if (options->run_fd >= 0)
		fcntl(options->run_fd, F_SETFD, FD_CLOEXEC);
	err = start(&observer, &packs, error);
	pack_set_free(&packs);
	if (!err) {
		favour_this_thread();
		announce(&observer);
		err = run(&observer, error);
	}
	stop(&observer);
	config_free(&observer.config);
	return err;
}
