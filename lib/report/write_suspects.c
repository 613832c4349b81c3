/* Suspects. A library and a static have no history of their own, so theirs is put together here. */
#include "lib/analysis/facts.h"
#include "lib/base/vec.h"
#include "lib/report/writer.h"

static const char *state_of(const struct writer *writer, const struct object *object)
{
	const char *state = "live";

	if (object_event(object, object->destroy, writer->now))
		return "destroyed";
	if (object->replaced_ns && object->replaced_ns <= writer->now)
		return "replaced";
	vec_for_each(event, &object->events) {
		enum event_kind kind = writer->record->catalog.probes.items[event->probe].kind;
		bool failed = event->flags & EVENT_FAILED;

		if (event->first_ns > writer->now)
			continue;
		if (event->flags & EVENT_DEFERRED)
			return "destroy-requested";
		if (kind == EVENT_COMPLETE)
			state = "completed";
		else if (kind == EVENT_POST && !failed)
			state = "posted";
		else if (kind == EVENT_TRANSFER && !failed)
			state = "transferred";
	}
	return state;
}

static bool is_counted(const struct writer *writer, const struct object *object)
{
	vec_for_each(event, &object->events) {
		enum event_kind kind = writer->record->catalog.probes.items[event->probe].kind;

		if (kind == EVENT_REF || kind == EVENT_UNREF)
			return true;
	}
	return false;
}

static void fill_object(struct writer *writer, const struct object *object, json_t *json)
{
	const struct object_type *type = &writer->record->catalog.types.items[object->type];
	json_t *events = write_events(writer, &object->events);

	/* The unref that ended its life is its destroy, and that is where readers look for one. */
	if (object->destroy != NO_INDEX)
		put(json_array_get(events, object->destroy), "event", json_string("destroy"));
	put(json, "pointer", write_address(object->pointer));
	put(json, "object", write_text(type->name));
	put(json, "pack", write_text(type->pack));
	put(json, "generation", json_integer(object->generation));
	put(json, "size", object->size ? write_count(object->size) : json_null());
	put(json, "state", json_string(state_of(writer, object)));
	if (object->parent != NO_INDEX)
		put(json, "parent",
		    write_address(writer->record->objects.items[object->parent].pointer));
	if (object->refs_known && is_counted(writer, object))
		put(json, "refs", json_integer(object->refs));
	put(json, "dropped_events", write_count(object->dropped_events));
	put(json, "events", events);
}

/* Appends `model` to the suspect's events, as an event of the suspect's own. */
static json_t *add_event(struct writer *writer, json_t *suspect, const char *kind,
			 const struct event *model)
{
	json_t *event = write_event(writer, model);

	put(event, "event", json_string(kind));
	put(event, "label", json_null());
	put(event, "fields", json_object());
	json_object_set(event, "object", json_object_get(suspect, "object"));
	json_object_set(event, "pointer", json_object_get(suspect, "pointer"));
	json_array_append_new(json_object_get(suspect, "events"), event);
	return event;
}

static void fill_library(struct writer *writer, const struct image *image, json_t *json)
{
	const struct event *unload = writer->diagnosis->cause;

	writer->module_used[image->module] = true;
	put(json, "pointer", write_address(image->start));
	put(json, "object", write_text(image->name));
	put(json, "size", write_count(image->end - image->start));
	put(json, "state", json_string("unloaded"));
	if (!unload)
		return;

	struct event destroy = *unload;

	if (writer->diagnosis->inferred)
		destroy.flags |= EVENT_INFERRED;
	put(json, "pack", write_text(writer->record->catalog.probes.items[unload->probe].pack));
	add_event(writer, json, "destroy", &destroy);
}

/* The destructor ran at some time after exit began, on that thread and under that call. */
static void fill_static(struct writer *writer, uint32_t index, json_t *json)
{
	const struct exit_handler *handler = &writer->record->exit_handlers.items[index];
	const struct exit_entry *entry = &writer->evidence->exit.entries.items[index];
	struct event exit = *writer->evidence->exit.phase;
	CLEANUP(free) char *name = xasprintf("static %s", entry->name ? entry->name : "object");
	json_t *stack = json_array();

	put(json, "pointer", write_address(handler->event.pointer));
	put(json, "object", write_text(name));
	put(json, "pack", write_text(writer->record->catalog.probes.items[exit.probe].pack));
	put(json, "size", entry->name ? write_count(entry->size) : json_null());
	put(json, "state", json_string("destroyed"));
	add_event(writer, json, "create", &handler->event);

	exit.flags = EVENT_INFERRED;

	json_t *destroy = add_event(writer, json, "destroy", &exit);

	append_frames(writer, stack, handler->function, false, writer->now);
	json_array_extend(stack, json_object_get(destroy, "stack"));
	put(destroy, "stack", stack);
	put(destroy, "flags", json_pack("[s]", "inferred"));
	if (entry->destructor)
		put(destroy, "symbol", write_text(entry->destructor));
}

json_t *write_suspects(struct writer *writer)
{
	json_t *suspects = json_array();

	vec_for_each(suspect, &writer->diagnosis->suspects) {
		json_t *json =
			json_pack("{sn sn sn si sn sn sn sn so ss si s[]}", "pointer", "object",
				  "pack", "generation", 1, "size", "state", "parent", "refs",
				  "found_by", write_text(suspect->found_by), "strength",
				  strength_names[suspect->strength], "dropped_events", 0, "events");

		if (suspect->kind == SUSPECT_OBJECT)
			fill_object(writer, &writer->record->objects.items[suspect->index], json);
		else if (suspect->kind == SUSPECT_LIBRARY)
			fill_library(writer, &writer->evidence->images.items[suspect->index], json);
		else
			fill_static(writer, suspect->index, json);
		json_array_append_new(suspects, json);
	}
	return suspects;
}
