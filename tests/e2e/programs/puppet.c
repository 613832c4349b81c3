/*
 * Does what it is told, by its arguments or else by lines on its standard input, each of which it
 * answers when done. A command is a word, or WORD=NUMBER. It loads the library only on "load=".
 */
#include <dlfcn.h>
#include <errno.h>
#include <pthread.h>
#include <setjmp.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/epoll.h>
#include <sys/wait.h>
#include <unistd.h>

#include "widget.h"

#define KEEP_FRAME __asm__ volatile("")
#define NOINLINE __attribute__((noinline))
#define CALL(function) ((__typeof__(&(function)))dlsym(library, #function))

static void *library;
static struct widget *widget;
static int *volatile nowhere;
static sigjmp_buf recovery;
static pthread_barrier_t started;

static void load(const char *path)
{
	library = dlopen(path, RTLD_NOW);
	if (!library)
		exit(100);
}

static NOINLINE void create_it(long unused)
{
	widget = CALL(widget_new)();
}

static NOINLINE void allocate_it(long unused)
{
	widget = CALL(widget_allocate)();
	CALL(widget_init)(widget);
}

static NOINLINE void use_it(long times)
{
	long (*use)(struct widget *) = CALL(widget_use);

	while (times--)
		use(widget);
}

static NOINLINE void free_it(long unused)
{
	CALL(widget_free)(widget);
	KEEP_FRAME;
}

/* Each frame has pages that are never touched, and so cannot be read from the kernel. */
static NOINLINE void free_from_depth(long depth)
{
	char untouched[9000];

	__asm__ volatile("" : : "r"(untouched));
	if (depth)
		free_from_depth(depth - 1);
	else
		free_it(0);
	KEEP_FRAME;
}

static NOINLINE void poke_it(long unused)
{
	CALL(widget_get_ops)(1)->poke(widget);
	KEEP_FRAME;
}

static NOINLINE void use_ninth(long unused)
{
	CALL(widget_use_ninth)(5, 6, 7, -3, 0xabcd, 1L << 40, 1, 2, widget);
	KEEP_FRAME;
}

static NOINLINE void make_many(long count)
{
	struct widget *made[64];

	CALL(widget_make_many)(made, (int)count);
	widget = made[count - 1];
}

static NOINLINE void use_list(long unused)
{
	struct widget_order last = { widget, NULL };
	struct widget_order first = { CALL(widget_new)(), &last };

	CALL(widget_use_all)(&first);
}

static NOINLINE void poll_empty(long times)
{
	int (*poll)(struct widget **) = CALL(widget_poll);
	struct widget *none = NULL;

	while (times--)
		poll(&none);
}

static NOINLINE void churn(long times)
{
	struct widget *(*create)(void) = CALL(widget_new);
	void (*destroy)(struct widget *) = CALL(widget_free);

	while (times--)
		destroy(create());
}

static NOINLINE void hoard(long times)
{
	for (times /= 64; times--;)
		make_many(64);
}

static NOINLINE void null_it(long unused)
{
	*nowhere = 1;
}

static void jump_back(int signal)
{
	siglongjmp(recovery, 1);
}

static NOINLINE void recover(long times)
{
	static volatile long left;

	signal(SIGSEGV, jump_back);
	left = times;
	sigsetjmp(recovery, 1);
	if (left-- > 0)
		nowhere[1] = 1;
	signal(SIGSEGV, SIG_DFL);
}

static NOINLINE void stay_in_handler(int signal)
{
	for (;;)
		pause();
}

static void hang_on_fault(long unused)
{
	signal(SIGSEGV, stay_in_handler);
}

static NOINLINE int block_forever(void)
{
	pthread_barrier_wait(&started);
	for (;;)
		pause();
}

static NOINLINE void *idle_thread(void *unused)
{
	block_forever();
	KEEP_FRAME;
	return NULL;
}

static NOINLINE void *spinning_thread(void *unused)
{
	struct widget *own = CALL(widget_new)();
	long (*use)(struct widget *) = CALL(widget_use);

	pthread_barrier_wait(&started);
	for (;;)
		use(own);
}

