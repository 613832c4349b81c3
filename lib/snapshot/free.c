#include "lib/snapshot/schema.h"
#include "lib/snapshot/snapshot_file.h"

static void release(const struct shape *shape, void *value)
{
	if (shape->kind == SHAPE_STRING)
		free(*(char **)value);
	if (shape->kind == SHAPE_MEMORY)
		free(((struct memory *)value)->bytes);
	if (shape->kind != SHAPE_STRUCT)
		return;

	for (size_t i = 0; i < shape->count; i++) {
		const struct member *member = &shape->members[i];
		struct any_vec vec = member_items(member, value);

		for (size_t j = 0; j < vec.count; j++)
			release(member->shape, vec.items + j * member->shape->size);
		if (member->is_vec)
			free(vec.items);
	}
}

static void clear(const struct shape *shape, void *value)
{
	release(shape, value);
	memset(value, 0, shape->size);
}

void snapshot_clear(struct snapshot *snapshot)
{
	clear(&snapshot_shape, snapshot);
}

void record_clear(struct record *record)
{
	clear(&record_shape, record);
}

void catalog_clear(struct catalog *catalog)
{
	clear(&catalog_shape, catalog);
}

void snapshot_free(struct snapshot *snapshot)
{
	if (snapshot)
		snapshot_clear(snapshot);
	free(snapshot);
}
