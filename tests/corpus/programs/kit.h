/*
 * A stand-in for the libraries that obsd watches, with each kind of lifetime they have. Like them
 * it checks no handle. Its destroys clear or poison what they free, so that misuse crashes under
 * every allocator.
 */
#pragma once

#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

struct stats {
	long runs;
};

struct context;
struct context *ctx_new(void);
long ctx_load(struct context *context);
void ctx_term(struct context *context);
void ctx_destroy(struct context *context); /* jumps to ctx_term() */

struct session;

struct session_ops {
	long (*step)(struct session *session);
};

struct options {
	long level;
	struct stats *stats;
};

/* Programs may read these fields directly. Allocators write over the first two words. */
struct session {
	long id;
	long flags;
	struct context *context;
	struct stats *stats;	       /* NULL once freed */
	const struct session_ops *ops; /* a table of NULLs once freed */
	long *poisoned;		       /* 0xdd bytes once freed */
	char *scratch;		       /* unmapped once freed */
	struct options options;	       /* its stats are NULL once freed */
	void (*on_close)(struct session *session);
	long padding[2];
};

int session_open(struct context *context, struct session **session);
long session_run(struct session *session);
long session_step(struct session *session);
long session_peek(struct session *session);
long session_scratch(struct session *session);
long session_report(struct session *session); /* reads the context */
long session_flags(struct session *session);  /* harmless once freed */
long session_read(struct session *session, const long *input);
long session_wait(struct session *session, void (*wait)(void));
void session_check(struct session *session); /* aborts once freed */
void session_free(struct session *session);
long options_level(const struct options *options); /* not probed */

/* So large that freeing it unmaps it. */
struct tensor;
struct tensor *tensor_new(void);
float *tensor_data(struct tensor *tensor);
void tensor_free(struct tensor *tensor);

/* Counted. The last unref frees it. */
struct model;
struct model *model_new(void);
void model_ref(struct model *model);
void model_unref(struct model *model);
long model_run(struct model *model);

/* Sending takes the message's body, and leaves the rest for the library to free. */
struct message;
struct message *message_new(void);
void message_append(struct message *message, char byte);
void message_send(struct message *message);
int message_try_send(struct message *message, int room);
void message_free(struct message *message);

/* Freed only when its last job is. */
struct graph;
struct job;
struct graph *graph_new(void);
long graph_find(struct graph *graph, const long *key);
void graph_free(struct graph *graph);
struct job *job_new(struct graph *graph);
void job_free(struct job *job);

/* Closing fails while it is pinned. */
struct region;
struct region *region_open(void);
void region_pin(struct region *region, int pinned);
long region_read(struct region *region, const long *offset);
int region_close(struct region *region);

struct completion {
	uint64_t id;
	uint64_t status;
};

struct queue;
struct queue *queue_new(void);
void queue_post(struct queue *queue, uint64_t id);
void queue_fail(struct queue *queue); /* what is posted completes with an error */
int queue_poll(struct queue *queue, struct completion *completion);
void queue_free(struct queue *queue);

/* Its thread calls worker_tick() from before worker_start() returns until worker_stop() does. */
struct worker;
struct worker *worker_start(void);
void worker_tick(struct worker *worker);
void worker_stop(struct worker *worker);

#ifdef __cplusplus
}
#endif
