#include "daemon/history/objects.h"

#include <sys/param.h>
#include <utlist.h>

#include "daemon/history/gaps.h"

static void list_place(struct objects *objects, struct place *place)
{
	struct place **list = place->alive ? &objects->alive : &objects->dead;

	DL_APPEND(*list, place);
	objects->dead_count += !place->alive;
}

static void unlist_place(struct objects *objects, struct place *place)
{
	struct place **list = place->alive ? &objects->alive : &objects->dead;

	DL_DELETE(*list, place);
	objects->dead_count -= !place->alive;
}

static struct generation *new_generation(struct objects *objects)
{
	objects->count++;
	return account_alloc(objects->context->account, sizeof(struct generation));
}

static void remove_generation(struct objects *objects, struct generation **link)
{
	struct generation *generation = *link;

	*link = generation->older;
	objects->count--;
	event_log_free(&generation->log, objects->context);
	account_free(objects->context->account, generation, sizeof(*generation));
}

/* A copy counts as unchanged since before any fork, so its owner's heirs go on reading it. */
static struct place *add_place(struct objects *objects, uint64_t address,
			       const struct place *original)
{
	struct place *place = account_alloc(objects->context->account, sizeof(*place));
	struct generation **link = &place->newest;

	place->node.key = address;
	place->alive = !original || original->alive;
	place->forks = original ? 0 : objects->forks;
	for (const struct generation *from = original ? original->newest : NULL; from;
	     from = from->older) {
		*link = new_generation(objects);
		**link = *from;
		(*link)->log = event_log_copy(&from->log, objects->context);
		link = &(*link)->older;
	}
	table_add(&objects->places, objects->context->account, &place->node);
	list_place(objects, place);
	return place;
}

static void remove_place(struct objects *objects, struct place *place)
{
	while (place->newest)
		remove_generation(objects, &place->newest);
	unlist_place(objects, place);
	table_remove(&objects->places, objects->context->account, &place->node);
	account_free(objects->context->account, place, sizeof(*place));
}

static struct place *find_inherited(const struct objects *objects, uint64_t address)
{
	for (; objects->parent; objects = objects->parent) {
		struct place *place = table_find(&objects->parent->places, address);

		if (place)
			return place->forks < objects->birth ? place : NULL;
	}
	return NULL;
}

struct place *objects_find(const struct objects *objects, uint64_t address)
{
	struct place *place = table_find(&objects->places, address);

	return place ? place : find_inherited(objects, address);
}

struct generation *generation_with_id(const struct place *place, uint64_t id)
{
	struct generation *generation = place ? place->newest : NULL;

	while (generation && generation->id != id)
		generation = generation->older;
	return generation;
}

struct generation *objects_resolve(const struct objects *objects, struct object_ref ref)
{
	return ref.id ? generation_with_id(objects_find(objects, ref.pointer), ref.id) : NULL;
}

static void hand_to_heirs(struct objects *objects, struct place *place)
{
	struct objects *heir = objects->heirs ? objects->heirs->prev : NULL;

	while (heir && place->forks < heir->birth) {
		if (!table_find(&heir->places, place->node.key))
			add_place(heir, place->node.key, place);
		heir = heir == objects->heirs ? NULL : heir->prev;
	}
	place->forks = objects->forks;
}

struct place *objects_open(struct objects *objects, uint64_t address)
{
	struct place *place = table_find(&objects->places, address);

	if (!place)
		place = add_place(objects, address, find_inherited(objects, address));
	if (place->forks != objects->forks)
		hand_to_heirs(objects, place);
	return place;
}

/* A destroyed parent counts as alive while a child does: the child's crash will ask for it. */
static bool worth_keeping(const struct generation *generation)
{
	if (generation->children || generation->posts_outstanding)
		return true;
	return !generation->ended && !generation->replaced_ns &&
	       (generation->created || !generation->completed);
}

void objects_close(struct objects *objects, struct place *place)
{
	const struct generation *generation = place->newest;

	while (generation && !worth_keeping(generation))
		generation = generation->older;
	if (place->alive == !!generation && !place->next)
		return;
	unlist_place(objects, place);
	place->alive = generation;
	list_place(objects, place);
}