static NOINLINE int block_in_callback(void)
{
	block_forever();
	KEEP_FRAME;
	return 0;
}

static NOINLINE void *stuck_thread(void *unused)
{
	struct widget *made;

	CALL(widget_open)(block_in_callback, &made);
	return made;
}

/* Ends the program if its wait is ever interrupted. */
static void *waiting_thread(void *unused)
{
	struct epoll_event event;
	int epoll = epoll_create1(0);

	pthread_barrier_wait(&started);
	epoll_wait(epoll, &event, 1, -1);
	_exit(errno == EINTR ? 101 : 102);
}

static void start_threads(void *(*body)(void *), long count)
{
	pthread_attr_t attributes;
	pthread_t thread;

	pthread_attr_init(&attributes);
	pthread_attr_setstacksize(&attributes, 256 << 10);
	pthread_barrier_init(&started, NULL, count + 1);
	while (count--)
		if (pthread_create(&thread, &attributes, body, NULL))
			exit(103);
	pthread_barrier_wait(&started);
}

static void threads(long count)
{
	start_threads(idle_thread, count);
}

static void spin(long count)
{
	start_threads(spinning_thread, count);
}

static void stick(long count)
{
	start_threads(stuck_thread, count);
}

static void wait_in_epoll(long count)
{
	start_threads(waiting_thread, count);
}

static void reap_all(void)
{
	while (wait(NULL) > 0)
		;
}

/* Only the child goes on with the commands. */
static void fork_child(long unused)
{
	int status = 0;

	if (fork() == 0)
		return;
	wait(&status);
	_exit(WIFSIGNALED(status) ? 128 + WTERMSIG(status) : WEXITSTATUS(status));
}

static void crash_together(long count)
{
	int gate[2];
	char byte;

	if (pipe(gate))
		exit(104);
	while (count--) {
		if (fork() == 0) {
			close(gate[1]);
			null_it(read(gate[0], &byte, 1));
		}
	}
	close(gate[1]);
	reap_all();
}

static void crash_in_turn(long count)
{
	while (count--) {
		if (fork() == 0)
			null_it(0);
		reap_all();
	}
}

static void run_briefly(long count)
{
	while (count--) {
		if (fork() == 0) {
			execl("/bin/true", "true", NULL);
			_exit(105);
		}
		reap_all();
	}
}

static const struct {
	const char *name;
	void (*run)(long number);
} commands[] = {
	{ "create", create_it },
	{ "allocate", allocate_it },
	{ "use", use_it },
	{ "free", free_it },
	{ "free-deep", free_from_depth },
	{ "poke", poke_it },
	{ "ninth", use_ninth },
	{ "many", make_many },
	{ "list", use_list },
	{ "poll", poll_empty },
	{ "churn", churn },
	{ "hoard", hoard },
	{ "null", null_it },
	{ "recover", recover },
	{ "hang-on-fault", hang_on_fault },
	{ "threads", threads },
	{ "spin", spin },
	{ "stick", stick },
	{ "epoll", wait_in_epoll },
	{ "fork", fork_child },
	{ "crash-together", crash_together },
	{ "crash-in-turn", crash_in_turn },
	{ "run-briefly", run_briefly },
};

static void obey(char *command)
{
	const char *name = strsep(&command, "=");

	if (strcmp(name, "load") == 0) {
		load(command);
		return;
	}
	for (size_t i = 0; i < sizeof(commands) / sizeof(commands[0]); i++) {
		if (strcmp(name, commands[i].name) == 0) {
			commands[i].run(command ? strtol(command, NULL, 10) : 1);
			return;
		}
	}
	exit(106);
}

int main(int argc, char **argv)
{
	char line[4096];

	for (int i = 1; i < argc; i++)
		obey(argv[i]);
	while (argc == 1 && fgets(line, sizeof(line), stdin)) {
		line[strcspn(line, "\n")] = '\0';
		obey(line);
		printf("%d\n", getpid());
		fflush(stdout);
	}
	return 0;
}
