/* PADDING bytes come before the functions, so that two builds can differ in nothing but offsets. */
#include <stddef.h>

#ifndef PADDING
#define PADDING "0"
#endif

#define OUT_OF_LINE __attribute__((noipa))

__asm__(".text; .fill " PADDING ", 1, 0");

struct widget {
	int *uses;
	long spare;
};

static struct widget only;
static int uses;

/* Static, so only a debug file can name it once the library is stripped. */
OUT_OF_LINE static int count_use(struct widget *widget)
{
	return ++*widget->uses;
}

OUT_OF_LINE struct widget *widget_new(void)
{
	only.uses = &uses;
	return &only;
}

OUT_OF_LINE int widget_use(struct widget *widget)
{
	return count_use(widget) + 1;
}

OUT_OF_LINE void widget_free(struct widget *widget)
{
	widget->uses = NULL;
}
