/*
 * Whatever snapshot_decode() accepts must give a report. Changing bytes at random nearly always
 * breaks the JSON, so most mutations change one value in the tree instead.
 */
#include <inttypes.h>

#include "lib/base/vec.h"
#include "lib/report/report.h"
#include "lib/snapshot/snapshot_file.h"
#include "tests/fuzz/fuzz.h"

size_t LLVMFuzzerMutate(uint8_t *data, size_t size, size_t max_size);
size_t LLVMFuzzerCustomMutator(uint8_t *data, size_t size, size_t max_size, unsigned int seed);

/* Where a value sits: under a key of an object, or else at an index of an array. */
struct slot {
	json_t *owner;
	const char *key;
	size_t index;
	json_t *value;
};

typedef VEC(struct slot) slot_vec;

static void add_slots(slot_vec *slots, json_t *owner)
{
	const char *key;
	json_t *value;
	size_t index;

	json_object_foreach(owner, key, value)
		*vec_push(slots) = (struct slot){ owner, key, 0, value };
	json_array_foreach(owner, index, value)
		*vec_push(slots) = (struct slot){ owner, NULL, index, value };
}

static size_t pick(unsigned int *seed, size_t count)
{
	return (size_t)rand_r(seed) % count;
}

static bool is_address(const json_t *value)
{
	return json_is_string(value) && strncmp(json_string_value(value), "0x", 2) == 0;
}

static uint64_t nudge(uint64_t number, unsigned int *seed)
{
	const uint64_t choices[] = { 0,		 1,	     pick(seed, 8), number + 1,
				     number - 1, number + 8, number * 2,    INT32_MAX,
				     UINT32_MAX, INT64_MAX,  UINT64_MAX,    UINT64_MAX - 7 };

	return choices[pick(seed, ARRAY_SIZE(choices))];
}

/* A value that fits here: another under the same key, or any address in place of an address. */
static json_t *borrow(const slot_vec *slots, const struct slot *slot, unsigned int *seed)
{
	size_t start = pick(seed, slots->count);

	for (size_t i = 0; i < slots->count; i++) {
		const struct slot *other = &slots->items[(start + i) % slots->count];
		bool same_key = slot->key && other->key && strcmp(slot->key, other->key) == 0;

		if (other != slot &&
		    (same_key || (is_address(slot->value) && is_address(other->value))))
			return json_deep_copy(other->value);
	}
	return json_null();
}

static json_t *replacement(const slot_vec *slots, const struct slot *slot, unsigned int *seed)
{
	const json_t *value = slot->value;

	if (pick(seed, 2))
		return borrow(slots, slot, seed);
	if (json_is_integer(value))
		return json_integer((json_int_t)nudge(json_integer_value(value), seed));
	if (is_address(value))
		return json_sprintf("0x%" PRIx64,
				    nudge(strtoull(json_string_value(value), NULL, 16), seed));
	if (json_is_boolean(value))
		return json_boolean(json_is_false(value));
	return json_is_null(value) ? json_integer((json_int_t)pick(seed, 4)) : json_null();
}

static void mutate_tree(json_t *root, unsigned int *seed)
{
	slot_vec slots = { 0 };

	add_slots(&slots, root);
	for (size_t i = 0; i < slots.count; i++)
		add_slots(&slots, slots.items[i].value);
	if (!slots.count)
		return;

	const struct slot *slot = &slots.items[pick(seed, slots.count)];

	if (slot->key)
		json_object_set_new(slot->owner, slot->key, replacement(&slots, slot, seed));
	else if (!json_is_object(slot->value))
		json_array_set_new(slot->owner, slot->index, replacement(&slots, slot, seed));
	else if (pick(seed, 2))
		json_array_append(slot->owner, slot->value);
	else
		json_array_remove(slot->owner, slot->index);
	vec_free(&slots);
}

/* The input is a snapshot after gunzip: a line of JSON, then raw memory. */
size_t LLVMFuzzerCustomMutator(uint8_t *data, size_t size, size_t max_size, unsigned int seed)
{
	const uint8_t *memory = pick(&seed, 8) ? memchr(data, '\n', size) : NULL;
	json_auto_t *root = memory ? json_loadb((const char *)data, memory - data, 0, NULL) : NULL;

	if (!root)
		return LLVMFuzzerMutate(data, size, max_size);
	mutate_tree(root, &seed);

	size_t length = json_dumpb(root, NULL, 0, JSON_COMPACT);
	size_t rest = data + size - memory;

	if (length + rest > max_size)
		return size;
	memmove(data + length, memory, rest);
	return json_dumpb(root, (char *)data, length, JSON_COMPACT) + rest;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	CLEANUP(snapshot_free) struct snapshot *snapshot = NULL;
	struct error error = { "" };

	if (snapshot_decode(data, size, &snapshot, &error)) {
		promise(error.message[0]);
		return 0;
	}

	json_t *incident = report_build(snapshot, NULL);

	promise(json_is_string(json_object_get(json_object_get(incident, "verdict"), "kind")));
	json_decref(incident);
	return 0;
}
