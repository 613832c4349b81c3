#include "daemon/capture/files.h"

#include <errno.h>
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

/* Two errands' data: most files are open already, and need only the first. */
struct search {
	uint32_t pid;
	struct root *root;
	struct mapped_region region;
	struct file_key key;
	int located; /* O_PATH */
	int fd;
	uint64_t ctime_ns;
};

static void locate(void *data)
{
	struct search *search = data;
	const struct mapped_region *region = &search->region;
	CLEANUP(close) int mapped = open_mapped(search->pid, region);

	if (mapped < 0)
		mapped = open_mapped(identity_live_thread(search->pid), region);
	if (identify(mapped, region, &search->key)) {
		search->located = TAKE_FD(mapped);
		return;
	}

	CLEANUP(close)
	int named = search->root ? file_open_in_root(search->root->fd, region->path) : -1;

	if (identify(named, region, &search->key))
		search->located = TAKE_FD(named);
}

static void reopen(void *data)
{
	struct search *search = data;

	search->fd = file_reopen(search->located);
	search->ctime_ns = ctime_of(search->fd);
}

static void end_search(void *data)
{
	struct search *search = data;

	close_cleanup(&search->located);
	close_cleanup(&search->fd);
	root_unref(search->root);
	free(search->region.path);
}

static const struct errand_kind locating = { sizeof(struct search), locate, end_search };
static const struct errand_kind reopening = { sizeof(struct search), reopen, end_search };

static struct file *find(struct files *files, const struct file_key *key)
{
	struct file *file;

	HASH_FIND(hh, files->files, key, sizeof(*key), file);
	return file;
}

static struct file *adopt(struct files *files, struct search *search)
{
	struct file *file = find(files, &search->key);

	/*
	 * A reproducible build can match all of its predecessor's key, and the old plan would put
	 * probes inside its instructions. The change time is not in the key because a new link
	 * alters it too, and a file in use would then be probed twice.
	 */
	if (file && file->ctime_ns != search->ctime_ns)
		destroy(TAKE(file));
	if (file) {
		DL_DELETE(files->unreferenced, file);
		files->unreferenced_count--;
	} else {
		file = xnew(struct file);
		file->key = search->key;
		file->ctime_ns = search->ctime_ns;
		file->files = files;
		file->path = TAKE(search->region.path);
		HASH_ADD(hh, files->files, key, sizeof(file->key), file);
	}
	file->fd = TAKE_FD(search->fd);
	return file;
}

int files_open(struct files *files, uint32_t pid, struct root *root,
	       const struct mapped_region *region, struct file **opened)
{
	struct search search = { pid, root_ref(root), *region, .located = -1, .fd = -1 };

	search.region.path = xstrdup(region->path);
	if (!errands_run(files->errands, pid, &locating, &search))
		return -ETIMEDOUT;

	struct file *file = search.located >= 0 ? find(files, &search.key) : NULL;

	if (search.located >= 0 && (!file || !file->references)) {
		if (!errands_run(files->errands, pid, &reopening, &search))
			return -ETIMEDOUT;
		file = search.fd >= 0 ? adopt(files, &search) : NULL;
	}
	end_search(&search);
	if (!file)
		return -ENOENT;
	*opened = file_ref(file);
	return 0;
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