static void prune_generations(struct objects *objects, struct place *place, uint32_t type)
{
	unsigned int kept = 0;

	for (struct generation **link = &place->newest; *link;) {
		struct generation *generation = *link;

		if (generation->type == type &&
		    kept >= (generation->children ? GENERATIONS_KEPT_PARENTS : GENERATIONS_KEPT)) {
			remove_generation(objects, link);
			continue;
		}
		kept += generation->type == type;
		link = &generation->older;
	}
}

struct generation *objects_add(struct objects *objects, struct place *place, uint32_t type,
			       uint64_t id, uint64_t time_ns)
{
	struct generation *previous = generation_of_type(place->newest, type);
	struct generation *generation = new_generation(objects);

	generation->older = place->newest;
	generation->id = id;
	generation->type = type;
	generation->number = previous ? previous->number + 1 : 1;
	generation->born_ns = time_ns;
	place->newest = generation;
	if (previous && !previous->replaced_ns)
		previous->replaced_ns = time_ns;
	prune_generations(objects, place, type);
	return generation;
}

void objects_visit(const struct objects *objects, void (*visit)(struct place *, void *), void *data)
{
	for (const struct objects *owner = objects; owner; owner = owner->parent) {
		for (size_t i = 0; i < owner->places.used; i++) {
			for (struct table_node *node = owner->places.buckets[i]; node;
			     node = node->next) {
				struct place *place = (struct place *)node;

				if (owner == objects || objects_find(objects, node->key) == place)
					visit(place, data);
			}
		}
	}
}

static void add_loss(struct gap *total, const struct gap *loss)
{
	if (!total->count)
		*total = *loss;
	else if (loss->count)
		gap_absorb(total, loss);
}

static void evict_place(struct objects *objects, struct place *place, uint64_t time_ns)
{
	struct gap loss = { GAP_EVICTED, NO_INDEX, .from_ns = time_ns, .to_ns = time_ns };

	for (const struct generation *lost = place->newest; lost; lost = lost->older) {
		loss.from_ns = MIN(loss.from_ns, lost->born_ns);
		loss.count++;
	}
	add_loss(&objects->evicted, &loss);
	remove_place(objects, place);
}

bool objects_evict(struct objects *objects, uint64_t time_ns)
{
	/* The dead keep a share, or a process with many live objects would recall no destroy. */
	bool dead_first = !objects->alive || objects->dead_count > objects->places.count / 4;
	struct place *place = dead_first ? objects->dead : objects->alive;

	if (!place)
		return false;

	uint64_t address = place->node.key;

	evict_place(objects, place, time_ns);
	/* What it covered is out of date here, and must not show through. */
	for (; objects->parent; objects = objects->parent) {
		place = table_find(&objects->parent->places, address);
		if (place && place->forks < objects->birth)
			evict_place(objects->parent, place, time_ns);
	}
	return true;
}

struct gap objects_evicted(const struct objects *objects)
{
	struct gap total = { 0 };

	for (; objects; objects = objects->parent)
		add_loss(&total, &objects->evicted);
	return total;
}

void objects_fork(struct objects *child, struct objects *parent)
{
	child->parent = parent;
	child->birth = ++parent->forks;
	DL_APPEND(parent->heirs, child);
}

void objects_free(struct objects *objects)
{
	struct objects *heir = objects->heirs;
	struct objects *parent = objects->parent;

	while (objects->alive || objects->dead) {
		struct place *place = objects->alive ? objects->alive : objects->dead;

		hand_to_heirs(objects, place);
		remove_place(objects, place);
	}
	if (heir) {
		add_loss(&heir->evicted, &objects->evicted);
		heir->parent = parent;
		heir->birth = objects->birth;
	}
	if (parent && heir)
		DL_REPLACE_ELEM(parent->heirs, objects, heir);
	else if (parent)
		DL_DELETE(parent->heirs, objects);
}
