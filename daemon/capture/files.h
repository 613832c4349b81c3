/*
 * The files and root folders of watched processes. Each is held open for as long as some process,
 * probe or unwritten report refers to it, so it may be deleted, replaced, or in a container that is
 * gone. What was worked out about a file outlives that, for the next process to map it.
 */
#pragma once

#include "daemon/capture/errands.h"
#include "daemon/capture/sideband.h"
#include "lib/base/hash.h"
#include "lib/model/vec.h"

struct file_key {
	uint64_t device;
	uint64_t inode;
	uint64_t size;
	uint64_t mtime_ns;
	uint64_t name_hash; /* packs go by name, and hard links have several */
};

struct file {
	struct file_key key;
	struct files *files;
	int fd; /* -1 while nothing refers to it */
	unsigned int references;
	char *path; /* as first seen */
	uint64_t ctime_ns;
	uint64_t shunned_until_ns; /* a worker died on it, and none is asked again before then */
	uint64_t shunned_for_ns;
	uint32_t edition; /* of the rulebook that `plans` is complete for */
	VEC(struct file_plan *) plans;
	struct cached_rule *rules;
	struct file *prev; /* among the unreferenced */
	struct file *next;
	UT_hash_handle hh;
};

struct root_key {
	uint64_t mount;
	uint64_t inode;
};

struct root {
	struct root_key key;
	struct files *files;
	int fd; /* O_PATH */
	unsigned int references;
	UT_hash_handle hh;
};

/* Starts zeroed but for its last three members. `forget` releases a file's plans and rules. */
struct files {
	struct file *files;
	struct file *unreferenced;
	size_t unreferenced_count;
	struct root *roots;
	struct errands *errands;
	void (*forget)(void *context, struct file *file);
	void *context;
};

/*
 * The file behind a mapping, through /proc or else by its path. -ENOENT if neither leads to it, and
 * -ETIMEDOUT if the process or the file's server is stuck.
 */
int files_open(struct files *files, uint32_t pid, struct root *root,
	       const struct mapped_region *region, struct file **opened);

/* A worker died or overran on it. That may not be the file's fault, so the ban starts short. */
void file_shun(struct file *file);
bool file_is_shunned(const struct file *file);

/* NULL if the process has gone. */
struct root *files_open_root(struct files *files, uint32_t pid);

/* All four accept NULL. */
struct file *file_ref(struct file *file);
void file_unref(struct file *file);
struct root *root_ref(struct root *root);
void root_unref(struct root *root);

static inline int root_fd(const struct root *root)
{
	return root ? root->fd : -1;
}

/* Nothing may refer to any of them. */
void files_free(struct files *files);
