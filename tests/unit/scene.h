/*
 * A hand-built crash: a snapshot and the evidence about it, with no process and no files. It starts
 * as thread CRASHER faulting at address 0x18 in a library, under five frames and no probed call.
 */
#pragma once

#include "lib/analysis/analysis.h"

enum {
	CRASHER = 100,
	OTHER = 200
};
enum {
	SESSION,
	CONTEXT,
	REQUEST,
	SCENE_TYPES
};
enum {
	APP,
	LIBRARY,
	SCENE_MODULES
};

#define SCENE_OBJECT_BYTES 96
#define SCENE_FRAMES 5
#define SCENE_SP UINT64_C(0x7ffd00001000)
#define SCENE_STEP_NS 1000

/* Each type has one probe of each kind. The rest follow those. */
#define SCENE_PROBE(type, kind) ((uint32_t)(type)*EVENT_PHASE + (kind))
enum {
	EXIT_PROBE = SCENE_TYPES * EVENT_PHASE,
	AT_EXIT_PROBE,
	UNLOAD_PROBE,
	FLUSH_PROBE
};

struct scene {
	struct snapshot snapshot;
	struct evidence evidence;
	struct diagnosis diagnosis;
	uint64_t clock_ns;
};

struct scene *scene_new(void);
void scene_free(struct scene *scene);

/* An event that belongs to no object yet. Each module has one caller, and so one stack. */
struct event scene_moment(struct scene *scene, uint32_t probe, uint32_t tid, uint64_t pointer);

uint32_t scene_create(struct scene *scene, uint32_t type, uint64_t pointer);
struct object *scene_object(struct scene *scene, uint32_t object);

/* Records an event as a history would. The result lasts until the object's next. */
struct event *scene_event(struct scene *scene, uint32_t object, enum event_kind kind, uint32_t tid,
			  uint32_t flags);

/* Makes the event an open call of its thread, made by `frame`. Outermost first. */
void scene_open(struct scene *scene, const struct event *event, uint32_t frame);

struct clue *scene_clue(struct scene *scene, enum clue_source source, uint64_t value);
void scene_gap(struct scene *scene, enum gap_kind kind, uint32_t probe);
void scene_signal(struct scene *scene, int32_t signal, int32_t code, uint64_t address);
struct site *scene_site(struct scene *scene, uint32_t frame);

/* Crashes now, and analyses that. */
const struct diagnosis *scene_judge(struct scene *scene);
bool scene_says(const struct scene *scene, const char *words);
