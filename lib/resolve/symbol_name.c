#include "lib/resolve/symbol_name.h"

#include <ctype.h>
#include <string.h>

#include "lib/resolve/demangle.h"
#include "lib/resolve/elf_file.h"

static bool starts_with(const char *text, const char *prefix)
{
	return strncmp(text, prefix, strlen(prefix)) == 0;
}

static bool is_word_char(char c)
{
	return isalnum((unsigned char)c) || c == '_' || c == '$' || (c & 0x80);
}

static size_t word_length(const char *text)
{
	size_t length = 0;

	while (is_word_char(text[length]))
		length++;
	return length;
}

static bool is_word(const char *text, const char *word)
{
	return starts_with(text, word) && !is_word_char(text[strlen(word)]);
}

static const char *find_suffix(const char *name, const char *const *suffixes, size_t count)
{
	for (const char *dot = strchr(name, '.'); dot; dot = strchr(dot + 1, '.'))
		for (size_t i = 0; i < count; i++)
			if (is_word(dot + 1, suffixes[i]))
				return dot;
	return NULL;
}

/* Suffixes are listed because other languages, Go for one, have dots in their names. */
static const char *clone_suffix(const char *name)
{
	static const char *const suffixes[] = { "cold",	 "part",	"isra",	  "constprop",
						"clone", "specialized", "_omp_fn" };

	return find_suffix(name, suffixes, ARRAY_SIZE(suffixes));
}

bool symbol_is_clone(const char *name)
{
	return clone_suffix(name);
}

size_t symbol_stem_length(const char *name)
{
	static const char *const renamings[] = { "lto_priv", "llvm", "__uniq", "localalias" };
	size_t length = strcspn(name, "@");
	const char *cuts[] = { clone_suffix(name),
			       find_suffix(name, renamings, ARRAY_SIZE(renamings)) };

	for (size_t i = 0; i < ARRAY_SIZE(cuts); i++)
		if (cuts[i] && cuts[i] > name && cuts[i] < name + length)
			length = cuts[i] - name;
	return length;
}

char *symbol_demangle(const char *name, bool with_parameters)
{
	CLEANUP(free) char *stem = xstrndup(name, symbol_stem_length(name));

	return demangle(stem, with_parameters) ?: xstrdup(name);
}

static size_t abi_tag_length(const char *text)
{
	const char *end = starts_with(text, "[abi:") ? strchr(text, ']') : NULL;

	return end ? (size_t)(end - text) + 1 : 0;
}

char *symbol_display_name(const char *name)
{
	CLEANUP(free) char *stem = xstrndup(name, symbol_stem_length(name));
	char *shown = symbol_demangle(stem, false);
	char *end = shown;

	for (const char *at = shown; *at;) {
		size_t tag = abi_tag_length(at);

		if (tag)
			at += tag;
		else
			*end++ = *at++;
	}
	*end = '\0';
	return shown;
}

/* How much of `text` means nothing when names are compared. */
static size_t noise_length(const char *text)
{
	static const char anonymous[] = "(anonymous namespace)::";

	if (isspace((unsigned char)*text))
		return 1;
	if (is_word(text, "const"))
		return strlen("const");
	return starts_with(text, anonymous) ? strlen(anonymous) : abi_tag_length(text);
}

/* An operator's brackets are part of its name, and open nothing. */
static size_t token_length(const char *text)
{
	size_t length = word_length(text);

	if (!is_word(text, "operator"))
		return length ? length : 1;
	if (starts_with(text + length, "()"))
		return length + 2;
	return length + strspn(text + length, "<>=-");
}

char *name_canonical(const char *name, bool with_templates)
{
	char *canonical = xcalloc(strlen(name) + 1, 1);
	char *end = canonical;
	size_t depth = 0;

	while (*name) {
		size_t noise = noise_length(name);
		size_t length = noise ? noise : token_length(name);
		bool lone_void = is_word(name, "void") && name[length] == ')' && end > canonical &&
				 end[-1] == '(';

		depth += *name == '<';
		if (!noise && !lone_void && (with_templates || !depth)) {
			if (is_word_char(*name) && end > canonical && is_word_char(end[-1]) &&
			    name[-1] == ' ')
				*end++ = ' ';
			end = mempcpy(end, name, length);
		}
		depth -= *name == '>' && depth;
		name += length;
	}
	return canonical;
}

bool name_has_parameters(const char *name)
{
	const char *last = "";

	for (; *name; name += token_length(name))
		if (*name != '&')
			last = name;
	return *last == ')';
}

bool name_has_templates(const char *name)
{
	for (; *name; name += token_length(name))
		if (*name == '<')
			return true;
	return false;
}

static void add_piece(struct name_path *path, const char *at, size_t length)
{
	path->pieces[path->count++] = (struct name_piece){ at, length };
}

/* Runs for every symbol of a file, so it reads no further than it must. */
void name_path_of_symbol(const char *name, struct name_path *path)
{
	path->count = 0;
	if (!symbol_is_mangled(name)) {
		add_piece(path, name, word_length(name));
		return;
	}

	const char *at = name + 2;
	bool nested = *at == 'N';

	for (at += nested; nested && *at && strchr("rVKRO", *at);)
		at++;
	if (at[0] == 'S' && at[1]) {
		add_piece(path, "std", strlen("std"));
		if (at[1] != 't')
			return;
		at += 2;
	}
	do {
		size_t length = 0;

		for (at += *at == 'L'; *at >= '0' && *at <= '9' && length < MANGLED_MAX_BYTES; at++)
			length = 10 * length + (*at - '0');
		if (!length || strnlen(at, length) < length)
			return;
		if (*at != '_' || !starts_with(at, "_GLOBAL__N"))
			add_piece(path, at, length);
		at += length;
	} while (nested && path->count < NAME_PATH_MAX);
}

void name_path_of_canonical(const char *name, struct name_path *path)
{
	path->count = 0;
	while (path->count < NAME_PATH_MAX) {
		size_t length = word_length(name);

		/* A space follows the first word of "vtable for X" and the like. */
		if (!length || name[length] == ' ' || is_word(name, "operator"))
			return;
		add_piece(path, name, length);
		if (!starts_with(name + length, "::"))
			return;
		name += length + 2;
	}
}

bool name_paths_agree(const struct name_path *a, const struct name_path *b)
{
	if (!a->count != !b->count)
		return false;
	for (size_t i = 0; i < a->count && i < b->count; i++)
		if (a->pieces[i].length != b->pieces[i].length ||
		    memcmp(a->pieces[i].at, b->pieces[i].at, a->pieces[i].length) != 0)
			return false;
	return true;
}
