/* Attaching the probe program to offsets of one file, for one process. Both calls may block. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* BPF_TRACE_UPROBE_MULTI, which older headers lack. */
#define UPROBE_MULTI_ATTACH_TYPE 48

/* Whether the kernel has uprobe_multi links, with a pid filter that covers all threads. */
bool uprobe_multi_works(void);

struct uprobe_request {
	int program_fd;
	bool multi; /* otherwise `count` must be 1 */
	int file_fd;
	uint32_t pid;
	size_t count;
	const uint64_t *offsets;
	const uint64_t *cookies;
};

/* Returns a link. Closing it detaches the probes, and takes some 100 ms. */
int uprobe_attach(const struct uprobe_request *request);
