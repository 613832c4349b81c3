#include "lib/render/redact.h"

#include <ctype.h>
#include <stdio.h>

#include "lib/base/text.h"
#include "lib/base/vec.h"
#include "lib/render/field.h"

#define HIDDEN "[redacted]"
#define MIN_NAME 2
#define MIN_ARGUMENT 4	   /* shorter ones are mostly flags and counts, and are in any text */
#define MAX_ARGUMENTS 4096 /* with more, a message is hidden whole instead of searched */
#define QUOTES "\"'`"
#define PATH_ENDS " \t\r\n,;:()[]<>" QUOTES

/* What a key's strings are made of, and so what can be hiding in them. */
enum sort {
	SORT_CODE,   /* our own words and the program's symbols: at most a source path */
	SORT_PATH,   /* the whole string */
	SORT_CGROUP, /* looks like a path, and is none */
	SORT_PROSE,  /* anything, which is the default */
};

struct secrets {
	string_vec folders;   /* of the report's own paths, which may hold spaces */
	string_vec names;     /* of the host and of users */
	string_vec arguments; /* and the values in --flag=value */
};

static bool is_among(const char *word, size_t length, const char *words)
{
	for (const char *at = words; *at; at += strspn(at, " ")) {
		size_t own = strcspn(at, " ");

		if (own == length && strncmp(at, word, length) == 0)
			return true;
		at += own;
	}
	return false;
}

static enum sort sort_of(const char *key, enum sort outer)
{
	size_t length = strlen(key);

	if (outer == SORT_CODE ||
	    is_among(
		    key, length,
		    "uuid boot_id arch signature time first_time first last from to watched_since "
		    "signal signal_code fault_address instruction outcome ended kind confidence "
		    "basis address offset function pointer parent object pack packs state strength "
		    "found_by event symbol label fields flags build_id base"))
		return SORT_CODE;
	if (is_among(key, length, "exe module file path devices"))
		return SORT_PATH;
	return is_among(key, length, "cgroup unit") ? SORT_CGROUP : SORT_PROSE;
}

static bool starts_with(const char *text, const char *prefix)
{
	return strncmp(text, prefix, strlen(prefix)) == 0;
}

/* The name that follows /home/ or the like, or NULL. */
static const char *find_user(const char *path, size_t *length)
{
	const char *name = path[0] == '~' ? path + 1 : NULL;

	for (const char *at = path; !name && strchr(at, '/'); at = strchr(at, '/') + 1)
		if (is_among(at, strcspn(at, "/"), "home Users users"))
			name = strchr(at, '/') + 1;
	if (name)
		*length = strcspn(name, "/");
	return name;
}

/* Sites keep people's files anywhere, so every path is private unless the system owns it. */
static bool is_private(const char *path)
{
	size_t length = 0;

	if (!strchr(path, '/'))
		return false;
	if (find_user(path, &length) || starts_with(path, "/dev/shm/") || strstr(path, "../"))
		return true;
	return path[0] == '/' && strchr(path + 1, '/') &&
	       !is_among(path + 1, strcspn(path + 1, "/"),
			 "usr lib lib32 lib64 bin sbin dev proc sys");
}

static char *hide_folders(const char *path)
{
	size_t length = 0;
	const char *base = text_base_name(path);

	if (!is_private(path))
		return xstrdup(path);
	return find_user(path, &length) == base ? xstrdup(HIDDEN) : xasprintf(HIDDEN "/%s", base);
}

static void add_secret(string_vec *secrets, const char *text, size_t length, size_t min_length)
{
	if (length < min_length || secrets->count > MAX_ARGUMENTS)
		return;
	vec_for_each(known, secrets)
		if (strncmp(*known, text, length) == 0 && !(*known)[length])
			return;
	*vec_push(secrets) = xstrndup(text, length);
}

static void learn_path(struct secrets *secrets, const char *path)
{
	size_t length = 0;
	const char *user = find_user(path, &length);

	if (user)
		add_secret(&secrets->names, user, length, MIN_NAME);
	if (is_private(path) && strpbrk(path, PATH_ENDS))
		add_secret(&secrets->folders, path, text_base_name(path) - 1 - path, MIN_ARGUMENT);
}

/* NOLINTNEXTLINE(misc-no-recursion): Jansson bounds the depth. */
static void learn_paths(struct secrets *secrets, json_t *value, enum sort sort)
{
	const char *key;
	json_t *item;
	size_t index;

	json_object_foreach(value, key, item)
		learn_paths(secrets, item, sort_of(key, sort));
	json_array_foreach(value, index, item)
		learn_paths(secrets, item, sort);
	if (json_is_string(value) && sort == SORT_PATH)
		learn_path(secrets, json_string_value(value));
}

static void learn_argument(struct secrets *secrets, const char *argument, bool names_the_program)
{
	if (!names_the_program)
		add_secret(&secrets->arguments, argument, strlen(argument), MIN_ARGUMENT);
	learn_path(secrets, argument);
	/* A program that sets its title has all its arguments in the first. */
	for (const char *at = strpbrk(argument, "= "); at; at = strpbrk(at + 1, "= "))
		add_secret(&secrets->arguments, at + 1, strcspn(at + 1, " "), MIN_ARGUMENT);
}

