/* Lifetime bugs that meet signal handlers, fork, exec and the loader. */
#include <dlfcn.h>
#include <sched.h>
#include <setjmp.h>
#include <signal.h>
#include <spawn.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#include "corpus.h"

static void crash_with_handler(void (*handler)(int), int flags)
{
	static char stack[1 << 16];
	struct session *session = new_session();

	sigaltstack(&(stack_t){ .ss_sp = stack, .ss_size = sizeof(stack) }, NULL);
	sigaction(SIGSEGV, &(struct sigaction){ .sa_handler = handler, .sa_flags = flags }, NULL);
	retire_session(session);
	sink = serve(session);
}

static void raise_again(int number)
{
	signal(number, SIG_DFL);
	raise(number);
}

static void leave(int number)
{
	_exit(number);
}

static void give_up(int number)
{
	abort();
}

static void fault_too(int number)
{
	*wild = number;
}

static void never_return(int number)
{
	for (;;)
		pause();
}

static void fix_nothing(int number)
{
	sink = number;
}

static void leave_in_the_end(int number)
{
	static int times;

	if (++times == 1000)
		leave(number);
}

static void restart(int number)
{
	execlp("true", "true", NULL);
}

/* The bug report that Redis prints calls into the library too. */
static void report_and_raise(int number)
{
	expire_session(new_session());
	raise_again(number);
}

PROGRAM(handler_raises_again)
{
	crash_with_handler(raise_again, 0);
}

PROGRAM(handler_exits)
{
	crash_with_handler(leave, 0);
}

PROGRAM(handler_aborts)
{
	crash_with_handler(give_up, SA_ONSTACK);
}

PROGRAM(handler_faults)
{
	crash_with_handler(fault_too, 0);
}

PROGRAM(handler_hangs)
{
	crash_with_handler(never_return, 0);
}

PROGRAM(handler_loops)
{
	crash_with_handler(fix_nothing, 0);
}

PROGRAM(handler_loops_on_its_own_stack)
{
	crash_with_handler(fix_nothing, SA_ONSTACK | SA_NODEFER);
}

PROGRAM(handler_loops_then_exits)
{
	crash_with_handler(leave_in_the_end, 0);
}

PROGRAM(handler_execs)
{
	crash_with_handler(restart, 0);
}

PROGRAM(handler_uses_the_library)
{
	crash_with_handler(report_and_raise, 0);
}

static sigjmp_buf recovery;

static void recover(int number)
{
	siglongjmp(recovery, 1);
}

PROGRAM(crash_after_recovered_faults)
{
	signal(SIGSEGV, recover);
	for (volatile int i = 0; i < 20; i++)
		if (!sigsetjmp(recovery, 1))
			sink = *nowhere;
	crash_with_handler(SIG_DFL, 0);
}

PROGRAM(exec_after_a_recovered_fault)
{
	signal(SIGSEGV, recover);
	if (!sigsetjmp(recovery, 1))
		sink = *nowhere;
	restart(0);
}

static char *tracked_page;

static void unprotect(int number)
{
	mprotect(tracked_page, 1, PROT_READ | PROT_WRITE);
}

/* As a collector tracks writes. No register and nothing on the stack counts the rounds. */
PROGRAM(one_page_tracked_for_seconds)
{
	tracked_page = mmap(NULL, 1, PROT_READ, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	signal(SIGSEGV, unprotect);
	alarm(3);
	for (;;) {
		mprotect(tracked_page, 1, PROT_READ);
		*(volatile char *)tracked_page = 1;
	}
}

PROGRAM(one_fault_jumped_out_of_for_seconds)
{
	signal(SIGSEGV, recover);
	alarm(3);
	sigsetjmp(recovery, 1);
	sink = *nowhere;
}

static void in_child(void (*function)(struct session *), struct session *session)
{
	pid_t child = fork();

	if (!child) {
		function(session);
		_exit(0);
	}
	waitpid(child, NULL, 0);
}

static void serve_once(struct session *session)
{
	sink = serve(session);
}

static void retire_and_serve(struct session *session)
{
	retire_session(session);
	sink = serve(session);
}

static void read_nowhere(struct session *session)
{
	sink = session_read(session, nowhere);
}

static void give_up_on(struct session *session)
{
	abort();
}

PROGRAM(abort_after_a_child_aborts)
{
	in_child(give_up_on, NULL);
	abort();
}

PROGRAM(freed_before_fork)
{
	struct session *session = new_session();

	retire_session(session);
	in_child(serve_once, session);
}

PROGRAM(freed_after_fork)
{
	in_child(retire_and_serve, new_session());
}

/* As a daemon starts: only the grandchild is left to crash. */
PROGRAM(freed_two_forks_ago)
{
	struct session *session = new_session();
	int gate[2];
	char byte;

	retire_session(session);
	if (pipe(gate))
		exit(3);
	if (fork()) {
		close(gate[1]);
		_exit(read(gate[0], &byte, 1) != 0);
	}

	pid_t middle = getpid();

	if (fork())
		_exit(0);
	while (getppid() == middle)
		sched_yield();
	sink = serve(session);
}

PROGRAM(freed_before_running_a_command)
{
	struct session *session = new_session();
	pid_t child;

	retire_session(session);
	posix_spawnp(&child, "true", NULL, NULL, (char *[]){ "true", NULL }, NULL);
	waitpid(child, NULL, 0);
	sink = serve(session);
}

PROGRAM(bug_after_exec)
{
	expire_session(new_session());
	execv(arguments[0], (char *[]){ arguments[0], "run_after_free", NULL });
}

/* No lifetime bug: each process has its own session. */
PROGRAM(freed_only_in_the_child)
{
	struct session *session = new_session();

	in_child(retire_session, session);
	read_nowhere(session);
	NO_TAIL_CALL();
}

/* No lifetime bug. */
PROGRAM(freed_only_in_the_parent)
{
	struct session *session = new_session();
	int gate[2];
	char byte = 0;

	if (pipe(gate))
		exit(3);
	if (!fork() && read(gate[0], &byte, 1) == 1)
		read_nowhere(session);
	retire_session(session);
	sink = write(gate[1], &byte, 1);
	wait(NULL);
}

PROGRAM(call_into_unloaded_plugin)
{
	void *plugin = open_plugin();
	long (*hook)(long) = (long (*)(long))dlsym(plugin, "plugin_hook");

	sink = hook(1);
	close_plugin(plugin);
	sink = hook(2);
}

PROGRAM(read_from_unloaded_plugin)
{
	void *plugin = open_plugin();
	const volatile unsigned char *name = dlsym(plugin, "plugin_name");

	close_plugin(plugin);
	sink = *name;
}

PROGRAM(freed_by_unloaded_plugin)
{
	void *plugin = open_plugin();
	struct session *session = new_session();

	((void (*)(struct session *))dlsym(plugin, "plugin_drop_session"))(session);
	close_plugin(plugin);
	sink = serve(session);
}

/* No lifetime bug. */
PROGRAM(null_call_after_clean_unload)
{
	close_plugin(open_plugin());
	sink = ((long (*)(void))nowhere)();
}
