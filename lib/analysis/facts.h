/* Plain questions about a snapshot, shared by the analysis and the report. */
#pragma once

#include "lib/model/snapshot.h"

/* The numbers are Linux's, and the same on every processor that obsd supports. */
enum {
	SIGNAL_ILL = 4,
	SIGNAL_TRAP = 5,
	SIGNAL_ABRT = 6,
	SIGNAL_BUS = 7,
	SIGNAL_FPE = 8,
	SIGNAL_SEGV = 11,
	CODE_NOT_MAPPED = 1,
	CODE_NOT_PERMITTED = 2,
	CODE_BUS_ADDRESS = 2,
	CODE_KERNEL = 128,
};

#define NULL_PAGE_BYTES 4096

const char *signal_name(int32_t signal); /* NULL if it has none */
const char *signal_code_name(int32_t signal, int32_t code);

/* Whether an instruction raised the signal, and not a call such as abort() or kill(). */
bool fault_is_from_instruction(const struct fault *fault);
bool fault_is_null(const struct fault *fault);

/* The moment that a report is about. Later events, such as a handler's, explain nothing. */
uint64_t snapshot_moment(const struct snapshot *snapshot);
const struct violation *snapshot_violation(const struct snapshot *snapshot);

/* The module that `pc` was in at that time, or else the last one before it; or NO_INDEX. */
uint32_t snapshot_module_at(const struct snapshot *snapshot, uint64_t pc, uint64_t time_ns);

bool memory_read_word(const struct memory *memory, uint64_t address, uint64_t *word);
bool snapshot_read_word(const struct snapshot *snapshot, uint64_t address, uint64_t *word);

const struct thread_record *record_thread(const struct record *record, uint32_t tid);

/* One of the object's own events, or NULL if there is none or it came after `now`. */
const struct event *object_event(const struct object *object, uint32_t index, uint64_t now);
uint64_t object_birth(const struct object *object);

/* Whether the gap may have hidden an event between the two times. */
bool gap_obscures(const struct gap *gap, uint64_t from_ns, uint64_t to_ns);

/* Whether a later call to the same probe may have gone unseen. */
bool record_may_lack(const struct record *record, const struct event *after, uint64_t now);

/* A field as a person reads it; NULL if it could not be read. The caller frees it. */
char *field_text(const struct probe *probe, const struct event *event, size_t index);
