#include "lib/store/spool.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <sys/param.h>

#include "lib/base/file.h"
#include "lib/base/vec.h"
#include "lib/store/db_file.h"

#define MAX_ID_LENGTH 64
#define MAX_SNAPSHOT_BYTES (256 << 20)
#define DRAFT_MAX_AGE_US INT64_C(600000000) /* another observer may be writing a younger one */

enum state {
	PENDING,
	STORED,
	DAMAGED,
	DRAFT,
	STATE_COUNT
};

static const char *const suffixes[STATE_COUNT] = { ".pending", ".snapshot", ".damaged", ".tmp" };

struct spooled {
	char *id; /* the name, less its suffix */
	enum state state;
	int64_t time_us;
	uint64_t bytes;
	bool gone;
};

typedef VEC(struct spooled) spooled_vec;

int spool_open(const char *db_path, bool create, struct error *error)
{
	CLEANUP(free) char *path = xasprintf("%s.snapshots", db_path);
	int err = create ? db_file_make_folder(path, error) : 0;

	if (err)
		return err;
	if (create && mkdir(path, 0700) < 0 && errno != EEXIST)
		return error_set(
			error, -errno,
			"cannot make the folder %s: %s; name a writable database with --db", path,
			strerror(errno));

	CLEANUP(close) int fd = open(path, O_RDONLY | O_DIRECTORY | O_CLOEXEC | O_NOFOLLOW);
	struct stat status;

	if (fd < 0 || fstat(fd, &status) < 0)
		return error_set(error, -errno, "cannot open the snapshots in %s: %s%s", path,
				 strerror(errno),
				 errno == EACCES ? "; they hold raw memory, so use sudo" : "");
	/* In a shared folder such as /tmp, someone else may have made it first. */
	if (create &&
	    (status.st_uid != geteuid() || ((status.st_mode & 077) && fchmod(fd, 0700) < 0)))
		return error_set(
			error, -EPERM,
			"%s belongs to another user, who could read raw memory there: move it away, or name another database with --db",
			path);
	return TAKE_FD(fd);
}

static bool is_id(const char *id)
{
	size_t length = strlen(id);

	return length && length <= MAX_ID_LENGTH && !strpbrk(id, "/.");
}

static char *name_of(const char *id, enum state state)
{
	return xasprintf("%s%s", id, suffixes[state]);
}

int spool_save(int spool_fd, const char *id, const void *bytes, size_t size)
{
	CLEANUP(free) char *name = name_of(id, PENDING);

	return is_id(id) ? file_replace(spool_fd, name, 0600, bytes, size) : -EINVAL;
}

int spool_load(int spool_fd, const char *id, char **bytes, size_t *size)
{
	int err = is_id(id) ? -ENOENT : -EINVAL;

	for (enum state state = PENDING; err == -ENOENT && state <= STORED; state++) {
		CLEANUP(free) char *name = name_of(id, state);

		err = file_read(spool_fd, name, MAX_SNAPSHOT_BYTES, bytes, size);
	}
	return err;
}

/* Needs no sync: a rename that a power cut undoes only has the incident stored again. */
static int settle(int spool_fd, const char *id, enum state state)
{
	CLEANUP(free) char *from = name_of(id, PENDING);
	CLEANUP(free) char *to = name_of(id, state);

	if (!is_id(id))
		return -EINVAL;
	if (renameat(spool_fd, from, spool_fd, to) == 0)
		return 0;
	/* Another observer may have done it. */
	return errno == ENOENT && faccessat(spool_fd, to, F_OK, 0) == 0 ? 0 : -errno;
}

void spool_claim(int spool_fd, uint32_t mark)
{
	struct flock lock = { .l_type = F_RDLCK, .l_start = mark, .l_len = 1 };

	fcntl(spool_fd, F_OFD_SETLK, &lock);
}

bool spool_is_claimed(int spool_fd, const char *id)
{
	size_t length = strlen(id);
	uint32_t mark = strtoul(id + (length > 8 ? length - 8 : 0), NULL, 16);
	struct flock lock = { .l_type = F_WRLCK, .l_start = mark, .l_len = 1 };

	return fcntl(spool_fd, F_OFD_GETLK, &lock) == 0 && lock.l_type != F_UNLCK;
}

int spool_mark_stored(int spool_fd, const char *id)
{
	return settle(spool_fd, id, STORED);
}

int spool_set_aside(int spool_fd, const char *id)
{
	return settle(spool_fd, id, DAMAGED);
}

