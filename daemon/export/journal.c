/* One journal entry for each incident, with fields to match on. */
#include <errno.h>
#include <string.h>
#include <sys/uio.h>
#include <syslog.h>

#define SD_JOURNAL_SUPPRESS_LOCATION
#include <systemd/sd-journal.h>

#include "daemon/export/incident.h"
#include "daemon/export/sink.h"
#include "lib/base/file.h"
#include "lib/base/text.h"
#include "lib/base/vec.h"

#define INCIDENT_MESSAGE_ID "3b7bb3f2057044abbb980b33c90ee1de"
#define JOURNAL_SOCKET "/run/systemd/journal/socket"
#define FRAME_LIMIT 32

static const struct {
	const char *name;
	const char *path;
} fields[] = {
	{ "OBSD_ID", "id" },
	{ "OBSD_UUID", "uuid" },
	{ "OBSD_TIME", "time" },
	{ "OBSD_PID", "pid" },
	{ "OBSD_NS_PID", "ns_pid" },
	{ "OBSD_TID", "tid" },
	{ "OBSD_UID", "uid" },
	{ "OBSD_COMM", "comm" },
	{ "OBSD_EXE", "exe" },
	{ "OBSD_UNIT", "unit" },
	{ "OBSD_CONTAINER", "container" },
	{ "OBSD_POD_UID", "pod_uid" },
	{ "OBSD_SLURM_JOB", "slurm_job" },
	{ "OBSD_RANK", "rank" },
	{ "OBSD_SIGNAL", "signal" },
	{ "OBSD_FAULT_ADDRESS", "fault_address" },
	{ "OBSD_OUTCOME", "outcome" },
	{ "OBSD_SIGNATURE", "signature" },
	{ "OBSD_VERDICT", "verdict.kind" },
	{ "OBSD_CONFIDENCE", "verdict.confidence" },
	{ "OBSD_BASIS", "verdict.basis" },
	{ "OBSD_SUMMARY", "verdict.summary" },
	/* With this, `journalctl -u UNIT` shows the entry among the crashed service's own. */
	{ "OBJECT_SYSTEMD_UNIT", "unit" },
};

static void write_frame(FILE *out, const json_t *frame)
{
	CLEANUP(free) char *function = incident_printable(frame, "function");
	CLEANUP(free) char *file = incident_printable(frame, "file");
	CLEANUP(free) char *line = incident_printable(frame, "line");
	CLEANUP(free) char *module = incident_printable(frame, "module");
	CLEANUP(free) char *offset = incident_printable(frame, module ? "offset" : "address");

	fputs(function ? function : "?", out);
	if (file && line)
		fprintf(out, " %s:%s", file, line);
	else if (offset)
		fprintf(out, " %s%s%s", module ? text_base_name(module) : "", module ? "+" : "",
			offset);
}

static void add_stack(string_vec *entry, const char *name, const json_t *frames)
{
	size_t size;

	if (!json_array_size(frames))
		return;

	CLEANUP(fclose) FILE *out = open_memstream(vec_push(entry), &size);

	if (!out)
		abort();
	fprintf(out, "%s=", name);
	for (size_t i = 0; i < json_array_size(frames) && i < FRAME_LIMIT; i++) {
		fputs(i ? "\n" : "", out);
		write_frame(out, json_array_get(frames, i));
	}
}

static void make_entry(const json_t *incident, string_vec *entry)
{
	CLEANUP(free) char *headline = incident_headline(incident);
	CLEANUP(free) char *id = incident_printable(incident, "id");

	*vec_push(entry) = xasprintf("MESSAGE=Incident %s: %s", id ? id : "?", headline);
	*vec_push(entry) =
		xasprintf("PRIORITY=%d", incident_is_crash(incident) ? LOG_CRIT : LOG_INFO);
	string_vec_add(entry, "MESSAGE_ID=" INCIDENT_MESSAGE_ID);
	string_vec_add(entry, "SYSLOG_IDENTIFIER=obsd");
	for (size_t i = 0; i < ARRAY_SIZE(fields); i++) {
		CLEANUP(free) char *value = incident_printable(incident, fields[i].path);

		if (value)
			*vec_push(entry) = xasprintf("%s=%s", fields[i].name, value);
	}
	add_stack(entry, "OBSD_BACKTRACE", incident_get(incident, "backtrace"));
	add_stack(entry, "OBSD_DESTROY_STACK",
		  incident_get(incident_destroy_event(incident), "stack"));
}

static int send_entry(const string_vec *entry)
{
	CLEANUP(free) struct iovec *parts = xcalloc(entry->count, sizeof(*parts));

	/* libsystemd reports success when there is no journal. */
	if (access(JOURNAL_SOCKET, F_OK) < 0)
		return -errno;
	for (size_t i = 0; i < entry->count; i++)
		parts[i] = (struct iovec){ entry->items[i], strlen(entry->items[i]) };
	return sd_journal_sendv(parts, (int)entry->count);
}

static struct receipt journal_send(const struct sink_config *config, struct http *http,
				   json_t *incident)
{
	struct receipt receipt = { .result = SINK_DELIVERED };
	string_vec entry = { 0 };

	(void)config;
	(void)http;
	make_entry(incident, &entry);

	int err = send_entry(&entry);

	string_vec_free(&entry);
	if (err < 0) {
		receipt.result = SINK_RETRY;
		error_set(&receipt.why, err, "cannot write to " JOURNAL_SOCKET ": %s",
			  strerror(-err));
	}
	return receipt;
}

static int journal_check(const struct sink_config *config, struct error *error)
{
	if (config->url || config->url_file || config->token_file || config->headers_file ||
	    config->ca_file)
		return error_set(error, -EINVAL, "the journal takes no URL, secret or certificate");
	return 0;
}

const struct sink journal_sink = {
	.takes_revisions = true,
	.check = journal_check,
	.send = journal_send,
};
