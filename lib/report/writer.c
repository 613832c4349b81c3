#include "lib/report/writer.h"

#include <inttypes.h>

#include "lib/analysis/facts.h"
#include "lib/base/clock.h"
#include "lib/base/text.h"
#include "lib/base/vec.h"

json_t *write_text(const char *bytes)
{
	CLEANUP(free) char *text = bytes ? text_valid(bytes) : NULL;

	return text ? json_string(text) : json_null();
}

json_t *write_texts(const string_vec *texts)
{
	json_t *json = json_array();

	vec_for_each(text, texts)
		json_array_append_new(json, write_text(*text ? *text : ""));
	return json;
}

json_t *write_time(const struct writer *writer, uint64_t time_ns)
{
	uint64_t real_ns = time_ns + writer->snapshot->host.realtime_offset_ns;
	time_t seconds = (time_t)(real_ns / NS_PER_S);
	struct tm parts;
	char text[32];

	if (!time_ns || !gmtime_r(&seconds, &parts) ||
	    !strftime(text, sizeof(text), "%Y-%m-%dT%H:%M:%S", &parts))
		return json_null();
	return json_sprintf("%s.%09" PRIu64 "Z", text, real_ns % NS_PER_S);
}

json_t *write_address(uint64_t address)
{
	return json_sprintf("0x%" PRIx64, address);
}

json_t *write_count(uint64_t count)
{
	return json_integer(count > INT64_MAX ? INT64_MAX : (json_int_t)count);
}

void append_frames(struct writer *writer, json_t *frames, uint64_t pc, bool is_return,
		   uint64_t time_ns)
{
	static const struct source_location nowhere;
	const struct place *place = code_map_place(writer->map, pc, is_return, time_ns);
	const struct mapped_file *mapped = code_map_file(writer->map, place->site.module);

	if (mapped)
		writer->module_used[place->site.module] = true;
	for (size_t i = 0; !i || i < place->locations.count; i++) {
		const struct source_location *location =
			place->locations.count ? &place->locations.items[i] : &nowhere;
		json_t *frame = json_object();

		put(frame, "address", write_address(pc));
		put(frame, "function", write_text(location->function));
		put(frame, "module", write_text(mapped ? mapped->module->path : NULL));
		put(frame, "offset", mapped ? write_address(pc - mapped->bias) : json_null());
		put(frame, "file", write_text(location->file));
		put(frame, "line", location->line ? json_integer(location->line) : json_null());
		put(frame, "inlined", json_boolean(location->inlined));
		if (is_return)
			put(frame, "return_address", json_true());
		json_array_append_new(frames, frame);
	}
}

json_t *write_backtrace(struct writer *writer, const struct thread_evidence *thread, size_t limit)
{
	json_t *frames = json_array();

	for (size_t i = 0; i < thread->frames.count && i < limit; i++) {
		const struct evidence_frame *frame = &thread->frames.items[i];

		/* Beyond the innermost, an address in no module is just a word of the stack. */
		if (i && frame->site.module == NO_INDEX && i + 1 == thread->frames.count)
			break;
		append_frames(writer, frames, frame->frame.pc, !frame->frame.interrupted,
			      writer->now);
	}
	return frames;
}

json_t *write_stack(struct writer *writer, const struct event *event)
{
	json_t *frames = json_array();

	if (event->stack != NO_INDEX)
		vec_for_each(pc, &writer->record->stacks.items[event->stack].pcs)
			append_frames(writer, frames, *pc, true, event->time_ns);
	return frames;
}

static json_t *write_fields(const struct probe *probe, const struct event *event)
{
	json_t *fields = json_object();

	for (size_t i = 0; i < probe->fields.count; i++) {
		const struct field *field = &probe->fields.items[i];
		bool is_void = field->void_on_failure && (event->flags & EVENT_FAILED);
		CLEANUP(free) char *name = text_valid(field->name);
		CLEANUP(free) char *value = field_text(probe, event, i);
		CLEANUP(free)
		char *text =
			value ? xasprintf("%s%s", value, is_void ? " (meaningless on error)" : "")
			      : NULL;

		if (text)
			put(fields, name, write_text(text));
	}
	return fields;
}

bool writer_is_open(const struct writer *writer, const struct event *event)
{
	vec_for_each(thread, &writer->evidence->threads)
		vec_for_each(open, &thread->calls)
			if (open->call->event.time_ns == event->time_ns &&
			    open->call->event.tid == event->tid && open->trust != CALL_DOUBTED)
				return true;
	return false;
}

static json_t *write_flags(const struct writer *writer, const struct event *event)
{
	json_t *flags = json_array();

	for (size_t bit = 0; bit < EVENT_FLAG_COUNT; bit++)
		if (event->flags >> bit & 1)
			json_array_append_new(flags, json_string(event_flag_names[bit]));
	if (writer_is_open(writer, event))
		json_array_append_new(flags, json_string("open"));
	return flags;
}

json_t *write_event(struct writer *writer, const struct event *event)
{
	const struct catalog *catalog = &writer->record->catalog;
	const struct probe *probe = &catalog->probes.items[event->probe];
	bool has_pointer = probe->kind != EVENT_PHASE || event->pointer;
	json_t *json = json_object();

	put(json, "event", json_string(event_kind_names[probe->kind]));
	put(json, "symbol", write_text(probe->symbol));
	put(json, "label", write_text(probe->label));
	put(json, "object",
	    write_text(probe->type == NO_INDEX ? NULL : catalog->types.items[probe->type].name));
	put(json, "pointer", has_pointer ? write_address(event->pointer) : json_null());
	put(json, "time", write_time(writer, event->time_ns));
	put(json, "first_time",
	    write_time(writer, event->first_ns ? event->first_ns : event->time_ns));
	put(json, "tid", json_integer(event->tid));
	put(json, "count", write_count(event->count ? event->count : 1));
	put(json, "fields", write_fields(probe, event));
	put(json, "flags", write_flags(writer, event));
	put(json, "stack", write_stack(writer, event));
	return json;
}

json_t *write_events(struct writer *writer, const event_vec *events)
{
	json_t *json = json_array();

	vec_for_each(event, events)
		json_array_append_new(json, write_event(writer, event));
	return json;
}
