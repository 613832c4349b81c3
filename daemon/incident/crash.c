#include "daemon/incident/crash.h"

#include <signal.h>
#include <sys/wait.h>

#include "daemon/incident/draft.h"
#include "daemon/incident/handler.h"
#include "daemon/incident/hang.h"
#include "daemon/incident/violation.h"
#include "lib/base/clock.h"
#include "lib/base/vec.h"

/* Threads report within microseconds, unless one is stuck in the kernel. */
#define WITNESS_WAIT_NS (250 * NS_PER_MS)
#define MAX_CANDIDATES 256
#define MAX_EARLY_DRAFTS 16
/* An end this soon after a fault that nothing else is known about is taken to be its handler's. */
#define PROMPT_END_NS NS_PER_S

/* Faults that the kernel did not send, in a flood, are among those that it counted. */
static void count_recovered(struct subjects *subjects, struct subject *subject, uint32_t up_to)
{
	if (up_to <= subject->faults_counted)
		return;
	subjects->faults_recovered += up_to - subject->faults_counted;
	subject->faults_counted = up_to;
}

static void drop_candidate(struct subject *subject, size_t index)
{
	sighting_free(subject->candidates.items[index].fault);
	draft_free(&subject->candidates.items[index].draft);
	vec_remove(&subject->candidates, index);
}

static void recover(struct subjects *subjects, struct subject *subject, size_t index)
{
	drop_candidate(subject, index);
	count_recovered(subjects, subject,
			subject->faults - subject->candidates.count - (subject->fatal != NULL));
}

/* Routine faults go first, then the newest: the first fault is the one worth keeping. */
static void make_room(struct subject *subject)
{
	size_t victim = 0;

	while (victim + 1 < subject->candidates.count &&
	       !subject->candidates.items[victim].fault->routine)
		victim++;
	drop_candidate(subject, victim);
}

static void add_candidate(struct subjects *subjects, struct subject *subject,
			  struct sighting *fault)
{
	size_t drafts = 0;
	bool nested = false;

	/* A thread keeps the outermost fault whose handler is running, and its latest. */
	for (size_t i = 0; i < subject->candidates.count;) {
		struct candidate *earlier = &subject->candidates.items[i];

		if (earlier->fault->thread.tid == fault->thread.tid) {
			if (nested || !handler_is_running(subjects->capture, subject->process,
							  earlier->fault, fault)) {
				drop_candidate(subject, i);
				continue;
			}
			nested = true;
			earlier->refaulted |= fault->fault.code > SI_USER;
		}
		drafts += earlier->draft.snapshot != NULL;
		i++;
	}
	if (subject->candidates.count == MAX_CANDIDATES)
		make_room(subject);

	struct candidate *candidate = vec_push(&subject->candidates);

	candidate->fault = fault;
	candidate->check_ns = fault->time_ns + subjects->hang_ns;
	if (!nested)
		count_recovered(subjects, subject, subject->faults - subject->candidates.count);
	if (!nested && !fault->routine && drafts < MAX_EARLY_DRAFTS)
		draft_prepare(subjects, subject, candidate);
}

static const struct sighting *last_seen(const struct subject *subject, uint32_t tid)
{
	if (subject->fatal && subject->fatal->thread.tid == tid)
		return subject->fatal;
	vec_for_each(witness, &subject->witnesses)
		if ((*witness)->thread.tid == tid)
			return *witness;
	return NULL;
}

static bool led_to_the_end(struct subjects *subjects, struct subject *subject,
			   const struct candidate *candidate, const struct ending *ending)
{
	const struct sighting *fault = candidate->fault;
	const struct sighting *last = last_seen(subject, fault->thread.tid);
	bool prompt = ending->time_ns < fault->time_ns + PROMPT_END_NS;
	bool routine = fault->routine || candidate->repeating_since_ns;

	if (fault->kind == SIGHTED_IGNORED)
		return prompt && last && last == subject->fatal;
	if (!last)
		return candidate->reported_hung ||
		       (prompt && !routine && (ending->signal || ending->exit_status));
	/* A runtime's thread may well be in its everyday handler when another ends the process. */
	if (last->kind == SIGHTED_KILLED && routine && !candidate->reported_hung)
		return false;
	if (candidate->reported_hung && candidate->repeating_since_ns)
		return hang_still_loops(subjects, subject, fault, last);
	if (subject->fatal && handler_fixed_nothing(fault, last))
		return true;
	return handler_is_running(subjects->capture, subject->process, fault, last);
}

static void report(struct subjects *subjects, struct subject *subject, struct candidate *crash,
		   uint32_t thread_count)
{
	struct snapshot *snapshot = crash->draft.snapshot;

	if (subject->fatal && subject->fatal->thread.tid != crash->fault->thread.tid)
		*vec_push(&subject->witnesses) = TAKE(subject->fatal);
	draft_add_threads(&crash->draft, &subject->witnesses);
	if (snapshot->threads.count < thread_count)
		draft_note_missing(&crash->draft, thread_count - snapshot->threads.count);
	violations_explain(subjects, subject, crash->fault);
	draft_submit(subjects, &crash->draft);
}

