#include "daemon/capture/scope.h"

#include <errno.h>
#include <fcntl.h>
#include <linux/magic.h>
#include <sys/vfs.h>

#include "lib/base/file.h"
#include "lib/base/text.h"
#include "lib/base/vec.h"

static bool is_cgroup(const char *folder)
{
	struct statfs system;

	return statfs(folder, &system) == 0 && system.f_type == CGROUP2_SUPER_MAGIC;
}

/* The part of a real path below the mount point; empty for the root cgroup. */
static char *path_in_hierarchy(const char *folder)
{
	CLEANUP(free) char *above = xstrdup(folder);
	size_t mount_length = strlen(folder);

	for (char *slash; (slash = strrchr(above, '/'));) {
		*slash = '\0';
		if (!is_cgroup(above))
			break;
		mount_length = slash - above;
	}
	return xstrdup(folder + mount_length);
}

static bool is_within(const char *path, const char *ancestor)
{
	size_t length = strlen(ancestor);

	return strncmp(path, ancestor, length) == 0 && (!path[length] || path[length] == '/');
}

/* One inside another would have each of its mappings reported twice. */
static void drop_nested(struct scope *scope)
{
	for (size_t i = scope->cgroup_paths.count; i-- > 0;) {
		bool nested = false;

		for (size_t j = 0; j < scope->cgroup_paths.count; j++)
			nested |= i != j && is_within(scope->cgroup_paths.items[i],
						      scope->cgroup_paths.items[j]);
		if (!nested)
			continue;
		close(scope->cgroup_fds.items[i]);
		free(scope->cgroup_paths.items[i]);
		vec_remove(&scope->cgroup_fds, i);
		vec_remove(&scope->cgroup_paths, i);
	}
}

int scope_open(struct scope *scope, const string_vec *cgroup_folders, struct error *error)
{
	if (cgroup_folders->count > WIRE_MAX_CGROUPS)
		return error_set(error, -E2BIG,
				 "at most %d cgroups can be watched: name their parent instead",
				 WIRE_MAX_CGROUPS);
	vec_for_each(folder, cgroup_folders) {
		CLEANUP(free) char *real = realpath(*folder, NULL);
		CLEANUP(close) int fd = real ? open(real, O_RDONLY | O_DIRECTORY | O_CLOEXEC) : -1;

		if (fd < 0)
			return error_set(error, -errno, "cannot open the cgroup %s: %s", *folder,
					 strerror(errno));
		if (!is_cgroup(real))
			return error_set(
				error, -ENOTDIR,
				"%s is not a cgroup v2 folder: name one below the mount that 'findmnt -t cgroup2' shows",
				*folder);
		*vec_push(&scope->cgroup_fds) = TAKE_FD(fd);
		*vec_push(&scope->cgroup_paths) = path_in_hierarchy(real);
	}
	drop_nested(scope);
	return 0;
}

void scope_set_filters(struct scope *scope, const struct config *config)
{
	string_vec_free(&scope->units);
	string_vec_free(&scope->executables);
	vec_for_each(glob, &config->units) {
		string_vec_add(&scope->units, *glob);
		*vec_push(&scope->units) = xasprintf("%s.service", *glob);
	}
	vec_for_each(glob, &config->executables)
		string_vec_add(&scope->executables, *glob);
}

bool scope_has_cgroup(const struct scope *scope, const char *path)
{
	vec_for_each(ancestor, &scope->cgroup_paths)
		if (path && is_within(path, *ancestor))
			return true;
	return !scope->cgroup_paths.count;
}

bool scope_selects(const struct scope *scope, const struct identity *identity)
{
	if (!scope->units.count && !scope->executables.count)
		return true;
	if (identity->unit && text_matches_any(&scope->units, identity->unit))
		return true;
	return identity->exe &&
	       (text_matches_any(&scope->executables, identity->exe) ||
		text_matches_any(&scope->executables, text_base_name(identity->exe)));
}

void scope_free(struct scope *scope)
{
	vec_for_each(fd, &scope->cgroup_fds)
		close(*fd);
	vec_free(&scope->cgroup_fds);
	string_vec_free(&scope->cgroup_paths);
	string_vec_free(&scope->units);
	string_vec_free(&scope->executables);
}
