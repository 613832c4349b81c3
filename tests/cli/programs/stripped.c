/* Prints where a call from an inlined function returns to, as an offset into this program. */
#include <stdio.h>
#include <stdlib.h>

extern const char __ehdr_start[];

static __attribute__((noipa)) _Noreturn void print_caller(void)
{
	printf("%#tx\n", (const char *)__builtin_return_address(0) - __ehdr_start);
	exit(0);
}

static inline __attribute__((always_inline)) void release_model(void)
{
	print_caller(); /* the call */
}

/* The call is its last instruction, so the return address lies outside it. */
static __attribute__((noipa)) void finish_batch(void)
{
	release_model();
}

int main(void)
{
	finish_batch();
}
