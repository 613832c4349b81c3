/* One way to crash, or to survive, for each kernel feature that obsd depends on. */
#include <dlfcn.h>
#include <setjmp.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#include "examples/model.h"

/* Keeps a function in the backtrace: it is not inlined, and its last call is no tail jump. */
#define FRAME static __attribute__((noinline))
#define KEEP_FRAME() __asm__ volatile("")

static int *volatile nowhere;
static volatile float score;
static sigjmp_buf recovery;

FRAME struct model *acquire(void)
{
	struct model *model = model_load("test");

	KEEP_FRAME();
	return model;
}

FRAME void retire(struct model *model)
{
	model_free(model);
	KEEP_FRAME();
}

FRAME void use_after_destroy(void)
{
	struct model *model = acquire();

	score = model_predict(model, 1);
	retire(model);
	score = model_predict(model, 2);
}

FRAME void double_destroy(void)
{
	struct model *model = acquire();

	retire(model);
	model_free(model);
	KEEP_FRAME();
}

FRAME void null_dereference(void)
{
	*nowhere = 1;
}

FRAME int recurse(int depth)
{
	volatile char frame[256] = { (char)depth };

	return depth < 0 ? 0 : recurse(depth + 1) + frame[0];
}

static void stack_overflow(void)
{
	score = (float)recurse(0);
}

static void raise_again(int number)
{
	signal(number, SIG_DFL);
	raise(number);
}

static void handler_raises(void)
{
	signal(SIGSEGV, raise_again);
	use_after_destroy();
}

static void recover(int number)
{
	siglongjmp(recovery, number);
}

static void recovers(void)
{
	signal(SIGSEGV, recover);
	if (!sigsetjmp(recovery, 1))
		null_dereference();
}

static void correct(void)
{
	for (unsigned int i = 0; i < 20; i++) {
		struct model *model = acquire();

		score = model_predict(model, i);
		retire(model);
	}
}

static void forked_child(void)
{
	struct model *model = acquire();

	retire(model);
	if (fork() == 0)
		score = model_predict(model, 1);
	wait(NULL);
}

static void signal_sent(void)
{
	if (fork() == 0)
		_exit(kill(getppid(), SIGSEGV));
	pause();
}

static void unloaded_code(void)
{
	void *plugin = dlopen("libplugin.so", RTLD_NOW);
	void (*hook)(void) = dlsym(plugin, "model_load");

	dlclose(plugin);
	hook();
	KEEP_FRAME();
}

/* Takes a step for each letter on stdin and echoes it, so that a test can act in between. */
static void on_cue(void)
{
	struct model *model = NULL;

	for (int step; (step = getchar()) != EOF;) {
		if (step == 'l')
			model = acquire();
		else if (step == 'f')
			retire(model);
		else if (step == 'p')
			score = model_predict(model, 1);
		putchar(step);
		fflush(stdout);
	}
}

int main(int argc, char **argv)
{
	static const struct {
		const char *name;
		void (*run)(void);
	} modes[] = {
		{ "abort", abort },
		{ "correct", correct },
		{ "double-destroy", double_destroy },
		{ "forked-child", forked_child },
		{ "handler-raises", handler_raises },
		{ "null-dereference", null_dereference },
		{ "on-cue", on_cue },
		{ "recovers", recovers },
		{ "signal-sent", signal_sent },
		{ "stack-overflow", stack_overflow },
		{ "unloaded-code", unloaded_code },
		{ "use-after-destroy", use_after_destroy },
	};

	for (size_t i = 0; argc == 2 && i < sizeof(modes) / sizeof(modes[0]); i++) {
		if (strcmp(argv[1], modes[i].name) == 0) {
			modes[i].run();
			return 0;
		}
	}
	return 2;
}
