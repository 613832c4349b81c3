#include "lib/resolve/debug_source.h"

#include <ctype.h>
#include <errno.h>
#include <fcntl.h>
#include <fts.h>
#include <uthash.h>

#include "lib/base/file.h"
#include "lib/base/vec.h"
#include "lib/resolve/debuginfod.h"
#include "lib/resolve/elf_image.h"

/* A stripped file has the same build id as its debug file, and both may be in one folder. */
enum worth {
	WORTH_NOTHING,
	WORTH_NAMES,
	WORTH_LINES,
};

struct entry {
	char *build_id;
	char *path; /* of the best file in the folders, or NULL */
	enum worth worth;
	struct elf_file *file;
	bool tried;
	UT_hash_handle hh;
};

struct debug_source {
	string_vec folders;
	bool scanned;
	struct entry *entries;
	struct debuginfod *servers;
	int server_error;
};

static struct entry *entry_for(struct debug_source *source, const char *build_id)
{
	struct entry *entry;

	HASH_FIND_STR(source->entries, build_id, entry);
	if (!entry) {
		entry = xnew(struct entry);
		entry->build_id = xstrdup(build_id);
		HASH_ADD_STR(source->entries, build_id, entry);
	}
	return entry;
}

static int open_path(const char *path)
{
	return plain_file_opener.open(plain_file_opener.context, path);
}

static enum worth worth_of(const struct elf_image *image)
{
	if (elf_image_has_dwarf(image))
		return WORTH_LINES;
	return elf_image_has(image, ".symtab") || elf_image_has(image, ".gnu_debugdata")
		       ? WORTH_NAMES
		       : WORTH_NOTHING;
}

static void consider(struct debug_source *source, const char *path)
{
	CLEANUP(elf_image_close) struct elf_image *image = NULL;
	int fd = open_path(path);

	if (fd < 0 || elf_image_from_fd(fd, path, &image) < 0 || !image->build_id)
		return;

	struct entry *entry = entry_for(source, image->build_id);
	enum worth worth = worth_of(image);

	if (worth > entry->worth) {
		free(entry->path);
		entry->path = xstrdup(path);
		entry->worth = worth;
	}
}

static void scan(struct debug_source *source, char *folder)
{
	FTS *tree = fts_open((char *[]){ folder, NULL }, FTS_LOGICAL | FTS_NOCHDIR, NULL);

	if (!tree)
		return;
	for (const FTSENT *node; (node = fts_read(tree));)
		if (node->fts_info == FTS_F)
			consider(source, node->fts_path);
	fts_close(tree);
}

/* The usual layout spares us reading every file of a large store. */
static void search_folders(struct debug_source *source, const struct entry *entry)
{
	vec_for_each(folder, &source->folders) {
		CLEANUP(free)
		char *path = xasprintf("%s/.build-id/%.2s/%s.debug", *folder, entry->build_id,
				       entry->build_id + 2);

		consider(source, path);
	}
	if (entry->worth == WORTH_LINES || source->scanned)
		return;
	source->scanned = true;
	vec_for_each(folder, &source->folders)
		scan(source, *folder);
}

static int open_best(struct debug_source *source, const struct entry *entry)
{
	search_folders(source, entry);
	if (entry->worth < WORTH_LINES && source->servers && !source->server_error) {
		int fd = debuginfod_fetch(source->servers, entry->build_id);

		if (fd >= 0)
			return fd;
		if (fd != -ENOENT)
			source->server_error = fd;
	}
	return entry->path ? open_path(entry->path) : -ENOENT;
}

/* A file asks for what dwz moved out of it by the usual path, which spells a build id. */
static int open_by_path(void *context, const char *path)
{
	char id[2 * BUILD_ID_MAX_BYTES + 1];
	const char *rest = strstr(path, "/.build-id/");

	if (!rest || sscanf(rest, "/.build-id/%2[0-9a-f]/%126[0-9a-f]", id, id + 2) != 2)
		return -ENOENT;
	return open_best(context, entry_for(context, id));
}

static bool is_build_id(const char *text)
{
	size_t length = strspn(text, "0123456789abcdef");

	return !text[length] && length % 2 == 0 && length >= 4 && length / 2 <= BUILD_ID_MAX_BYTES;
}

struct elf_file *debug_source_find(struct debug_source *source, const char *build_id)
{
	CLEANUP(free) char *id = xstrdup(build_id);

	for (char *at = id; *at; at++)
		*at = (char)tolower((unsigned char)*at);
	if (!is_build_id(id))
		return NULL;

	struct entry *entry = entry_for(source, id);

	if (entry->tried)
		return entry->file;
	entry->tried = true;

	CLEANUP(close) int fd = open_best(source, entry);
	CLEANUP(elf_file_close) struct elf_file *file = NULL;
	struct file_opener opener = { open_by_path, source };

	/* A server may answer with anything, and wrong names are worse than none. */
	if (fd >= 0 && elf_file_open(fd, NULL, &opener, &file) == 0 && elf_file_build_id(file) &&
	    strcmp(elf_file_build_id(file), id) == 0)
		entry->file = TAKE(file);
	return entry->file;
}

int debug_source_server_error(const struct debug_source *source)
{
	return source->server_error;
}

int debug_source_open(const string_vec *folders, const string_vec *urls,
		      struct debug_source **source, struct error *error)
{
	CLEANUP(debug_source_close) struct debug_source *opened = xnew(struct debug_source);

	vec_for_each(folder, folders) {
		CLEANUP(close) int fd = open(*folder, O_RDONLY | O_DIRECTORY | O_CLOEXEC);

		if (fd < 0)
			return error_set(error, -errno, "cannot read the folder %s: %s", *folder,
					 strerror(errno));
		string_vec_add(&opened->folders, *folder);
	}

	int err = urls->count ? debuginfod_open(urls, &opened->servers, error) : 0;

	if (!err)
		*source = TAKE(opened);
	return err;
}

void debug_source_close(struct debug_source *source)
{
	if (!source)
		return;

	struct entry *entry = source->entries;

	HASH_CLEAR(hh, source->entries);
	while (entry) {
		CLEANUP(free) struct entry *done = entry;

		entry = done->hh.next;
		elf_file_close(done->file);
		free(done->build_id);
		free(done->path);
	}
	debuginfod_close(source->servers);
	string_vec_free(&source->folders);
	free(source);
}
