#include "daemon/capture/errands.h"

#include <fcntl.h>
#include <sys/resource.h>
#include <unistd.h>

#include "lib/base/clock.h"
#include "lib/base/jobs.h"
#include "lib/base/vec.h"

#define MAX_OVERDUE 64
/* Divided among the overdue, so that all 64 together cost the main thread under 5 s. */
#define PATIENCE_NS NS_PER_S

struct errands {
	struct jobs *jobs;
	VEC(uint32_t) overdue; /* pids */
	void (*resumed)(void *context, uint32_t pid);
	void *context;
	int wake_fd;
};

struct errand {
	struct job job;
	struct errands *errands;
	const struct errand_kind *kind;
	void *data;
	uint32_t pid;
	int niceness;
};

struct errands *errands_new(int wake_fd, void (*resumed)(void *context, uint32_t pid),
			    void *context)
{
	struct errands *errands = xnew(struct errands);

	errands->wake_fd = fcntl(wake_fd, F_DUPFD_CLOEXEC, 0);
	errands->jobs = jobs_new(MAX_OVERDUE, errands->wake_fd);
	errands->resumed = resumed;
	errands->context = context;
	return errands;
}

static size_t find_overdue(const struct errands *errands, uint32_t pid)
{
	size_t i = 0;

	while (i < errands->overdue.count && errands->overdue.items[i] != pid)
		i++;
	return i;
}

static void free_errand(struct errand *errand)
{
	free(errand->data);
	free(errand);
}

static void run(struct job *job)
{
	struct errand *errand = (struct errand *)job;

	/* The thread that waits has rings to drain, so this one needs its priority. */
	setpriority(PRIO_PROCESS, 0, errand->niceness);
	errand->kind->run(errand->data);
}

static void ended_late(struct job *job)
{
	struct errand *errand = (struct errand *)job;
	struct errands *errands = errand->errands;

	vec_remove(&errands->overdue, find_overdue(errands, errand->pid));
	errand->kind->release(errand->data);
	errands->resumed(errands->context, errand->pid);
	free_errand(errand);
}

bool errands_run(struct errands *errands, uint32_t pid, const struct errand_kind *kind, void *data)
{
	size_t overdue = errands->overdue.count;

	if (overdue == MAX_OVERDUE || find_overdue(errands, pid) < overdue) {
		kind->release(data);
		return false;
	}

	struct errand *errand = xnew(struct errand);

	*errand = (struct errand){
		.job = { .run = run, .done = ended_late },
		.errands = errands,
		.kind = kind,
		.data = xmemdup(data, kind->size),
		.pid = pid,
		.niceness = getpriority(PRIO_PROCESS, 0),
	};
	jobs_submit(errands->jobs, &errand->job);
	if (!jobs_await(errands->jobs, &errand->job,
			monotonic_ns() + PATIENCE_NS / (1 + overdue))) {
		*vec_push(&errands->overdue) = pid;
		return false;
	}
	memcpy(data, errand->data, kind->size);
	free_errand(errand);
	return true;
}

void errands_collect(struct errands *errands)
{
	jobs_collect(errands->jobs);
}

void errands_free(struct errands *errands)
{
	if (errands->overdue.count)
		return;
	jobs_finish(errands->jobs);
	close(errands->wake_fd);
	vec_free(&errands->overdue);
	free(errands);
}
