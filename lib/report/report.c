#include "lib/report/report.h"

#include "lib/analysis/analysis.h"
#include "lib/analysis/facts.h"
#include "lib/base/vec.h"
#include "lib/report/gather.h"
#include "lib/report/signature.h"
#include "lib/report/writer.h"
#include "lib/resolve/origin.h"

static json_t *write_signal(int32_t signal)
{
	if (!signal || signal_name(signal))
		return write_text(signal_name(signal));
	return json_sprintf("SIG%d", signal);
}

static uint32_t tid_of(const struct snapshot *snapshot)
{
	const struct violation *violation = snapshot_violation(snapshot);

	if (violation)
		return violation->event.tid;
	return snapshot->threads.count ? snapshot->threads.items[0].tid : snapshot->process.pid;
}

static void put_identity(const struct writer *writer, json_t *report)
{
	const struct snapshot *snapshot = writer->snapshot;
	const struct identity *process = &snapshot->process;
	const char *thread_name = NULL;

	vec_for_each(thread, &snapshot->threads)
		if (thread->tid == tid_of(snapshot))
			thread_name = thread->name;
	put(report, "uuid", write_text(snapshot->id));
	put(report, "time",
	    write_time(writer, snapshot->time_ns ? snapshot->time_ns : writer->now));
	put(report, "host", write_text(snapshot->host.name));
	put(report, "boot_id", write_text(snapshot->host.boot_id));
	put(report, "kernel", write_text(snapshot->host.kernel));
	put(report, "arch", json_string(cpu_describe(snapshot->host.cpu)->name));
	put(report, "pid", json_integer(process->pid));
	put(report, "ns_pid", process->ns_pid ? json_integer(process->ns_pid) : json_null());
	put(report, "tid", json_integer(tid_of(snapshot)));
	put(report, "thread_name", write_text(thread_name));
	put(report, "uid", json_integer(process->uid));
	put(report, "comm", write_text(process->comm));
	put(report, "exe", write_text(process->exe));
	put(report, "command_line", write_texts(&process->command_line));
	put(report, "cgroup", write_text(process->cgroup));
	put(report, "unit", write_text(process->unit));
	put(report, "container", write_text(process->container));
	put(report, "pod_uid", write_text(process->pod_uid));
	put(report, "slurm_job", write_text(process->slurm_job));
	put(report, "rank", write_text(process->rank));
	put(report, "devices", write_texts(&process->devices));
}

static json_t *write_instruction(const struct writer *writer)
{
	const struct snapshot *snapshot = writer->snapshot;

	if (!snapshot->threads.count || !fault_is_from_instruction(&snapshot->fault))
		return json_null();

	uint64_t pc = snapshot->threads.items[0].regs.pc;
	const struct mapped_file *mapped =
		code_map_file(writer->map, snapshot_module_at(snapshot, pc, writer->now));
	CLEANUP(free)
	char *text = mapped && mapped->file && pc != snapshot->fault.address
			     ? code_describe(mapped->file, pc - mapped->bias)
			     : NULL;

	return write_text(text);
}

static json_t *write_handler(const struct writer *writer)
{
	const struct ending *ending = &writer->snapshot->ending;
	const char *ended = ending->signal ? "raised" : "exited";
	bool exited = ending->time_ns && !ending->signal && !ending->by_exec;

	if (!writer->snapshot->fault.handled)
		return json_null();
	if (ending->handler_faulted)
		ended = "faulted";
	else if (ending->by_exec)
		ended = "exec";
	else if (ending->handler_loops)
		ended = "looped";
	else if (!ending->time_ns)
		ended = "hung";
	return json_pack("{ss so so so}", "ended", ended, "signal", write_signal(ending->signal),
			 "exit_status", exited ? json_integer(ending->exit_status) : json_null(),
			 "time", write_time(writer, ending->time_ns));
}

static json_t *write_message(const char *message)
{
	CLEANUP(free) char *text = xstrdup(message);

	for (size_t length = text ? strlen(text) : 0; length && text[length - 1] == '\n';)
		text[--length] = 0;
	return write_text(text);
}

