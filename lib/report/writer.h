/* The parts that an incident's JSON is made of. Each function returns a new reference. */
#pragma once

#include "lib/model/diagnosis.h"
#include "lib/report/code_map.h"

/* Of any thread but the crashed one, so that a thousand threads make a report of modest size. */
#define WRITER_MAX_OTHER_FRAMES 64

struct writer {
	const struct snapshot *snapshot;
	const struct record *record;
	const struct evidence *evidence;
	const struct diagnosis *diagnosis;
	struct code_map *map;
	uint64_t now;
	bool *module_used;
};

/* Null for NULL, and for a time of 0. */
json_t *write_text(const char *bytes);
json_t *write_texts(const string_vec *texts);
json_t *write_time(const struct writer *writer, uint64_t time_ns);
json_t *write_address(uint64_t address);
json_t *write_count(uint64_t count);

json_t *write_backtrace(struct writer *writer, const struct thread_evidence *thread, size_t limit);
json_t *write_stack(struct writer *writer, const struct event *event);
json_t *write_event(struct writer *writer, const struct event *event);
json_t *write_events(struct writer *writer, const event_vec *events);
void append_frames(struct writer *writer, json_t *frames, uint64_t pc, bool is_return,
		   uint64_t time_ns);

bool writer_is_open(const struct writer *writer, const struct event *event);

json_t *write_suspects(struct writer *writer);

static inline void put(json_t *object, const char *key, json_t *value)
{
	json_object_set_new(object, key, value);
}
