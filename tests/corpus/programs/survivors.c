/* Programs that end well: correct ones under load, and one whose stale calls happen to be harmless.
 */
#include <pthread.h>
#include <setjmp.h>
#include <stdint.h>
#include <sys/wait.h>
#include <unistd.h>

#include "corpus.h"

#define THREADS 4
#define ROUNDS 150

static void on_threads(void *(*function)(void *), void *data)
{
	pthread_t threads[THREADS];

	for (int i = 0; i < THREADS; i++)
		pthread_create(&threads[i], NULL, function, data);
	for (int i = 0; i < THREADS; i++)
		pthread_join(threads[i], NULL);
}

static void last_run(struct session *session)
{
	sink = serve(session);
}

static void use_sessions(void)
{
	struct session *session = new_session();
	struct context *context = session->context;

	session->on_close = last_run;
	sink = serve(session) + session_report(session);
	retire_session(session);
	ctx_destroy(context);
}

static void use_the_rest(void)
{
	struct graph *graph = graph_new();
	struct job *job = job_new(graph);
	struct region *region = region_open();
	struct message *message = message_new();
	struct queue *queue = queue_new();
	struct completion completion;
	long key = 0;

	graph_free(graph);
	sink = graph_find(graph, &key);
	job_free(job);

	region_pin(region, 1);
	sink = region_close(region) + region_read(region, &key);
	region_pin(region, 0);
	region_close(region);

	message_try_send(message, 0);
	message_free(message);

	for (uint64_t id = 0; id < 2; id++)
		queue_post(queue, id);
	while (queue_poll(queue, &completion) == 1)
		continue;
	queue_free(queue);
}

static void *churn(void *unused)
{
	for (int i = 0; i < ROUNDS; i++) {
		use_sessions();
		use_the_rest();
	}
	return NULL;
}

PROGRAM(correct_churn)
{
	on_threads(churn, NULL);
}

static void *share_model(void *model)
{
	for (int i = 0; i < 5; i++) {
		model_ref(model);
		sink = model_run(model);
		model_unref(model);
	}
	model_unref(model);
	return NULL;
}

PROGRAM(correct_shared_counts)
{
	for (int round = 0; round < ROUNDS; round++) {
		struct model *model = model_new();

		for (int i = 1; i < THREADS; i++)
			model_ref(model);
		on_threads(share_model, model);
	}
}

PROGRAM(correct_workers)
{
	for (int round = 0; round < ROUNDS; round++)
		worker_stop(worker_start());
}

static jmp_buf escape;

static void jump_out(void)
{
	longjmp(escape, 1);
}

PROGRAM(correct_jumps_and_forks)
{
	for (volatile int round = 0; round < 5; round++) {
		struct session *session = new_session();

		if (!setjmp(escape))
			session_wait(session, jump_out);

		pid_t child = fork();

		sink = serve(session);
		retire_session(session);
		use_sessions();
		if (!child)
			_exit(0);
		waitpid(child, NULL, 0);
	}
}

APART static void log_flags(struct session *session)
{
	sink = session_flags(session);
}

APART static void audit_flags(struct session *session)
{
	sink = session_flags(session);
}

PROGRAM(stale_reads)
{
	for (int i = 0; i < 25; i++) {
		struct session *session = new_session();

		retire_session(session);
		log_flags(session);
		log_flags(session);
		if (i == 7)
			audit_flags(session);
	}
}
