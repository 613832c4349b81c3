#include "widget.h"

#include <stdlib.h>

struct widget {
	long allocator_links[4];
	long *volatile uses;
	long count;
};

void widget_init(struct widget *widget)
{
	widget->uses = &widget->count;
}

static struct widget *make(void)
{
	struct widget *widget = calloc(1, sizeof(*widget));

	widget->uses = &widget->count;
	return widget;
}

struct widget *widget_new(void)
{
	return make();
}

long widget_use(struct widget *widget)
{
	return ++*widget->uses;
}

void widget_free(struct widget *widget)
{
	widget->uses = NULL;
	free(widget);
}

int widget_open(int (*hook)(void), struct widget **made)
{
	if (hook() != 0)
		return -1;
	*made = make();
	return 0;
}

struct widget *widget_allocate(void)
{
	return calloc(1, sizeof(struct widget));
}

long widget_use_ninth(long a, long b, long c, long d, long e, long f, long g, long h,
		      struct widget *widget)
{
	return *widget->uses += a + b + c + d + e + f + g + h;
}

int widget_make_many(struct widget **made, int count)
{
	for (int i = 0; i < count; i++)
		made[i] = make();
	return count;
}

void widget_use_all(struct widget_order *first)
{
	for (; first; first = first->next)
		++*first->widget->uses;
}

int widget_poll(struct widget **done)
{
	return *done != NULL;
}

static long poke_gently(struct widget *widget)
{
	return *widget->uses += 2;
}

static long poke_hard(struct widget *widget)
{
	return *widget->uses += 3;
}

const struct widget_ops *widget_get_ops(int which)
{
	/* On the heap, so that only a running process can show what is in it. */
	struct widget_ops *ops = malloc(sizeof(*ops));

	ops->poke = which ? poke_hard : poke_gently;
	return ops;
}