static void put_fault(const struct writer *writer, json_t *report)
{
	const struct fault *fault = &writer->snapshot->fault;

	put(report, "signal", write_signal(fault->signal));
	put(report, "signal_code",
	    write_text(fault->signal ? signal_code_name(fault->signal, fault->code) : NULL));
	put(report, "fault_address",
	    fault->has_address ? write_address(fault->address) : json_null());
	put(report, "instruction", write_instruction(writer));
	put(report, "sender",
	    fault->sent_by_other ? json_pack("{sI sI so}", "pid", (json_int_t)fault->sender_pid,
					     "uid", (json_int_t)fault->sender_uid, "comm",
					     write_text(fault->sender_comm))
				 : json_null());
	put(report, "abort_message", write_message(fault->abort_message));
	put(report, "mapped_file",
	    fault->mapped_path ? json_pack("{so so so}", "path", write_text(fault->mapped_path),
					   "offset", write_count(fault->mapped_offset), "file_size",
					   write_count(fault->mapped_file_size))
			       : json_null());
	put(report, "outcome", json_string(outcome_names[writer->snapshot->outcome]));
	put(report, "handler", write_handler(writer));
}

static void put_verdict(struct writer *writer, json_t *report)
{
	const struct diagnosis *diagnosis = writer->diagnosis;
	CLEANUP(free) char *signature = signature_of(writer->evidence, diagnosis, writer->map);

	put(report, "signature", json_string(signature));
	put(report, "verdict",
	    json_pack("{ss ss ss so so}", "kind", verdict_kind_names[diagnosis->kind], "confidence",
		      confidence_names[diagnosis->confidence], "basis",
		      diagnosis->inferred ? "inferred" : "observed", "summary",
		      write_text(diagnosis->summary), "notes", write_texts(&diagnosis->notes)));
}

static void put_backtrace(struct writer *writer, json_t *report)
{
	const struct violation *violation = snapshot_violation(writer->snapshot);
	const struct thread_evidence *first = writer->evidence->threads.items;
	bool complete = false;

	if (violation) {
		put(report, "count", write_count(violation->event.count));
		put(report, "backtrace", write_stack(writer, &violation->event));
		complete = violation->event.stack != NO_INDEX &&
			   !writer->record->stacks.items[violation->event.stack].truncated;
	} else {
		put(report, "backtrace",
		    first ? write_backtrace(writer, first, STACK_MAX_FRAMES) : json_array());
		complete = first && first->complete;
	}
	put(report, "backtrace_truncated", json_boolean(!complete));
}

static json_t *write_threads(struct writer *writer)
{
	json_t *threads = json_array();

	vec_for_each(thread, &writer->evidence->threads) {
		bool crashed =
			writer->snapshot->fault.signal && thread == writer->evidence->threads.items;
		json_t *calls = json_array();

		for (size_t i = thread->calls.count; i-- > 0;)
			if (thread->calls.items[i].trust != CALL_DOUBTED)
				json_array_append_new(
					calls,
					write_event(writer, &thread->calls.items[i].call->event));
		json_array_append_new(
			threads,
			json_pack("{sI so sb so so}", "tid", (json_int_t)thread->thread->tid,
				  "name", write_text(thread->thread->name), "crashed", crashed,
				  "backtrace",
				  write_backtrace(writer, thread,
						  crashed ? 0 : WRITER_MAX_OTHER_FRAMES),
				  "open_calls", calls));
	}
	return threads;
}

/* Not the very call that the report is about, nor one that a handler made after the fault. */
static bool is_earlier(const struct writer *writer, const struct violation *violation)
{
	const struct event *event = &violation->event;

	if (violation == snapshot_violation(writer->snapshot) || event->first_ns > writer->now)
		return false;
	return event->count > 1 || event->tid != tid_of(writer->snapshot) ||
	       !writer->snapshot->fault.signal || !writer_is_open(writer, event);
}

static void put_history(struct writer *writer, json_t *report)
{
	const struct record *record = writer->record;
	const struct thread_record *thread = record_thread(record, tid_of(writer->snapshot));
	json_t *violations = json_array();
	json_t *census = json_array();

	vec_for_each(violation, &record->violations)
		if (is_earlier(writer, violation))
			json_array_append_new(violations,
					      json_pack("{so so}", "event",
							write_event(writer, &violation->event),
							"destroy",
							write_event(writer, &violation->destroy)));
	vec_for_each(entry, &record->census) {
		const struct object_type *type = &record->catalog.types.items[entry->type];

		json_array_append_new(
			census, json_pack("{so so so so}", "object", write_text(type->name), "pack",
					  write_text(type->pack), "live", write_count(entry->live),
					  "destroyed", write_count(entry->destroyed)));
	}
	put(report, "latest_events", thread ? write_events(writer, &thread->latest) : json_array());
	put(report, "latest_destroys", write_events(writer, &record->latest_destroys));
	put(report, "phases", write_events(writer, &record->phases));
	put(report, "violations", violations);
	put(report, "live_objects", census);
}

