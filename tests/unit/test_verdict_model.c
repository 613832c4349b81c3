/*
 * Random programs against a reference model. The model knows what really happened; the analysis
 * gets a history of it, with misleading leftovers and, in the second test, with events missing.
 */
#include "tests/unit/scene_test.h"

#define SEEDS 4000
#define SLOTS 4
#define MAX_STEPS 24

/* One address, and the truth about what lives there. */
struct slot {
	uint32_t object; /* as the history knows it */
	bool alive;
	bool has_parent;
	bool parent_alive;
};

struct world {
	struct scene *scene;
	uint64_t random;
	bool lossy;
	struct slot slots[SLOTS]; /* the first holds contexts, the others their sessions */
};

static uint32_t pick(struct world *world, uint32_t limit)
{
	world->random =
		world->random * UINT64_C(6364136223846793005) + UINT64_C(1442695040888963407);
	return (uint32_t)(world->random >> 33) % limit;
}

static uint64_t address_of(size_t slot)
{
	return HERE + slot * SCENE_OBJECT_BYTES;
}

static void create(struct world *world, size_t index, bool may_be_lost)
{
	struct slot *slot = &world->slots[index];
	uint32_t type = index ? SESSION : CONTEXT;

	slot->alive = true;
	slot->has_parent = slot->parent_alive = index && world->slots[0].alive && pick(world, 2);
	if (may_be_lost && !pick(world, 3)) {
		scene_gap(world->scene, GAP_LOST,
			  pick(world, 2) ? NO_INDEX : SCENE_PROBE(type, EVENT_CREATE));
		return;
	}
	slot->object = scene_create(world->scene, type, address_of(index));
	if (slot->has_parent)
		scene_object(world->scene, slot->object)->parent = world->slots[0].object;
}

static void destroy(struct world *world, size_t index, uint32_t tid)
{
	scene_event(world->scene, world->slots[index].object, EVENT_DESTROY, tid, 0);
	world->slots[index].alive = false;
	for (size_t i = 1; !index && i < SLOTS; i++)
		world->slots[i].parent_alive = false;
}

static void take_step(struct world *world)
{
	size_t index = pick(world, SLOTS);
	uint32_t tid = pick(world, 2) ? CRASHER : OTHER;
	uint32_t action = pick(world, 4);
	uint32_t object = world->slots[index].object;

	if (!world->slots[index].alive)
		create(world, index, world->lossy);
	else if (action == 0)
		scene_event(world->scene, object, EVENT_USE, tid, 0);
	else if (action == 1)
		scene_event(world->scene, object, EVENT_DESTROY, tid, EVENT_FAILED);
	else if (action == 2)
		scene_gap(world->scene, GAP_THROTTLED, SCENE_PROBE(SESSION, EVENT_USE));
	else
		destroy(world, index, tid);
}

enum finale {
	IN_USE,
	IN_RACE,
	IN_DESTROY,
	BY_POINTER,
	ELSEWHERE,
	FINALES
};

/* The design's table, read against the truth. */
static enum verdict_kind expected_verdict(struct slot slot, enum finale finale)
{
	if (finale == ELSEWHERE)
		return VERDICT_NULL_DEREFERENCE;
	if (!slot.alive)
		return finale == IN_DESTROY ? VERDICT_DOUBLE_DESTROY : VERDICT_USE_AFTER_DESTROY;
	if (finale == IN_RACE)
		return VERDICT_DESTROY_DURING_CALL;
	return slot.has_parent && !slot.parent_alive ? VERDICT_PARENT_DESTROYED
						     : VERDICT_NULL_DEREFERENCE;
}

static void crash(struct world *world, size_t index, enum finale finale)
{
	struct scene *scene = world->scene;
	struct slot slot = world->slots[index];

	if (finale <= IN_DESTROY)
		scene_open(scene,
			   scene_event(scene, slot.object,
				       finale == IN_DESTROY ? EVENT_DESTROY : EVENT_USE, CRASHER,
				       0),
			   2);
	if (finale == IN_RACE && slot.alive)
		destroy(world, index, OTHER);
	if (finale == BY_POINTER || (finale != ELSEWHERE && pick(world, 2)))
		scene_clue(scene, CLUE_OPERAND,
			   address_of(index) + pick(world, SCENE_OBJECT_BYTES));
	for (enum clue_source source = CLUE_MEMORY; source <= CLUE_STACK_WORD; source++)
		scene_clue(scene, source, address_of(pick(world, SLOTS)));
}

static void check_seed(uint64_t seed, bool lossy, size_t *seen)
{
	struct world world = { .scene = scene_new(), .random = seed, .lossy = lossy };

	for (size_t i = 0; i < SLOTS; i++)
		create(&world, i, false);
	for (uint32_t steps = pick(&world, MAX_STEPS); steps; steps--)
		take_step(&world);

	size_t index = pick(&world, SLOTS);
	enum finale finale = pick(&world, FINALES);
	struct slot slot = world.slots[index];
	enum verdict_kind expected = expected_verdict(slot, finale);
	uint32_t culprit = expected == VERDICT_PARENT_DESTROYED
				   ? scene_object(world.scene, slot.object)->parent
				   : slot.object;

	crash(&world, index, finale);

	const struct diagnosis *found = scene_judge(world.scene);
	bool blames = found->kind != VERDICT_NULL_DEREFERENCE;

	/* With losses it may know less than the truth, but never something else. */
	if ((blames || !lossy) && found->kind != expected)
		fail_msg("seed %lu: expected %s, not: %s", (unsigned long)seed,
			 verdict_kind_names[expected], found->summary);
	if (blames)
		assert_int_equal(suspect_at(world.scene, 0), culprit);
	seen[found->kind]++;
	scene_free(world.scene);
}

static void check_seeds(bool lossy)
{
	static const enum verdict_kind reachable[] = {
		VERDICT_DOUBLE_DESTROY, VERDICT_DESTROY_DURING_CALL, VERDICT_PARENT_DESTROYED,
		VERDICT_USE_AFTER_DESTROY, VERDICT_NULL_DEREFERENCE
	};
	size_t seen[VERDICT_KIND_COUNT] = { 0 };

	for (uint64_t seed = 1; seed <= SEEDS; seed++)
		check_seed(seed, lossy, seen);
	for (size_t i = 0; i < ARRAY_SIZE(reachable); i++)
		assert_true(seen[reachable[i]] > SEEDS / 100);
}

static void a_whole_history_gives_the_true_verdict(void **state)
{
	(void)state;
	check_seeds(false);
}

static void lost_creates_never_give_a_false_one(void **state)
{
	(void)state;
	check_seeds(true);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(a_whole_history_gives_the_true_verdict),
		cmocka_unit_test(lost_creates_never_give_a_false_one),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
