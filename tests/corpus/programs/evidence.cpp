/*
 * Crashes outside any probed call, where the verdict rests on reading the machine code, each with
 * a look-alike that is innocent. Built with several compilers, since each emits different code.
 */
#include <cassert>
#include <csetjmp>
#include <cstdio>
#include <cstring>
#include <map>
#include <memory>
#include <pthread.h>
#include <stdexcept>
#include <string>
#include <sys/mman.h>
#include <thread>
#include <vector>

#include "evidence.h"
#include "kit.h"

volatile long sink;
long *volatile nowhere;
struct session *current;

struct holder {
	long tag;
	struct session *session;
	long *volatile spare;
};

APART struct session *fresh()
{
	struct session *session;

	session_open(ctx_new(), &session);
	return session;
}

APART void retire(struct session *session)
{
	session_free(session);
	NO_TAIL_CALL();
}

APART struct session *dead()
{
	struct session *session = fresh();

	retire(session);
	return session;
}

APART long step(struct session *session)
{
	return session->ops->step(session);
}

APART void tail_call_through_table()
{
	struct session *session = dead();

	sink = step(session);
	KEEP(session);
}

APART void call_through_table()
{
	struct session *session = dead();

	sink = session->ops->step(session);
}

APART size_t scratch_length(struct session *session)
{
	return strlen(session->scratch);
}

APART void tail_call_into_libc()
{
	struct session *session = dead();

	sink = (long)scratch_length(session);
	KEEP(session);
}

APART void deep_inside_libc()
{
	struct session *session = dead();
	char line[64];

	sink = snprintf(line, sizeof(line), "[%s] %ld", session->scratch, sink);
	KEEP(session);
}

APART void lock_through_member()
{
	struct session *session = dead();

	pthread_mutex_lock((pthread_mutex_t *)session->scratch);
	KEEP(session);
}

APART long current_runs()
{
	return current->stats->runs;
}

APART void through_a_variable()
{
	current = dead();
	sink = current_runs();
}

APART long held_runs(const struct holder *holder)
{
	return holder->session->stats->runs;
}

APART void through_a_local_holder()
{
	struct holder holder = { 1, dead(), nullptr };

	sink = held_runs(&holder);
}

APART void through_a_vector()
{
	std::vector<struct session *> sessions = { fresh(), fresh(), fresh() };

	retire(sessions[1]);
	for (struct session *session : sessions) {
		sink = session->stats->runs;
		KEEP(session);
	}
}

/* The loop's cursor has moved on, and the pointer's register is overwritten. */
APART long total_runs(const std::vector<struct session *> &sessions)
{
	long total = 0;

	for (const struct session *session : sessions)
		total += session->stats->runs;
	return total;
}

APART void far_along_a_vector()
{
	std::vector<struct session *> sessions(100);

	for (struct session *&session : sessions)
		session = fresh();
	retire(sessions[70]);
	sink = total_runs(sessions);
}

APART struct stats *stats_of(long *calls, const struct session *session)
{
	++*calls;
	return session->stats;
}

APART void second_argument_of_an_accessor()
{
	struct session *session = dead();
	long calls = 0;

	sink = stats_of(&calls, session)->runs;
	KEEP(session);
}

APART void result_of_a_stale_getter()
{
	struct session *session = dead();

	sink = *(long *)session_flags(session);
}

APART char *scratch_of(struct session *session)
{
	NO_TAIL_CALL();
	return session->scratch;
}

APART void result_of_an_unprobed_getter()
{
	struct session *session = dead();

	auto *getter = scratch_of;

	HIDE(getter);
	sink = (unsigned char)*getter(session);
	KEEP(session);
}

APART int lock_something_else(struct session *session)
{
	KEEP(session);
	return pthread_mutex_lock((pthread_mutex_t *)nowhere);
}

APART long call_back(struct session *session, int (*callback)(struct session *))
{
	HIDE(callback);
	return callback(session) + 1;
}

/* The callback leaves no frame, so its argument looks like the lock's. */
APART void callback_jumps_to_a_bad_lock()
{
	struct session *session = dead();

	sink = call_back(session, lock_something_else);
	KEEP(session);
}

struct closer {
	void operator()(struct session *session) const
	{
		retire(session);
	}
};

APART void after_a_smart_pointer()
{
	std::shared_ptr<struct session> owner(fresh(), closer());
	struct session *borrowed = owner.get();

	owner.reset();
	std::thread([borrowed] {
		sink = *borrowed->poisoned;
		KEEP(borrowed);
	}).join();
}

APART void retire_current()
{
	retire(current);
}

APART void retired_by_its_callback()
{
	current = fresh();
	sink = session_wait(current, retire_current);
}

APART void retire_once(struct session *session)
{
	session->on_close = nullptr;
	retire(session);
}

APART void retired_again_by_its_callback()
{
	struct session *session = fresh();

	session->on_close = retire_once;
	retire(session);
}

APART void run_tasks(void (*const *tasks)(struct session *), struct session *session)
{
	HIDE(tasks);
	for (; *tasks; tasks++)
		(*tasks)(session);
}

APART void peek_task(struct session *session)
{
	sink = *session->poisoned;
	KEEP(session);
}

/* The same call instruction made the destroy, which therefore looks open. */
APART void next_task_from_the_same_place()
{
	static void (*const tasks[])(struct session *) = { session_free, peek_task, nullptr };

	run_tasks(tasks, fresh());
}

APART long read_after_retiring(struct session *session)
{
	long *input = (long *)session->padding[0];

	retire(session);
	sink = *input;
	KEEP(session);
	return 0;
}

APART void read_before_the_destroy()
{
	sink = read_after_retiring(fresh());
}

