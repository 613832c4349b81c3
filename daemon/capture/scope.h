/* Which processes the operator asked for. The kernel filters by cgroup; the rest is decided here.
 */
#pragma once

#include "daemon/capture/kernel.h"
#include "lib/config/config.h"
#include "lib/model/snapshot.h"

/* Zeroed is the whole host. */
struct scope {
	fd_vec cgroup_fds;
	string_vec cgroup_paths; /* as /proc/PID/cgroup spells them */
	string_vec units;
	string_vec executables;
};

/* The cgroups are fixed from then on. */
int scope_open(struct scope *scope, const string_vec *cgroup_folders, struct error *error);
void scope_set_filters(struct scope *scope, const struct config *config);

bool scope_has_cgroup(const struct scope *scope, const char *path);
bool scope_selects(const struct scope *scope, const struct identity *identity);

void scope_free(struct scope *scope);