static void conclude(struct subjects *subjects, struct subject *subject, struct ending ending)
{
	uint32_t thread_count = subject->fatal ? subject->fatal->thread_count : 0;
	struct candidate direct = { .fault = subject->fatal };
	struct candidate *crash = NULL;

	subject->concluded = true;
	vec_for_each(candidate, &subject->candidates)
		if (!crash && led_to_the_end(subjects, subject, candidate, &ending))
			crash = candidate;
	if (!crash) {
		count_recovered(subjects, subject, subject->faults - (subject->fatal != NULL));
		if (!subject->fatal ||
		    (subject->fatal->relayed && !subject->fatal->fault.abort_message))
			return;
		crash = &direct;
	}
	draft_prepare(subjects, subject, crash);
	crash->draft.snapshot->outcome = ending.signal ? OUTCOME_KILLED : OUTCOME_EXITED;
	if (crash->fault->kind == SIGHTED_HANDLED) {
		const struct sighting *fatal = subject->fatal;

		ending.handler_faulted = crash->refaulted ||
					 (fatal && fatal->thread.tid == crash->fault->thread.tid &&
					  fatal->fault.code > SI_USER &&
					  !handler_fixed_nothing(crash->fault, fatal));
		ending.handler_loops = crash->draft.snapshot->ending.handler_loops;
		crash->draft.snapshot->ending = ending;
	}
	report(subjects, subject, crash, thread_count);
	draft_free(&direct.draft);
}

static void conclude_fatal(struct subjects *subjects, struct subject *subject)
{
	conclude(subjects, subject,
		 (struct ending){ .time_ns = subject->fatal->time_ns,
				  .signal = subject->fatal->fault.signal });
}

static void forget_thread(struct subjects *subjects, struct subject *subject, uint32_t tid)
{
	for (size_t i = subject->candidates.count; i-- > 0;)
		if (subject->candidates.items[i].fault->thread.tid == tid)
			recover(subjects, subject, i);
}

void crash_on_sighting(struct subjects *subjects, struct subject *subject,
		       struct sighting *sighting)
{
	CLEANUP(sighting_free) struct sighting *owned = sighting;
	bool is_last_thread = !sighting->thread_count;

	if (subject->concluded)
		return;
	if (sighting->faults > subject->faults)
		subject->faults = sighting->faults;
	if (sighting->kind == SIGHTED_LEAVING && !sighting->ends_process && !is_last_thread) {
		forget_thread(subjects, subject, sighting->thread.tid);
	} else if (subject->fatal || sighting->kind == SIGHTED_KILLED ||
		   sighting->kind == SIGHTED_LEAVING) {
		if (!last_seen(subject, sighting->thread.tid))
			*vec_push(&subject->witnesses) = TAKE(owned);
	} else if (sighting->kind == SIGHTED_FATAL) {
		subject->fatal = TAKE(owned);
		subject->conclude_ns = monotonic_ns() + WITNESS_WAIT_NS;
	} else if (!hang_note_repeat(subject, sighting)) {
		add_candidate(subjects, subject, TAKE(owned));
	}
	/* No need to wait for the exit: freeing a large process's memory takes far longer. */
	if (subject->fatal && subject->witnesses.count + 1 >= subject->fatal->thread_count)
		conclude_fatal(subjects, subject);
}

void crash_on_departure(struct subjects *subjects, struct subject *subject, enum departure how,
			int wait_status, uint64_t time_ns)
{
	struct ending ending = {
		.time_ns = time_ns,
		.signal = WIFSIGNALED(wait_status) ? WTERMSIG(wait_status) : 0,
		.exit_status = WIFEXITED(wait_status) ? WEXITSTATUS(wait_status) : 0,
		.by_exec = how == DEPARTED_BY_EXEC,
	};

	if (!subject->concluded && subject->fatal)
		conclude_fatal(subjects, subject);
	else if (!subject->concluded && how != DEPARTED_UNSEEN)
		conclude(subjects, subject, ending);
	while (subject->candidates.count)
		drop_candidate(subject, subject->candidates.count - 1);
	vec_free(&subject->candidates);
	vec_free(&subject->passed_pcs);
	sighting_free(TAKE(subject->fatal));
	sighting_vec_free(&subject->witnesses);
}

uint64_t crash_work(struct subjects *subjects, struct subject *subject, uint64_t now_ns)
{
	uint64_t next_ns = UINT64_MAX;

	if (!subject->concluded && subject->fatal && now_ns >= subject->conclude_ns)
		conclude_fatal(subjects, subject);
	if (subject->concluded)
		return UINT64_MAX;
	if (subject->fatal)
		return subject->conclude_ns;
	/* The process is already on its way out, and its exit will decide. */
	if (subject->witnesses.count)
		return UINT64_MAX;
	for (size_t i = 0; i < subject->candidates.count;) {
		struct candidate *candidate = &subject->candidates.items[i];

		if (now_ns >= candidate->check_ns &&
		    !hang_check(subjects, subject, candidate, now_ns)) {
			recover(subjects, subject, i);
			continue;
		}
		if (candidate->check_ns < next_ns)
			next_ns = candidate->check_ns;
		i++;
	}
	return next_ns;
}
