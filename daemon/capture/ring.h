/*
 * The reading end of a BPF ring buffer. libbpf's reader cannot look at a record without consuming
 * it, which merging several rings by time needs.
 */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

struct ring {
	int fd; /* borrowed */
	size_t size;
	uint64_t *consumer;
	const uint64_t *producer;
	const uint8_t *data;
	uint64_t position;
	uint64_t end;
	bool blocked; /* the next record is still being written */
};

int ring_map(struct ring *ring, int fd, size_t size);
void ring_unmap(struct ring *ring);

/* Until the next call, reading ends at what has been reserved by now. */
void ring_begin(struct ring *ring);

/* The next record, or NULL at the end or if `blocked`. It lasts until ring_skip(). */
const void *ring_peek(struct ring *ring, size_t *size);
void ring_skip(struct ring *ring, size_t size);

/* Gives the space that has been read back to the kernel. */
void ring_release(struct ring *ring);
