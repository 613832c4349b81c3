/* Stored reports are grouped by this, so a change to what goes in splits every existing group. */
#include "lib/report/signature.h"

#include <ctype.h>
#include <inttypes.h>

#include "lib/analysis/facts.h"
#include "lib/base/text.h"
#include "lib/base/vec.h"
#include "lib/report/gather.h"

#define FNV_OFFSET UINT64_C(0xcbf29ce484222325)
#define FNV_PRIME UINT64_C(0x100000001b3)
#define PLAIN_FRAMES 2

struct signing {
	const struct evidence *evidence;
	const struct snapshot *snapshot;
	const struct thread_evidence *thread; /* may be NULL */
	struct code_map *map;
	uint64_t hash;
};

static void add_byte(struct signing *signing, char byte)
{
	signing->hash = (signing->hash ^ (unsigned char)byte) * FNV_PRIME;
}

static void add(struct signing *signing, const char *text)
{
	for (; text && *text; text++)
		add_byte(signing, *text);
	add_byte(signing, 0);
}

/* Messages quote addresses, counts and line numbers. */
static void add_without_numbers(struct signing *signing, const char *text)
{
	while (text && *text) {
		if (!isdigit((unsigned char)*text))
			add_byte(signing, *text++);
		else
			text += strspn(text, "0123456789abcdefxABCDEF");
	}
}

static void add_program(struct signing *signing)
{
	const struct identity *process = &signing->snapshot->process;

	add(signing, process->exe ? text_base_name(process->exe) : process->comm);
}

static void add_event(struct signing *signing, const struct event *event)
{
	const struct record *record = &signing->snapshot->record;
	const struct place *caller =
		event->stack == NO_INDEX
			? NULL
			: gather_caller(signing->map, &record->stacks.items[event->stack],
					event->time_ns);

	add(signing, record->catalog.probes.items[event->probe].symbol);
	add(signing, caller ? caller->key : NULL);
}

/* The runtime's inner frames differ between versions and processors, and a heap's between runs. */
static const char *key_of_frame(struct signing *signing, size_t index)
{
	const struct evidence_frame *frame = &signing->thread->frames.items[index];
	const struct place *place =
		place_of_frame(signing->map, &frame->frame, snapshot_moment(signing->snapshot));

	return frame->site.runtime || frame->site.allocator || place->site.is_template ? NULL
										       : place->key;
}

static void add_frames(struct signing *signing, size_t first, size_t wanted)
{
	size_t added = 0;

	for (size_t i = first;
	     signing->thread && i < signing->thread->frames.count && added < wanted; i++) {
		const char *key = key_of_frame(signing, i);

		if (key) {
			add(signing, key);
			added++;
		}
	}
	/* Too little to tell one program's main() from another's. */
	if (added < wanted)
		add_program(signing);
}

/* The stack may run out anywhere in the cycle, so take the first of its functions by name. */
static bool add_recursion(struct signing *signing)
{
	const struct thread_evidence *thread = signing->thread;
	const char *least = NULL;

	for (size_t i = 0; thread && i < thread->frames.count; i++) {
		const char *key = key_of_frame(signing, i);
		size_t count = 0;

		vec_for_each(frame, &thread->frames)
			count += frame->frame.pc == thread->frames.items[i].frame.pc;
		if (key && count > 1 && (!least || strcmp(key, least) < 0))
			least = key;
	}
	add(signing, least);
	return least;
}

static void add_suspect_type(struct signing *signing, const struct suspect *suspect)
{
	const struct record *record = &signing->snapshot->record;

	if (suspect->kind == SUSPECT_OBJECT)
		add(signing,
		    record->catalog.types.items[record->objects.items[suspect->index].type].name);
	else if (suspect->kind == SUSPECT_LIBRARY)
		add(signing, signing->evidence->images.items[suspect->index].name);
	else
		add(signing, code_map_place(signing->map,
					    record->exit_handlers.items[suspect->index].function,
					    false, snapshot_moment(signing->snapshot))
				     ->key);
}

/* The same as add_event() would add, had the call's probe not been throttled. */
static bool add_unseen_call(struct signing *signing, const struct diagnosis *diagnosis)
{
	const struct record *record = &signing->snapshot->record;
	const struct suspect *suspect = diagnosis->suspects.items;
	size_t rank = diagnosis->kind == VERDICT_PARENT_DESTROYED;

	if (!signing->thread || diagnosis->suspects.count <= rank ||
	    suspect[rank].kind != SUSPECT_OBJECT)
		return false;
	for (size_t i = 0; i < signing->thread->frames.count; i++) {
		uint32_t index = signing->thread->frames.items[i].probe;

		if (index == NO_INDEX || record->catalog.probes.items[index].type !=
						 record->objects.items[suspect[rank].index].type)
			continue;
		add(signing, record->catalog.probes.items[index].symbol);
		add_frames(signing, i + 1, 1);
		return true;
	}
	return false;
}

static void add_lifetime(struct signing *signing, const struct diagnosis *diagnosis)
{
	if (diagnosis->suspects.count && diagnosis->kind < VERDICT_FAILED_COMPLETION)
		add_suspect_type(signing, diagnosis->suspects.items);
	if (diagnosis->cause)
		add_event(signing, diagnosis->cause);
	if (diagnosis->use && diagnosis->kind != VERDICT_FAILED_COMPLETION)
		add_event(signing, diagnosis->use);
	else if (!add_unseen_call(signing, diagnosis))
		add_frames(signing, diagnosis->use_frame == NO_INDEX ? 0 : diagnosis->use_frame, 1);
}

char *signature_of(const struct evidence *evidence, const struct diagnosis *diagnosis,
		   struct code_map *map)
{
	const struct fault *fault = &evidence->snapshot->fault;
	struct signing signing = {
		.evidence = evidence,
		.snapshot = evidence->snapshot,
		.thread =
			evidence->threads.count ? &evidence->threads.items[evidence->focus] : NULL,
		.map = map,
		.hash = FNV_OFFSET,
	};

	add(&signing, verdict_kind_names[diagnosis->kind]);
	if (diagnosis->kind == VERDICT_SIGNAL_SENT) {
		add_program(&signing);
		add(&signing, signal_name(fault->signal));
		add(&signing, fault->sender_comm);
	} else if (diagnosis->cause || diagnosis->use || diagnosis->kind == VERDICT_UNLOADED_CODE) {
		add_lifetime(&signing, diagnosis);
	} else if (diagnosis->kind != VERDICT_STACK_OVERFLOW || !add_recursion(&signing)) {
		add_frames(&signing, 0, PLAIN_FRAMES);
		/* A wild pointer gives SIGSEGV in one run and SIGBUS in the next. */
		add(&signing,
		    signal_name(fault->signal == SIGNAL_BUS ? SIGNAL_SEGV : fault->signal));
		add_without_numbers(&signing,
				    diagnosis->in_allocator ? NULL : fault->abort_message);
	}
	return xasprintf("%016" PRIx64, signing.hash);
}
