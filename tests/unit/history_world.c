#include "tests/unit/history_world.h"

#include <setjmp.h>
#include <stdarg.h>
#include <stdio.h>

#include <cmocka.h>

#include "lib/base/vec.h"
#include "lib/snapshot/snapshot_file.h"

#define FRAME_BYTES 64
#define MAX_DEPTH 8

static const struct object_type types[T_COUNT] = {
	[T_THING] = { .has_destroy = true },
	[T_GRAPH] = { .has_destroy = true, .deferred = true },
	[T_COUNTED] = { 0 },
	[T_SHARED] = { .has_destroy = true },
	[T_REQUEST] = { .opaque = true },
	[T_BLOCK] = { .has_destroy = true, .raw_memory = true },
	[T_ORPHAN] = { .has_destroy = true },
};

static const struct {
	enum event_kind kind;
	uint32_t type;
	enum probe_role role;
} probes[P_COUNT] = {
	[P_NEW] = { EVENT_CREATE, T_THING, ROLE_NONE },
	[P_NEW_WRAPPER] = { EVENT_CREATE, T_THING, ROLE_NONE },
	[P_ADOPT] = { EVENT_CREATE, T_THING, ROLE_ADOPT },
	[P_USE] = { EVENT_USE, T_THING, ROLE_NONE },
	[P_OTHER_USE] = { EVENT_USE, T_THING, ROLE_NONE },
	[P_FREE] = { EVENT_DESTROY, T_THING, ROLE_NONE },
	[P_TERM] = { EVENT_DESTROY, T_THING, ROLE_NONE },
	[P_SEND] = { EVENT_TRANSFER, T_THING, ROLE_NONE },
	[P_FLUSH] = { EVENT_USE, T_THING, ROLE_FLUSH },
	[P_GRAPH_NEW] = { EVENT_CREATE, T_GRAPH, ROLE_NONE },
	[P_GRAPH_USE] = { EVENT_USE, T_GRAPH, ROLE_NONE },
	[P_GRAPH_FREE] = { EVENT_DESTROY, T_GRAPH, ROLE_NONE },
	[P_COUNTED_NEW] = { EVENT_CREATE, T_COUNTED, ROLE_NONE },
	[P_COUNTED_USE] = { EVENT_USE, T_COUNTED, ROLE_NONE },
	[P_COUNTED_REF] = { EVENT_REF, T_COUNTED, ROLE_NONE },
	[P_COUNTED_UNREF] = { EVENT_UNREF, T_COUNTED, ROLE_NONE },
	[P_SHARED_NEW] = { EVENT_CREATE, T_SHARED, ROLE_NONE },
	[P_SHARED_USE] = { EVENT_USE, T_SHARED, ROLE_NONE },
	[P_SHARED_UNREF] = { EVENT_UNREF, T_SHARED, ROLE_NONE },
	[P_SHARED_FREE] = { EVENT_DESTROY, T_SHARED, ROLE_NONE },
	[P_POST] = { EVENT_POST, T_REQUEST, ROLE_NONE },
	[P_COMPLETE] = { EVENT_COMPLETE, T_REQUEST, ROLE_NONE },
	[P_MALLOC] = { EVENT_CREATE, T_BLOCK, ROLE_NONE },
	[P_BLOCK_FREE] = { EVENT_DESTROY, T_BLOCK, ROLE_NONE },
	[P_ORPHAN_USE] = { EVENT_USE, T_ORPHAN, ROLE_NONE },
	[P_ORPHAN_FREE] = { EVENT_DESTROY, T_ORPHAN, ROLE_NONE },
	[P_EXIT] = { EVENT_PHASE, NO_INDEX, ROLE_EXIT },
	[P_AT_EXIT] = { EVENT_PHASE, NO_INDEX, ROLE_AT_EXIT },
};

/* Names are numbers, so that a test can tell what a record's own indexes stand for. */
static void fill_catalog(struct catalog *catalog)
{
	for (int i = 0; i < T_COUNT; i++) {
		struct object_type *type = vec_push(&catalog->types);

		*type = types[i];
		type->pack = xstrdup("world");
		type->name = xasprintf("%d", i);
		type->initial_refs = 1;
	}
	for (int i = 0; i < P_COUNT; i++) {
		struct probe *probe = vec_push(&catalog->probes);

		probe->pack = xstrdup("world");
		probe->symbol = xasprintf("%d", i);
		probe->kind = probes[i].kind;
		probe->role = probes[i].role;
		probe->type = probes[i].type;
		vec_push(&probe->fields)->name = xstrdup("field");
	}
	*vec_push(&catalog->probes.items[P_OTHER_USE].fields.items[0].names) =
		(struct value_name){ 1, xstrdup("READY") };
}

