/* Usage: crash MIB. Fills that much memory and, at the end of its input, prints the time and dies.
 */
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "lib/base/clock.h"

#ifdef TENSORFLOW
#include <tensorflow/c/c_api.h>
#endif

static char *volatile memory;
static void *volatile nothing;

static __attribute__((noinline)) int fail(void)
{
#ifdef TENSORFLOW
	return TF_GraphOperationByName(nothing, "x") == NULL;
#else
	return *(int *)nothing;
#endif
}

int main(int argc, char **argv)
{
	size_t size = strtoul(argv[argc - 1], NULL, 10) << 20;

	memory = malloc(size);
	memset(memory, 0x5a, size);
	puts("ready");
	fflush(stdout);
	getchar();
	printf("%" PRIu64 "\n", monotonic_ns());
	fflush(stdout);
	return fail() + 1;
}
