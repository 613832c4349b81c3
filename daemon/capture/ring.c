#include "daemon/capture/ring.h"

#include <errno.h>
#include <linux/bpf.h>
#include <sys/mman.h>
#include <unistd.h>

/* A writer takes about a microsecond, unless it has been preempted. */
#define SPINS_FOR_WRITER 4096
/* Each release takes a cache line from every writer, so they are batched. */
#define RELEASE_BYTES (64 << 10)

/* The kernel maps the data twice in a row, so that no record wraps. */
static size_t readable_bytes(size_t size)
{
	return getpagesize() + 2 * size;
}

int ring_map(struct ring *ring, int fd, size_t size)
{
	size_t page = getpagesize();
	void *consumer = mmap(NULL, page, PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);

	if (consumer == MAP_FAILED)
		return -errno;

	uint8_t *producer =
		mmap(NULL, readable_bytes(size), PROT_READ, MAP_SHARED, fd, (off_t)page);

	if (producer == MAP_FAILED) {
		int err = -errno;

		munmap(consumer, page);
		return err;
	}
	*ring = (struct ring){
		.fd = fd,
		.size = size,
		.consumer = consumer,
		.producer = (const void *)producer,
		.data = producer + page,
	};
	return 0;
}

void ring_unmap(struct ring *ring)
{
	if (!ring->consumer)
		return;
	munmap(ring->consumer, getpagesize());
	munmap((void *)ring->producer, readable_bytes(ring->size));
	ring->consumer = NULL;
}

void ring_begin(struct ring *ring)
{
	ring->end = __atomic_load_n(ring->producer, __ATOMIC_ACQUIRE);
	ring->blocked = false;
}

const void *ring_peek(struct ring *ring, size_t *size)
{
	for (int spins = 0; ring->position < ring->end && !ring->blocked;) {
		const uint8_t *record = ring->data + (ring->position & (ring->size - 1));
		uint32_t length = __atomic_load_n((const uint32_t *)record, __ATOMIC_ACQUIRE);

		if (length & BPF_RINGBUF_BUSY_BIT) {
			ring->blocked = ++spins == SPINS_FOR_WRITER;
		} else if (length & BPF_RINGBUF_DISCARD_BIT) {
			ring_skip(ring, length & ~BPF_RINGBUF_DISCARD_BIT);
		} else {
			*size = length;
			return record + BPF_RINGBUF_HDR_SZ;
		}
	}
	return NULL;
}

void ring_skip(struct ring *ring, size_t size)
{
	uint64_t before = ring->position;

	ring->position += (size + BPF_RINGBUF_HDR_SZ + 7) & ~(size_t)7;
	if (before / RELEASE_BYTES != ring->position / RELEASE_BYTES)
		ring_release(ring);
}

void ring_release(struct ring *ring)
{
	__atomic_store_n(ring->consumer, ring->position, __ATOMIC_RELEASE);
}
