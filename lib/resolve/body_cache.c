#include "lib/resolve/body_cache.h"

#include "lib/resolve/elf_private.h"

#define CACHE_MAX_BODIES 16
#define CACHE_MAX_INSNS 65536 /* in all but the newest */

struct cached_body {
	uint64_t part_start; /* of the part that was asked about */
	struct body *body;
	struct values *values;
	int solve_error;
};

struct body_cache {
	struct decoder *decoder;
	VEC(struct cached_body) entries; /* the one used last comes last */
};

static void drop_oldest(struct body_cache *cache)
{
	values_free_cleanup(&cache->entries.items->values);
	body_free(cache->entries.items->body);
	vec_remove(&cache->entries, 0);
}

static void make_room(struct body_cache *cache)
{
	size_t insns = 0;

	vec_for_each(entry, &cache->entries)
		insns += entry->body->nodes.count;
	while (cache->entries.count >= CACHE_MAX_BODIES || insns > CACHE_MAX_INSNS) {
		insns -= cache->entries.items->body->nodes.count;
		drop_oldest(cache);
	}
}

/* Leaves the function's entry last. */
static int bring_up(struct body_cache *cache, uint64_t address)
{
	struct cached_body found = { 0 };
	struct range part;
	int rc = elf_file_function_at(cache->decoder->file, address, &part.start, &part.end);

	if (rc)
		return rc;
	for (size_t i = 0; !found.body && i < cache->entries.count; i++) {
		if (cache->entries.items[i].part_start == part.start) {
			found = cache->entries.items[i];
			vec_remove(&cache->entries, i);
		}
	}
	if (!found.body) {
		found.part_start = part.start;
		rc = body_read_around(cache->decoder, address, &found.body);
		if (rc)
			return rc;
		make_room(cache);
	}
	*vec_push(&cache->entries) = found;
	return 0;
}

int body_cache_get(struct elf_file *file, uint64_t address, const struct body **body,
		   struct values **values)
{
	struct body_cache *cache = file->body_cache = file->body_cache ?: xnew(struct body_cache);
	int rc = cache->decoder ? 0 : decoder_open(file, &cache->decoder);

	if (!rc)
		rc = bring_up(cache, address);
	if (rc)
		return rc;

	struct cached_body *entry = &cache->entries.items[cache->entries.count - 1];

	if (values && !entry->values && !entry->solve_error)
		entry->solve_error = values_solve(entry->body, &entry->values);
	if (values && entry->solve_error)
		return entry->solve_error;
	*body = entry->body;
	if (values)
		*values = entry->values;
	return 0;
}

void body_cache_free(struct body_cache *cache)
{
	if (!cache)
		return;
	while (cache->entries.count)
		drop_oldest(cache);
	vec_free(&cache->entries);
	decoder_close_cleanup(&cache->decoder);
	free(cache);
}
