#include "lib/render/blame.h"

#include <sys/param.h>

#include "lib/base/alloc.h"
#include "lib/render/field.h"

size_t blame_count(const json_t *report)
{
	static const struct {
		const char *kind;
		size_t suspects;
	} verdicts[] = {
		{ "unloaded-code", 1 },	      { "double-destroy", 1 },
		{ "destroy-during-call", 1 }, { "use-after-transfer", 1 },
		{ "parent-destroyed", 2 },    { "exit-order", 1 },
		{ "use-after-destroy", 1 },   { "failed-completion", 2 },
	};

	for (size_t i = 0; i < ARRAY_SIZE(verdicts); i++)
		if (field_is(json_object_get(report, "verdict"), "kind", verdicts[i].kind))
			return MIN(verdicts[i].suspects, field_count(report, "suspects"));
	return 0;
}

const json_t *blame_event(const json_t *suspect, const char *kind)
{
	const json_t *chosen = NULL;

	field_for_each(event, suspect, "events") {
		bool idle = field_has_flag(event, "stale") || field_has_flag(event, "nested");

		if (field_is(event, "event", kind) && !field_has_flag(event, "failed") &&
		    !(chosen && idle))
			chosen = event;
	}
	return chosen;
}

static bool agree_on(const json_t *a, const json_t *b, const char *key)
{
	return json_equal(json_object_get(a, key), json_object_get(b, key));
}

bool blame_covers(const json_t *report, const json_t *event)
{
	for (size_t i = 0; i < blame_count(report); i++)
		field_for_each(own, field_item(report, "suspects", i), "events")
			if (agree_on(own, event, "time") && agree_on(own, event, "tid") &&
			    agree_on(own, event, "pointer"))
				return true;
	return false;
}

/* Such as the templates of the C++ library, which are compiled into the program itself. */
static bool is_system_header(const char *file)
{
	return strncmp(file, "/usr/", 5) == 0 && strncmp(file, "/usr/src/", 9) != 0 &&
	       strstr(file, "/include/");
}

bool blame_is_system_frame(const json_t *frame)
{
	const char *module = field_text_or(frame, "module", "");
	const char *file = field_text_or(frame, "file", "");

	return strncmp(module, "/usr/lib", 8) == 0 || strncmp(module, "/lib", 4) == 0 ||
	       is_system_header(file);
}

size_t blame_own_frame(const json_t *report, const json_t *stack)
{
	for (size_t i = 0; i < json_array_size(stack); i++) {
		const json_t *frame = json_array_get(stack, i);
		const char *module = field_text(frame, "module");

		if (is_system_header(field_text_or(frame, "file", "")))
			continue;
		if ((module && field_is(report, "exe", module)) ||
		    (field_text(frame, "file") && !blame_is_system_frame(frame)))
			return i;
	}
	for (size_t i = 0; i < json_array_size(stack); i++)
		if (!blame_is_system_frame(json_array_get(stack, i)))
			return i;
	return SIZE_MAX;
}
