#include "daemon/capture/layout.h"

#include <errno.h>

#include "daemon/capture/identity.h"
#include "lib/base/file.h"
#include "lib/base/vec.h"

#define DELETED " (deleted)"

static void release(struct mapping *mapping)
{
	file_unref(mapping->file);
	free(mapping->region.path);
}

/* The index of the first mapping that ends after `address`. */
static size_t first_after(const struct layout *layout, uint64_t address)
{
	size_t low = 0;
	size_t high = layout->live.count;

	while (low < high) {
		size_t middle = low + (high - low) / 2;

		if (layout->live.items[middle].region.end <= address)
			low = middle + 1;
		else
			high = middle;
	}
	return low;
}

const struct mapping *layout_find(const struct layout *layout, uint64_t address)
{
	size_t at = first_after(layout, address);

	return at < layout->live.count && layout->live.items[at].region.start <= address
		       ? &layout->live.items[at]
		       : NULL;
}

/* mprotect() reports a part of a mapping as if it were new. */
static bool is_known(const struct layout *layout, const struct mapped_region *region, bool if_whole)
{
	const struct mapping *known = layout_find(layout, region->start);

	return known && known->region.inode == region->inode && region->end <= known->region.end &&
	       mapping_offset_of(known, region->start) == region->file_offset &&
	       (if_whole || region->start != known->region.start ||
		region->end != known->region.end);
}

static void replace(struct layout *layout, size_t index, uint64_t time_ns)
{
	if (layout->replaced.count == LAYOUT_MAX_REPLACED) {
		release(&layout->replaced.items[0]);
		vec_remove(&layout->replaced, 0);
	}

	struct mapping *old = vec_push(&layout->replaced);

	*old = layout->live.items[index];
	old->replaced_ns = time_ns;
	vec_remove(&layout->live, index);
}

static char *path_when_mapped(const char *path)
{
	size_t length = strlen(path);

	if (length > strlen(DELETED) && strcmp(path + length - strlen(DELETED), DELETED) == 0)
		length -= strlen(DELETED);
	return xstrndup(path, length);
}

static bool replace_overlapped(struct layout *layout, const struct mapped_region *region,
			       uint64_t time_ns)
{
	size_t at = first_after(layout, region->start);
	size_t before = layout->live.count;

	while (at < layout->live.count && layout->live.items[at].region.start < region->end)
		replace(layout, at, time_ns);
	return layout->live.count != before;
}

/* Anonymous code within a mapping may be that same code, moved to huge pages. */
static bool note_anonymous(struct layout *layout, const struct mapped_region *region,
			   uint64_t time_ns)
{
	const struct mapping *known = layout_find(layout, region->start);

	return !(known && region->end <= known->region.end) &&
	       replace_overlapped(layout, region, time_ns);
}

/*
 * The kernel reports the loader's first segment with the size of the whole file, then unmaps the
 * gaps. On arm64 that segment is the code, and the vDSO lands in the gap after it.
 */
static void make_room_for_vdso(struct layout *layout, uint64_t start)
{
	size_t at = first_after(layout, start);

	if (at < layout->live.count && layout->live.items[at].region.start < start)
		layout->live.items[at].region.end = start;
}

bool layout_add(struct layout *layout, const struct mapped_region *region, uint64_t time_ns)
{
	if (!region->inode && strcmp(region->path, "[vdso]") != 0)
		return note_anonymous(layout, region, time_ns);
	if (is_known(layout, region, false))
		return false;
	if (!region->inode)
		make_room_for_vdso(layout, region->start);
	replace_overlapped(layout, region, time_ns);

	size_t at = first_after(layout, region->start);

	if (layout->live.count == LAYOUT_MAX_MAPPINGS) {
		layout->incomplete = true;
		return true;
	}
	vec_push(&layout->live);

	struct mapping *mapping = &layout->live.items[at];

	memmove(mapping + 1, mapping, (layout->live.count - 1 - at) * sizeof(*mapping));
	*mapping = (struct mapping){ .region = *region, .mapped_ns = time_ns };
	mapping->region.path = path_when_mapped(region->path);
	return true;
}

static bool parse_executable_region(char *line, struct mapped_region *region)
{
	char *at = line;

	line[strcspn(line, "\n")] = '\0';
	region->start = strtoull(at, &at, 16);
	region->end = *at ? strtoull(at + 1, &at, 16) : 0;
	if (strlen(at) < sizeof(" r-xp ") || at[3] != 'x')
		return false;
	region->file_offset = strtoull(at + 5, &at, 16);

	at += strspn(at, " ");
	at += strcspn(at, " "); /* the device */
	region->inode = strtoull(at, &at, 10);
	region->path = at + strspn(at, " ");
	return true;
}

struct scan {
	uint32_t pid;
	VEC(struct mapped_region) regions;
};

static void read_maps(void *data)
{
	struct scan *scan = data;
	CLEANUP(free) char *path = xasprintf("/proc/%u/maps", identity_live_thread(scan->pid));
	CLEANUP(fclose) FILE *maps = fopen(path, "re");
	CLEANUP(free) char *line = NULL;
	struct mapped_region region;
	size_t capacity = 0;

	while (maps && getline(&line, &capacity, maps) > 0) {
		if (!parse_executable_region(line, &region))
			continue;
		region.path = xstrdup(region.path);
		*vec_push(&scan->regions) = region;
	}
}

static void end_scan(void *data)
{
	struct scan *scan = data;

	vec_for_each(region, &scan->regions)
		free(region->path);
	vec_free(&scan->regions);
}

bool layout_scan(struct layout *layout, struct errands *errands, uint32_t pid)
{
	static const struct errand_kind scanning = { sizeof(struct scan), read_maps, end_scan };
	struct scan scan = { .pid = pid };

	if (!errands_run(errands, pid, &scanning, &scan))
		return false;
	vec_for_each(region, &scan.regions)
		if (!is_known(layout, region, true))
			layout_add(layout, region, 0);
	end_scan(&scan);
	return true;
}

bool layout_open_files(struct layout *layout, struct files *files, uint32_t pid, struct root *root)
{
	vec_for_each(mapping, &layout->live) {
		if (!mapping->tried && mapping->region.inode &&
		    files_open(files, pid, root, &mapping->region, &mapping->file) == -ETIMEDOUT)
			return false;
		mapping->tried = true;
	}
	return true;
}

static struct mapping copy_of(const struct mapping *mapping)
{
	struct mapping copy = *mapping;

	copy.region.path = xstrdup(mapping->region.path);
	file_ref(copy.file);
	return copy;
}

void layout_copy(struct layout *to, const struct layout *from)
{
	vec_for_each(mapping, &from->live)
		*vec_push(&to->live) = copy_of(mapping);
	vec_for_each(mapping, &from->replaced)
		*vec_push(&to->replaced) = copy_of(mapping);
	to->incomplete = from->incomplete;
}

void layout_clear(struct layout *layout)
{
	vec_for_each(mapping, &layout->live)
		release(mapping);
	vec_for_each(mapping, &layout->replaced)
		release(mapping);
	vec_free(&layout->live);
	vec_free(&layout->replaced);
	layout->incomplete = false;
}
