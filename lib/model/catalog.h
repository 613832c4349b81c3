/*
 * What the rule packs mean, with nothing about how it is captured. Events name a probe by its
 * index here. The daemon's catalog only grows, so histories outlive a reload; a snapshot carries
 * the part it needs, so it replays without the packs.
 */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "lib/model/vec.h"

#define NO_INDEX UINT32_MAX
#define PROBE_MAX_FIELDS 4

enum event_kind {
	EVENT_CREATE,
	EVENT_USE,
	EVENT_DESTROY,
	EVENT_REF,
	EVENT_UNREF,
	EVENT_TRANSFER,
	EVENT_POST,
	EVENT_COMPLETE,
	EVENT_PHASE,
	EVENT_KIND_COUNT,
};

/* A meaning beyond the event's kind. Packs assign these, so C knows no library by name. */
enum probe_role {
	ROLE_NONE,
	ROLE_FLUSH,   /* use: requests posted to this queue will now fail */
	ROLE_EXIT,    /* phase: the process begins to run its exit handlers */
	ROLE_AT_EXIT, /* phase: field 0 is registered to run at exit, on `pointer` (may be NULL) */
	ROLE_UNLOAD,  /* phase: the library with the load bias `pointer` is closed */
	ROLE_LOADER,  /* phase: the loader has mapped or unmapped libraries; not recorded */
	ROLE_ADOPT, /* create: does nothing if the object is alive, as it may have been made unseen
		     */
	ROLE_COUNT,
};

struct object_type {
	char *pack;
	char *name;
	uint32_t initial_refs;
	bool has_destroy;     /* some probe destroys it, so a count of zero alone proves little */
	bool deferred;	      /* a destroy takes effect once no child is alive */
	bool outlives_parent; /* it may be used after its parent's destroy */
	bool opaque;	      /* the handle is a number, not the address of the object's memory */
	bool raw_memory;      /* a block in which other tracked objects may live */
	bool finalizer; /* its destroy ends a library's state but frees no memory that is reused */
};

enum field_format {
	FIELD_UNSIGNED,
	FIELD_SIGNED,
	FIELD_POINTER,
	FIELD_FORMAT_COUNT,
};

struct value_name {
	int64_t value;
	char *name;
};

struct field {
	char *name;
	enum field_format format;
	bool void_on_failure; /* means nothing in a failed completion */
	VEC(struct value_name) names;
};

struct probe {
	char *pack;
	char *symbol;
	enum event_kind kind;
	enum probe_role role;
	uint32_t type; /* NO_INDEX for a phase */
	char *label;   /* a word for people, such as "receive" or "finalize"; may be NULL */
	char *by;      /* the party that makes this call; may be NULL */
	char *to;      /* transfer: the party that takes the object; may be NULL */
	VEC(struct field) fields;
};

struct catalog {
	VEC(struct object_type) types;
	VEC(struct probe) probes;
	string_vec allocators; /* globs: a crash in these functions points at the heap */
};

/* The spellings used in packs, snapshots and incidents. */
extern const char *const event_kind_names[EVENT_KIND_COUNT];
extern const char *const probe_role_names[ROLE_COUNT];
extern const char *const field_format_names[FIELD_FORMAT_COUNT];
