/* Copied memory, and the frames unwound from it. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "lib/model/cpu.h"

#define STACK_MAX_FRAMES 256

struct memory {
	uint64_t address;
	size_t size;
	uint8_t *bytes;
};

/*
 * A call is named by its return address and by the caller's stack pointer once it has returned.
 * That pair is what the caller's frame holds, so a call is open exactly while some frame equals
 * it, through tail jumps, exceptions and longjmp alike.
 */
struct frame {
	uint64_t pc;
	uint64_t sp;
	bool interrupted; /* pc is an instruction that has yet to run, not a return address */
	bool guessed;	  /* reached without call frame information */
};
