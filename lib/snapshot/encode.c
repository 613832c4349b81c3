#define ZLIB_CONST
#include <errno.h>
#include <inttypes.h>
#include <jansson.h>
#include <zlib.h>

#include "lib/base/vec.h"
#include "lib/snapshot/schema.h"
#include "lib/snapshot/snapshot_file.h"

#define GZIP_WINDOW (MAX_WBITS + 16)
#define MEMORY_LIMIT (SNAPSHOT_MAX_BYTES - SNAPSHOT_MAX_JSON_BYTES - 1)

/* The memory that will follow the JSON. */
struct appendix {
	VEC(struct memory) parts;
	size_t size;
};

static json_t *encode_value(const struct shape *shape, const void *value,
			    struct appendix *appendix);

static json_t *encode_word(uint64_t word)
{
	return json_sprintf("0x%" PRIx64, word);
}

static json_t *encode_unsigned(uint64_t number)
{
	return number > INT64_MAX ? encode_word(number) : json_integer((json_int_t)number);
}

/* JSON strings are UTF-8, so any other is an array of its bytes. */
static json_t *encode_string(const char *text)
{
	json_t *json = text ? json_string(text) : json_null();

	if (json || !text)
		return json;
	json = json_array();
	for (; *text; text++)
		json_array_append_new(json, json_integer((unsigned char)*text));
	return json;
}

static json_t *encode_flags(const struct shape *shape, uint32_t flags)
{
	json_t *json = json_array();

	for (size_t bit = 0; bit < shape->count; bit++)
		if (flags >> bit & 1)
			json_array_append_new(json, json_string(shape->names[bit]));
	return json;
}

static json_t *encode_memory(const struct memory *memory, struct appendix *appendix)
{
	size_t at = appendix->size;
	size_t size = memory->bytes && memory->size <= MEMORY_LIMIT - at ? memory->size : 0;

	if (size)
		*vec_push(&appendix->parts) = *memory;
	appendix->size += size;
	return json_pack("{so sI sI}", "address", encode_word(memory->address), "at",
			 (json_int_t)at, "size", (json_int_t)size);
}

static bool is_default(const struct shape *shape, const char *value)
{
	if (shape->kind == SHAPE_INDEX)
		return *(const uint32_t *)value == NO_INDEX;
	if (shape->kind == SHAPE_STRUCT || shape->kind == SHAPE_ENUM)
		return false;
	for (size_t i = 0; i < shape->size; i++)
		if (value[i])
			return false;
	return true;
}

/* NULL if the member can be left out. */
static json_t *encode_member(const struct member *member, const void *owner,
			     struct appendix *appendix)
{
	const struct shape *shape = member->shape;
	struct any_vec vec = member_items(member, owner);

	while (!member->is_vec && vec.count &&
	       is_default(shape, vec.items + (vec.count - 1) * shape->size))
		vec.count--;
	if (!vec.count)
		return NULL;
	if (!member->is_vec && !member->length)
		return encode_value(shape, vec.items, appendix);

	json_t *json = json_array();

	for (size_t i = 0; i < vec.count; i++)
		json_array_append_new(json,
				      encode_value(shape, vec.items + i * shape->size, appendix));
	return json;
}

static json_t *encode_struct(const struct shape *shape, const void *value,
			     struct appendix *appendix)
{
	json_t *json = json_object();

	for (size_t i = 0; i < shape->count; i++) {
		json_t *member = encode_member(&shape->members[i], value, appendix);

		if (member)
			json_object_set_new_nocheck(json, shape->members[i].key, member);
	}
	return json;
}

static json_t *encode_value(const struct shape *shape, const void *value, struct appendix *appendix)
{
	const uint32_t *narrow = value;
	const uint64_t *wide = value;

	switch (shape->kind) {
	case SHAPE_BOOL:
		return json_boolean(*(const bool *)value);
	case SHAPE_UNSIGNED:
	case SHAPE_INDEX:
		return encode_unsigned(shape->size == sizeof(*wide) ? *wide : *narrow);
	case SHAPE_SIGNED:
		return json_integer(shape->size == sizeof(*wide) ? (int64_t)*wide
								 : (int32_t)*narrow);
	case SHAPE_WORD:
		return encode_word(*wide);
	case SHAPE_ENUM:
		return *narrow < shape->count ? json_string(shape->names[*narrow]) : json_null();
	case SHAPE_FLAGS:
		return encode_flags(shape, *narrow);
	case SHAPE_STRING:
		return encode_string(*(char *const *)value);
	case SHAPE_ID:
		return json_stringn(value, strnlen(value, SNAPSHOT_ID_LENGTH));
	case SHAPE_MEMORY:
		return encode_memory(value, appendix);
	case SHAPE_STRUCT:
		return encode_struct(shape, value, appendix);
	}
	return NULL;
}

static int feed(z_stream *stream, const void *bytes, size_t size, int flush)
{
	stream->next_in = bytes;
	stream->avail_in = (uInt)size;
	return deflate(stream, flush);
}

static int compress_all(const char *text, const struct appendix *appendix, void **bytes,
			size_t *size)
{
	z_stream stream = { 0 };
	size_t length = strlen(text);

	/* A crash waits for this, and the slower levels gain little on stacks. */
	if (deflateInit2(&stream, Z_BEST_SPEED, Z_DEFLATED, GZIP_WINDOW, MAX_MEM_LEVEL - 1,
			 Z_DEFAULT_STRATEGY) != Z_OK)
		return -ENOMEM;

	size_t bound = deflateBound(&stream, length + 1 + appendix->size);
	CLEANUP(free) uint8_t *output = xreallocarray(NULL, bound, 1);

	stream.next_out = output;
	stream.avail_out = (uInt)bound;
	feed(&stream, text, length, Z_NO_FLUSH);
	feed(&stream, "\n", 1, Z_NO_FLUSH);
	vec_for_each(part, &appendix->parts)
		feed(&stream, part->bytes, part->size, Z_NO_FLUSH);

	int status = feed(&stream, NULL, 0, Z_FINISH);

	deflateEnd(&stream);
	if (status != Z_STREAM_END)
		return -EIO;
	*size = stream.total_out;
	*bytes = xreallocarray(TAKE(output), *size, 1);
	return 0;
}

int snapshot_encode(const struct snapshot *snapshot, void **bytes, size_t *size)
{
	struct appendix appendix = { 0 };
	json_auto_t *json = json_pack("{ss si so}", "format", "obsd-snapshot", "version",
				      SNAPSHOT_FORMAT_VERSION, "snapshot",
				      encode_struct(&snapshot_shape, snapshot, &appendix));
	CLEANUP(free) char *text = json_dumps(json, JSON_COMPACT);
	int result = -ENOMEM;

	if (text && !snapshot_json_fits(text, strlen(text)))
		result = -EFBIG;
	else if (text)
		result = compress_all(text, &appendix, bytes, size);
	vec_free(&appendix.parts);
	return result;
}
