#define ZLIB_CONST
#include <errno.h>
#include <jansson.h>
#include <zlib.h>

#include "lib/base/vec.h"
#include "lib/snapshot/schema.h"
#include "lib/snapshot/snapshot_file.h"

#define GZIP_WINDOW (MAX_WBITS + 16)

struct decoder {
	const char *memory;
	size_t memory_size;
	size_t memory_left; /* so that many references to the same bytes cannot multiply them */
	size_t limits[INDEX_TARGET_COUNT];
	const char *bad_key; /* the innermost */
};

static bool decode_value(struct decoder *decoder, const struct shape *shape, const json_t *json,
			 void *value);

static bool decode_unsigned(const json_t *json, uint64_t limit, uint64_t *number)
{
	const char *text = json_string_value(json);
	char *end;

	if (!text) {
		*number = (uint64_t)json_integer_value(json);
		return json_is_integer(json) && json_integer_value(json) >= 0 && *number <= limit;
	}
	if (strncmp(text, "0x", 2) != 0)
		return false;
	errno = 0;
	*number = strtoull(text, &end, 16);
	return !errno && !*end && *number <= limit;
}

static bool decode_number(const struct shape *shape, const json_t *json, void *value)
{
	bool wide = shape->size == sizeof(uint64_t);
	json_int_t integer = json_integer_value(json);
	uint64_t number = (uint64_t)integer;

	if (shape->kind != SHAPE_SIGNED) {
		if (!decode_unsigned(json, wide ? UINT64_MAX : UINT32_MAX, &number))
			return false;
	} else if (!json_is_integer(json) || (!wide && integer != (int32_t)integer)) {
		return false;
	}
	if (wide)
		*(uint64_t *)value = number;
	else
		*(uint32_t *)value = (uint32_t)number;
	return true;
}

static bool decode_name(const struct shape *shape, const json_t *json, uint32_t *value)
{
	for (uint32_t i = 0; json_is_string(json) && i < shape->count; i++) {
		if (strcmp(json_string_value(json), shape->names[i]) == 0) {
			*value = i;
			return true;
		}
	}
	return false;
}

static bool decode_flags(const struct shape *shape, const json_t *json, uint32_t *flags)
{
	uint32_t bit;

	for (size_t i = 0; i < json_array_size(json); i++)
		if (decode_name(shape, json_array_get(json, i), &bit))
			*flags |= 1U << bit;
	return json_is_array(json);
}

static bool decode_string(const json_t *json, char **text)
{
	if (!json_is_array(json)) {
		*text = xstrdup(json_string_value(json));
		return *text;
	}
	*text = xcalloc(json_array_size(json) + 1, 1);
	for (size_t i = 0; i < json_array_size(json); i++) {
		uint64_t byte;

		if (!decode_unsigned(json_array_get(json, i), UINT8_MAX, &byte) || !byte)
			return false;
		(*text)[i] = (char)byte;
	}
	return true;
}

/* The id becomes a file name. */
static bool decode_id(const json_t *json, char *id)
{
	const char *text = json_string_value(json);
	size_t length = json_string_length(json);

	if (!text || length > SNAPSHOT_ID_LENGTH ||
	    strspn(text, "0123456789abcdefABCDEF") != length)
		return false;
	memcpy(id, text, length + 1);
	return true;
}

static bool decode_memory(struct decoder *decoder, const json_t *json, struct memory *memory)
{
	uint64_t size, at;

	if (!decode_unsigned(json_object_get(json, "size"), decoder->memory_left, &size) ||
	    !decode_unsigned(json_object_get(json, "at"), decoder->memory_size - size, &at) ||
	    !decode_unsigned(json_object_get(json, "address"), UINT64_MAX - size, &memory->address))
		return false;
	decoder->memory_left -= size;
	memory->size = size;
	memory->bytes = size ? xmemdup(decoder->memory + at, size) : NULL;
	return true;
}

