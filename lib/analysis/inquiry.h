/* One run of the analysis: what its parts share. Private to lib/analysis. */
#pragma once

#include <inttypes.h>

#include "lib/analysis/analysis.h"
#include "lib/analysis/facts.h"
#include "lib/base/vec.h"

/* One reason to think that the examined thread was working on an object. */
struct sighting {
	uint32_t object;
	const struct open_call *call; /* it has either a call or a clue */
	const struct clue *clue;
	enum strength strength;
	bool carries;		    /* it is enough for a verdict */
	enum confidence confidence; /* of that verdict */
	const char *doubt;	    /* why it is not enough, where a reader would wonder */
};

struct inquiry {
	const struct evidence *evidence;
	const struct snapshot *snapshot;
	const struct record *record;
	const struct fault *fault;
	const struct thread_evidence *thread;
	uint32_t tid;
	uint64_t now;
	VEC(struct sighting) sightings; /* best first */
	string_vec phrases;		/* owns what say() returns */
	struct diagnosis *diagnosis;
};

static inline const struct probe *probe_of(const struct inquiry *inquiry, const struct event *event)
{
	return &inquiry->record->catalog.probes.items[event->probe];
}

static inline enum event_kind kind_of(const struct inquiry *inquiry, const struct event *event)
{
	return probe_of(inquiry, event)->kind;
}

static inline const struct object *object_at(const struct inquiry *inquiry, uint32_t index)
{
	return &inquiry->record->objects.items[index];
}

static inline const struct object_type *type_of(const struct inquiry *inquiry, uint32_t object)
{
	return &inquiry->record->catalog.types.items[object_at(inquiry, object)->type];
}

/* NULL while the object is alive. */
static inline const struct event *destroy_of(const struct inquiry *inquiry, uint32_t index)
{
	const struct object *object = object_at(inquiry, index);

	return object_event(object, object->destroy, inquiry->now);
}

/* NULL for a sighting by pointer. */
static inline const struct event *event_of(const struct sighting *sighting)
{
	return sighting->call ? &sighting->call->call->event : NULL;
}

static inline bool same_call(const struct event *a, const struct event *b)
{
	return a->tid == b->tid && a->time_ns == b->time_ns;
}

static inline enum confidence at_most(enum confidence confidence, enum confidence limit)
{
	return confidence < limit ? confidence : limit;
}

/* calls.c */
bool call_is_open(const struct inquiry *inquiry, const struct event *event);
bool inside_own_destroy(const struct inquiry *inquiry, uint32_t object);
const struct site *caller_of(const struct inquiry *inquiry, const struct event *event);
const struct call_stack *stack_of(const struct inquiry *inquiry, const struct event *event);
/* The first frame that is not the runtime's, or NO_INDEX. */
uint32_t first_own_frame(const struct inquiry *inquiry);
/* The innermost frame of a probed function that uses the object's type, or NO_INDEX. */
uint32_t find_using_frame(const struct inquiry *inquiry, uint32_t object);
bool crashed_in_allocator(const struct inquiry *inquiry);

/* gaps.c: `type` may be NO_INDEX for any. */
bool has_probe(const struct inquiry *inquiry, uint32_t type, enum event_kind kind);
bool has_unattached_probe(const struct inquiry *inquiry, uint32_t type, enum event_kind kind);
const struct gap *find_gap(const struct inquiry *inquiry, uint32_t type, enum event_kind kind,
			   uint64_t from_ns, uint64_t to_ns);
/* False, with a note, if the address may have been reused unseen. May lower `confidence`. */
bool stayed_destroyed(struct inquiry *inquiry, uint32_t object, uint64_t until_ns, bool by_pointer,
		      enum confidence *confidence);

/* sightings.c */
void find_sightings(struct inquiry *inquiry);
bool clue_carries(const struct inquiry *inquiry, const struct clue *clue,
		  enum confidence *confidence);
/* The best sighting by pointer that is enough for a verdict, or NULL. */
const struct sighting *pointer_sighting(const struct inquiry *inquiry, uint32_t object);

/* suspects.c */
void add_suspect(struct inquiry *inquiry, enum suspect_kind kind, uint32_t index,
		 enum strength strength, const char *found_by);
void blame(struct inquiry *inquiry, const struct sighting *sighting);
void list_other_suspects(struct inquiry *inquiry);
const char *say_clue(struct inquiry *inquiry, const struct clue *clue);

/* words.c: phrases last as long as the inquiry. */
const char *say(struct inquiry *inquiry, const char *format, ...) PRINTF_LIKE(2, 3);
const char *say_duration(struct inquiry *inquiry, uint64_t from_ns, uint64_t to_ns);
const char *say_object(struct inquiry *inquiry, uint32_t object);
const char *say_who(struct inquiry *inquiry, const struct event *event); /* "thread 7 in f" */
const char *say_frame(struct inquiry *inquiry, uint32_t frame);
const char *say_crash_site(struct inquiry *inquiry);
const char *say_use(struct inquiry *inquiry, const struct sighting *sighting);
const char *say_destroyed(struct inquiry *inquiry, uint32_t object); /* "destroyed by ..." */
const char *say_exit(struct inquiry *inquiry);
void note(struct inquiry *inquiry, const char *format, ...) PRINTF_LIKE(2, 3);
/* Returns true, for a judge to return. */
bool conclude(struct inquiry *inquiry, enum confidence confidence, const char *format, ...)
	PRINTF_LIKE(3, 4);

/* One judge for each verdict. It returns false, having blamed nothing, if that does not apply. */
bool judge_signal_sent(struct inquiry *inquiry);
bool judge_stack_overflow(struct inquiry *inquiry);
bool judge_mapped_file(struct inquiry *inquiry);
bool judge_unloaded_code(struct inquiry *inquiry);
bool judge_double_destroy(struct inquiry *inquiry);
bool judge_destroy_during_call(struct inquiry *inquiry);
bool judge_use_after_transfer(struct inquiry *inquiry);
bool judge_parent_destroyed(struct inquiry *inquiry);
bool judge_exit_order(struct inquiry *inquiry);
bool judge_use_after_destroy(struct inquiry *inquiry);
bool judge_failed_completion(struct inquiry *inquiry);
bool judge_null_handle(struct inquiry *inquiry);
bool judge_null_dereference(struct inquiry *inquiry);
bool judge_abort(struct inquiry *inquiry);
bool judge_unknown(struct inquiry *inquiry);

/* notes.c */
void add_notes(struct inquiry *inquiry);