APART long *input_of(const struct session *session)
{
	return (long *)session->padding[0];
}

APART void accessor_called_before_the_destroy()
{
	struct session *session = fresh();
	long *input = input_of(session);

	retire(session);
	sink = *input;
	KEEP(session);
}

APART long read_input(const long *input)
{
	return *input;
}

APART long log_and_read(struct session *session, const long *input)
{
	KEEP(session);
	return read_input(input);
}

APART void passed_beside_the_bad_pointer()
{
	struct session *session = dead();

	sink = log_and_read(session, nowhere);
	KEEP(session);
}

APART void printed_beside_the_bad_pointer()
{
	struct session *session = dead();

	sink = (long)strlen((const char *)nowhere);
	printf("%p\n", (void *)session);
}

APART long spare_of(const struct holder *holder)
{
	return *holder->spare;
}

APART void holder_has_a_dead_member()
{
	struct holder holder = { 1, dead(), nullptr };

	sink = spare_of(&holder);
}

APART void check_closed(struct session *session, bool closed)
{
	KEEP(session);
	assert(closed);
}

APART void assertion_holding_a_dead_pointer()
{
	struct session *session = dead();

	check_closed(session, sink);
	KEEP(session);
}

APART void give_up()
{
	throw std::runtime_error("timeout");
}

static jmp_buf escape;

APART void jump_out()
{
	longjmp(escape, 1);
}

APART void call_left_by_an_exception()
{
	struct session *session = fresh();

	try {
		session_wait(session, give_up);
	} catch (const std::exception &) {
		std::thread(retire, session).join();
	}
	sink = read_input(nowhere);
}

APART void call_left_by_longjmp()
{
	current = fresh();
	if (!setjmp(escape))
		session_wait(current, jump_out);
	std::thread(retire, current).join();
	sink = read_input(nowhere);
}

APART void null_task(struct session *)
{
	sink = *nowhere;
}

APART void retire_elsewhere(struct session *session)
{
	std::thread(retire, session).join();
}

APART void unrelated_task_from_the_same_place()
{
	static void (*const tasks[])(
		struct session *) = { (void (*)(struct session *))(void (*)())session_flags,
				      retire_elsewhere, null_task, nullptr };

	run_tasks(tasks, fresh());
}

APART void fresh_block_at_the_old_address()
{
	struct session *session = dead();
	void *memory = malloc(sizeof(struct session));
	long *volatile *block = (long **)memory;

	HIDE(session);
	assert((void *)block == (void *)session);
	block[3] = nullptr;
	sink = *block[3];
	KEEP(block);
}

#define TENSOR_BYTES (1 << 20)

APART bool is_same(void *one, void *other)
{
	HIDE(one);
	return one == other;
}

APART void fresh_mapping_at_the_old_address()
{
	struct tensor *tensor = tensor_new();

	tensor_free(tensor);

	void *memory = mmap(tensor, TENSOR_BYTES, PROT_READ, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

	/* Knowing the two to be equal, a compiler could use either. */
	if (!is_same(memory, tensor))
		exit(3);
	((volatile char *)memory)[5000] = 1;
}

APART void overrun_into_a_dead_neighbour()
{
	struct tensor *above = tensor_new();
	struct tensor *below = tensor_new();

	while ((char *)below + TENSOR_BYTES != (char *)above) {
		above = below;
		below = tensor_new();
	}
	tensor_free(above);
	memset(below, 1, TENSOR_BYTES + 9000 + sink);
	KEEP(below);
}

APART void one_huge_frame()
{
	volatile char buffer[32 << 20];
	volatile char *start = buffer;

	HIDE(start);
	start[0] = 1;
	sink = (unsigned char)start[sink];
}

APART void smash(char *buffer)
{
	HIDE(buffer);
	memset(buffer, 'A', 128 + sink);
}

APART void smashed_return_address()
{
	char buffer[16];

	smash(buffer);
	NO_TAIL_CALL();
}

int main(int argc, char **argv)
{
	const std::map<std::string, void (*)()> programs = {
		PROGRAM(tail_call_through_table),
		PROGRAM(call_through_table),
		PROGRAM(tail_call_into_libc),
		PROGRAM(deep_inside_libc),
		PROGRAM(lock_through_member),
		PROGRAM(through_a_variable),
		PROGRAM(through_a_local_holder),
		PROGRAM(through_a_vector),
		PROGRAM(result_of_an_unprobed_getter),
		PROGRAM(callback_jumps_to_a_bad_lock),
		PROGRAM(result_of_a_stale_getter),
		PROGRAM(after_a_smart_pointer),
		PROGRAM(retired_by_its_callback),
		PROGRAM(next_task_from_the_same_place),
		PROGRAM(retired_again_by_its_callback),
		PROGRAM(read_before_the_destroy),
		PROGRAM(accessor_called_before_the_destroy),
		PROGRAM(passed_beside_the_bad_pointer),
		PROGRAM(printed_beside_the_bad_pointer),
		PROGRAM(holder_has_a_dead_member),
		PROGRAM(assertion_holding_a_dead_pointer),
		PROGRAM(call_left_by_an_exception),
		PROGRAM(call_left_by_longjmp),
		PROGRAM(unrelated_task_from_the_same_place),
		PROGRAM(fresh_block_at_the_old_address),
		PROGRAM(far_along_a_vector),
		PROGRAM(second_argument_of_an_accessor),
		PROGRAM(fresh_mapping_at_the_old_address),
		PROGRAM(overrun_into_a_dead_neighbour),
		PROGRAM(one_huge_frame),
		PROGRAM(smashed_return_address),
	};

	if (argc == 2)
		programs.at(argv[1])();
	return 0;
}
