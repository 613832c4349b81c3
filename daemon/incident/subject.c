#include "daemon/incident/subject.h"

#include <errno.h>
#include <utlist.h>

#include "daemon/incident/crash.h"
#include "daemon/incident/draft.h"
#include "daemon/incident/violation.h"
#include "lib/base/clock.h"
#include "lib/base/vec.h"

static void list(struct subjects *subjects, struct subject *subject)
{
	if (!subject->listed)
		DL_APPEND(subjects->busy, subject);
	subject->listed = true;
}

static void unlist(struct subjects *subjects, struct subject *subject)
{
	if (subject->listed)
		DL_DELETE(subjects->busy, subject);
	subject->listed = false;
}

static struct history *history_of(const struct process *process)
{
	return ((struct subject *)process->owner_state)->history;
}

static void arrived(void *context, struct process *process, struct process *parent,
		    uint32_t parent_tid)
{
	struct subjects *subjects = context;
	struct subject *subject = xnew(struct subject);

	subject->process = process;
	subject->history = parent ? history_fork(history_of(parent), parent_tid,
						 process->identity.pid, process->watched_since_ns)
				  : history_new(subjects->pool);
	process->owner_state = subject;
}

static void departed(void *context, struct process *process, enum departure how, int wait_status,
		     uint64_t time_ns)
{
	struct subjects *subjects = context;
	struct subject *subject = process->owner_state;

	crash_on_departure(subjects, subject, how, wait_status, time_ns);
	violations_flush(subjects, subject);
	unlist(subjects, subject);
	history_free(subject->history);
	vec_free(&subject->violations);
	free(TAKE(process->owner_state));
}

static void observed(void *context, struct process *process, const struct observation *observation)
{
	struct subject *subject = process->owner_state;
	uint32_t serial = history_observe(subject->history, observation);

	if (serial) {
		violations_note(context, subject, serial, observation);
		list(context, subject);
	}
}

static void thread_ended(void *context, struct process *process, uint32_t tid)
{
	(void)context;
	history_thread_ended(history_of(process), tid);
}

static void gap_began(void *context, struct process *process, struct gap gap)
{
	(void)context;
	history_add_gap(history_of(process), gap);
}

static void gap_ended(void *context, struct process *process, enum gap_kind kind, uint32_t probe,
		      uint64_t time_ns)
{
	(void)context;
	history_end_gap(history_of(process), kind, probe, time_ns);
}

static void sighted(void *context, struct process *process, struct sighting *sighting)
{
	crash_on_sighting(context, process->owner_state, sighting);
	list(context, process->owner_state);
}

struct capture_sink subjects_sink(struct subjects *subjects)
{
	return (struct capture_sink){ subjects,	    arrived,   departed,  observed,
				      thread_ended, gap_began, gap_ended, sighted };
}

uint64_t subjects_work(struct subjects *subjects, uint64_t now_ns)
{
	uint64_t next_ns = UINT64_MAX;
	struct subject *subject;
	struct subject *next;

	DL_FOREACH_SAFE(subjects->busy, subject, next) {
		uint64_t crash_ns = crash_work(subjects, subject, now_ns);
		uint64_t violations_ns = violations_work(subjects, subject, now_ns);
		uint64_t due_ns = crash_ns < violations_ns ? crash_ns : violations_ns;

		if (due_ns == UINT64_MAX)
			unlist(subjects, subject);
		else if (due_ns < next_ns)
			next_ns = due_ns;
	}
	return next_ns;
}

int subjects_snapshot(struct subjects *subjects, uint32_t pid, struct report_listener listener,
		      struct error *error)
{
	struct process *process = capture_find(subjects->capture, pid);
	sighting_vec threads = { 0 };
	struct draft draft;

	if (!process || capture_sample(subjects->capture, process, 0, &threads)) {
		sighting_vec_free(&threads);
		return error_set(error, -ESRCH, "process %u is not watched", pid);
	}
	draft = draft_new(subjects, OUTCOME_SNAPSHOT, monotonic_ns());
	draft_add_threads(&draft, &threads);
	draft_fill(subjects, process->owner_state, &draft);
	sighting_vec_free(&threads);

	int err =
		reporter_submit(subjects->reporter, draft.snapshot, &draft.files, listener, error);

	draft_free(&draft);
	return err;
}
