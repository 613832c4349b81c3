/* The corpus is one executable that runs the program named by its first argument. */
#pragma once

#include <stdlib.h>

#include "kit.h"

#ifdef __cplusplus
extern "C" {
#endif

struct program {
	const char *name;
	void (*run)(void);
};

/* Keeps a function's name and frame, as a function in another source file would. */
#define APART __attribute__((noinline, noipa))
#define NO_TAIL_CALL() __asm__ volatile("" ::: "memory")

#define PROGRAM(name)                                                                              \
	APART static void name(void);                                                              \
	__attribute__((used, section("programs"))) static struct program name##_entry = { #name,   \
											  name };  \
	static void name(void)

/* Where results go, and where values come from that the compiler must not know. */
extern volatile long sink;
extern long *volatile nowhere;
extern long *volatile wild;
extern char **arguments;

struct session *new_session(void);

/* Two different culprits. */
void retire_session(struct session *session);
void expire_session(struct session *session);

long serve(struct session *session);
void on_thread(void *(*function)(void *), void *data); /* and waits for it */
void *open_plugin(void);
void close_plugin(void *plugin);

#ifdef __cplusplus
}
#endif
