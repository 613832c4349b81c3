/*
 * The code in one address space, now and before. The kernel reports no unmapping, so a library
 * counts as present until another takes its place.
 */
#pragma once

#include "daemon/capture/files.h"
#include "lib/model/snapshot.h"

#define LAYOUT_MAX_MAPPINGS 4096
#define LAYOUT_MAX_REPLACED 256

struct mapping {
	struct mapped_region region;
	uint64_t mapped_ns; /* 0: before it was watched */
	uint64_t replaced_ns;
	struct file *file; /* NULL until it is opened, or if it cannot be */
	bool tried;
};

/* Zeroed is empty. */
struct layout {
	VEC(struct mapping) live;     /* by address */
	VEC(struct mapping) replaced; /* oldest first */
	bool incomplete;
};

/* Copies the region, unless it is anonymous or already there. Returns whether anything changed. */
bool layout_add(struct layout *layout, const struct mapped_region *region, uint64_t time_ns);

/*
 * The first adds what /proc/PID/maps shows and the layout lacks. Both return false if the process
 * or a file's server is stuck, and may then be called again.
 */
bool layout_scan(struct layout *layout, struct errands *errands, uint32_t pid);
bool layout_open_files(struct layout *layout, struct files *files, uint32_t pid, struct root *root);

const struct mapping *layout_find(const struct layout *layout, uint64_t address);

static inline uint64_t mapping_offset_of(const struct mapping *mapping, uint64_t address)
{
	return address - mapping->region.start + mapping->region.file_offset;
}

void layout_copy(struct layout *to, const struct layout *from);
void layout_clear(struct layout *layout);
