#include "lib/base/jobs.h"

#include <pthread.h>
#include <signal.h>
#include <sys/eventfd.h>
#include <utlist.h>

#include "lib/base/alloc.h"
#include "lib/base/clock.h"

#define LINGER_S 2
#define STACK_BYTES (512 << 10)

struct jobs {
	pthread_mutex_t lock;
	pthread_cond_t work;	 /* a job is waiting, or the pool is closing */
	pthread_cond_t progress; /* a job or a thread has ended */
	struct job *waiting;
	struct job *finished;
	size_t unfinished;
	size_t outstanding;
	unsigned int threads;
	unsigned int max_threads;
	bool closing;
	int wake_fd;
};

struct jobs *jobs_new(unsigned int max_threads, int wake_fd)
{
	struct jobs *jobs = xnew(struct jobs);

	pthread_mutex_init(&jobs->lock, NULL);
	pthread_cond_init(&jobs->work, NULL);
	pthread_cond_init(&jobs->progress, NULL);
	jobs->max_threads = max_threads;
	jobs->wake_fd = wake_fd;
	return jobs;
}

/* Called, and returns, with the lock held. */
static void run_first(struct jobs *jobs)
{
	struct job *job = jobs->waiting;

	DL_DELETE(jobs->waiting, job);
	pthread_mutex_unlock(&jobs->lock);
	job->run(job);
	pthread_mutex_lock(&jobs->lock);
	DL_APPEND(jobs->finished, job);
	jobs->unfinished--;
	eventfd_write(jobs->wake_fd, 1);
	pthread_cond_signal(&jobs->progress);
}

static bool await_work(struct jobs *jobs)
{
	struct timespec until = { .tv_sec = (time_t)(monotonic_ns() / NS_PER_S) + LINGER_S };

	while (!jobs->waiting && !jobs->closing)
		if (pthread_cond_clockwait(&jobs->work, &jobs->lock, CLOCK_MONOTONIC, &until))
			break;
	return jobs->waiting != NULL;
}

static void *serve(void *argument)
{
	struct jobs *jobs = argument;

	pthread_mutex_lock(&jobs->lock);
	while (await_work(jobs))
		run_first(jobs);
	jobs->threads--;
	pthread_cond_signal(&jobs->progress);
	pthread_mutex_unlock(&jobs->lock);
	return NULL;
}

static bool start_thread(struct jobs *jobs)
{
	pthread_attr_t attributes;
	pthread_t thread;
	sigset_t all;

	sigfillset(&all);
	pthread_attr_init(&attributes);
	pthread_attr_setdetachstate(&attributes, PTHREAD_CREATE_DETACHED);
	pthread_attr_setstacksize(&attributes, STACK_BYTES);
	pthread_attr_setsigmask_np(&attributes, &all);

	int err = pthread_create(&thread, &attributes, serve, jobs);

	pthread_attr_destroy(&attributes);
	return !err;
}

void jobs_submit(struct jobs *jobs, struct job *job)
{
	pthread_mutex_lock(&jobs->lock);
	DL_APPEND(jobs->waiting, job);
	jobs->unfinished++;
	jobs->outstanding++;
	if (jobs->threads < jobs->unfinished && jobs->threads < jobs->max_threads)
		jobs->threads += start_thread(jobs);
	if (jobs->threads)
		pthread_cond_signal(&jobs->work);
	else
		run_first(jobs); /* the host is out of threads: late is better than never */
	pthread_mutex_unlock(&jobs->lock);
}

void jobs_collect(struct jobs *jobs)
{
	struct job *job;
	struct job *next;

	if (!jobs->outstanding)
		return;
	pthread_mutex_lock(&jobs->lock);

	struct job *finished = TAKE(jobs->finished);

	pthread_mutex_unlock(&jobs->lock);
	DL_FOREACH_SAFE(finished, job, next) {
		jobs->outstanding--;
		job->done(job);
	}
}

static bool has_finished(const struct jobs *jobs, const struct job *job)
{
	const struct job *each = jobs->finished;

	while (each && each != job)
		each = each->next;
	return each != NULL;
}

bool jobs_await(struct jobs *jobs, struct job *job, uint64_t deadline_ns)
{
	struct timespec until = to_timespec(deadline_ns);

	pthread_mutex_lock(&jobs->lock);
	while (!has_finished(jobs, job) &&
	       !pthread_cond_clockwait(&jobs->progress, &jobs->lock, CLOCK_MONOTONIC, &until))
		;

	bool finished = has_finished(jobs, job);

	if (finished) {
		DL_DELETE(jobs->finished, job);
		jobs->outstanding--;
	}
	pthread_mutex_unlock(&jobs->lock);
	return finished;
}

size_t jobs_outstanding(const struct jobs *jobs)
{
	return jobs->outstanding;
}

void jobs_finish(struct jobs *jobs)
{
	while (jobs->outstanding) {
		pthread_mutex_lock(&jobs->lock);
		while (!jobs->finished)
			pthread_cond_wait(&jobs->progress, &jobs->lock);
		pthread_mutex_unlock(&jobs->lock);
		jobs_collect(jobs);
	}
	pthread_mutex_lock(&jobs->lock);
	jobs->closing = true;
	pthread_cond_broadcast(&jobs->work);
	while (jobs->threads)
		pthread_cond_wait(&jobs->progress, &jobs->lock);
	pthread_mutex_unlock(&jobs->lock);
	free(jobs);
}
