/* For the programs that are built with several compilers. */
#pragma once

#define APART extern "C" __attribute__((noinline))
#define NO_TAIL_CALL() __asm__ volatile("" ::: "memory")
#define KEEP(value) __asm__ volatile("" : : "r"(value))
#define HIDE(value) __asm__ volatile("" : "+r"(value))

#define PROGRAM(name)                                                                              \
	{                                                                                          \
#name, name                                                                        \
	}
