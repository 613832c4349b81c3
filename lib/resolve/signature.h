/*
 * What a function takes and returns: as debug information declares it, and as its code suggests.
 * The second is a guess, good enough for a draft that a person will read.
 */
#pragma once

#include "lib/resolve/insn.h"

#define SIGNATURE_MAX_ARGS 12

enum type_kind {
	TYPE_VOID,
	TYPE_BOOL,
	TYPE_INTEGER,
	TYPE_POINTER,
	TYPE_POINTER_TO_POINTER,
	TYPE_OTHER,
};

struct type {
	enum type_kind kind;
	const char *name; /* of the struct or class behind the pointers, or NULL */
	uint64_t size;	  /* of that, or 0 */
};

struct signature {
	struct type result;
	/* Numbered as rules number them. They stop where that is no longer certain. */
	struct type args[SIGNATURE_MAX_ARGS];
	size_t arg_count;
	bool is_method;
};

/* From DWARF. Names live as long as the file. */
int signature_read(struct elf_file *file, uint64_t function, struct signature *signature);

/* What a function, and a few of those it calls, do with the pointer they are given. */
struct pointer_use {
	uint64_t bytes;	 /* how far they reach behind it */
	bool sets_word;	 /* a whole word is stored right at it */
	bool sets_more;	 /* something is stored elsewhere */
	bool reads_more; /* something is read elsewhere */
	bool is_freed;	 /* it is given to free() or operator delete */
};

struct pointer_use pointer_use_of(struct decoder *decoder, uint64_t function, uint8_t reg);

/* What the function returns on some way through it. */
struct result_use {
	bool is_new;		/* memory from an allocator */
	bool is_number;		/* something that cannot be a pointer, other than 0 */
	bool is_first_argument; /* as it is for a class returned by value on x86-64 */
	uint64_t size;		/* of that memory, if constant */
};

struct result_use result_use_of(struct decoder *decoder, uint64_t function);
