#include "lib/rules/pack_set.h"

#include <dirent.h>
#include <errno.h>
#include <fnmatch.h>
#include <sys/stat.h>

#include "lib/base/file.h"
#include "lib/base/vec.h"

static bool is_folder(const char *path)
{
	struct stat status;

	return stat(path, &status) == 0 && S_ISDIR(status.st_mode);
}

static void load_file(struct pack_set *set, const char *path)
{
	struct pack *pack = NULL;
	struct error error;

	if (pack_load(path, &pack, &error)) {
		string_vec_add(&set->errors, error.message);
		return;
	}
	vec_for_each(earlier, &set->packs) {
		if (strcasecmp((*earlier)->name, pack->name) == 0) {
			pack_free(*earlier);
			*earlier = pack;
			return;
		}
	}
	*vec_push(&set->packs) = pack;
}

/* Hidden files are editors' locks and the like. */
static int is_pack_name(const struct dirent *entry)
{
	return fnmatch("*.yaml", entry->d_name, FNM_PERIOD | FNM_CASEFOLD) == 0 ||
	       fnmatch("*.yml", entry->d_name, FNM_PERIOD | FNM_CASEFOLD) == 0;
}

static void load_folder(struct pack_set *set, const char *folder)
{
	CLEANUP(free) struct dirent **entries = NULL;
	int count = scandir(folder, &entries, is_pack_name, alphasort);
	const char *slash = folder[strlen(folder) - 1] == '/' ? "" : "/";

	if (count < 0)
		*vec_push(&set->errors) = xasprintf("%s: %s", folder, strerror(errno));
	for (int i = 0; i < count; i++) {
		CLEANUP(free) char *path = xasprintf("%s%s%s", folder, slash, entries[i]->d_name);
		struct stat status;

		/* Reading a stray FIFO would block for ever. */
		if (stat(path, &status) == 0 && !S_ISREG(status.st_mode))
			*vec_push(&set->errors) = xasprintf("%s: not a regular file", path);
		else
			load_file(set, path);
		free(entries[i]);
	}
}

static void load_shipped(struct pack_set *set)
{
	CLEANUP(free) char *installed = file_beside_executable("../share/obsd/rules");
	CLEANUP(free) char *built = file_beside_executable("../rules");
	CLEANUP(free) char *folder = realpath(is_folder(installed) ? installed : built, NULL);

	if (folder)
		load_folder(set, folder);
	else
		*vec_push(&set->errors) =
			xasprintf("the shipped packs are in neither %s nor %s; reinstall obsd",
				  installed, built);
}

void pack_set_load(struct pack_set *set, const string_vec *paths)
{
	load_shipped(set);
	if (!paths)
		return;
	vec_for_each(path, paths) {
		if (is_folder(*path))
			load_folder(set, *path);
		else
			load_file(set, *path);
	}
}

static bool switch_function(struct pack *pack, const char *glob, bool on)
{
	bool found = false;

	vec_for_each(rule, &pack->rules) {
		const char *name = rule->probe.symbol;

		/* A C++ name may hold * or [], so it is tried as it stands too. */
		if (strcmp(glob, name) == 0 || fnmatch(glob, name, 0) == 0) {
			rule->enabled = on;
			found = true;
		}
	}
	return found;
}

static void enable_for_program(struct pack *pack, const char *glob)
{
	if (!pack->enabled)
		string_vec_free(&pack->programs);
	if (!pack->enabled || pack->programs.count)
		string_vec_add(&pack->programs, glob);
	pack->enabled = true;
}

/* Returns why the switch does nothing, or NULL. */
static const char *apply_switch(struct pack_set *set, const char *text, bool on)
{
	const char *mark = text + strcspn(text, ":@");
	CLEANUP(free) char *name = xstrndup(text, mark - text);
	bool has_pack = false;
	bool has_function = false;

	if (*mark == '@' && !on)
		return "PACK@PROGRAM can only enable";
	if (*mark == '@' && (!mark[1] || strchr(mark, '/')))
		return "name the program by its base name, as in heap@redis-server";
	vec_for_each(pack, &set->packs) {
		if (fnmatch(name, (*pack)->name, FNM_CASEFOLD) != 0)
			continue;
		has_pack = true;
		if (*mark == ':')
			has_function |= switch_function(*pack, mark + 1, on);
		else if (*mark == '@')
			enable_for_program(*pack, mark + 1);
		else
			(*pack)->enabled = on;
	}
	if (!has_pack)
		return "no pack has that name; obsctl rules list shows them";
	return *mark == ':' && !has_function ? "the pack probes no such function" : NULL;
}

static void apply_switches(struct pack_set *set, const string_vec *switches, bool on,
			   bool for_programs)
{
	if (!switches)
		return;
	vec_for_each(text, switches) {
		if (((*text)[strcspn(*text, ":@")] == '@') != for_programs)
			continue;

		const char *problem = apply_switch(set, *text, on);

		if (problem)
			*vec_push(&set->errors) = xasprintf(
				"cannot %s \"%s\": %s", on ? "enable" : "disable", *text, problem);
	}
}

/* Learning a function costs a probe, which is wasted if nothing will be recorded there. */
static void drop_idle_learning(struct pack *pack)
{
	CLEANUP(free) bool *wanted = xcalloc(pack->functions.count, sizeof(*wanted));

	for (bool grew = true; grew;) {
		grew = false;
		vec_for_each(rule, &pack->rules)
			if (rule->enabled && !wanted[rule->function] &&
			    (rule->learns == NO_INDEX || wanted[rule->learns]))
				grew = wanted[rule->function] = true;
	}
	vec_for_each(rule, &pack->rules)
		if (rule->learns != NO_INDEX && !wanted[rule->learns])
			rule->enabled = false;
}

void pack_set_switch(struct pack_set *set, const string_vec *enable, const string_vec *disable)
{
	/* Whole packs come first, so that PACK@PROGRAM never narrows what PACK turned on. */
	apply_switches(set, enable, true, false);
	apply_switches(set, enable, true, true);
	apply_switches(set, disable, false, false);
	apply_switches(set, disable, false, true);
	vec_for_each(pack, &set->packs)
		drop_idle_learning(*pack);
}

void pack_set_free(struct pack_set *set)
{
	vec_for_each(pack, &set->packs)
		pack_free(*pack);
	vec_free(&set->packs);
	string_vec_free(&set->errors);
}
