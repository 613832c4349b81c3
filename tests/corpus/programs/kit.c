#include "kit.h"

#include <pthread.h>
#include <sched.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <sys/mman.h>

#define SCRATCH_BYTES 65536
#define TENSOR_BYTES (1 << 20)
#define QUEUE_DEPTH 16

/* A store that the compiler keeps although free() follows. */
#define LEAVE(place, value) (*(__typeof__(place) volatile *)&(place) = (value))

static struct stats *stats_new(void)
{
	return calloc(1, 200);
}

static void stats_drop(struct stats **stats)
{
	free(*stats);
	LEAVE(*stats, NULL);
}

static void *map(size_t size)
{
	return mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
}

struct context {
	long header[2];
	struct stats *stats;
	long padding[13];
};

struct context *ctx_new(void)
{
	struct context *context = malloc(sizeof(*context));

	context->stats = stats_new();
	return context;
}

long ctx_load(struct context *context)
{
	return context->stats->runs;
}

void ctx_term(struct context *context)
{
	LEAVE(context->padding[0], ctx_load(context));
	stats_drop(&context->stats);
	free(context);
}

void ctx_destroy(struct context *context)
{
	ctx_term(context);
}

static long step(struct session *session)
{
	return session->id;
}

static const struct session_ops live_ops = { step };
static const struct session_ops dead_ops;

int session_open(struct context *context, struct session **session)
{
	struct session *fresh = malloc(sizeof(*fresh));

	if (!fresh)
		return -1;
	*fresh = (struct session){ .context = context, .stats = stats_new(), .ops = &live_ops };
	fresh->poisoned = &fresh->stats->runs;
	fresh->scratch = map(SCRATCH_BYTES);
	fresh->options.stats = fresh->stats;
	fresh->id = session_flags(fresh) + 1;
	*session = fresh;
	return 0;
}

long session_run(struct session *session)
{
	return ++session->stats->runs;
}

long session_step(struct session *session)
{
	return session->ops->step(session) + 1;
}

long session_peek(struct session *session)
{
	return *session->poisoned;
}

long session_scratch(struct session *session)
{
	return session->scratch[100];
}

long session_report(struct session *session)
{
	return session->context->stats->runs;
}

long session_flags(struct session *session)
{
	return session->flags;
}

long session_read(struct session *session, const long *input)
{
	return session->stats->runs + *input;
}

long session_wait(struct session *session, void (*wait)(void))
{
	wait();
	return ++session->stats->runs;
}

void session_check(struct session *session)
{
	if (!session->stats)
		abort();
}

void session_free(struct session *session)
{
	if (session->on_close)
		session->on_close(session);
	LEAVE(session->stats->runs, 0);
	stats_drop(&session->stats);
	munmap(session->scratch, SCRATCH_BYTES);
	LEAVE(session->ops, &dead_ops);
	LEAVE(session->poisoned, (long *)0xdddddddddddddddd);
	LEAVE(session->options.stats, NULL);
	free(session);
}

long options_level(const struct options *options)
{
	return options->stats->runs + options->level;
}

struct tensor *tensor_new(void)
{
	return map(TENSOR_BYTES);
}

float *tensor_data(struct tensor *tensor)
{
	return (float *)tensor + 16;
}

void tensor_free(struct tensor *tensor)
{
	munmap(tensor, TENSOR_BYTES);
}

struct model {
	long header[2];
	struct stats *stats;
	atomic_long refs;
	long padding[4];
};

struct model *model_new(void)
{
	struct model *model = malloc(sizeof(*model));

	model->stats = stats_new();
	model->refs = 1;
	return model;
}

void model_ref(struct model *model)
{
	model->refs++;
}

void model_unref(struct model *model)
{
	if (--model->refs)
		return;
	LEAVE(model->padding[0], model_run(model));
	stats_drop(&model->stats);
	free(model);
}

long model_run(struct model *model)
{
	return model->stats->runs;
}

