/* Takes the name argv[1], fills its stack and heap with the secret on standard input, and crashes.
 */
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <unistd.h>

#define SECRET_BYTES 32

__attribute__((noinline)) static void crash_holding(const char *stack, const char *heap)
{
	__asm__ volatile("" : : "r"(stack), "r"(heap) : "memory");
	*(volatile int *)8 = 0;
}

int main(int argc, char **argv)
{
	char stack[8 * SECRET_BYTES];
	char *heap = malloc(sizeof(stack));

	if (argc < 2 || prctl(PR_SET_NAME, argv[1]) < 0 ||
	    read(0, stack, SECRET_BYTES) != SECRET_BYTES)
		abort();
	for (size_t at = SECRET_BYTES; at < sizeof(stack); at += SECRET_BYTES)
		memcpy(stack + at, stack, SECRET_BYTES);
	crash_holding(stack, memcpy(heap, stack, sizeof(stack)));
	free(heap);
	return 0;
}
