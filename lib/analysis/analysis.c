#include "lib/analysis/inquiry.h"

static bool (*const judges[VERDICT_KIND_COUNT])(struct inquiry *) = {
	[VERDICT_SIGNAL_SENT] = judge_signal_sent,
	[VERDICT_STACK_OVERFLOW] = judge_stack_overflow,
	[VERDICT_MAPPED_FILE] = judge_mapped_file,
	[VERDICT_UNLOADED_CODE] = judge_unloaded_code,
	[VERDICT_DOUBLE_DESTROY] = judge_double_destroy,
	[VERDICT_DESTROY_DURING_CALL] = judge_destroy_during_call,
	[VERDICT_USE_AFTER_TRANSFER] = judge_use_after_transfer,
	[VERDICT_PARENT_DESTROYED] = judge_parent_destroyed,
	[VERDICT_EXIT_ORDER] = judge_exit_order,
	[VERDICT_USE_AFTER_DESTROY] = judge_use_after_destroy,
	[VERDICT_FAILED_COMPLETION] = judge_failed_completion,
	[VERDICT_NULL_HANDLE] = judge_null_handle,
	[VERDICT_NULL_DEREFERENCE] = judge_null_dereference,
	[VERDICT_ABORT] = judge_abort,
	[VERDICT_UNKNOWN] = judge_unknown,
};

static void examine(const struct evidence *evidence, const struct thread_evidence *thread,
		    uint32_t tid, uint64_t now, struct diagnosis *diagnosis)
{
	struct inquiry inquiry = {
		.evidence = evidence,
		.snapshot = evidence->snapshot,
		.record = &evidence->snapshot->record,
		.fault = &evidence->snapshot->fault,
		.thread = thread,
		.tid = tid,
		.now = now,
		.diagnosis = diagnosis,
	};

	*diagnosis = (struct diagnosis){ .use_frame = NO_INDEX,
					 .in_allocator = crashed_in_allocator(&inquiry) };
	find_sightings(&inquiry);
	while (!judges[diagnosis->kind](&inquiry))
		diagnosis->kind++;
	list_other_suspects(&inquiry);
	add_notes(&inquiry);
	vec_free(&inquiry.sightings);
	string_vec_free(&inquiry.phrases);
}

/* A violation is judged as if the process had stopped inside the stale call, when first made. */
static void examine_violation(const struct evidence *evidence, const struct violation *violation,
			      struct diagnosis *diagnosis)
{
	struct call call = { .event = violation->event };
	struct open_call open = { .call = &call, .frame = NO_INDEX };
	struct thread_evidence thread = { .calls = { .items = &open, .count = 1 } };

	call.event.time_ns = call.event.first_ns;
	examine(evidence, &thread, call.event.tid, call.event.time_ns, diagnosis);
	diagnosis->use = &violation->event;
}

void analyse(const struct evidence *evidence, struct diagnosis *diagnosis)
{
	static const struct thread_evidence no_thread;
	const struct violation *violation = snapshot_violation(evidence->snapshot);
	const struct thread_evidence *thread = evidence->focus < evidence->threads.count
						       ? &evidence->threads.items[evidence->focus]
						       : &no_thread;

	if (violation)
		examine_violation(evidence, violation, diagnosis);
	else
		examine(evidence, thread, thread->thread ? thread->thread->tid : 0,
			snapshot_moment(evidence->snapshot), diagnosis);
}

void diagnosis_clear(struct diagnosis *diagnosis)
{
	vec_for_each(suspect, &diagnosis->suspects)
		free(suspect->found_by);
	vec_free(&diagnosis->suspects);
	string_vec_free(&diagnosis->notes);
	free(TAKE(diagnosis->summary));
}
