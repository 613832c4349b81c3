#include "cli/rules_names.h"

#include <ctype.h>

#include "lib/base/vec.h"

#define FREES " destroy delete free del dispose release close unref decref "
#define CLOSES " close disconnect unload destroy delete free release "
#define ENDS                                                                                       \
	" fini deinit uninit end cleanup destroy delete dispose finalize term release free close "

static const struct verb verbs[] = {
	{ "new", EVENT_CREATE, FREES, false },
	{ "create", EVENT_CREATE, FREES, false },
	{ "alloc", EVENT_CREATE, FREES, false },
	{ "allocate", EVENT_CREATE, FREES, false },
	{ "make", EVENT_CREATE, FREES, false },
	{ "dup", EVENT_CREATE, FREES, false },
	{ "clone", EVENT_CREATE, FREES, false },
	{ "copy", EVENT_CREATE, FREES, false },
	{ "open", EVENT_CREATE, CLOSES, false },
	{ "connect", EVENT_CREATE, CLOSES, false },
	{ "load", EVENT_CREATE, " unload" FREES, false },
	{ "prepare", EVENT_CREATE, " finalize free destroy close ", false },
	{ "compile", EVENT_CREATE, FREES, false },
	{ "init", EVENT_CREATE, " finish" ENDS, true },
	{ "initialize", EVENT_CREATE, ENDS, true },
	{ "destroy", EVENT_DESTROY, NULL, false },
	{ "delete", EVENT_DESTROY, NULL, false },
	{ "del", EVENT_DESTROY, NULL, false },
	{ "free", EVENT_DESTROY, NULL, false },
	{ "dispose", EVENT_DESTROY, NULL, false },
	{ "release", EVENT_DESTROY, NULL, false },
	{ "close", EVENT_DESTROY, NULL, false },
	{ "disconnect", EVENT_DESTROY, NULL, false },
	{ "unload", EVENT_DESTROY, NULL, false },
	{ "finalize", EVENT_DESTROY, NULL, false },
	{ "finish", EVENT_DESTROY, NULL, false },
	{ "fini", EVENT_DESTROY, NULL, false },
	{ "deinit", EVENT_DESTROY, NULL, false },
	{ "uninit", EVENT_DESTROY, NULL, false },
	{ "end", EVENT_DESTROY, NULL, false },
	{ "cleanup", EVENT_DESTROY, NULL, false },
	{ "term", EVENT_DESTROY, NULL, false },
	{ "ref", EVENT_REF, NULL, false },
	{ "retain", EVENT_REF, NULL, false },
	{ "incref", EVENT_REF, NULL, false },
	{ "unref", EVENT_UNREF, NULL, false },
	{ "decref", EVENT_UNREF, NULL, false },
};

static bool starts_word(const char *name, size_t at)
{
	const unsigned char *here = (const unsigned char *)name + at;

	return isupper(*here) && (!isupper(here[-1]) || islower(here[1]));
}

static void split_words(const char *name, string_vec *words)
{
	for (size_t start = 0, end; name[start]; start = end + (name[end] == '_')) {
		for (end = start; name[end] && name[end] != '_'; end++)
			if (end > start && starts_word(name, end))
				break;
		if (end == start)
			continue;

		char *word = *vec_push(words) = xstrndup(name + start, end - start);

		for (; *word; word++)
			*word = (char)tolower((unsigned char)*word);
	}
}

static bool is_version(const char *word)
{
	const char *number = word + (*word == 'v');

	return strcmp(word, "ex") == 0 || (*number && !number[strspn(number, "0123456789")]);
}

/* Finds a verb, less any number after it, that is the word or, as in gzopen, ends it. */
static const struct verb *verb_in(const char *word, size_t *prefix)
{
	size_t length = strlen(word);

	while (length && isdigit((unsigned char)word[length - 1]))
		length--;
	for (const struct verb *verb = verbs; verb < verbs + ARRAY_SIZE(verbs); verb++) {
		size_t size = strlen(verb->word);
		bool may_glue = strstr(" open close free ", verb->word) && size > 3;

		if ((length == size || (length > size && may_glue)) &&
		    strncmp(word + length - size, verb->word, size) == 0) {
			*prefix = length - size;
			return verb;
		}
	}
	return NULL;
}

static void append_word(char **text, const char *word, size_t length)
{
	CLEANUP(free) char *before = *text;

	*text = xasprintf("%s%.*s%s", before, (int)length, word, length ? "_" : "");
}

struct name_parts name_parts_of(const char *name)
{
	struct name_parts parts = { .stem = xstrdup("") };
	string_vec words = { 0 };

	split_words(name, &words);
	while (words.count > 1 && is_version(words.items[words.count - 1]))
		free(words.items[--words.count]);
	vec_for_each(word, &words) {
		size_t length = strlen(*word);
		const struct verb *verb = parts.verb ? NULL : verb_in(*word, &length);

		append_word(&parts.stem, *word, length);
		if (verb) {
			parts.verb = verb;
			parts.head = xstrdup(parts.stem);
			parts.glued = length != 0;
		}
	}
	string_vec_free(&words);
	return parts;
}

void name_parts_free(struct name_parts *parts)
{
	free(parts->stem);
	free(parts->head);
}

int verb_distance(const struct verb *create, const struct verb *destroy)
{
	CLEANUP(free) char *word = xasprintf(" %s ", destroy->word);
	const char *ends = create ? create->undone_by : FREES;
	const char *found = strstr(ends, word);

	return found ? (int)(found - ends) : -1;
}
