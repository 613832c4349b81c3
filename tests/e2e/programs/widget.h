/* A stand-in library for the tests of capture. Using a freed widget faults. */
#pragma once

#ifdef __cplusplus
extern "C" {
#endif

struct widget;

struct widget_order {
	struct widget *widget;
	struct widget_order *next;
};

struct widget_ops {
	long (*poke)(struct widget *widget);
};

struct widget *widget_new(void);
long widget_use(struct widget *widget);
void widget_free(struct widget *widget);

/* Returns 0 and a widget, or -1 with `made` untouched, as `hook` decides. */
int widget_open(int (*hook)(void), struct widget **made);

/* Ends by jumping into the C library. Its result needs widget_init(). */
struct widget *widget_allocate(void);
void widget_init(struct widget *widget);

long widget_use_ninth(long a, long b, long c, long d, long e, long f, long g, long h,
		      struct widget *widget);
int widget_make_many(struct widget **made, int count);
void widget_use_all(struct widget_order *first);
int widget_poll(struct widget **done);

/* The functions of this table have no symbols. */
const struct widget_ops *widget_get_ops(int which);

#ifdef __cplusplus
}
#endif
