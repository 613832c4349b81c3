/*
 * What a snapshot shows once its stacks are unwound and its code is read: the input of the
 * analysis. Addresses are the process's own. Strings and pointers are borrowed.
 */
#pragma once

#include "lib/model/snapshot.h"

#define NO_REGISTER UINT8_MAX

/* A function that a frame or a recorded stack is in. */
struct site {
	const char *name; /* for people; NULL if nothing is known */
	uint64_t start;	  /* 0: unknown */
	uint64_t end;
	uint32_t module; /* NO_INDEX: none */
	bool runtime;	 /* in the library of the language or of the allocator */
	bool allocator;
	bool is_template; /* only the standard library's inline code is here */
};

struct evidence_frame {
	struct frame frame;
	struct site site;
	uint32_t probe; /* one that is placed on this function, or NO_INDEX */
};

enum call_trust {
	CALL_OPEN,
	CALL_IN_SLOT, /* unwinding stopped short, but its return address is still in place */
	CALL_DOUBTED, /* some call from that place is open, but a later one may have gone unseen */
};

struct open_call {
	const struct call *call;
	uint32_t frame; /* the caller's; NO_INDEX if unwinding did not reach it */
	enum call_trust trust;
};

struct thread_evidence {
	const struct thread *thread;
	VEC(struct evidence_frame) frames; /* innermost first */
	bool complete;
	VEC(struct open_call) calls; /* innermost first */
};

enum clue_source {
	CLUE_FAULT_ADDRESS,
	CLUE_OPERAND,  /* the faulting operand was reached from it */
	CLUE_ARGUMENT, /* an argument of the call that `frame` made was reached from it */
	CLUE_MEMORY,   /* it lies in memory that one of the above points at */
	CLUE_REGISTER,
	CLUE_FAR_MEMORY, /* it lies in memory that a register points at */
	CLUE_STACK_WORD,
};

/* A value that the thread under examination had. */
struct clue {
	enum clue_source source;
	uint64_t value;
	uint32_t frame;
	uint8_t reg;	  /* the one that holds it, or NO_REGISTER */
	uint8_t argument; /* CLUE_ARGUMENT: which */
	/* The next four are as in struct origin. */
	uint8_t loads;
	bool certain;
	bool indexed;
	int64_t offset;
	uint32_t load_frame;	    /* where it was dereferenced, if `loads` */
	uint64_t load_pc;	    /* and by which instruction, if a call came after it; else 0 */
	const struct event *getter; /* the call on it whose result was used; may be NULL */
	/* If it is what an allocator returned: to this address, in this frame. */
	uint64_t allocated_pc;
	uint32_t allocated_frame;
};

/* The whole of a library that the program counter or the fault address lies in. */
struct image {
	uint32_t module;
	uint64_t bias;
	uint64_t start;
	uint64_t end;
	const char *name;
	const char *symbol; /* what the fault address was in it; may be NULL */
};

enum handler_match {
	HANDLER_UNRELATED,
	HANDLER_POSSIBLE, /* it leaves by a jump that could lead anywhere */
	HANDLER_MATCHES,  /* it is the running function, or jumps to it */
};

/* One for each of record.exit_handlers. */
struct exit_entry {
	enum handler_match outer; /* against the function that exit called */
	bool inner;		  /* it runs further in, as when the loader finalises a library */
	uint32_t module;	  /* that holds the static; NO_INDEX if none does */
	uint64_t size;		  /* of the static; 0 if unknown */
	/* These are only looked up near a clue, and may be NULL. */
	const char *name;
	const char *destructor;
};

struct exit_evidence {
	const struct event *phase; /* NULL unless the process is running its exit handlers */
	uint32_t tid;
	const char *running; /* the name of the function that exit called; may be NULL */
	VEC(struct exit_entry) entries;
};

struct evidence {
	const struct snapshot *snapshot;
	VEC(struct thread_evidence) threads; /* as in the snapshot */
	uint32_t focus;			     /* the thread that the clues are from */
	VEC(struct clue) clues;		     /* by source, then nearest first */
	uint32_t traced_frames; /* how many the faulting operand was followed through */
	bool operand_explained; /* it was followed to a constant or a variable */
	uint64_t frame_size;	/* of the innermost frame; 0 if unknown */
	VEC(struct site)
	callers; /* for each of record.stacks, its first frame that is no runtime */
	VEC(struct image) images;
	struct exit_evidence exit;
};
