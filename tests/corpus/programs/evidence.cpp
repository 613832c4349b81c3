/*
 * Crashes outside any probed call, where the verdict rests on reading the machine code, each with
 * a look-alike that is innocent. Built with several compilers, since each emits different code.
 */
#include <atomic>
#include <cassert>
#include <csetjmp>
#include <cstdio>
#include <cstring>
#include <map>
#include <memory>
#include <pthread.h>
#include <stdexcept>
#include <string>
#include <thread>
#include <unistd.h>
#include <vector>

#include "kit.h"

#define APART extern "C" __attribute__((noinline))
#define NO_TAIL_CALL() __asm__ volatile("" ::: "memory")
#define KEEP(value) __asm__ volatile("" : : "r"(value))
#define HIDE(value) __asm__ volatile("" : "+r"(value))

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

/* Its destructor ends in a jump, and leaves a pointer that cannot be followed. */
struct catalogue {
	long padding[9];
	long *volatile entries = new long[4];

	~catalogue()
	{
		long *old = entries;

		entries = nullptr;
		delete[] old;
	}
};

__attribute__((noinline)) catalogue &the_catalogue()
{
	static catalogue instance;

	return instance;
}

APART void read_catalogue()
{
	catalogue &instance = the_catalogue();

	sink = instance.entries[0];
	KEEP(&instance);
}

APART void last_words()
{
	read_catalogue();
}

APART void handler_jumps_to_a_dead_static()
{
	atexit(last_words);
	the_catalogue();
}

APART void spoil_catalogue()
{
	the_catalogue().entries = nullptr;
	read_catalogue();
}

APART void handler_breaks_a_live_static()
{
	the_catalogue();
	atexit(spoil_catalogue);
}

struct twin {
	twin *peer = nullptr;
	long *volatile value = new long;

	~twin()
	{
		if (peer)
			sink = *peer->value;
		KEEP(this);
		value = nullptr;
	}
};

APART void destructor_uses_its_later_twin()
{
	static twin first, second;

	first.peer = &second;
}

APART void destructor_breaks_on_its_earlier_twin()
{
	static twin first, second;

	first.value = nullptr;
	second.peer = &first;
}

struct settings {
	long *volatile values = new long[4]();

	~settings()
	{
		delete[] values;
		values = nullptr;
	}
};

APART struct settings *the_settings()
{
	static struct settings settings;

	return &settings;
}

APART void handler_reads_through_an_accessor()
{
	atexit([] { sink = the_settings()->values[1]; });
	sink = the_settings()->values[0];
}

APART void linger()
{
	sleep(60);
}

APART void worker_outlives_a_static()
{
	static std::atomic<bool> late;

	atexit([] {
		late = true;
		linger();
	});
	the_catalogue();
	std::thread([] {
		while (!late)
			sched_yield();
		read_catalogue();
	}).detach();
}

struct chain {
	struct chain *volatile next = nullptr;

	~chain()
	{
		next = this;
	}
};

static inline struct chain &the_list()
{
	static struct chain head;

	return head;
}

APART void count_links()
{
	for (struct chain *link = &the_list(); link; link = link->next)
		sink++;
}

APART void stuck_on_a_dead_static()
{
	atexit(count_links);
	the_list();
}

#define PROGRAM(name)                                                                              \
	{                                                                                          \
#name, name                                                                        \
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
		PROGRAM(destructor_uses_its_later_twin),
		PROGRAM(destructor_breaks_on_its_earlier_twin),
		PROGRAM(result_of_an_unprobed_getter),
		PROGRAM(callback_jumps_to_a_bad_lock),
		PROGRAM(stuck_on_a_dead_static),
		PROGRAM(result_of_a_stale_getter),
		PROGRAM(after_a_smart_pointer),
		PROGRAM(retired_by_its_callback),
		PROGRAM(next_task_from_the_same_place),
		PROGRAM(retired_again_by_its_callback),
		PROGRAM(read_before_the_destroy),
		PROGRAM(passed_beside_the_bad_pointer),
		PROGRAM(printed_beside_the_bad_pointer),
		PROGRAM(holder_has_a_dead_member),
		PROGRAM(assertion_holding_a_dead_pointer),
		PROGRAM(call_left_by_an_exception),
		PROGRAM(call_left_by_longjmp),
		PROGRAM(unrelated_task_from_the_same_place),
		PROGRAM(fresh_block_at_the_old_address),
		PROGRAM(one_huge_frame),
		PROGRAM(smashed_return_address),
		PROGRAM(handler_jumps_to_a_dead_static),
		PROGRAM(worker_outlives_a_static),
		PROGRAM(handler_reads_through_an_accessor),
		PROGRAM(handler_breaks_a_live_static),
	};

	if (argc == 2)
		programs.at(argv[1])();
	return 0;
}
