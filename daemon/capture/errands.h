/*
 * Reads that the main thread needs at once, and that may never return: /proc waits for a process's
 * memory lock, and opening a file waits for its server. Each runs on another thread, and is waited
 * for only so long. A process with an overdue errand gets no other until that one ends.
 */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

struct errands;

struct errand_kind {
	size_t size;		     /* of its data */
	void (*run)(void *data);     /* on another thread, so it touches nothing shared */
	void (*release)(void *data); /* on the owner's */
};

/* `resumed` is called, in errands_collect(), when a process's overdue errand has ended. */
struct errands *errands_new(int wake_fd, void (*resumed)(void *context, uint32_t pid),
			    void *context);

/*
 * Runs it on `data`, which must own all that it points to. If that takes too long or cannot be
 * tried, returns false: the data is then released, now or later, and must not be touched.
 */
bool errands_run(struct errands *errands, uint32_t pid, const struct errand_kind *kind, void *data);

void errands_collect(struct errands *errands);

/* With an errand overdue this frees nothing, since its thread may never end. */
void errands_free(struct errands *errands);
