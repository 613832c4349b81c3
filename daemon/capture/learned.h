/*
 * What processes have taught us about a file, kept across restarts in the folder DB.learned. It is
 * only a cache: a line that cannot be read is skipped, and each is checked against the file again
 * before it is used. A file is known by name, size and time, which are the same in every container.
 */
#pragma once

#include "daemon/capture/files.h"
#include "daemon/worker/channel.h"

struct lesson {
	uint64_t pack_digest;
	struct plan_request request;
	uint32_t uid;
};

typedef VEC(struct lesson) lesson_vec;

void learned_read(const char *folder, const struct file *file, lesson_vec *lessons);
void learned_add(const char *folder, const struct file *file, const struct lesson *lesson);

/* Removes what was written longest ago, beyond a fixed number of files. */
void learned_prune(const char *folder);