static int compare_longest_first(const void *left, const void *right)
{
	size_t a = strlen(*(char *const *)left);
	size_t b = strlen(*(char *const *)right);

	return (a < b) - (a > b);
}

static void learn(struct secrets *secrets, json_t *report)
{
	const char *host = field_text_or(report, "host", "");

	add_secret(&secrets->names, host, strlen(host), MIN_NAME);
	add_secret(&secrets->names, host, strcspn(host, "."), MIN_NAME);
	field_for_each(argument, report, "command_line")
		if (json_is_string(argument))
			learn_argument(secrets, json_string_value(argument), argument_index == 0);
	learn_paths(secrets, report, SORT_PROSE);
	vec_sort(&secrets->folders, compare_longest_first);
	vec_sort(&secrets->names, compare_longest_first);
	vec_sort(&secrets->arguments, compare_longest_first);
}

/* A piece of a text that is to be replaced. */
struct find {
	size_t length;
	char *instead;
};

static struct find find_word(const char *text, const char *at, const string_vec *words)
{
	if (at != text && isalnum((unsigned char)at[-1]) && isalnum((unsigned char)at[0]))
		return (struct find){ 0 };
	vec_for_each(word, words) {
		size_t length = tolower((unsigned char)**word) == tolower((unsigned char)*at)
					? strlen(*word)
					: 0;

		if (length && strncasecmp(at, *word, length) == 0 &&
		    !(isalnum((unsigned char)at[length - 1]) && isalnum((unsigned char)at[length])))
			return (struct find){ length, xstrdup(HIDDEN) };
	}
	return (struct find){ 0 };
}

static struct find find_path(const char *text, const char *at, const string_vec *folders)
{
	if (at != text && !strchr(PATH_ENDS "=", at[-1]))
		return (struct find){ 0 };

	const char *closing = at != text && strchr(QUOTES, at[-1]) && strchr("/~", *at)
				      ? strchr(at, at[-1])
				      : NULL;
	size_t length = 0;

	vec_for_each(folder, folders)
		if (!length && starts_with(at, *folder))
			length = strlen(*folder);
	length += strcspn(at + length, strchr("/~.", *at) ? PATH_ENDS : PATH_ENDS "=");
	if (closing)
		length = closing - at;

	CLEANUP(free) char *path = xstrndup(at, length);
	/* The slashes of file:///home/... */
	const char *rooted = starts_with(path, "///") ? path + 2 : path;

	return is_private(rooted) ? (struct find){ length, hide_folders(rooted) }
				  : (struct find){ 0 };
}

/* Takes `text`. */
static char *rewrite(char *text, const string_vec *secrets,
		     struct find (*find)(const char *text, const char *at,
					 const string_vec *secrets))
{
	VEC(char) result = { 0 };

	for (const char *at = text; *at;) {
		struct find found = find(text, at, secrets);

		for (const char *copied = found.instead; copied && *copied; copied++)
			*vec_push(&result) = *copied;
		if (!found.instead)
			*vec_push(&result) = *at++;
		at += found.length;
		free(found.instead);
	}
	*vec_push(&result) = '\0';
	free(text);
	return result.items;
}

static char *redact_text(const struct secrets *secrets, const char *original, enum sort sort)
{
	if (sort == SORT_PROSE && secrets->arguments.count > MAX_ARGUMENTS)
		return xstrdup(HIDDEN);

	char *text = sort == SORT_PATH ? hide_folders(original) : xstrdup(original);

	/* An argument goes whole, base name and all; then paths, before names break them up. */
	if (sort == SORT_PROSE)
		text = rewrite(text, &secrets->arguments, find_word);
	if ((sort == SORT_PROSE || sort == SORT_CODE) && strchr(text, '/'))
		text = rewrite(text, &secrets->folders, find_path);
	return sort == SORT_CODE ? text : rewrite(text, &secrets->names, find_word);
}

/* NOLINTNEXTLINE(misc-no-recursion): Jansson bounds the depth. */
static void redact_value(const struct secrets *secrets, json_t *value, enum sort sort)
{
	const char *key;
	json_t *item;
	size_t index;

	json_object_foreach(value, key, item)
		redact_value(secrets, item, sort_of(key, sort));
	json_array_foreach(value, index, item)
		redact_value(secrets, item, sort);
	if (json_is_string(value)) {
		CLEANUP(free) char *text = redact_text(secrets, json_string_value(value), sort);
		CLEANUP(free) char *valid = text_valid(text);

		json_string_set(value, valid);
	}
}

json_t *redact_report(const json_t *report)
{
	json_t *copy = json_deep_copy(report);
	struct secrets secrets = { 0 };

	learn(&secrets, copy);
	json_object_set_new(copy, "host", json_null());
	json_object_set_new(copy, "command_line", json_array());
	json_object_set_new(copy, "redacted", json_true());
	redact_value(&secrets, copy, SORT_PROSE);
	string_vec_free(&secrets.folders);
	string_vec_free(&secrets.names);
	string_vec_free(&secrets.arguments);
	return copy;
}