static bool decode_member(struct decoder *decoder, const struct member *member, const json_t *json,
			  char *owner)
{
	const struct shape *shape = member->shape;
	struct any_vec vec = { .items = owner + member->offset, .count = json_array_size(json) };

	if (!member->is_vec && !member->length)
		return decode_value(decoder, shape, json, vec.items);
	if (!json || json_is_null(json))
		return true;
	if (!json_is_array(json) || (member->length && vec.count > member->length))
		return false;
	if (member->is_vec && vec.count) {
		vec.capacity = vec.count;
		vec.items = xcalloc(vec.count, shape->size);
		memcpy(owner + member->offset, &vec, sizeof(vec));
	}
	for (size_t i = 0; i < vec.count; i++) {
		const json_t *item = json_array_get(json, i);

		if (json_is_null(item) ||
		    !decode_value(decoder, shape, item, vec.items + i * shape->size))
			return false;
	}
	return true;
}

static bool refuse(struct decoder *decoder, const char *key)
{
	if (!decoder->bad_key)
		decoder->bad_key = key;
	return false;
}

static bool decode_struct(struct decoder *decoder, const struct shape *shape, const json_t *json,
			  void *value)
{
	for (size_t i = 0; i < shape->count; i++) {
		const struct member *member = &shape->members[i];

		if (!decode_member(decoder, member, json_object_get(json, member->key), value))
			return refuse(decoder, member->key);
	}
	return true;
}

/* `value` is zeroed, and can be freed however far this gets. */
static bool decode_value(struct decoder *decoder, const struct shape *shape, const json_t *json,
			 void *value)
{
	if (!json || json_is_null(json)) {
		if (shape->kind == SHAPE_INDEX)
			*(uint32_t *)value = NO_INDEX;
		return shape->kind != SHAPE_STRUCT || decode_struct(decoder, shape, NULL, value);
	}
	switch (shape->kind) {
	case SHAPE_BOOL:
		*(bool *)value = json_is_true(json);
		return json_is_boolean(json);
	case SHAPE_UNSIGNED:
	case SHAPE_SIGNED:
	case SHAPE_WORD:
	case SHAPE_INDEX:
		return decode_number(shape, json, value);
	case SHAPE_ENUM:
		return decode_name(shape, json, value);
	case SHAPE_FLAGS:
		return decode_flags(shape, json, value);
	case SHAPE_STRING:
		return decode_string(json, value);
	case SHAPE_ID:
		return decode_id(json, value);
	case SHAPE_MEMORY:
		return decode_memory(decoder, json, value);
	case SHAPE_STRUCT:
		return json_is_object(json) && decode_struct(decoder, shape, json, value);
	}
	return false;
}

static bool check_indexes(struct decoder *decoder, const struct shape *shape, const void *value)
{
	if (shape->kind == SHAPE_INDEX) {
		uint32_t index = *(const uint32_t *)value;

		return index == NO_INDEX ? !shape->required
					 : index < decoder->limits[shape->target];
	}
	if (shape == &object_shape)
		decoder->limits[INDEX_EVENT] = ((const struct object *)value)->events.count;
	for (size_t i = 0; shape->kind == SHAPE_STRUCT && i < shape->count; i++) {
		const struct member *member = &shape->members[i];
		struct any_vec vec = member_items(member, value);

		for (size_t j = 0; j < vec.count; j++)
			if (!check_indexes(decoder, member->shape,
					   vec.items + j * member->shape->size))
				return refuse(decoder, member->key);
	}
	return true;
}

static bool check_catalog(struct decoder *decoder, const struct catalog *catalog)
{
	vec_for_each(type, &catalog->types)
		if (!type->name)
			return refuse(decoder, "types");
	vec_for_each(probe, &catalog->probes) {
		if (!probe->symbol || probe->fields.count > PROBE_MAX_FIELDS ||
		    (probe->kind != EVENT_PHASE && probe->type == NO_INDEX))
			return refuse(decoder, "probes");
		vec_for_each(field, &probe->fields)
			if (!field->name)
				return refuse(decoder, "fields");
	}
	return true;
}

static bool check(struct decoder *decoder, const struct snapshot *snapshot)
{
	const struct record *record = &snapshot->record;

	decoder->limits[INDEX_TYPE] = record->catalog.types.count;
	decoder->limits[INDEX_PROBE] = record->catalog.probes.count;
	decoder->limits[INDEX_STACK] = record->stacks.count;
	decoder->limits[INDEX_OBJECT] = record->objects.count;
	return check_indexes(decoder, &snapshot_shape, snapshot) &&
	       check_catalog(decoder, &record->catalog);
}

