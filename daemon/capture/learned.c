#include "daemon/capture/learned.h"

#include <dirent.h>
#include <fcntl.h>
#include <inttypes.h>
#include <sys/stat.h>

#include "lib/base/file.h"
#include "lib/base/vec.h"

#define FORMAT "v1"
#define MAX_FILE_BYTES (256 << 10)
#define MAX_FILES 4096

static char *path_for(const char *folder, const struct file *file)
{
	return xasprintf("%s/%08" PRIx64 "-%" PRIx64 "-%" PRIx64 "." FORMAT, folder,
			 file->key.name_hash, file->key.size, file->key.mtime_ns);
}

/* Five hexadecimal numbers: the pack's digest, the user, the kind, the function and the offset. */
static bool parse_line(char *line, struct lesson *lesson)
{
	uint64_t numbers[5];

	for (size_t i = 0; i < ARRAY_SIZE(numbers); i++) {
		char *start = line;

		numbers[i] = strtoull(start, &line, 16);
		if (line == start)
			return false;
	}
	*lesson = (struct lesson){ numbers[0], { numbers[2], numbers[3], numbers[4] }, numbers[1] };
	return !*line && (numbers[2] == PLAN_LEARNED || numbers[2] == PLAN_LANDING);
}

void learned_read(const char *folder, const struct file *file, lesson_vec *lessons)
{
	CLEANUP(free) char *path = path_for(folder, file);
	CLEANUP(free) char *text = NULL;
	struct lesson lesson;

	if (file_read(AT_FDCWD, path, MAX_FILE_BYTES, &text, NULL))
		return;
	/* A last line with no newline was cut short. */
	for (char *rest = text, *line; (line = strsep(&rest, "\n")) && rest;)
		if (parse_line(line, &lesson))
			*vec_push(lessons) = lesson;
}

void learned_add(const char *folder, const struct file *file, const struct lesson *lesson)
{
	CLEANUP(free) char *path = path_for(folder, file);

	mkdir(folder, 0700);

	CLEANUP(close)
	int fd = open(path, O_WRONLY | O_CREAT | O_APPEND | O_NOFOLLOW | O_CLOEXEC, 0600);

	/* Lines for packs that have since been edited pile up, so a full file starts again. */
	if (fd < 0 || (lseek(fd, 0, SEEK_END) > MAX_FILE_BYTES / 2 && ftruncate(fd, 0) < 0))
		return;
	dprintf(fd, "%" PRIx64 " %x %x %x %" PRIx64 "\n", lesson->pack_digest, lesson->uid,
		lesson->request.kind, lesson->request.function, lesson->request.offset);
}

struct aged_name {
	time_t written;
	char *name;
};

static int newest_first(const void *left, const void *right)
{
	const struct aged_name *a = left;
	const struct aged_name *b = right;

	return (a->written < b->written) - (a->written > b->written);
}

void learned_prune(const char *folder)
{
	VEC(struct aged_name) names = { 0 };
	CLEANUP(closedir) DIR *listing = opendir(folder);
	struct stat status;

	if (!listing)
		return;
	for (struct dirent *entry; (entry = readdir(listing));)
		if (!fstatat(dirfd(listing), entry->d_name, &status, AT_SYMLINK_NOFOLLOW) &&
		    S_ISREG(status.st_mode))
			*vec_push(&names) =
				(struct aged_name){ status.st_mtime, xstrdup(entry->d_name) };
	vec_sort(&names, newest_first);
	for (size_t i = 0; i < names.count; i++) {
		if (i >= MAX_FILES)
			unlinkat(dirfd(listing), names.items[i].name, 0);
		free(names.items[i].name);
	}
	vec_free(&names);
}
