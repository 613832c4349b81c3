#include "daemon/capture/sideband.h"

#include <errno.h>
#include <limits.h>
#include <linux/perf_event.h>
#include <sys/epoll.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/syscall.h>

#include "lib/base/clock.h"
#include "lib/base/file.h"
#include "lib/base/vec.h"

#define FEW_CPUS 8
#define RING_BYTES_FEW_CPUS (256 << 10)
#define RING_BYTES_MANY_CPUS (64 << 10)

struct mmap2_record {
	struct perf_event_header header;
	uint32_t pid;
	uint32_t tid;
	uint64_t start;
	uint64_t size;
	uint64_t file_offset;
	uint32_t major;
	uint32_t minor;
	uint64_t inode;
	uint64_t inode_generation;
	uint32_t protection;
	uint32_t flags;
	char path[PATH_MAX + 32]; /* then padding, and the time */
};

struct cpu_ring {
	int fd;
	struct perf_event_mmap_page *page; /* NULL until some event on this CPU is open */
};

struct sideband {
	int epoll_fd;
	size_t ring_bytes;
	VEC(struct cpu_ring) rings; /* by CPU */
	VEC(int) events;
	VEC(struct sideband_record) queue;
	size_t next;
};

struct sideband *sideband_new(int epoll_fd)
{
	struct sideband *sideband = xnew(struct sideband);
	long cpus = sysconf(_SC_NPROCESSORS_CONF);

	sideband->epoll_fd = epoll_fd;
	sideband->ring_bytes = cpus <= FEW_CPUS ? RING_BYTES_FEW_CPUS : RING_BYTES_MANY_CPUS;
	while (cpus-- > 0)
		vec_push(&sideband->rings);
	return sideband;
}

void sideband_free(struct sideband *sideband)
{
	while (sideband_peek(sideband))
		sideband_skip(sideband);
	vec_for_each(ring, &sideband->rings)
		if (ring->page)
			munmap(ring->page, getpagesize() + sideband->ring_bytes);
	vec_for_each(fd, &sideband->events)
		close(*fd);
	vec_free(&sideband->rings);
	vec_free(&sideband->events);
	vec_free(&sideband->queue);
	free(sideband);
}

static int open_event(struct sideband *sideband, struct perf_event_attr *attributes, int target,
		      int cpu, unsigned long flags)
{
	int fd = (int)syscall(SYS_perf_event_open, attributes, target, cpu, -1,
			      flags | PERF_FLAG_FD_CLOEXEC);

	if (fd < 0)
		return -errno;
	*vec_push(&sideband->events) = fd;
	return fd;
}

/* All events on one CPU share a ring. */
static int give_ring(struct sideband *sideband, struct cpu_ring *ring, int fd)
{
	struct epoll_event wanted = { .events = EPOLLIN | EPOLLET };

	if (ring->page)
		return ioctl(fd, PERF_EVENT_IOC_SET_OUTPUT, ring->fd) < 0 ? -errno : 0;

	void *page = mmap(NULL, getpagesize() + sideband->ring_bytes, PROT_READ | PROT_WRITE,
			  MAP_SHARED, fd, 0);

	if (page == MAP_FAILED)
		return -errno;
	*ring = (struct cpu_ring){ fd, page };
	return epoll_ctl(sideband->epoll_fd, EPOLL_CTL_ADD, fd, &wanted) < 0 ? -errno : 0;
}

static int watch(struct sideband *sideband, int target, unsigned long flags, struct error *error)
{
	struct perf_event_attr attributes = {
		.size = sizeof(attributes),
		.type = PERF_TYPE_SOFTWARE,
		.config = PERF_COUNT_SW_DUMMY,
		.sample_type = PERF_SAMPLE_TIME,
		.sample_id_all = 1,
		.use_clockid = 1,
		.clockid = CLOCK_MONOTONIC,
		.mmap = 1,
		.mmap2 = 1,
		.comm = 1,
		.comm_exec = 1,
		.inherit = target > 0 && !flags,
		.watermark = 1,
		.wakeup_watermark = 1,
	};

	for (size_t cpu = 0; cpu < sideband->rings.count; cpu++) {
		int fd = open_event(sideband, &attributes, target, (int)cpu, flags);

		if (fd == -ENODEV)
			continue; /* offline */

		int err = fd < 0 ? fd : give_ring(sideband, &sideband->rings.items[cpu], fd);

		if (err)
			return error_set(
				error, err,
				"cannot follow new mappings with perf_event_open (%s): run as root, and outside any seccomp filter that forbids it",
				strerror(-err));
	}
	return 0;
}

