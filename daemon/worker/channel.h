/* Messages between the daemon and a sandboxed worker: a header, a body and at most one descriptor.
 */
#pragma once

#include <stddef.h>
#include <stdint.h>

#include "lib/base/alloc.h"

#define MESSAGE_MAX_BYTES (256 << 20)

enum message_kind {
	/* Requests. */
	MESSAGE_PLAN, /* struct plan_request, the file's path and the pack's text; the file */
	MESSAGE_UNWIND_RULE, /* struct rule_request; the file */
	MESSAGE_REPORT,	     /* an encoded snapshot */
	/* What a worker may ask while it serves one. */
	MESSAGE_OPEN_MODULE,	 /* value: its index in the snapshot */
	MESSAGE_OPEN_DEBUG_FILE, /* a path */
	/* The answer to any of them. value: 0 or a negative errno. */
	MESSAGE_REPLY,
};

struct message {
	uint32_t kind;
	int32_t value;
	size_t size;
	char *body; /* one that was received ends with an extra NUL */
	int fd;	    /* -1: none */
};

enum plan_kind {
	PLAN_PACK,
	PLAN_LEARNED,
	PLAN_LANDING,
};

struct plan_request {
	uint32_t kind;
	uint32_t function;
	uint64_t offset; /* PLAN_PACK: of an executable mapping */
};

/* The placements follow, and then the sites. */
struct plan_reply {
	uint32_t placement_count;
	uint32_t site_count;
	/* Added to (start - file offset) of that mapping, gives the pack's abort message. 0: none.
	 */
	uint64_t abort_message;
};

struct rule_request {
	uint64_t offset;
};

/* Deadlines are CLOCK_MONOTONIC; 0 is none. Sending borrows the body and the descriptor. */
int channel_send(int socket, const struct message *message, uint64_t deadline_ns);
int channel_receive(int socket, uint64_t deadline_ns, struct message *message);

/* Releases a received message. */
void message_clear(struct message *message);

static inline void message_clear_cleanup(struct message *message)
{
	message_clear(message);
}

#define NO_MESSAGE ((struct message){ .fd = -1 })