static bool has_symbols(const struct writer *writer)
{
	for (uint32_t i = 0; i < writer->snapshot->modules.count; i++)
		if (writer->module_used[i] && code_map_file(writer->map, i)->file)
			return true;
	return false;
}

static void put_coverage(const struct writer *writer, json_t *report)
{
	const struct coverage *coverage = &writer->snapshot->coverage;
	const struct probe *probes = writer->record->catalog.probes.items;
	json_t *gaps = json_array();
	json_t *json = json_object();
	uint64_t lost = 0;

	vec_for_each(gap, &writer->record->gaps) {
		lost += gap->kind == GAP_LOST ? gap->count : 0;
		json_array_append_new(
			gaps,
			json_pack("{ss so so so so}", "kind", gap_kind_names[gap->kind], "symbol",
				  write_text(gap->probe == NO_INDEX ? NULL
								    : probes[gap->probe].symbol),
				  "from", write_time(writer, gap->from_ns), "to",
				  write_time(writer, gap->to_ns), "count",
				  gap->count ? write_count(gap->count) : json_null()));
	}
	put(json, "watched_since", write_time(writer, coverage->watched_since_ns));
	put(json, "packs", write_texts(&coverage->packs));
	put(json, "probes_wanted", json_integer(coverage->functions_wanted));
	put(json, "probes_attached", json_integer(coverage->functions_attached));
	put(json, "events_lost", write_count(lost));
	put(json, "recovered_faults", write_count(coverage->recovered_faults));
	put(json, "symbols", json_boolean(has_symbols(writer)));
	put(report, "gaps", gaps);
	put(report, "coverage", json);
}

static bool is_blamed_library(const struct writer *writer, uint32_t module)
{
	vec_for_each(suspect, &writer->diagnosis->suspects)
		if (suspect->kind == SUSPECT_LIBRARY &&
		    writer->evidence->images.items[suspect->index].module == module)
			return true;
	return false;
}

/* Those that some frame is in: enough to name the frames elsewhere, from debug files. */
static json_t *write_modules(const struct writer *writer)
{
	json_t *modules = json_array();

	for (uint32_t i = 0; i < writer->snapshot->modules.count; i++) {
		const struct mapped_file *mapped =
			writer->module_used[i] ? code_map_file(writer->map, i) : NULL;

		if (!mapped)
			continue;

		const char *build_id =
			mapped->file ? elf_file_build_id(mapped->file) : mapped->module->build_id;

		json_array_append_new(
			modules,
			json_pack("{so so so so sb}", "path", write_text(mapped->module->path),
				  "build_id", write_text(build_id), "base",
				  write_address(mapped->bias), "size",
				  write_count(mapped->end - mapped->bias), "unloaded",
				  mapped->module->replaced_ns || is_blamed_library(writer, i)));
	}
	return modules;
}

json_t *report_build(const struct snapshot *snapshot, const struct report_files *files)
{
	CLEANUP(code_map_free) struct code_map *map = code_map_new(snapshot, files);
	CLEANUP(free) bool *module_used = xcalloc(snapshot->modules.count, sizeof(bool));
	struct evidence evidence;
	struct diagnosis diagnosis;
	struct writer writer = {
		.snapshot = snapshot,
		.record = &snapshot->record,
		.evidence = &evidence,
		.diagnosis = &diagnosis,
		.map = map,
		.now = snapshot_moment(snapshot),
		.module_used = module_used,
	};
	json_t *report = json_object();

	gather_evidence(snapshot, map, &evidence);
	analyse(&evidence, &diagnosis);

	put_identity(&writer, report);
	put_fault(&writer, report);
	put_verdict(&writer, report);
	put_backtrace(&writer, report);
	put(report, "suspects", write_suspects(&writer));
	put(report, "threads", write_threads(&writer));
	put_history(&writer, report);
	put_coverage(&writer, report);
	put(report, "modules", write_modules(&writer));

	diagnosis_clear(&diagnosis);
	evidence_clear(&evidence);
	return report;
}
