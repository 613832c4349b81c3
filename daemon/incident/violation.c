#include "daemon/incident/violation.h"

#include "daemon/incident/draft.h"
#include "lib/base/clock.h"
#include "lib/base/vec.h"

#define GRACE_NS NS_PER_S
#define RECOUNT_NS (5 * NS_PER_S)

void violations_note(struct subjects *subjects, struct subject *subject, uint32_t serial,
		     const struct observation *observation)
{
	struct noted_violation *violation = NULL;

	vec_for_each(known, &subject->violations)
		if (known->serial == serial)
			violation = known;
	if (!violation)
		violation = vec_push(&subject->violations);
	if (violation->stored_count)
		return;
	*violation = (struct noted_violation){
		.serial = serial,
		.tid = observation->tid,
		.return_address = observation->return_address,
		.return_sp = observation->return_sp,
		.time_ns = observation->time_ns,
		.due_ns = monotonic_ns() + GRACE_NS,
	};
	/* By the time it is due, the process may be gone. */
	if (subject->violations.count == 1)
		capture_read_details(subjects->capture, subject->process);
}

void violations_explain(struct subjects *subjects, struct subject *subject,
			const struct sighting *fault)
{
	struct frame frames[STACK_MAX_FRAMES];
	bool complete;

	if (!subject->violations.count)
		return;

	size_t count = capture_unwind(subjects->capture, subject->process, &fault->thread, frames,
				      &complete);

	vec_for_each(violation, &subject->violations) {
		if (violation->tid != fault->thread.tid ||
		    history_violation_count(subject->history, violation->serial) > 1)
			continue;
		for (size_t i = 0; i < count; i++)
			if (frames[i].pc == violation->return_address &&
			    frames[i].sp == violation->return_sp)
				violation->due_ns = 0;
	}
}

static void report(struct subjects *subjects, struct subject *subject,
		   struct noted_violation *violation)
{
	violation->due_ns = 0;
	violation->stored_count = history_violation_count(subject->history, violation->serial);
	if (!violation->stored_count)
		return;

	struct draft draft = draft_new(subjects, OUTCOME_VIOLATION, violation->time_ns);

	draft.snapshot->violation_serial = violation->serial;
	memcpy(violation->id, draft.snapshot->id, sizeof(violation->id));
	draft_fill(subjects, subject, &draft);
	draft_submit(subjects, &draft);
	draft_free(&draft);
}

static void recount(struct subjects *subjects, struct subject *subject)
{
	vec_for_each(violation, &subject->violations) {
		uint64_t count = history_violation_count(subject->history, violation->serial);

		if (violation->stored_count && count > violation->stored_count) {
			reporter_recount(subjects->reporter, violation->id, count);
			violation->stored_count = count;
		}
	}
}

/* Until it is known what becomes of a thread's fault, its violation may still be the crash. */
static bool is_faulting(const struct subject *subject, const struct noted_violation *violation)
{
	if (subject->concluded)
		return false;
	vec_for_each(candidate, &subject->candidates)
		if (candidate->fault->thread.tid == violation->tid && !candidate->fault->routine &&
		    !candidate->reported_hung)
			return true;
	return subject->fatal != NULL;
}

uint64_t violations_work(struct subjects *subjects, struct subject *subject, uint64_t now_ns)
{
	if (!subject->violations.count)
		return UINT64_MAX;
	if (now_ns >= subject->recount_ns) {
		recount(subjects, subject);
		subject->recount_ns = now_ns + RECOUNT_NS;
	}

	uint64_t next_ns = subject->recount_ns;

	vec_for_each(violation, &subject->violations) {
		if (violation->due_ns && now_ns >= violation->due_ns) {
			if (is_faulting(subject, violation))
				violation->due_ns = now_ns + GRACE_NS;
			else
				report(subjects, subject, violation);
		}
		if (violation->due_ns && violation->due_ns < next_ns)
			next_ns = violation->due_ns;
	}
	return next_ns;
}

void violations_flush(struct subjects *subjects, struct subject *subject)
{
	recount(subjects, subject);
	vec_for_each(violation, &subject->violations)
		if (violation->due_ns)
			report(subjects, subject, violation);
}
