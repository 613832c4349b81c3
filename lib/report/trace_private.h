/* What the parts of one trace share. They call each other as the chain goes from frame to frame. */
#pragma once

#include "lib/report/trace.h"

struct trace {
	struct gathering *gathering;
	struct thread_evidence *thread;
	unsigned int questions_left;
	unsigned int accessors_left; /* that it may look into, besides */
	size_t first_clue;	     /* of those that this trace has added */
	unsigned int indirect_calls; /* that it has gone back through */
};

/* The function that some origins were found in. */
struct scope {
	uint32_t frame;
	uint32_t module;
	const struct regs *regs; /* NULL if it has jumped away, and only its arguments are known */
	bool left_no_frame;	 /* it was called by `frame` + 1, and jumped to `frame` */
	/* For an accessor, which has returned: who called it, and from where. */
	const struct scope *caller;
	uint64_t return_address;
};

/* trace_result.c */
void trace_follow_result(struct trace *trace, const struct scope *scope, const struct clue *link,
			 uint64_t return_address);
void trace_follow_accessor_argument(struct trace *trace, const struct scope *accessor, uint8_t reg,
				    const struct clue *link);

/* trace_callers.c */
void trace_ask_caller(struct trace *trace, uint32_t frame, uint8_t reg, const struct clue *inner);
/* Asks for the argument `reg` of the function `to`, or with none for the jump's own target. */
void trace_ask_jumper(struct trace *trace, uint32_t frame, const struct place *to, uint8_t reg,
		      struct clue inner);
/* A function that was jumped to has its arguments from the jumper, not from the frame above. */
void trace_follow_argument(struct trace *trace, const struct scope *scope, uint8_t reg,
			   const struct clue *clue);

/* trace_links.c */
void trace_add_clue(struct trace *trace, struct clue clue, uint64_t value, bool exact);
/* `inner` was reached from the value that `origin` leads to. */
struct clue trace_extend(const struct clue *inner, const struct origin *origin,
			 const struct scope *scope, uint64_t bias);
bool trace_value_of(const struct trace *trace, const struct scope *scope,
		    const struct origin *origin, uint64_t bias, uint64_t *value);
/* Gives an imported target its address, and `callee` its module, looking in `likely` first. */
bool trace_find_callee(const struct trace *trace, uint32_t likely, struct code_target *target,
		       struct scope *callee);
/* Spends one question on the function that `address`, the file's own, is in. */
struct elf_file *trace_ask_about(struct trace *trace, uint32_t module, uint64_t address);
struct elf_file *trace_ask_about_frame(struct trace *trace, const struct evidence_frame *frame,
				       uint64_t *pc);
/* Frees the origins. */
void trace_follow(struct trace *trace, const struct scope *scope, const struct clue *inner,
		  origin_vec *origins);
