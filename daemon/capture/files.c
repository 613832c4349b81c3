#include "daemon/capture/files.h"

#include <fcntl.h>
#include <inttypes.h>
#include <sys/param.h>
#include <sys/stat.h>
#include <utlist.h>
#include <zlib.h>

#include "daemon/capture/identity.h"
#include "lib/base/clock.h"
#include "lib/base/file.h"
#include "lib/base/text.h"
#include "lib/base/vec.h"

#define UNREFERENCED_KEPT 1024
#define FIRST_SHUN_NS NS_PER_S
#define LONGEST_SHUN_NS (3600 * NS_PER_S)

static void destroy(struct file *file)
{
	struct files *files = file->files;

	files->forget(files->context, file);
	DL_DELETE(files->unreferenced, file);
	HASH_DEL(files->files, file);
	files->unreferenced_count--;
	free(file->path);
	free(file);
}

struct file *file_ref(struct file *file)
{
	if (file)
		file->references++;
	return file;
}

void file_unref(struct file *file)
{
	if (!file || --file->references)
		return;

	struct files *files = file->files;

	close(TAKE_FD(file->fd));
	DL_APPEND(files->unreferenced, file);
	if (++files->unreferenced_count > UNREFERENCED_KEPT)
		destroy(files->unreferenced);
}

void file_shun(struct file *file)
{
	file->shunned_for_ns = MIN(MAX(4 * file->shunned_for_ns, FIRST_SHUN_NS), LONGEST_SHUN_NS);
	file->shunned_until_ns = monotonic_ns() + file->shunned_for_ns;
}

bool file_is_shunned(const struct file *file)
{
	return file->shunned_until_ns && monotonic_ns() < file->shunned_until_ns;
}

static uint64_t ctime_of(int fd)
{
	struct statx status;

	if (statx(fd, "", AT_EMPTY_PATH | AT_STATX_DONT_SYNC, STATX_CTIME, &status) < 0)
		return 0;
	return status.stx_ctime.tv_sec * NS_PER_S + status.stx_ctime.tv_nsec;
}

/* Overlay file systems put bits of their own in the upper half of an inode number. */
static bool identify(int fd, const struct mapped_region *region, struct file_key *key)
{
	const char *name = text_base_name(region->path);
	struct statx status;

	if (fd < 0 ||
	    statx(fd, "", AT_EMPTY_PATH | AT_STATX_DONT_SYNC, STATX_BASIC_STATS, &status) < 0 ||
	    !S_ISREG(status.stx_mode) || (uint32_t)status.stx_ino != (uint32_t)region->inode)
		return false;
	*key = (struct file_key){
		.device = (uint64_t)status.stx_dev_major << 32 | status.stx_dev_minor,
		.inode = status.stx_ino,
		.size = status.stx_size,
		.mtime_ns = status.stx_mtime.tv_sec * NS_PER_S + status.stx_mtime.tv_nsec,
		.name_hash = crc32_z(0, (const Bytef *)name, strlen(name)),
	};
	return true;
}

static int open_mapped(uint32_t tid, const struct mapped_region *region)
{
	char path[96];

	snprintf(path, sizeof(path), "/proc/%u/map_files/%" PRIx64 "-%" PRIx64, tid, region->start,
		 region->end);
	return open(path, O_PATH | O_CLOEXEC);
}

static int locate(uint32_t pid, const struct root *root, const struct mapped_region *region,
		  struct file_key *key)
{
	CLEANUP(close) int mapped = open_mapped(pid, region);

	if (mapped < 0)
		mapped = open_mapped(identity_live_thread(pid), region);
	if (identify(mapped, region, key))
		return TAKE_FD(mapped);

	CLEANUP(close) int named = root ? file_open_in_root(root->fd, region->path) : -1;

	return identify(named, region, key) ? TAKE_FD(named) : -1;
}

struct file *files_open(struct files *files, uint32_t pid, const struct root *root,
			const struct mapped_region *region)
{
	struct file_key key;
	struct file *file;
	CLEANUP(close) int located = locate(pid, root, region, &key);

	if (located < 0)
		return NULL;
	HASH_FIND(hh, files->files, &key, sizeof(key), file);
	if (file && file->references)
		return file_ref(file);

	int fd = file_reopen(located);

	if (fd < 0)
		return NULL;

	/*
	 * A reproducible build can match all of its predecessor's key, and the old plan would put
	 * probes inside its instructions. The change time is not in the key because a new link
	 * alters it too, and a file in use would then be probed twice.
	 */
	uint64_t ctime_ns = ctime_of(fd);

	if (file && file->ctime_ns != ctime_ns)
		destroy(TAKE(file));
	if (file) {
		DL_DELETE(files->unreferenced, file);
		files->unreferenced_count--;
	} else {
		file = xnew(struct file);
		file->key = key;
		file->ctime_ns = ctime_ns;
		file->files = files;
		file->path = xstrdup(region->path);
		HASH_ADD(hh, files->files, key, sizeof(key), file);
	}
	file->fd = fd;
	return file_ref(file);
}

struct root *files_open_root(struct files *files, uint32_t pid)
{
	struct statx status;
	struct root *root;
	char path[32];

	snprintf(path, sizeof(path), "/proc/%u/root", pid);

	CLEANUP(close) int fd = open(path, O_PATH | O_DIRECTORY | O_CLOEXEC);

	if (fd < 0 || statx(fd, "", AT_EMPTY_PATH | AT_STATX_DONT_SYNC, STATX_INO | STATX_MNT_ID,
			    &status) < 0)
		return NULL;

	struct root_key key;

	memset(&key, 0, sizeof(key)); /* it is hashed as bytes */
	key.mount = status.stx_mnt_id;
	key.inode = status.stx_ino;
	HASH_FIND(hh, files->roots, &key, sizeof(key), root);
	if (!root) {
		root = xnew(struct root);
		*root = (struct root){ .key = key, .files = files, .fd = TAKE_FD(fd) };
		HASH_ADD(hh, files->roots, key, sizeof(key), root);
	}
	return root_ref(root);
}

struct root *root_ref(struct root *root)
{
	if (root)
		root->references++;
	return root;
}

void root_unref(struct root *root)
{
	if (!root || --root->references)
		return;
	HASH_DEL(root->files->roots, root);
	close(root->fd);
	free(root);
}

void files_free(struct files *files)
{
	while (files->unreferenced)
		destroy(files->unreferenced);
}
