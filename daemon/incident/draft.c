#include "daemon/incident/draft.h"

#include <fcntl.h>
#include <sys/utsname.h>

#include "lib/base/clock.h"
#include "lib/base/file.h"
#include "lib/base/vec.h"
#include "lib/snapshot/snapshot_file.h"

static void describe_host(struct host *host)
{
	struct utsname system = { 0 };

	uname(&system);
	host->name = xstrdup(system.nodename);
	host->kernel = xstrdup(system.release);
	host->cpu = CPU_NATIVE;
	host->page_size = getpagesize();
	host->realtime_offset_ns = realtime_ns() - monotonic_ns();
	if (!file_read(AT_FDCWD, "/proc/sys/kernel/random/boot_id", 64, &host->boot_id, NULL))
		host->boot_id[strcspn(host->boot_id, "\n")] = '\0';
}

struct draft draft_new(struct subjects *subjects, enum outcome outcome, uint64_t time_ns)
{
	struct snapshot *snapshot = xnew(struct snapshot);

	reporter_name(subjects->reporter, snapshot);
	snapshot->outcome = outcome;
	snapshot->time_ns = time_ns;
	describe_host(&snapshot->host);
	return (struct draft){ .snapshot = snapshot };
}

static struct memory copy_memory(const struct memory *memory)
{
	return (struct memory){ memory->address, memory->size,
				xmemdup(memory->bytes, memory->size) };
}

static void add_thread(struct snapshot *snapshot, const struct thread *thread)
{
	vec_for_each(known, &snapshot->threads)
		if (known->tid == thread->tid)
			return;
	*vec_push(&snapshot->threads) =
		(struct thread){ thread->tid, xstrdup(thread->name), thread->regs,
				 copy_memory(&thread->stack) };
}

void draft_set_fault(struct draft *draft, const struct sighting *fault)
{
	struct snapshot *snapshot = draft->snapshot;

	snapshot->fault = fault->fault;
	snapshot->fault.sender_comm = xstrdup(fault->fault.sender_comm);
	snapshot->fault.abort_message = xstrdup(fault->fault.abort_message);
	snapshot->fault.mapped_path = xstrdup(fault->fault.mapped_path);
	add_thread(snapshot, &fault->thread);
	vec_for_each(peek, &fault->peeks)
		*vec_push(&snapshot->memory) = copy_memory(peek);
}

void draft_add_threads(struct draft *draft, const sighting_vec *threads)
{
	vec_for_each(sighting, threads)
		add_thread(draft->snapshot, &(*sighting)->thread);
}

void draft_fill(struct subjects *subjects, struct subject *subject, struct draft *draft)
{
	capture_describe(subjects->capture, subject->process, draft->snapshot, &draft->files);
	history_collect(subject->history, draft->snapshot);
	draft->snapshot->coverage.recovered_faults = subject->faults_counted;
	if (subject->process->stalled)
		draft_note_missing(draft, 0);
}

void draft_note_missing(struct draft *draft, uint64_t count)
{
	uint64_t time_ns = draft->snapshot->time_ns;

	*vec_push(&draft->snapshot->record.gaps) =
		(struct gap){ GAP_CAPTURE, NO_INDEX, time_ns, time_ns, count };
}

void draft_prepare(struct subjects *subjects, struct subject *subject, struct candidate *candidate)
{
	if (candidate->draft.snapshot)
		return;
	candidate->draft = draft_new(subjects, OUTCOME_KILLED, candidate->fault->time_ns);
	draft_set_fault(&candidate->draft, candidate->fault);
	draft_fill(subjects, subject, &candidate->draft);
	if (candidate->fault->incomplete)
		draft_note_missing(&candidate->draft, 0);
}

void draft_submit(struct subjects *subjects, struct draft *draft)
{
	struct error error;

	if (reporter_submit(subjects->reporter, draft->snapshot, &draft->files,
			    (struct report_listener){ 0 }, &error))
		log_line("%s", error.message);
}

void draft_free(struct draft *draft)
{
	if (draft->snapshot)
		snapshot_free(TAKE(draft->snapshot));
	module_files_release(&draft->files);
}
