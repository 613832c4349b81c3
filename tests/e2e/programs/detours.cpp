// Leaves a probed call, whose result is awaited, in the ways that a uretprobe does not survive.
// Then it uses a widget from a call that did return, after freeing it.
#include <csetjmp>
#include <cstdio>
#include <stdexcept>
#include <string>
#include <ucontext.h>

#include "widget.h"

namespace
{
const int rounds = 100;
std::jmp_buf way_out;
ucontext_t scheduler, coroutines[2];
int running;
widget *made[2];

int succeed()
{
	return 0;
}

int by_exception()
{
	int caught = 0;

	for (int i = 0; i < rounds; i++) {
		try {
			widget_open([]() -> int { throw std::runtime_error("no"); }, &made[0]);
		} catch (const std::runtime_error &) {
			caught++;
		}
	}
	widget_open(succeed, &made[1]);
	return caught;
}

int by_longjmp()
{
	static volatile int jumps;

	if (setjmp(way_out))
		jumps = jumps + 1;
	if (jumps < rounds)
		widget_open([]() -> int { std::longjmp(way_out, 1); }, &made[0]);
	widget_open(succeed, &made[1]);
	return jumps;
}

int yield()
{
	return swapcontext(&coroutines[running], &scheduler);
}

void coroutine()
{
	for (widget **mine = &made[running];;)
		widget_open(yield, mine);
}

// Both are inside the call at once, and the first to enter is the first to leave.
int by_coroutine()
{
	static char stacks[2][256 << 10];

	for (running = 0; running < 2; running++) {
		getcontext(&coroutines[running]);
		coroutines[running].uc_stack = { stacks[running], 0, sizeof(stacks[running]) };
		makecontext(&coroutines[running], coroutine, 0);
	}
	for (int i = 0; i < rounds; i++) {
		running = i % 2;
		swapcontext(&scheduler, &coroutines[running]);
	}
	return rounds;
}
} // namespace

int main(int, char **argv)
{
	const std::string way = argv[1];
	const int count = way == "exception" ? by_exception()
			  : way == "longjmp" ? by_longjmp()
					     : by_coroutine();

	std::printf("%d %ld\n", count, widget_use(made[1]));
	std::fflush(stdout);
	widget_free(made[1]);
	return widget_use(made[1]) != 0;
}
