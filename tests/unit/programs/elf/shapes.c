/* What compilers and linkers do to C functions. Freestanding, so that it builds for any target. */
#define NOINLINE __attribute__((noinline))
#define ALWAYS_INLINE inline __attribute__((always_inline))

extern int imported(int value);
extern void complain(int value) __attribute__((cold));

static ALWAYS_INLINE int innermost(int value)
{
	return imported(value) * 3; /* line: innermost */
}

static ALWAYS_INLINE int middle(int value)
{
	return innermost(value + 1) + 5; /* line: middle */
}

int outer(int value)
{
	return middle(value) - 7; /* line: outer */
}

static NOINLINE int private_step(int value)
{
	return imported(value) + 11;
}

static NOINLINE int specialised(int value, int constant)
{
	return imported(value * constant) + constant;
}

int with_cold_part(int value)
{
	int result = imported(value);

	if (result < 0) {
		complain(result);
		complain(value);
		return -value;
	}
	return specialised(result, 42) + specialised(value, 42);
}

void __inner_release(int value)
{
	imported(-value);
}
void release(int value) __attribute__((alias("__inner_release")));
void release_again(int value) __attribute__((weak, alias("__inner_release")));

#ifndef NO_VERSIONS
int open_old(void)
{
	return 1;
}

int open_new(void)
{
	return 2;
}
__asm__(".symver open_old, open_it@V1\n.symver open_new, open_it@@V2");
#endif

const struct {
	int (*private_function)(int);
	int (*public_function)(int);
	int (*foreign_function)(int);
	long number;
} table = { private_step, outer, imported, 0x1234 };
