/* Lifetime bugs on one thread. */
#include <stdint.h>
#include <string.h>

#include "corpus.h"

static struct session *dead_session(void)
{
	struct session *session = new_session();

	for (int i = 0; i < 100; i++)
		sink = serve(session);
	retire_session(session);
	return session;
}

PROGRAM(run_after_free)
{
	sink = serve(dead_session());
}

PROGRAM(run_after_expiry)
{
	struct session *session = new_session();

	expire_session(session);
	sink = serve(session);
}

PROGRAM(call_through_cleared_table)
{
	sink = session_step(dead_session());
}

PROGRAM(load_through_poison)
{
	sink = session_peek(dead_session());
}

PROGRAM(read_unmapped_scratch)
{
	sink = session_scratch(dead_session());
}

PROGRAM(library_aborts_on_dead_handle)
{
	session_check(dead_session());
	NO_TAIL_CALL();
}

APART static void count_runs(const struct session *session)
{
	sink = session->stats->runs;
	sink = session->id;
}

PROGRAM(read_field_outside_any_call)
{
	count_runs(dead_session());
	NO_TAIL_CALL();
}

struct client {
	long id;
	struct session *session;
};

/* The load that faults has overwritten the only register that held the session. */
APART static long client_runs(const struct client *client)
{
	return client->session->stats->runs;
}

PROGRAM(read_through_owner)
{
	struct client *client = calloc(1, 1000);

	client->session = dead_session();
	sink = client_runs(client);
}

PROGRAM(interior_pointer)
{
	sink = options_level(&dead_session()->options);
}

APART static void release_output(struct tensor *tensor)
{
	tensor_free(tensor);
	NO_TAIL_CALL();
}

PROGRAM(fault_inside_the_object)
{
	struct tensor *tensor = tensor_new();
	volatile float *data = tensor_data(tensor);

	release_output(tensor);
	data[50000] = 1;
}

PROGRAM(one_of_many_destroyed)
{
	struct session *sessions[200];

	for (int i = 0; i < 200; i++)
		sessions[i] = new_session();
	for (int i = 0; i < 200; i++)
		(i == 17 ? retire_session : expire_session)(sessions[i]);
	sink = serve(sessions[17]);
}

PROGRAM(latest_generation_is_blamed)
{
	for (int i = 0; i < 10; i++)
		expire_session(new_session());
	sink = serve(dead_session());
}

APART static void evict(struct session *session)
{
	session_free(session);
}

PROGRAM(destroy_by_tail_call)
{
	struct session *session = new_session();

	evict(session);
	sink = serve(session);
}

PROGRAM(free_twice)
{
	expire_session(dead_session());
	NO_TAIL_CALL();
}

PROGRAM(free_twice_in_a_loop)
{
	struct session *session = new_session();

	for (sink = 0; sink < 2; sink++)
		retire_session(session);
}

APART static void shut_down(struct context *context)
{
	ctx_destroy(context);
	NO_TAIL_CALL();
}

PROGRAM(destroy_twice_through_wrapper)
{
	struct context *context = ctx_new();

	shut_down(context);
	ctx_destroy(context);
	NO_TAIL_CALL();
}

PROGRAM(child_outlives_parent)
{
	struct session *session = new_session();

	shut_down(session->context);
	sink = session_report(session);
}

APART static void drop_model(struct model *model)
{
	model_unref(model);
	NO_TAIL_CALL();
}

PROGRAM(one_unref_too_many)
{
	struct model *model = model_new();

	for (int i = 0; i < 50; i++) {
		model_ref(model);
		sink = model_run(model);
		model_unref(model);
	}
	drop_model(model);
	sink = model_run(model);
}

APART static void finish_job(struct job *job)
{
	job_free(job);
	NO_TAIL_CALL();
}

PROGRAM(use_after_deferred_destroy)
{
	struct graph *graph = graph_new();
	struct job *job = job_new(graph);
	long key = 1;

	graph_free(graph);
	sink = graph_find(graph, &key);
	finish_job(job);
	sink = graph_find(graph, &key);
}

APART static void close_for_good(struct region *region)
{
	sink = region_close(region);
}

PROGRAM(use_after_second_close_succeeds)
{
	struct region *region = region_open();
	long offset = 0;

	region_pin(region, 1);
	sink = region_close(region);
	region_pin(region, 0);
	close_for_good(region);
	sink = region_read(region, &offset);
}

APART static struct message *reply(void)
{
	struct message *message = message_new();

	message_append(message, 'a');
	message_send(message);
	return message;
}

PROGRAM(append_after_send)
{
	message_append(reply(), 'b');
	NO_TAIL_CALL();
}

PROGRAM(free_after_send)
{
	message_free(reply());
	NO_TAIL_CALL();
}

struct request {
	long kind;
	struct stats *reply; /* only set on success */
};

APART static void submit(struct queue *queue, struct request *request)
{
	queue_post(queue, (uintptr_t)request);
	NO_TAIL_CALL();
}

APART static void progress(struct queue *queue)
{
	struct completion completion;

	while (queue_poll(queue, &completion) == 1) {
		struct request *request = (struct request *)completion.id;

		request->reply->runs++;
		request->kind = 0;
	}
}

PROGRAM(error_completion_taken_for_success)
{
	struct queue *queue = queue_new();

	submit(queue, calloc(1, sizeof(struct request)));
	queue_fail(queue);
	progress(queue);
	NO_TAIL_CALL();
}

PROGRAM(last_unref_twice)
{
	struct model *model = model_new();

	drop_model(model);
	((volatile long *)model)[3] = 1; /* as a new owner of the memory might */
	model_unref(model);
	NO_TAIL_CALL();
}

APART static void copy_scratch(const struct session *session, char *copy, size_t size)
{
	memcpy(copy, session->scratch, size);
	sink = copy[0] != 0;
}

PROGRAM(crash_inside_memcpy)
{
	char copy[256];

	copy_scratch(dead_session(), copy, sizeof(copy));
}

PROGRAM(other_objects_made_meanwhile)
{
	struct session *session = dead_session();

	for (int i = 0; i < 20; i++)
		sink = (long)message_new();
	sink = serve(session);
}

PROGRAM(long_after_the_destroy)
{
	struct session *session = dead_session();

	for (int i = 0; i < 1000; i++)
		message_free(message_new());
	sink = serve(session);
}
