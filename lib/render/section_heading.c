#include "lib/render/field.h"
#include "lib/render/sections.h"
#include "lib/render/words.h"

#define SHORT_CONTAINER_ID 12
#define VALUE_COLUMN 16

static const char *noun_of(const json_t *report)
{
	if (field_is(report, "outcome", "violation"))
		return "Violation";
	return field_is(report, "outcome", "snapshot") ? "Snapshot" : "Incident";
}

void section_title(struct pen *pen, const json_t *report)
{
	int64_t time_ns = field_time_ns(report, "time");
	long long pid = field_number(report, "pid");
	long long ns_pid = field_number(report, "ns_pid");

	pen_write(pen, INK_BOLD, "%s", noun_of(report));
	if (field_number(report, "id"))
		pen_write(pen, INK_BOLD, " %lld", field_number(report, "id"));
	pen_write(pen, INK_PLAIN, "   %s%s   ", words_date(time_ns).text, time_ns ? " UTC" : "");
	pen_write(pen, INK_BOLD, "%s[%lld]", field_text_or(report, "comm", "?"), pid);
	if (field_text(report, "unit"))
		pen_write(pen, INK_PLAIN, "   unit %s", field_text(report, "unit"));
	if (field_text(report, "container"))
		pen_write(pen, INK_PLAIN, "   container %.*s", SHORT_CONTAINER_ID,
			  field_text(report, "container"));
	if (ns_pid && ns_pid != pid)
		pen_write(pen, INK_PLAIN, "   pid %lld inside", ns_pid);
	pen_end_line(pen);
}

static void print_thread(struct pen *pen, const json_t *report)
{
	pen_write(pen, INK_PLAIN, "thread %lld", field_number(report, "tid"));
	if (field_text(report, "thread_name"))
		pen_write(pen, INK_PLAIN, " \"%s\"", field_text(report, "thread_name"));
}

static void print_handler(struct pen *pen, const json_t *report, const json_t *handler)
{
	int64_t fault_ns = field_time_ns(report, "time");
	int64_t end_ns = field_time_ns(handler, "time");
	const char *signal = field_text_or(handler, "signal", "a signal");

	pen_write(pen, INK_PLAIN, "; the program's handler ");
	if (field_is(handler, "ended", "hung"))
		pen_write(pen, INK_PLAIN, "had still not returned");
	else if (field_is(handler, "ended", "looped"))
		pen_write(pen, INK_PLAIN, "was still returning to the same fault");
	else if (field_is(handler, "ended", "exec"))
		pen_write(pen, INK_PLAIN, "called exec");
	else if (field_is(handler, "ended", "faulted"))
		pen_write(pen, INK_PLAIN, "itself crashed with %s", signal);
	else if (field_is(handler, "ended", "raised"))
		pen_write(pen, INK_PLAIN, "raised %s",
			  field_is(report, "signal", signal) ? "it again" : signal);
	else if (json_is_integer(json_object_get(handler, "exit_status")))
		pen_write(pen, INK_PLAIN, "exited (status %lld)",
			  field_number(handler, "exit_status"));
	else
		pen_write(pen, INK_PLAIN, "ended the process");
	if (fault_ns && end_ns > fault_ns)
		pen_write(pen, INK_PLAIN, " %s later", words_duration(end_ns - fault_ns).text);
	if ((field_is(handler, "ended", "hung") || field_is(handler, "ended", "looped")) &&
	    !field_is(report, "outcome", "hung"))
		pen_write(pen, INK_PLAIN, ", when the process ended");
}

static void print_signal(struct pen *pen, const json_t *report)
{
	const json_t *sender = json_object_get(report, "sender");
	const json_t *handler = json_object_get(report, "handler");

	pen_write(pen, INK_PLAIN, "%s", field_text_or(report, "signal", "A fault"));
	if (field_text(report, "fault_address"))
		pen_write(pen, INK_PLAIN, " at %s", field_text(report, "fault_address"));
	pen_write(pen, INK_PLAIN, " in ");
	print_thread(pen, report);
	if (json_is_object(sender) && field_number(sender, "pid") != field_number(report, "pid"))
		pen_write(pen, INK_PLAIN, ", sent by %s[%lld] (uid %lld)",
			  field_text_or(sender, "comm", "?"), field_number(sender, "pid"),
			  field_number(sender, "uid"));
	if (json_is_object(handler))
		print_handler(pen, report, handler);
}

void section_ending(struct pen *pen, const json_t *report)
{
	if (field_is(report, "outcome", "snapshot")) {
		pen_write(pen, INK_PLAIN, "A live process, which was not stopped");
	} else if (field_is(report, "outcome", "violation")) {
		pen_write(pen, INK_PLAIN, "A stale call in ");
		print_thread(pen, report);
		if (field_number(report, "count") > 1)
			pen_write(pen, INK_PLAIN, ", made %s",
				  words_times(field_number(report, "count")).text);
	} else {
		print_signal(pen, report);
	}
	pen_end_line(pen);
}

static void print_fact(struct pen *pen, const char *name, const char *value)
{
	if (!value || !value[0])
		return;
	pen_tab(pen, 2);
	pen_write(pen, INK_FAINT, "%s", name);
	pen_tab(pen, VALUE_COLUMN);
	pen_line(pen, INK_PLAIN, "%s", value);
}

static void print_value(struct pen *pen, const char *name, const json_t *value)
{
	CLEANUP(free)
	char *text = json_is_integer(value)
			     ? xasprintf("%lld", (long long)json_integer_value(value))
			     : words_joined(value, " ");

	print_fact(pen, name, json_is_string(value) ? json_string_value(value) : text);
}

static void print_mapped_file(struct pen *pen, const json_t *file)
{
	if (!field_text(file, "path"))
		return;
	print_fact(pen, "mapped file", field_text(file, "path"));
	print_value(pen, "  at offset", json_object_get(file, "offset"));
	print_value(pen, "  its size", json_object_get(file, "file_size"));
}

void section_process(struct pen *pen, const json_t *report)
{
	static const char *const facts[][2] = {
		{ "signal code", "signal_code" },
		{ "instruction", "instruction" },
		{ "executable", "exe" },
		{ "command", "command_line" },
		{ "user id", "uid" },
		{ "cgroup", "cgroup" },
		{ "container", "container" },
		{ "pod", "pod_uid" },
		{ "Slurm job", "slurm_job" },
		{ "rank", "rank" },
		{ "devices", "devices" },
		{ "host", "host" },
		{ "kernel", "kernel" },
		{ "signature", "signature" },
		{ "uuid", "uuid" },
	};

	pen_heading(pen, "Details");
	print_mapped_file(pen, json_object_get(report, "mapped_file"));
	for (size_t i = 0; i < ARRAY_SIZE(facts); i++)
		print_value(pen, facts[i][0], json_object_get(report, facts[i][1]));
	print_value(pen, "rule packs",
		    json_object_get(json_object_get(report, "coverage"), "packs"));
}