int sideband_watch_host(struct sideband *sideband, struct error *error)
{
	return watch(sideband, -1, 0, error);
}

int sideband_watch_cgroup(struct sideband *sideband, int cgroup_fd, struct error *error)
{
	return watch(sideband, cgroup_fd, PERF_FLAG_PID_CGROUP, error);
}

int sideband_watch_tree(struct sideband *sideband, uint32_t pid, int page_fault_program,
			struct error *error)
{
	struct perf_event_attr page_faults = {
		.size = sizeof(page_faults),
		.type = PERF_TYPE_SOFTWARE,
		.config = PERF_COUNT_SW_PAGE_FAULTS,
		.sample_period = 1,
		.inherit = 1,
		.exclude_kernel = 1,
	};
	int err = watch(sideband, (int)pid, 0, error);

	if (err)
		return err;

	int fd = open_event(sideband, &page_faults, (int)pid, -1, 0);

	if (fd >= 0 && ioctl(fd, PERF_EVENT_IOC_SET_BPF, page_fault_program) < 0)
		fd = -errno;
	return fd < 0 ? error_set(error, fd, "cannot follow the command's children: %s",
				  strerror(-fd))
		      : 0;
}

static void copy_out(const struct sideband *sideband, const struct cpu_ring *ring,
		     uint64_t position, void *to, size_t size)
{
	const char *data = (const char *)ring->page + getpagesize();
	size_t at = position & (sideband->ring_bytes - 1);
	size_t before_wrap = size < sideband->ring_bytes - at ? size : sideband->ring_bytes - at;

	memcpy(mempcpy(to, data + at, before_wrap), data, size - before_wrap);
}

static void enqueue(struct sideband *sideband, const struct mmap2_record *raw)
{
	bool is_exec = raw->header.type == PERF_RECORD_COMM &&
		       (raw->header.misc & PERF_RECORD_MISC_COMM_EXEC);

	if (!is_exec && raw->header.type != PERF_RECORD_MMAP2)
		return;

	struct sideband_record *record = vec_push(&sideband->queue);

	/* Both kinds begin with the pid and end with the time. */
	record->pid = raw->pid;
	record->is_exec = is_exec;
	memcpy(&record->time_ns, (const char *)raw + raw->header.size - sizeof(uint64_t),
	       sizeof(uint64_t));
	if (!is_exec)
		record->region = (struct mapped_region){
			.start = raw->start,
			.end = raw->start + raw->size,
			.file_offset = raw->file_offset,
			.inode = raw->inode,
			.path = xstrdup(raw->path),
		};
}

static bool drain(struct sideband *sideband, const struct cpu_ring *ring)
{
	uint64_t head = __atomic_load_n(&ring->page->data_head, __ATOMIC_ACQUIRE);
	uint64_t tail = ring->page->data_tail;
	struct mmap2_record raw;
	bool lost = false;

	if (tail == head)
		return false;
	/* The kernel reports a loss only with the next record, which may never come. */
	if (head - tail > sideband->ring_bytes - sizeof(raw))
		lost = true;
	for (; tail < head; tail += raw.header.size) {
		copy_out(sideband, ring, tail, &raw.header, sizeof(raw.header));
		if (raw.header.type == PERF_RECORD_LOST || raw.header.size > sizeof(raw)) {
			lost = true;
			continue;
		}
		copy_out(sideband, ring, tail, &raw, raw.header.size);
		enqueue(sideband, &raw);
	}
	__atomic_store_n(&ring->page->data_tail, tail, __ATOMIC_RELEASE);
	return lost;
}

static int by_time(const void *left, const void *right)
{
	const struct sideband_record *a = left;
	const struct sideband_record *b = right;

	return (a->time_ns > b->time_ns) - (a->time_ns < b->time_ns);
}

bool sideband_pull(struct sideband *sideband)
{
	bool lost = false;

	if (sideband->next) {
		sideband->queue.count -= sideband->next;
		memmove(sideband->queue.items, sideband->queue.items + sideband->next,
			sideband->queue.count * sizeof(*sideband->queue.items));
		sideband->next = 0;
	}
	vec_for_each(ring, &sideband->rings)
		if (ring->page)
			lost |= drain(sideband, ring);
	vec_sort(&sideband->queue, by_time);
	return lost;
}

const struct sideband_record *sideband_peek(const struct sideband *sideband)
{
	return sideband->next < sideband->queue.count ? &sideband->queue.items[sideband->next]
						      : NULL;
}

void sideband_skip(struct sideband *sideband)
{
	free(sideband->queue.items[sideband->next++].region.path);
}
