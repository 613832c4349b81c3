/*
 * Allocation and ownership.
 *
 * Running out of memory aborts: under a cgroup limit the kernel kills before malloc fails, and
 * whatever a crash needs is on disk by then. So a size that comes from outside must be checked
 * against a stated limit before it reaches these functions.
 */
#pragma once

#include <stdarg.h>
#include <stddef.h>
#include <stdlib.h>

#define ARRAY_SIZE(array) (sizeof(array) / sizeof((array)[0]))
#define PRINTF_LIKE(format_at, args_at) __attribute__((format(printf, format_at, args_at)))

void *xcalloc(size_t count, size_t size) __attribute__((returns_nonnull));
void *xreallocarray(void *old, size_t count, size_t size) __attribute__((returns_nonnull));
void *xmemdup(const void *bytes, size_t size) __attribute__((returns_nonnull));
char *xstrdup(const char *text); /* NULL stays NULL */
char *xstrndup(const char *text, size_t size) __attribute__((returns_nonnull));
char *xasprintf(const char *format, ...) PRINTF_LIKE(1, 2) __attribute__((returns_nonnull));
char *xvasprintf(const char *format, va_list args) PRINTF_LIKE(1, 0);

#define xnew(type) ((type *)xcalloc(1, sizeof(type)))

/* `CLEANUP(store_close) struct store *store = NULL;` needs a DEFINE_CLEANUP for store_close. */
#define CLEANUP(release) __attribute__((cleanup(release##_cleanup)))
#define DEFINE_CLEANUP(type, release)                                                              \
	static inline __attribute__((unused)) void release##_cleanup(__typeof__(type) *owner)      \
	{                                                                                          \
		if (*owner)                                                                        \
			release(*owner);                                                           \
	}

static inline void free_cleanup(void *owner)
{
	free(*(void **)owner);
}

/* Moves a pointer out of the variable that owns it. */
#define TAKE(owner)                                                                                \
	({                                                                                         \
		__typeof__(owner) taken_ = (owner);                                                \
		(owner) = NULL;                                                                    \
		taken_;                                                                            \
	})
