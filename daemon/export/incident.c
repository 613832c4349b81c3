#include "daemon/export/incident.h"

#include <string.h>

#include "lib/base/alloc.h"
#include "lib/base/text.h"
#include "lib/base/timestamp.h"

json_t *incident_get(const json_t *value, const char *path)
{
	json_t *found = NULL;

	for (; *path && value; value = found) {
		size_t length = strcspn(path, ".");
		CLEANUP(free) char *key = xstrndup(path, length);

		found = json_is_array(value) ? json_array_get(value, strtoul(key, NULL, 10))
					     : json_object_get(value, key);
		path += length + (path[length] == '.');
	}
	return json_is_null(found) ? NULL : found;
}

const char *incident_text(const json_t *value, const char *path)
{
	return json_string_value(incident_get(value, path));
}

char *incident_printable(const json_t *value, const char *path)
{
	const json_t *found = incident_get(value, path);

	if (json_is_integer(found))
		return xasprintf("%" JSON_INTEGER_FORMAT, json_integer_value(found));
	return json_is_string(found) ? text_printable(json_string_value(found)) : NULL;
}

static const char *text_or(const json_t *value, const char *path, const char *otherwise)
{
	const char *text = incident_text(value, path);

	return text ? text : otherwise;
}

char *incident_headline(const json_t *incident)
{
	CLEANUP(free)
	char *line = xasprintf("%s[%" JSON_INTEGER_FORMAT "]: %s, %s: %s",
			       text_or(incident, "comm", "?"),
			       json_integer_value(incident_get(incident, "pid")),
			       text_or(incident, "signal", "snapshot"),
			       text_or(incident, "verdict.kind", "unknown"),
			       text_or(incident, "verdict.summary", ""));

	return text_printable(line);
}

char *incident_delivery_id(const json_t *incident)
{
	CLEANUP(free)
	char *id =
		xasprintf("%s-%s", text_or(incident, "uuid", ""), text_or(incident, "outcome", ""));

	return text_printable(id);
}

bool incident_is_crash(const json_t *incident)
{
	return strcmp(text_or(incident, "outcome", ""), "snapshot") != 0;
}

uint64_t incident_time_ns(const json_t *value, const char *path)
{
	int64_t time_ns = 0;

	return timestamp_parse(text_or(value, path, ""), &time_ns) ? 0 : (uint64_t)time_ns;
}

static bool has_flag(const json_t *event, const char *wanted)
{
	size_t i;
	json_t *flag;

	json_array_foreach(incident_get(event, "flags"), i, flag)
		if (json_is_string(flag) && strcmp(json_string_value(flag), wanted) == 0)
			return true;
	return false;
}

/* A suspect may be listed under any verdict; only these say that its end caused the crash. */
static const char *blamed_event(const char *verdict)
{
	static const char *const destroyed[] = {
		"unloaded-code",    "double-destroy", "destroy-during-call",
		"parent-destroyed", "exit-order",     "use-after-destroy",
	};

	for (size_t i = 0; i < ARRAY_SIZE(destroyed); i++)
		if (strcmp(verdict, destroyed[i]) == 0)
			return "destroy";
	return strcmp(verdict, "use-after-transfer") == 0 ? "transfer" : NULL;
}

json_t *incident_destroy_event(const json_t *incident)
{
	const char *blamed = blamed_event(text_or(incident, "verdict.kind", ""));
	json_t *found = NULL;
	json_t *event;
	size_t i;

	if (!blamed)
		return NULL;
	json_array_foreach(incident_get(incident, "suspects.0.events"), i, event)
		if (strcmp(text_or(event, "event", ""), blamed) == 0 &&
		    !has_flag(event, "failed") && !has_flag(event, "stale") &&
		    !has_flag(event, "nested"))
			found = event;
	return found;
}

/* A history gives up its uses before its create or destroy; other lists give up their end. */
static void shorten_list(const char *key, json_t *list, size_t items)
{
	if (strcmp(key, "events") == 0) {
		for (size_t i = 0; i < json_array_size(list) && json_array_size(list) > items;) {
			if (strcmp(text_or(json_array_get(list, i), "event", ""), "use") == 0)
				json_array_remove(list, i);
			else
				i++;
		}
		while (json_array_size(list) > items)
			json_array_remove(list, 1);
	}
	while (json_array_size(list) > items)
		json_array_remove(list, json_array_size(list) - 1);
}

static void shorten_text(json_t *string, size_t bytes)
{
	const char *text = json_string_value(string);

	if (json_string_length(string) <= bytes)
		return;
	while (((unsigned char)text[bytes] & 0xc0) == 0x80)
		bytes--;

	CLEANUP(free) char *cut = xasprintf("%.*s...", (int)bytes, text);

	json_string_set(string, cut);
}

// NOLINTNEXTLINE(misc-no-recursion): as deep as an incident, which is six levels
static void shorten(const char *key, json_t *value, size_t items, size_t bytes)
{
	const char *name;
	json_t *member;
	size_t i;

	shorten_text(value, bytes);
	shorten_list(key, value, items);
	json_array_foreach(value, i, member)
		shorten("", member, items, bytes);
	json_object_foreach(value, name, member)
		shorten(name, member, items, bytes);
}

static bool fits(const json_t *incident, size_t limit)
{
	return json_dumpb(incident, NULL, 0, JSON_COMPACT) <= limit;
}

bool incident_fit(json_t *incident, size_t limit)
{
	static const struct {
		const char *key;
		size_t items;
	} bystanders[] = {
		{ "threads", 8 },	  { "threads", 1 }, { "latest_events", 4 },
		{ "latest_destroys", 4 }, { "phases", 4 },  { "violations", 2 },
		{ "suspects", 2 },
	};

	if (fits(incident, limit))
		return false;
	for (size_t i = 0; i < ARRAY_SIZE(bystanders) && !fits(incident, limit); i++)
		shorten_list("", json_object_get(incident, bystanders[i].key), bystanders[i].items);
	for (size_t items = 256; items >= 2 && !fits(incident, limit); items /= 2)
		shorten("", incident, items, 256 + 16 * items);
	return true;
}

char *incident_dump(const json_t *value)
{
	char *text = json_dumps(value, JSON_COMPACT);

	if (!text)
		abort(); /* out of memory, as in xcalloc() */
	return text;
}