bool snapshot_json_fits(const char *text, size_t size)
{
	size_t containers = 0, values = 0;

	if (size > SNAPSHOT_MAX_JSON_BYTES)
		return false;
	for (size_t i = 0; i < size; i++) {
		containers += text[i] == '{' || text[i] == '[';
		values += text[i] == ',';
	}
	return containers <= SNAPSHOT_MAX_JSON_CONTAINERS && values <= SNAPSHOT_MAX_JSON_VALUES;
}

static int check_version(const json_t *json, struct error *error)
{
	const char *format = json_string_value(json_object_get(json, "format"));
	json_int_t version = json_integer_value(json_object_get(json, "version"));

	if (!format || strcmp(format, "obsd-snapshot") != 0 || version < 1)
		return error_set(error, -EINVAL, "not an obsd snapshot");
	if (version > SNAPSHOT_FORMAT_VERSION)
		return error_set(error, -EPROTONOSUPPORT,
				 "the snapshot has format version %lld, and this obsd reads up to "
				 "%d: use a newer obsd",
				 version, SNAPSHOT_FORMAT_VERSION);
	return 0;
}

static int decode_plain(const char *bytes, size_t size, struct snapshot **snapshot,
			struct error *error)
{
	const char *newline = memchr(bytes, '\n', size);
	size_t length = newline ? (size_t)(newline - bytes) + 1 : size;
	json_error_t syntax;

	if (!snapshot_json_fits(bytes, length - !!newline))
		return error_set(error, -EFBIG,
				 "the snapshot describes more than any process holds");

	json_auto_t *json = json_loadb(bytes, length, 0, &syntax);

	if (!json)
		return error_set(error, -EINVAL, "not an obsd snapshot: bad JSON at byte %d",
				 syntax.position);

	int result = check_version(json, error);

	if (result < 0)
		return result;

	CLEANUP(snapshot_free) struct snapshot *decoded = xnew(struct snapshot);
	struct decoder decoder = { .memory = bytes + length,
				   .memory_size = size - length,
				   .memory_left = size - length };
	const json_t *body = json_object_get(json, "snapshot");

	if (!json_is_object(body) || !decode_struct(&decoder, &snapshot_shape, body, decoded) ||
	    !check(&decoder, decoded))
		return error_set(error, -EINVAL, "the snapshot is damaged: \"%s\" is out of range",
				 decoder.bad_key ? decoder.bad_key : "snapshot");
	*snapshot = TAKE(decoded);
	return 0;
}

/* The gzip trailer states the size, and inflating into just that much checks it. */
static int decode_gzip(const uint8_t *bytes, size_t size, struct snapshot **snapshot,
		       struct error *error)
{
	const uint8_t *trailer = bytes + size - 4;
	uint32_t length =
		trailer[0] | trailer[1] << 8 | trailer[2] << 16 | (uint32_t)trailer[3] << 24;

	if (length > SNAPSHOT_MAX_BYTES)
		return error_set(error, -EINVAL, "the snapshot is cut short, or larger than %d MiB",
				 SNAPSHOT_MAX_BYTES >> 20);

	CLEANUP(free) char *plain = xreallocarray(NULL, length, 1);
	z_stream stream = { .next_in = bytes,
			    .avail_in = (uInt)size,
			    .next_out = (Bytef *)plain,
			    .avail_out = length };

	if (inflateInit2(&stream, GZIP_WINDOW) != Z_OK)
		return error_set(error, -ENOMEM, "out of memory");

	int status = inflate(&stream, Z_FINISH);

	inflateEnd(&stream);
	if (status != Z_STREAM_END)
		return error_set(error, -EINVAL, "the snapshot is cut short or damaged");
	return decode_plain(plain, stream.total_out, snapshot, error);
}

int snapshot_decode(const void *bytes, size_t size, struct snapshot **snapshot, struct error *error)
{
	if (size > SNAPSHOT_MAX_BYTES)
		return error_set(error, -EFBIG, "the snapshot is larger than %d MiB",
				 SNAPSHOT_MAX_BYTES >> 20);
	if (size >= 4 && memcmp(bytes, "\x1f\x8b", 2) == 0)
		return decode_gzip(bytes, size, snapshot, error);
	if (size && *(const char *)bytes == '{')
		return decode_plain(bytes, size, snapshot, error);
	return error_set(error, -EINVAL, "not an obsd snapshot");
}
