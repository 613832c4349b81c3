/* Crashes that are no lifetime bug. Most leave a destroyed object lying where it could be blamed.
 */
#include <assert.h>
#include <fcntl.h>
#include <setjmp.h>
#include <signal.h>
#include <stdint.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "corpus.h"

static jmp_buf escape;

static struct session *decoy(void)
{
	struct session *session = new_session();

	retire_session(session);
	return session;
}

/* Its arguments stay in their registers. */
APART static long read_config(const long *config, void *a, void *b, void *c)
{
	return *config;
}

PROGRAM(plain_null)
{
	sink = read_config(nowhere, NULL, NULL, NULL);
}

PROGRAM(dead_pointer_in_registers)
{
	struct session *dead = decoy();

	sink = read_config(nowhere, dead, dead, dead);
	sink = (long)dead;
}

PROGRAM(dead_pointer_on_the_stack)
{
	struct session *volatile dead[16];

	dead[0] = decoy();
	for (int i = 1; i < 16; i++)
		dead[i] = dead[0];
	sink = read_config(nowhere, NULL, NULL, NULL);
}

PROGRAM(null_straight_after_a_destroy)
{
	struct session *session = new_session();

	session_free(session);
	sink = *nowhere;
	sink = (long)session;
}

struct owner {
	struct session *closed;
	long *config;
};

APART static long owner_config(const struct owner *owner)
{
	return *owner->config;
}

PROGRAM(dead_pointer_in_the_next_field)
{
	struct owner *owner = calloc(1, 1000);

	owner->closed = decoy();
	sink = owner_config(owner);
}

PROGRAM(address_reused_by_a_new_session)
{
	struct context *context = ctx_new();
	struct session *old, *session;

	session_open(context, &old);
	retire_session(old);
	session_open(context, &session);
	if (session != old)
		exit(3);
	sink = session_read(session, nowhere);
}

APART static long read_slot(long *const *slots)
{
	return *slots[3] + (long)slots[4];
}

/* The program's own block, of which no pack knows, now lies where the session did. */
PROGRAM(address_reused_by_plain_malloc)
{
	uintptr_t old = (uintptr_t)decoy();
	void *block = malloc(sizeof(struct session));
	long **slots = block;

	if ((uintptr_t)slots != old)
		exit(3);
	slots[3] = nowhere;
	slots[4] = nowhere;
	sink = read_slot(slots);
}

PROGRAM(bad_input_to_a_live_session)
{
	decoy();
	sink = session_read(new_session(), wild);
}

PROGRAM(close_failed_so_still_alive)
{
	struct region *region = region_open();

	region_pin(region, 1);
	sink = region_close(region);
	sink = region_read(region, nowhere);
}

PROGRAM(destroy_deferred_so_still_alive)
{
	struct graph *graph = graph_new();

	job_new(graph);
	graph_free(graph);
	sink = graph_find(graph, nowhere);
}

APART static void corrupt_message(struct message *message)
{
	((long **)message)[2] = wild;
}

PROGRAM(send_failed_so_still_owned)
{
	struct message *message = message_new();

	sink = message_try_send(message, 0);
	corrupt_message(message);
	message_append(message, 'a');
	NO_TAIL_CALL();
}

PROGRAM(references_remain)
{
	struct model *model = model_new();

	model_ref(model);
	model_unref(model);
	((long **)model)[2] = nowhere;
	sink = model_run(model);
}

static void broken_callback(struct session *session)
{
	sink = session_read(session, nowhere);
}

PROGRAM(callback_crashes_inside_the_only_destroy)
{
	struct session *session = new_session();

	session->on_close = broken_callback;
	retire_session(session);
	NO_TAIL_CALL();
}

PROGRAM(null_after_a_good_completion)
{
	struct queue *queue = queue_new();
	struct completion completion;

	queue_post(queue, 1);
	sink = queue_poll(queue, &completion);
	sink = *nowhere;
}

PROGRAM(null_after_an_old_stale_read)
{
	sink = session_flags(decoy());
	sink = serve(new_session());
	sink = read_config(nowhere, NULL, NULL, NULL);
}

static void hang_up(void)
{
	longjmp(escape, 1);
}

/* The call never returned, and its return address still lies in the stack. */
PROGRAM(stale_call_left_by_longjmp)
{
	struct session *dead = decoy();

	if (!setjmp(escape))
		session_wait(dead, hang_up);
	sink = read_config(nowhere, NULL, NULL, NULL);
}

PROGRAM(null_after_a_send)
{
	struct message *message = message_new();

	message_send(message);
	sink = read_config(nowhere, message, message, message);
}

PROGRAM(null_after_an_error_was_handled)
{
	struct queue *queue = queue_new();
	struct completion completion;

	queue_post(queue, 1);
	queue_fail(queue);
	while (queue_poll(queue, &completion) == 1)
		continue;
	queue_free(queue);
	sink = serve(new_session());
	sink = read_config(nowhere, NULL, NULL, NULL);
}

/* The field was read while the session lived. */
PROGRAM(null_field_saved_before_the_destroy)
{
	struct session *session = new_session();
	long *saved = (long *)session->padding[0];

	session_free(session);
	sink = *saved;
}

PROGRAM(null_handle)
{
	decoy();
	sink = serve((struct session *)nowhere);
}

PROGRAM(wild_pointer)
{
	struct session *dead = decoy();

	sink = read_config(wild, dead, dead, dead);
}

/* The kernel reports address 0 for this one too. */
PROGRAM(non_canonical_pointer)
{
	decoy();
	sink = read_config((long *)0x4141414141414141, NULL, NULL, NULL);
}

/* It overwrites the allocator's size word, as an overflow of the block before would. */
PROGRAM(heap_corrupt_under_a_destroy)
{
	struct session *session = new_session();

	((volatile long *)session)[-1] = 0x41414141;
	retire_session(session);
	NO_TAIL_CALL();
}

PROGRAM(plain_double_free)
{
	void *volatile block = malloc(3000);

	decoy();
	free(block);
	free(block);
	NO_TAIL_CALL();
}

PROGRAM(failed_assertion)
{
	struct session *dead = decoy();

	assert(nowhere == (long *)dead);
}

PROGRAM(divide_by_zero)
{
	decoy();
	sink = 7 / sink;
	raise(SIGFPE); /* arm64 does not trap */
	NO_TAIL_CALL();
}

APART static long descend(struct session *dead, long depth)
{
	volatile char frame[200];

	frame[0] = depth;
	return depth < 0 ? 0 : descend(dead, depth + 1) + frame[0] + (long)dead;
}

PROGRAM(endless_recursion)
{
	sink = descend(decoy(), 0);
}

static void *descend_thread(void *dead)
{
	sink = descend(dead, 0);
	return NULL;
}

PROGRAM(endless_recursion_on_a_thread)
{
	on_thread(descend_thread, decoy());
}

PROGRAM(truncated_file)
{
	int fd = fileno(tmpfile());

	decoy();
	sink = ftruncate(fd, 1 << 20);

	volatile unsigned char *weights = mmap(NULL, 1 << 20, PROT_READ, MAP_SHARED, fd, 0);

	sink = ftruncate(fd, 100);
	sink = weights[500000];
}

static void be_killed(void)
{
	pid_t victim = getpid();

	if (!fork())
		_exit(kill(victim, SIGSEGV));
	for (;;)
		pause();
}

PROGRAM(killed_inside_a_stale_call)
{
	sink = session_wait(decoy(), be_killed);
}
