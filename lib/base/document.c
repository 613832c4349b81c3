/* Typed values out of a parsed document, and the messages for those that are wrong. */
#include "lib/base/document.h"

#include <ctype.h>
#include <errno.h>
#include <inttypes.h>
#include <stdio.h>
#include <sys/param.h>

#include "lib/base/text.h"
#include "lib/base/units.h"
#include "lib/base/vec.h"

#define LONGEST_COMPARED 63

int document_fail(struct document *document, unsigned int line, const char *format, ...)
{
	va_list args;

	if (document->status)
		return document->status;
	va_start(args, format);
	CLEANUP(free) char *raw = xvasprintf(format, args);
	va_end(args);

	CLEANUP(free) char *cause = text_printable(raw);

	document->status = -EINVAL;
	if (!document->path)
		return error_set(document->error, -EINVAL, "%s", cause);
	return error_set(document->error, -EINVAL, "%s:%u: %s", document->path, line, cause);
}

/* Levenshtein's, blind to letter case. */
static size_t edit_distance(const char *a, const char *b)
{
	size_t length = strnlen(b, LONGEST_COMPARED);
	size_t row[LONGEST_COMPARED + 1];

	for (size_t j = 0; j <= length; j++)
		row[j] = j;
	for (size_t i = 0; a[i] && i < LONGEST_COMPARED; i++) {
		size_t diagonal = row[0]++;

		for (size_t j = 0; j < length; j++) {
			bool differ = tolower((unsigned char)a[i]) != tolower((unsigned char)b[j]);
			size_t best = MIN(diagonal + differ, MIN(row[j], row[j + 1]) + 1);

			diagonal = row[j + 1];
			row[j + 1] = best;
		}
	}
	return row[length];
}

static const char *likeliest(const char *word, const char *const *known, size_t count)
{
	size_t least = strlen(word) < 5 ? 2 : 3;
	const char *best = NULL;

	for (size_t i = 0; i < count; i++) {
		size_t distance = edit_distance(word, known[i]);

		if (distance < least) {
			least = distance;
			best = known[i];
		}
	}
	return best;
}

int document_fail_unknown(struct document *document, unsigned int line, const char *what,
			  const char *word, const char *const *known, size_t count)
{
	if (document->status)
		return document->status;

	const char *guess = likeliest(word, known, count);
	char all[256] = "";

	if (guess)
		return document_fail(document, line, "unknown %s \"%.64s\"; did you mean \"%s\"?",
				     what, word, guess);
	for (size_t i = 0, used = 0; i < count && used < sizeof(all); i++)
		used += snprintf(all + used, sizeof(all) - used, "%s%s", i ? ", " : "", known[i]);
	return document_fail(document, line, "unknown %s \"%.64s\"; %s%s", what, word,
			     count ? "use one of " : "none is declared", all);
}

bool document_expect(struct document *document, const struct node *node, enum node_kind kind)
{
	static const char *const kinds[] = {
		[NODE_SCALAR] = "a single value",
		[NODE_LIST] = "a list",
		[NODE_MAP] = "\"key: value\" pairs",
	};

	if (!node || node->kind == NODE_EMPTY || document->status)
		return false;
	if (node->kind != kind)
		document_fail(document, node->line, "%.64s must hold %s, not %s", node->name,
			      kinds[kind], kinds[node->kind]);
	return node->kind == kind;
}

static size_t find_word(const char *word, const char *const *words, size_t count)
{
	size_t index = 0;

	while (index < count && strcasecmp(word, words[index]) != 0)
		index++;
	return index;
}

bool document_keys(struct document *document, const struct node *map, const char *const *known,
		   size_t count)
{
	if (!document_expect(document, map, NODE_MAP))
		return false;

	CLEANUP(free) unsigned int *seen_on = xcalloc(count, sizeof(*seen_on));

	vec_for_each(entry, &map->entries) {
		const struct node *key = entry->key;
		size_t index = find_word(key->text, known, count);

		if (index == count && strchr(key->text, ':'))
			document_fail(document, key->line,
				      "\"%.64s\" needs a space after its colon", key->text);
		else if (index == count)
			document_fail_unknown(document, key->line, "key", key->text, known, count);
		else if (seen_on[index])
			document_fail(document, key->line,
				      "\"%s\" is given twice; the first is on line %u", key->text,
				      seen_on[index]);
		else
			seen_on[index] = key->line;
	}
	return !document->status;
}

const struct node *node_get(const struct node *map, const char *key)
{
	if (!map || map->kind != NODE_MAP)
		return NULL;
	vec_for_each(entry, &map->entries)
		if (strcasecmp(entry->key->text, key) == 0)
			return entry->value->kind == NODE_EMPTY ? NULL : entry->value;
	return NULL;
}

const struct node *document_require(struct document *document, const struct node *map,
				    const char *key, const char *example)
{
	const struct node *value = node_get(map, key);

	if (!value)
		document_fail(document, map ? map->line : 1, "\"%s\" is missing, as in %s: %s", key,
			      key, example);
	return value;
}

size_t node_count(const struct node *list)
{
	if (!list || list->kind == NODE_EMPTY)
		return 0;
	return list->kind == NODE_LIST ? list->entries.count : 1;
}

const struct node *node_item(const struct node *list, size_t index)
{
	return list->kind == NODE_LIST ? list->entries.items[index].value : list;
}

const char *document_text(struct document *document, const struct node *node)
{
	return document_expect(document, node, NODE_SCALAR) ? node->text : NULL;
}

bool document_flag(struct document *document, const struct node *node, bool fallback)
{
	static const char *const words[] = { "false", "true", "no", "yes", "off", "on" };

	return document_choice(document, node, words, ARRAY_SIZE(words), fallback) % 2;
}

uint64_t document_number(struct document *document, const struct node *node, uint64_t max,
			 uint64_t fallback)
{
	const char *text = document_text(document, node);
	struct error error;
	uint64_t number = 0;

	if (!text)
		return fallback;
	if (units_parse_count(text, &number, &error))
		document_fail(document, node->line, "%.64s: %s", node->name, error.message);
	else if (number > max)
		document_fail(document, node->line, "%.64s must be at most %" PRIu64, node->name,
			      max);
	return document->status ? fallback : number;
}

size_t document_choice(struct document *document, const struct node *node, const char *const *words,
		       size_t count, size_t fallback)
{
	const char *text = document_text(document, node);
	size_t index = text ? find_word(text, words, count) : fallback;

	if (text && index == count) {
		CLEANUP(free) char *what = xasprintf("%.64s value", node->name);

		document_fail_unknown(document, node->line, what, text, words, count);
		return fallback;
	}
	return index;
}
