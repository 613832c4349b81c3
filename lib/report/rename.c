#include "lib/report/rename.h"

#include "lib/base/text.h"
#include "lib/base/vec.h"
#include "lib/resolve/symbolize.h"

struct renaming {
	const json_t *modules;
	struct debug_source *source;
	json_t *unmatched;
};

static const char *text_at(const json_t *object, const char *key)
{
	return json_string_value(json_object_get(object, key));
}

static bool address_at(const json_t *object, const char *key, uint64_t *address)
{
	const char *text = text_at(object, key);
	char *end = NULL;

	if (text)
		*address = strtoull(text, &end, 16);
	return end && end != text && !*end;
}

/* A path may have named two files in turn, and redaction may give two files one path. */
static const json_t *module_of(const struct renaming *renaming, const json_t *frame,
			       uint64_t offset)
{
	const json_t *same_path = NULL;
	const json_t *module;
	uint64_t address;
	uint64_t base;
	size_t index;

	json_array_foreach(renaming->modules, index, module) {
		if (!json_equal(json_object_get(module, "path"), json_object_get(frame, "module")))
			continue;
		if (address_at(frame, "address", &address) && address_at(module, "base", &base) &&
		    address - offset == base)
			return module;
		same_path = same_path ? same_path : module;
	}
	return same_path;
}

static void locate(const struct renaming *renaming, const json_t *frame,
		   source_location_vec *locations)
{
	uint64_t offset;

	if (!address_at(frame, "offset", &offset) || !text_at(frame, "module"))
		return;

	const char *build_id = text_at(module_of(renaming, frame, offset), "build_id");
	struct elf_file *file = build_id ? debug_source_find(renaming->source, build_id) : NULL;

	if (file)
		symbolize(file, offset - json_is_true(json_object_get(frame, "return_address")),
			  locations);
	else if (!text_at(frame, "function"))
		json_object_set_new(renaming->unmatched, text_at(frame, "module"),
				    build_id ? json_string(build_id) : json_null());
}

static json_t *text_or_null(const char *bytes)
{
	CLEANUP(free) char *text = bytes ? text_valid(bytes) : NULL;

	return text ? json_string(text) : json_null();
}

static json_t *named_copy(const json_t *frame, const struct source_location *location)
{
	json_t *copy = json_deep_copy(frame);

	if (location->function || location->inlined)
		json_object_set_new(copy, "function", text_or_null(location->function));
	json_object_set_new(copy, "file", text_or_null(location->file));
	json_object_set_new(copy, "line",
			    location->line ? json_integer(location->line) : json_null());
	json_object_set_new(copy, "inlined", json_boolean(location->inlined));
	return copy;
}

static json_t *renamed_stack(const struct renaming *renaming, const json_t *stack)
{
	json_t *renamed = json_array();
	json_t *frame;
	size_t index;

	json_array_foreach(stack, index, frame) {
		source_location_vec locations = { 0 };
		const json_t *inner = index ? json_array_get(stack, index - 1) : NULL;

		/* Frames that came from DWARF are complete, and must not be expanded twice. */
		if (!text_at(frame, "file") && !json_is_true(json_object_get(frame, "inlined")) &&
		    !json_is_true(json_object_get(inner, "inlined")))
			locate(renaming, frame, &locations);
		vec_for_each(location, &locations)
			json_array_append_new(renamed, named_copy(frame, location));
		if (!locations.count)
			json_array_append(renamed, frame);
		source_locations_free(&locations);
	}
	return renamed;
}

void report_rename_frames(json_t *report, struct debug_source *source, json_t *unmatched)
{
	struct renaming renaming = { json_object_get(report, "modules"), source, unmatched };
	VEC(json_t *) pending = { 0 };

	*vec_push(&pending) = report;
	while (pending.count) {
		json_t *parent = pending.items[--pending.count];
		const char *key;
		json_t *child;
		size_t index;

		json_array_foreach(parent, index, child)
			*vec_push(&pending) = child;
		json_object_foreach(parent, key, child) {
			if (json_is_array(child) &&
			    (strcmp(key, "backtrace") == 0 || strcmp(key, "stack") == 0))
				json_object_set_new(parent, key, renamed_stack(&renaming, child));
			else
				*vec_push(&pending) = child;
		}
	}
	vec_free(&pending);
}
