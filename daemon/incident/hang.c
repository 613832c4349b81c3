#include "daemon/incident/hang.h"

#include <signal.h>

#include "daemon/incident/draft.h"
#include "daemon/incident/handler.h"
#include "daemon/incident/violation.h"
#include "lib/base/clock.h"
#include "lib/base/vec.h"

/* A running thread's stack can change under a sample, so one look may not decide. */
#define MISSES_TO_RECOVER 3
#define RECHECK_NS (20 * NS_PER_MS)

/*
 * A healthy loop can come round to a fault in the very same state too, if its handler jumps out or
 * skips the instruction. So it takes many looks, hardly any of which find the thread elsewhere, and
 * one of which catches the handler returning to the fault.
 */
#define LOOP_MIN_CHECKS 100
#define LOOP_MAX_CHECKS 1000
#define CHECKS_PER_TORN_SAMPLE 100
#define MAX_PASSED_PCS 16

static bool has_passed(const struct subject *subject, uint64_t pc)
{
	vec_for_each(passed, &subject->passed_pcs)
		if (*passed == pc)
			return true;
	return subject->passed_pcs.count == MAX_PASSED_PCS;
}

/* A collector's handler does return to the fault, to a page that the loop then protects again. */
static bool may_be_page_tracking(const struct fault *fault)
{
	return fault->signal == SIGSEGV && fault->code != SEGV_MAPERR && fault->code != SI_KERNEL;
}

bool hang_note_repeat(struct subject *subject, const struct sighting *fault)
{
	struct candidate *repeated = NULL;

	if (may_be_page_tracking(&fault->fault) || has_passed(subject, fault->thread.regs.pc))
		return false;
	vec_for_each(candidate, &subject->candidates) {
		if (candidate->fault->thread.tid == fault->thread.tid &&
		    handler_fault_recurs(candidate->fault, fault))
			repeated = candidate;
		else if (candidate->repeating_since_ns)
			return false; /* looks are dear, and one stuck thread makes the incident */
	}
	if (repeated && !repeated->repeating_since_ns && !repeated->reported_hung)
		repeated->check_ns = repeated->repeating_since_ns = fault->time_ns;
	return repeated;
}

bool hang_still_loops(struct subjects *subjects, struct subject *subject,
		      const struct sighting *fault, const struct sighting *now)
{
	return handler_fixed_nothing(fault, now) ||
	       handler_is_running(subjects->capture, subject->process, fault, now);
}

static void report(struct subjects *subjects, struct subject *subject, struct candidate *candidate)
{
	sighting_vec threads = { 0 };

	candidate->reported_hung = true;
	candidate->check_ns = UINT64_MAX;
	/* One incident for a process, however many of its threads follow the first into the
	 * handler. */
	vec_for_each(other, &subject->candidates)
		if (other != candidate && other->reported_hung)
			return;
	draft_prepare(subjects, subject, candidate);
	capture_sample(subjects->capture, subject->process, 0, &threads);
	draft_add_threads(&candidate->draft, &threads);
	sighting_vec_free(&threads);
	candidate->draft.snapshot->outcome = OUTCOME_HUNG;
	candidate->draft.snapshot->ending.handler_loops = candidate->repeating_since_ns;
	violations_explain(subjects, subject, candidate->fault);
	draft_submit(subjects, &candidate->draft);
}

static bool is_stuck(struct subjects *subjects, struct subject *subject,
		     struct candidate *candidate, const struct sighting *now)
{
	const struct sighting *fault = candidate->fault;

	if (!candidate->repeating_since_ns)
		return handler_is_running(subjects->capture, subject->process, fault, now);
	if (!candidate->seen_returning)
		candidate->seen_returning =
			handler_is_returning(subjects->capture, subject->process, fault, now);
	return hang_still_loops(subjects, subject, fault, now);
}

static bool is_due(const struct subjects *subjects, const struct candidate *candidate,
		   uint64_t now_ns)
{
	if (candidate->repeating_since_ns)
		return candidate->checks >= LOOP_MIN_CHECKS &&
		       now_ns >= candidate->repeating_since_ns + subjects->hang_ns;
	/* Twice, with the rings drained between: it could be in the handler for a newer fault. */
	return candidate->checks - candidate->misses >= 2;
}

bool hang_check(struct subjects *subjects, struct subject *subject, struct candidate *candidate,
		uint64_t now_ns)
{
	sighting_vec samples = { 0 };
	bool stuck = candidate->fault->kind == SIGHTED_HANDLED &&
		     !capture_sample(subjects->capture, subject->process,
				     candidate->fault->thread.tid, &samples) &&
		     is_stuck(subjects, subject, candidate, samples.items[0]);

	sighting_vec_free(&samples);
	candidate->check_ns = now_ns + RECHECK_NS;
	candidate->checks++;
	candidate->misses += !stuck;

	bool due = stuck && is_due(subjects, candidate, now_ns);

	if (due && (!candidate->repeating_since_ns || candidate->seen_returning))
		report(subjects, subject, candidate);
	if (candidate->reported_hung ||
	    (candidate->misses < MISSES_TO_RECOVER + candidate->checks / CHECKS_PER_TORN_SAMPLE &&
	     !(due && candidate->checks >= LOOP_MAX_CHECKS)))
		return true;
	if (candidate->repeating_since_ns && !has_passed(subject, candidate->fault->thread.regs.pc))
		*vec_push(&subject->passed_pcs) = candidate->fault->thread.regs.pc;
	return false;
}
