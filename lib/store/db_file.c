#include "lib/store/db_file.h"

#include <endian.h>
#include <errno.h>
#include <fcntl.h>
#include <fnmatch.h>
#include <libgen.h>
#include <string.h>
#include <sys/file.h>
#include <time.h>

#include "lib/base/file.h"
#include "lib/store/schema.h"

#define DEFAULT_MODE 0640
#define WAL_HEADER_BYTES 32
#define LOCK_TRIES 500
#define LOCK_PAUSE_US 10000

static const char *const journal_suffixes[] = { "-wal", "-shm", "-journal" };

static char *folder_of(const char *path)
{
	CLEANUP(free) char *copy = xstrdup(path);

	return xstrdup(dirname(copy));
}

static int stat_beside(const char *path, const char *suffix, struct stat *status)
{
	CLEANUP(free) char *name = xasprintf("%s%s", path, suffix);

	return lstat(name, status) < 0 ? -errno : 0;
}

static bool exists_beside(const char *path, const char *suffix)
{
	struct stat status;

	return stat_beside(path, suffix, &status) == 0;
}

static void unlink_beside(const char *path, const char *suffix)
{
	CLEANUP(free) char *name = xasprintf("%s%s", path, suffix);

	unlink(name);
}

int db_file_make_folder(const char *path, struct error *error)
{
	for (const char *end = path; *end && (end = strchr(end + 1, '/'));) {
		CLEANUP(free) char *folder = xstrndup(path, end - path);

		if (access(folder, F_OK) < 0 && mkdir(folder, 0755) < 0 && errno != EEXIST)
			return error_set(
				error, -errno,
				"cannot make the folder %s: %s; name another file with --db",
				folder, strerror(errno));
	}
	return 0;
}

int db_file_lock_folder(const char *path)
{
	CLEANUP(free) char *folder = folder_of(path);
	int fd = open(folder, O_RDONLY | O_DIRECTORY | O_CLOEXEC);

	/* Anyone who can read the folder can hold this lock, so in the end we go on without it. */
	for (int tries = 0; fd >= 0 && tries < LOCK_TRIES; tries++) {
		if (flock(fd, LOCK_EX | LOCK_NB) == 0 || errno != EWOULDBLOCK)
			break;
		usleep(LOCK_PAUSE_US);
	}
	return fd;
}

int db_file_create(const char *path, const struct stat *like, struct error *error)
{
	/* From the start, or being killed just here would shut the readers out for good. */
	mode_t mode = like ? like->st_mode & 0666 : DEFAULT_MODE;
	CLEANUP(close) int fd = open(path, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, mode);

	if (fd < 0 && errno == EEXIST)
		return 0;
	if (fd < 0)
		return error_set(
			error, -errno,
			"cannot create the database %s: %s; name a writable file with --db", path,
			strerror(errno));
	/* A group that we cannot restore must not hand its access to ours. */
	if (like && fchown(fd, -1, like->st_gid) < 0)
		mode &= ~S_IRWXG;
	fchmod(fd, mode);
	/* These belong to a database that was removed, and that someone may still have open. */
	for (size_t i = 0; i < ARRAY_SIZE(journal_suffixes); i++)
		unlink_beside(path, journal_suffixes[i]);
	return 0;
}

static int align_journal(const char *name, const struct stat *database)
{
	struct stat journal;

	if (lstat(name, &journal) < 0 || !S_ISREG(journal.st_mode))
		return 0;
	if (journal.st_gid != database->st_gid && lchown(name, -1, database->st_gid) < 0)
		return -errno;
	if (journal.st_mode != database->st_mode &&
	    fchmodat(AT_FDCWD, name, database->st_mode & 0666, AT_SYMLINK_NOFOLLOW) < 0)
		return -errno;
	return 0;
}

int db_file_align_journals(const char *path)
{
	struct stat database;
	int err = stat(path, &database) < 0 ? -errno : 0;

	for (size_t i = 0; !err && i < ARRAY_SIZE(journal_suffixes); i++) {
		CLEANUP(free) char *name = xasprintf("%s%s", path, journal_suffixes[i]);

		err = align_journal(name, &database);
	}
	return err;
}

bool db_file_needs_immutable(const char *path)
{
	CLEANUP(free) char *folder = folder_of(path);
	CLEANUP(free) char *index = xasprintf("%s-shm", path);
	struct stat wal;

	if (eaccess(path, W_OK) == 0 && eaccess(folder, W_OK) == 0)
		return false;
	/* The sqlite3 shell removes the journal files, and a copy may have been made without them.
	 */
	if (stat_beside(path, "-wal", &wal) < 0)
		return true;
	/* A writer killed between the header and the first page leaves a log that stalls SQLite. */
	return wal.st_size == WAL_HEADER_BYTES || (!wal.st_size && eaccess(index, R_OK) < 0);
}

void db_file_mark_suspect(const char *path)
{
	CLEANUP(free) char *name = xasprintf("%s-check", path);
	int fd = open(name, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);

	if (fd >= 0)
		close(fd);
}

bool db_file_is_suspect(const char *path)
{
	return exists_beside(path, "-check");
}

void db_file_clear_suspect(const char *path)
{
	unlink_beside(path, "-check");
}

bool db_file_is_ours(const char *path)
{
	CLEANUP(close) int fd = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
	struct {
		char magic[16];
		char sizes_and_counters[52];
		uint32_t application_id;
	} header;

	if (fd < 0)
		return false;
	if (read(fd, &header, sizeof(header)) == sizeof(header) &&
	    memcmp(header.magic, "SQLite format 3", sizeof(header.magic)) == 0)
		return be32toh(header.application_id) == SCHEMA_APPLICATION_ID;
	/* With the header gone, only the name and the neighbours can tell. */
	return exists_beside(path, "-shm") || fnmatch("*.db", path, 0) == 0 ||
	       fnmatch("*.sqlite", path, 0) == 0 || fnmatch("*.sqlite3", path, 0) == 0;
}

static char *choose_aside_path(const char *path)
{
	time_t now = time(NULL);
	struct tm utc = { 0 };
	char stamp[32] = "";

	strftime(stamp, sizeof(stamp), "%Y%m%dT%H%M%SZ", gmtime_r(&now, &utc));

	char *name = xasprintf("%s.damaged-%s", path, stamp);

	for (int serial = 2; exists_beside(name, ""); serial++) {
		free(name);
		name = xasprintf("%s.damaged-%s.%d", path, stamp, serial);
	}
	return name;
}

static int rename_beside(const char *path, const char *new_path, const char *suffix)
{
	CLEANUP(free) char *from = xasprintf("%s%s", path, suffix);
	CLEANUP(free) char *to = xasprintf("%s%s", new_path, suffix);

	return rename(from, to) < 0 && errno != ENOENT ? -errno : 0;
}

int db_file_set_aside(const char *path, char **new_path, struct error *error)
{
	CLEANUP(free) char *aside = choose_aside_path(path);
	struct stat old;
	int err = stat(path, &old) < 0 ? -errno : 0;

	/* The log may hold the newest incidents, so it goes along, and first. */
	for (size_t i = 0; !err && i < ARRAY_SIZE(journal_suffixes); i++)
		err = rename_beside(path, aside, journal_suffixes[i]);
	if (!err)
		err = rename_beside(path, aside, "");
	if (err)
		return error_set(error, err,
				 "%s is damaged and cannot be set aside: %s; move it away yourself",
				 path, strerror(-err));
	db_file_clear_suspect(path);
	*new_path = TAKE(aside);
	return db_file_create(path, &old, error);
}
