/* Seeded properties of the history. A failure names its seed. */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#include "lib/base/vec.h"
#include "tests/unit/history_world.h"

#define ADDRESSES 6
#define PROCESSES 5
#define LAST_EVENTS 6

#define EXPECT(seed, condition)                                                                    \
	do {                                                                                       \
		if (!(condition))                                                                  \
			fail_msg("seed %d: %s", (int)(seed), #condition);                          \
	} while (0)

/* The reference: the newest object at each address, with nothing folded, shared or evicted. */
struct model_object {
	uint32_t generation;
	uint64_t events;
	uint64_t create_ns;
	uint64_t transfer_ns;
	uint64_t destroy_ns;
	uint64_t latest_ns;
};

struct model_process {
	struct history *history;
	struct model_object objects[ADDRESSES];
	uint64_t violations;
};

static uint64_t address_of(uint64_t slot)
{
	return 0x10000 + slot * 64;
}

/* Each call is followed by another on its thread, so all are known to have ended. */
static void model_call(struct world *world, struct model_process *process, uint64_t *random)
{
	static const enum world_probe probes[] = { P_NEW, P_USE, P_USE, P_USE, P_SEND, P_FREE };
	uint64_t slot = world_random(random, ADDRESSES);
	struct model_object *object = &process->objects[slot];
	enum world_probe probe = object->generation ? probes[world_random(random, 6)] : P_NEW;
	struct world_call call = { probe, address_of(slot), .tid = 1 + world_random(random, 3),
				   .pc = 1 + 2 * probe + world_random(random, 2) };
	uint64_t result = probe == P_NEW ? 0 : world_random(random, 4);
	bool failed = result == 3;

	call.moment = probe == P_NEW ? SEEN_AT_RETURN : result >= 2 ? SEEN_PENDING : SEEN_AT_ENTRY;
	world_call(world, call);

	uint64_t now_ns = world->now_ns;

	if (result >= 2) {
		call.moment = failed ? SEEN_FAILED : SEEN_SUCCEEDED;
		world_call(world, call);
	}
	CALL(world, P_USE, 0, .tid = call.tid, .pc = 999);

	if (probe == P_NEW)
		*object = (struct model_object){ object->generation + 1, .create_ns = now_ns };
	process->violations += object->destroy_ns != 0;
	object->events++;
	object->latest_ns = now_ns;
	if (probe == P_SEND && !failed)
		object->transfer_ns = now_ns;
	if (probe == P_FREE && !failed && !object->destroy_ns)
		object->destroy_ns = now_ns;
}

static uint64_t time_of(const struct object *object, uint32_t index)
{
	return index == NO_INDEX ? 0 : object->events.items[index].time_ns;
}

static void compare(struct world *world, const struct model_process *process, uint64_t slot,
		    int seed)
{
	const struct model_object *expected = &process->objects[slot];
	const struct record *record = world_look(world, address_of(slot));
	const struct object *object = world_object(world, T_THING, address_of(slot));
	uint64_t violations = 0;

	vec_for_each(violation, &record->violations)
		violations += violation->event.count;
	EXPECT(seed, violations == process->violations);
	EXPECT(seed, !object == !expected->generation);
	if (!object)
		return;

	uint64_t events = object->dropped_events;
	uint64_t previous_ns = 0;

	vec_for_each(event, &object->events) {
		bool after = expected->destroy_ns && event->time_ns > expected->destroy_ns;

		EXPECT(seed, event->time_ns > previous_ns);
		EXPECT(seed, !!(event->flags & EVENT_STALE) == after);
		EXPECT(seed, !after || event->first_ns > expected->destroy_ns);
		events += event->count;
		previous_ns = event->time_ns;
	}
	EXPECT(seed, object->events.count <= LAST_EVENTS);
	EXPECT(seed, events == expected->events && previous_ns == expected->latest_ns);
	EXPECT(seed, object->generation == expected->generation);
	EXPECT(seed, time_of(object, object->create) == expected->create_ns);
	EXPECT(seed, time_of(object, object->transfer) == expected->transfer_ns);
	EXPECT(seed, time_of(object, object->destroy) == expected->destroy_ns);
}

static void forking_processes_match_the_model(void **state)
{
	(void)state;
	for (int seed = 1; seed <= 20; seed++) {
		struct world *world = world_new(LAST_EVENTS, 64 << 20);
		struct model_process processes[PROCESSES] = { { .history = world->history } };
		uint64_t random = seed;

		for (int step = 0; step < 1500; step++) {
			struct model_process *process =
				&processes[world_random(&random, PROCESSES)];
			struct model_process *other = &processes[world_random(&random, PROCESSES)];
			uint64_t dice = world_random(&random, 100);

			world->history = process->history;
			if (!process->history)
				continue;
			if (dice < 4 && other != process) {
				history_free(other->history);
				*other = *process;
				other->history =
					history_fork(process->history, 1, 1, world->now_ns);
				other->violations = 0;
			} else if (dice < 7) {
				compare(world, process, world_random(&random, ADDRESSES), seed);
			} else {
				model_call(world, process, &random);
			}
		}
		world_free(world);
	}
}

/* A correct program: it calls only what is alive, from inside constructors and destroys too. */
struct program {
	struct world *world;
	uint64_t random;
	bool alive[64];
	bool blind; /* creates are throttled */
};

static void use_from(struct program *program, uint64_t slot, uint32_t tid, const struct frame *call)
{
	while (world_random(&program->random, 2)) {
		bool worker = world_random(&program->random, 3) == 0;

		CALL(program->world, P_USE, address_of(slot), .tid = worker ? 9 : tid,
		     .pc = 20 + world_random(&program->random, 3), .inside = worker ? NULL : call,
		     .no_frames = world_random(&program->random, 2));
	}
}

static void correct_step(struct program *program)
{
	struct world *world = program->world;
	uint64_t slot = world_random(&program->random, ARRAY_SIZE(program->alive));
	uint32_t tid = 1 + world_random(&program->random, 3);
	struct frame call = { .pc = 7, .sp = WORLD_STACK_TOP - ((uint64_t)tid << 23) };
	uint64_t entered_ns = world->now_ns + 1;

	if (!program->alive[slot]) {
		use_from(program, slot, tid, &call);
		if (!program->blind)
			CALL(world, P_NEW, address_of(slot), SEEN_AT_RETURN, tid, .pc = call.pc,
			     .extra.entered_ns = entered_ns);
		program->alive[slot] = true;
	} else if (world_random(&program->random, 2)) {
		use_from(program, slot, tid, NULL);
	} else {
		call = CALL(world, P_FREE, address_of(slot), SEEN_PENDING, tid, .pc = 8);
		use_from(program, slot, tid, &call);
		program->alive[slot] = world_random(&program->random, 4) == 0;
		if (!program->alive[slot] && world_random(&program->random, 2))
			CALL(world, P_TERM, address_of(slot), .tid = tid, .pc = 8);
		CALL(world, P_FREE, address_of(slot),
		     program->alive[slot] ? SEEN_FAILED : SEEN_SUCCEEDED, tid, .pc = 8);
	}
}

static void a_correct_program_is_never_accused(void **state)
{
	(void)state;
	for (int seed = 1; seed <= 30; seed++) {
		struct program program = { world_new(4 << seed % 4, seed % 3 ? 1 << 20 : 64 << 10),
					   .random = seed };
		struct history *history = program.world->history;

		for (int step = 0; step < 3000; step++) {
			uint64_t now_ns = program.world->now_ns;

			if (seed % 2 && world_random(&program.random, 200) == 0) {
				program.blind = !program.blind;
				if (program.blind)
					history_add_gap(history, (struct gap){ GAP_THROTTLED, P_NEW,
									       now_ns, 0, 0 });
				else
					history_end_gap(history, GAP_THROTTLED, P_NEW, now_ns);
			}
			correct_step(&program);
			for (uint32_t serial = 1; serial < 10; serial++)
				EXPECT(seed, history_violation_count(history, serial) == 0);
		}
		world_free(program.world);
	}
}

static void random_call(struct world *world, uint64_t *random)
{
	struct world_call call = { .probe = world_random(random, P_COUNT) };
	struct frame inside = { .pc = 1 + world_random(random, 4) };

	call.pointer = 64 * world_random(random, world_random(random, 8) ? 4 : 400);
	call.moment = world_random(random, SEEN_AT_RETURN + 1);
	call.tid = 1 + world_random(random, 2);
	call.pc = 1 + world_random(random, 4);
	inside.sp = WORLD_STACK_TOP - ((uint64_t)call.tid << 23);
	call.inside = world_random(random, 3) ? NULL : &inside;
	call.no_frames = world_random(random, 2);
	call.extra.same_hit = world_random(random, 8) == 0;
	call.extra.parent = 64 * world_random(random, 4);
	call.extra.queue = 64 * world_random(random, 4);
	call.extra.time_ns = world_random(random, 4) ? 0 : world->now_ns - world_random(random, 90);
	call.extra.entered_ns = world_random(random, 2) ? 0 : world->now_ns - 300;
	world_call(world, call);
}

/* A watched program controls its own pointers and stack, so no sequence may do harm. */
static void nonsense_keeps_the_cap_and_leaks_nothing(void **state)
{
	(void)state;
	for (int seed = 1; seed <= 40; seed++) {
		const uint64_t cap = 200 << 10;
		struct world *world = world_new(1 + seed % 9, cap);
		uint64_t empty = history_pool_usage(world->pool).bytes;
		struct history *histories[PROCESSES] = { world->history };
		uint64_t random = seed;

		for (int step = 1; step <= 10000; step++) {
			struct history **other = &histories[world_random(&random, PROCESSES)];

			random_call(world, &random);
			if (step % 500 == 0 && *other != world->history) {
				history_free(*other);
				*other = history_fork(world->history, 1, 2, world->now_ns);
			}
			if (step % 20 == 0 && *other)
				world->history = *other;
			if (step % 5000 == 0)
				world_look(world, 64);
			EXPECT(seed, history_pool_usage(world->pool).bytes <= cap);
		}
		for (int i = 0; i < PROCESSES; i++)
			history_free(histories[i]);
		history_new(world->pool);
		EXPECT(seed, history_pool_usage(world->pool).bytes == empty);
		world_free(world);
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(forking_processes_match_the_model),
		cmocka_unit_test(a_correct_program_is_never_accused),
		cmocka_unit_test(nonsense_keeps_the_cap_and_leaks_nothing),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