struct world *world_new(uint32_t events_per_object, uint64_t max_bytes)
{
	struct world *world = xnew(struct world);

	fill_catalog(&world->catalog);
	world->pool = history_pool_new(&world->catalog,
				       (struct history_limits){ events_per_object, max_bytes });
	world->history = history_new(world->pool);
	world->now_ns = 1000;
	world->last_pc = 0x400000;
	return world;
}

void world_free(struct world *world)
{
	if (world->snapshot)
		snapshot_free(world->snapshot);
	history_pool_free(world->pool);
	catalog_clear(&world->catalog);
	free(world);
}

struct frame world_call(struct world *world, struct world_call call)
{
	enum event_kind kind = probes[call.probe].kind;
	struct observation seen = call.extra;
	struct frame frames[MAX_DEPTH + 3];
	size_t count = 0;

	seen.tid = call.tid ? call.tid : WORLD_MAIN_TID;

	uint64_t top = WORLD_STACK_TOP - ((uint64_t)seen.tid << 23);

	seen.probe = call.probe;
	seen.pointer = call.pointer;
	seen.moment = call.moment;
	world->now_ns += seen.same_hit ? 0 : 10;
	seen.time_ns = seen.time_ns ? seen.time_ns : world->now_ns;
	seen.return_address = call.pc ? call.pc : ++world->last_pc;
	if (!seen.return_sp)
		seen.return_sp = call.inside ? call.inside->sp - FRAME_BYTES
					     : top - (uint64_t)call.depth * FRAME_BYTES;
	frames[count++] = (struct frame){ .pc = seen.return_address, .sp = seen.return_sp };
	if (call.inside)
		frames[count++] = *call.inside;
	for (unsigned int depth = call.depth; depth-- > 0;)
		frames[count++] = (struct frame){ .pc = 0x1000 + depth,
						  .sp = top - (uint64_t)depth * FRAME_BYTES };
	frames[count++] = (struct frame){ .pc = 0x100, .sp = top + FRAME_BYTES };
	if (!call.no_frames && kind != EVENT_REF) {
		seen.frames = frames;
		seen.frame_count = count;
		seen.frames_complete = true;
	}
	world->violations += history_observe(world->history, &seen) != 0;
	return frames[0];
}

const struct record *world_collect(struct world *world, struct snapshot *snapshot)
{
	CLEANUP(free) void *bytes = NULL;
	struct error error;
	size_t size;

	memset(snapshot->id, 'a', SNAPSHOT_ID_LENGTH);
	history_collect(world->history, snapshot);
	assert_int_equal(snapshot_encode(snapshot, &bytes, &size), 0);
	assert_in_range(size, 1, 200 << 10);
	snapshot_free(snapshot);
	if (world->snapshot)
		snapshot_free(TAKE(world->snapshot));
	if (snapshot_decode(bytes, size, &world->snapshot, &error))
		fail_msg("%s", error.message);
	return &world->snapshot->record;
}

const struct record *world_look(struct world *world, uint64_t word)
{
	struct snapshot *snapshot = xnew(struct snapshot);
	struct thread *thread = vec_push(&snapshot->threads);

	thread->tid = WORLD_MAIN_TID;
	thread->regs = (struct regs){ .known = 1, .value = { word } };
	return world_collect(world, snapshot);
}

const struct object *world_object(const struct world *world, enum world_type type, uint64_t pointer)
{
	const struct record *record = &world->snapshot->record;
	const struct object *newest = NULL;

	vec_for_each(object, &record->objects)
		if (object->pointer == pointer &&
		    strtoul(record->catalog.types.items[object->type].name, NULL, 10) == type &&
		    (!newest || object->generation > newest->generation))
			newest = object;
	return newest;
}

enum world_probe world_probe_of(const struct world *world, const struct event *event)
{
	return strtoul(world->snapshot->record.catalog.probes.items[event->probe].symbol, NULL, 10);
}

uint64_t world_random(uint64_t *seed, uint64_t bound)
{
	*seed ^= *seed >> 12;
	*seed ^= *seed << 25;
	*seed ^= *seed >> 27;
	return (*seed * 0x2545f4914f6cdd1d >> 16) % bound;
}

int world_setup(void **state)
{
	*state = world_new(8, 1 << 20);
	return 0;
}

int world_teardown(void **state)
{
	world_free(*state);
	return 0;
}