struct message {
	long header[2];
	struct stats *body;
	long padding[3];
};

struct message *message_new(void)
{
	struct message *message = malloc(sizeof(*message));

	message->body = stats_new();
	return message;
}

void message_append(struct message *message, char byte)
{
	message->body->runs += byte;
}

static void deliver(struct message *message)
{
	message_append(message, '\n');
	stats_drop(&message->body);
}

void message_send(struct message *message)
{
	deliver(message);
}

int message_try_send(struct message *message, int room)
{
	if (!room)
		return -1;
	deliver(message);
	return 0;
}

void message_free(struct message *message)
{
	LEAVE(message->body->runs, 0);
	stats_drop(&message->body);
	free(message);
}

struct graph {
	long header[2];
	struct stats *stats;
	long jobs;
	long doomed;
	long padding[15];
};

struct job {
	long header[2];
	struct graph *graph;
	long padding;
};

struct graph *graph_new(void)
{
	struct graph *graph = malloc(sizeof(*graph));

	*graph = (struct graph){ .stats = stats_new() };
	return graph;
}

long graph_find(struct graph *graph, const long *key)
{
	return graph->stats->runs + *key;
}

static void collect_graph(struct graph *graph)
{
	if (graph->jobs || !graph->doomed)
		return;
	stats_drop(&graph->stats);
	free(graph);
}

void graph_free(struct graph *graph)
{
	graph->doomed = 1;
	collect_graph(graph);
}

struct job *job_new(struct graph *graph)
{
	struct job *job = malloc(sizeof(*job));

	job->graph = graph;
	graph->jobs++;
	return job;
}

void job_free(struct job *job)
{
	job->graph->jobs--;
	collect_graph(job->graph);
	free(job);
}

struct region {
	long header[2];
	struct stats *stats;
	long pinned;
	long padding[6];
};

struct region *region_open(void)
{
	struct region *region = malloc(sizeof(*region));

	*region = (struct region){ .stats = stats_new() };
	return region;
}

void region_pin(struct region *region, int pinned)
{
	region->pinned = pinned;
}

long region_read(struct region *region, const long *offset)
{
	return region->stats->runs + *offset;
}

int region_close(struct region *region)
{
	if (region->pinned)
		return -1;
	stats_drop(&region->stats);
	free(region);
	return 0;
}

struct queue {
	uint64_t ids[QUEUE_DEPTH];
	uint64_t posted;
	uint64_t polled;
	uint64_t status;
};

struct queue *queue_new(void)
{
	return calloc(1, sizeof(struct queue));
}

void queue_post(struct queue *queue, uint64_t id)
{
	queue->ids[queue->posted++ % QUEUE_DEPTH] = id;
}

void queue_fail(struct queue *queue)
{
	queue->status = 5;
}

int queue_poll(struct queue *queue, struct completion *completion)
{
	if (queue->polled == queue->posted)
		return 0;
	*completion =
		(struct completion){ queue->ids[queue->polled++ % QUEUE_DEPTH], queue->status };
	return 1;
}

void queue_free(struct queue *queue)
{
	free(queue);
}

struct worker {
	pthread_t thread;
	atomic_long ticks;
	atomic_long stopping;
	long padding[29];
};

void worker_tick(struct worker *worker)
{
	worker->ticks++;
}

static void *work(void *data)
{
	struct worker *worker = data;

	worker_tick(worker);
	while (!worker->stopping)
		sched_yield();
	worker_tick(worker);
	return NULL;
}

struct worker *worker_start(void)
{
	struct worker *worker = malloc(sizeof(*worker));

	worker->ticks = 0;
	worker->stopping = 0;
	pthread_create(&worker->thread, NULL, work, worker);
	while (!worker->ticks)
		sched_yield();
	return worker;
}

void worker_stop(struct worker *worker)
{
	worker->stopping = 1;
	pthread_join(worker->thread, NULL);
	free(worker);
}