static int compare_ages(const void *left, const void *right)
{
	const struct spooled *a = left;
	const struct spooled *b = right;

	if (a->time_us != b->time_us)
		return a->time_us < b->time_us ? -1 : 1;
	return strcmp(a->id, b->id);
}

static void add_file(int spool_fd, const char *name, enum state last_state, spooled_vec *files)
{
	const char *suffix = strrchr(name, '.');
	enum state state = PENDING;
	struct stat status;

	while (suffix && state <= last_state && strcmp(suffix, suffixes[state]) != 0)
		state++;
	if (!suffix || state > last_state ||
	    fstatat(spool_fd, name, &status, AT_SYMLINK_NOFOLLOW) < 0 || !S_ISREG(status.st_mode))
		return;
	*vec_push(files) = (struct spooled){
		.id = xstrndup(name, suffix - name),
		.state = state,
		.time_us = status.st_mtim.tv_sec * INT64_C(1000000) + status.st_mtim.tv_nsec / 1000,
		.bytes = MAX(status.st_size, status.st_blocks * 512),
	};
}

/* The files in states up to `last_state`, oldest first. */
static int list_files(int spool_fd, enum state last_state, spooled_vec *files)
{
	CLEANUP(close) int fd = openat(spool_fd, ".", O_RDONLY | O_DIRECTORY | O_CLOEXEC);
	CLEANUP(closedir) DIR *folder = fd < 0 ? NULL : fdopendir(fd);

	if (!folder)
		return -errno;
	(void)TAKE_FD(fd);
	for (const struct dirent *entry; (entry = readdir(folder));)
		add_file(spool_fd, entry->d_name, last_state, files);
	vec_sort(files, compare_ages);
	return 0;
}

static void free_files(spooled_vec *files)
{
	vec_for_each(file, files)
		free(file->id);
	vec_free(files);
}

int spool_list_pending(int spool_fd, string_vec *ids)
{
	spooled_vec files = { 0 };
	int err = list_files(spool_fd, PENDING, &files);

	vec_for_each(file, &files)
		if (is_id(file->id))
			string_vec_add(ids, file->id);
	free_files(&files);
	return err;
}

struct sweep {
	int spool_fd;
	uint64_t bytes; /* of what may be removed and has not been */
	uint64_t removed;
	int err;
};

static void remove_file(struct sweep *sweep, struct spooled *file)
{
	CLEANUP(free) char *name = name_of(file->id, file->state);

	if (unlinkat(sweep->spool_fd, name, 0) == 0)
		sweep->removed += file->state != DRAFT;
	else if (errno != ENOENT)
		sweep->err = -errno;
	file->gone = true;
}

static bool is_settled(const struct spooled *file)
{
	return !file->gone && (file->state == STORED || file->state == DAMAGED);
}

static void sweep_by_size(struct sweep *sweep, spooled_vec *files, uint64_t max_bytes,
			  bool (*spare)(void *context, const char *id), void *context)
{
	vec_for_each(file, files) {
		if (sweep->bytes <= max_bytes)
			break;
		if (is_settled(file) && !(spare && spare(context, file->id))) {
			remove_file(sweep, file);
			sweep->bytes -= file->bytes;
		}
	}
}

int spool_prune_sparing(int spool_fd, const struct retention *retention, int64_t now_us,
			bool (*spare)(void *context, const char *id), void *context,
			uint64_t *removed)
{
	int64_t max_age_us = (int64_t)(retention->snapshot_max_age_ns / 1000);
	spooled_vec files = { 0 };
	struct sweep sweep = { .spool_fd = spool_fd, .err = list_files(spool_fd, DRAFT, &files) };

	vec_for_each(file, &files) {
		int64_t age_us = now_us - file->time_us;

		if ((file->state == DRAFT && age_us > DRAFT_MAX_AGE_US) ||
		    (is_settled(file) && age_us > max_age_us))
			remove_file(&sweep, file);
		if (is_settled(file))
			sweep.bytes += file->bytes;
	}
	sweep_by_size(&sweep, &files, retention->snapshot_max_bytes, spare, context);
	sweep_by_size(&sweep, &files, retention->snapshot_max_bytes, NULL, NULL);
	free_files(&files);
	if (!sweep.err && removed)
		*removed = sweep.removed;
	return sweep.err;
}

int spool_prune(int spool_fd, const struct retention *retention, int64_t now_us, uint64_t *removed)
{
	return spool_prune_sparing(spool_fd, retention, now_us, NULL, NULL, removed);
}
