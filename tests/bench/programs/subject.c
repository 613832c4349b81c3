/* Reads lines of "LOOP CALLS", and answers each with the nanoseconds that one call took. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "lib/base/clock.h"

#define THINGS 64
#define FRAMES 12 /* of 256 bytes and more, so that a stack is worth copying and unwinding */

void thing_empty(void *thing);
void thing_use(void *thing);
void thing_stepped(void *thing);
void thing_traced(void *thing);
void thing_init(void *thing);
void thing_fini(void *thing);
void thing_endbr_init(void *thing);
void thing_endbr_fini(void *thing);
void *thing_new(void *thing);
void *thing_make(void *thing);
void *thing_forward(void *thing);
int thing_open(void *thing, void **opened);
int thing_close(void *thing);
int thing_poll(void **completions, int count);

static char used[THINGS][64];
static char cycled[THINGS][64];
static void *completions[] = { used[0] + 8, used[1] + 8, used[2] + 8, used[3] + 8 };
static void *volatile result;
static void *opened;
static uintptr_t unmapped = UINT64_C(1) << 44;

#define LOOPS(X)                                                                                   \
	X(empty, thing_empty(used[i % THINGS]))                                                    \
	X(use, thing_use(used[i % THINGS]))                                                        \
	X(stepped, thing_stepped(used[i % THINGS]))                                                \
	X(traced, thing_traced(used[i % THINGS]))                                                  \
	X(stack, i % 2 ? thing_fini(cycled[i / 2 % THINGS]) : thing_init(cycled[i / 2 % THINGS]))  \
	X(endbr, i % 2 ? thing_endbr_fini(cycled[i / 2 % THINGS])                                  \
		       : thing_endbr_init(cycled[i / 2 % THINGS]))                                 \
	X(checked,                                                                                 \
	  i % 2 ? (void)thing_close(cycled[i / 2 % THINGS]) : thing_init(cycled[i / 2 % THINGS]))  \
	X(fresh, thing_init((void *)(unmapped += 64)))                                             \
	X(result, result = thing_new((void *)(unmapped += 64)))                                    \
	X(branch, result = thing_make((void *)(unmapped += 64)))                                   \
	X(escape, result = thing_forward((void *)(unmapped += 64)))                                \
	X(out, thing_open((void *)(unmapped += 64), &opened))                                      \
	X(poll_empty, thing_poll(completions, 0))                                                  \
	X(poll, thing_poll(completions, 4))

#define DEFINE_LOOP(name, call)                                                                    \
	static void loop_##name(long calls)                                                        \
	{                                                                                          \
		for (long i = 0; i < calls; i++)                                                   \
			(call);                                                                    \
	}
#define LIST_LOOP(name, call) { #name, loop_##name },

LOOPS(DEFINE_LOOP)

static const struct {
	const char *name;
	void (*run)(long calls);
} loops[] = { LOOPS(LIST_LOOP) };

static __attribute__((noinline)) double time_deep(void (*run)(long), long calls, int frames)
{
	volatile char locals[256] = { 0 };

	if (frames)
		return time_deep(run, calls, frames - 1) + locals[0];

	uint64_t start = monotonic_ns();

	run(calls);
	return (double)(monotonic_ns() - start) / (double)calls;
}

int main(void)
{
	char line[64];

	while (fgets(line, sizeof(line), stdin)) {
		const char *name = strtok(line, " ");
		long calls = strtol(strtok(NULL, " "), NULL, 10);

		for (size_t i = 0; i < sizeof(loops) / sizeof(*loops); i++)
			if (strcmp(name, loops[i].name) == 0)
				printf("%f\n", time_deep(loops[i].run, calls, FRAMES));
		fflush(stdout);
	}
	return 0;
}
