/*
 * Where one pack's probes go in one file, as the sandboxed planner worked it out. A file has a plan
 * for each pack that covers it, and one for each function or return address in it that a process
 * has taught us. Those are also remembered on disk, for after a restart.
 */
#pragma once

#include "daemon/capture/state.h"

struct file_plan {
	uint64_t serial;
	struct loaded_pack *pack;
	struct plan_request request;
	uint32_t uid; /* who taught it; it applies only to that user's processes */
	enum {
		PLAN_UNASKED,
		PLAN_ASKED,
		PLAN_READY,
	} state;
	bool remembered;
	bool interrupted;    /* its worker died or overran, so it is worth asking again */
	uint32_t revision;   /* how many answers it has had */
	const char *trouble; /* why there is no plan; static */
	struct plan plan;
	uint64_t abort_message; /* as in struct plan_reply */
};

/*
 * Brings the file's list of plans up to date with the rulebook, and works none of them out. After
 * a reload, one that lacks a function is unasked again: its debug file may have been installed.
 */
void plans_list(struct capture *capture, struct file *file, uint64_t mapping_offset);

/* Finds or adds a taught plan. NULL if the file has been taught all it may be. */
struct file_plan *plans_teach(struct capture *capture, struct file *file, struct loaded_pack *pack,
			      struct plan_request request, uint32_t uid);

/*
 * Starts working it out, if that is due. When it is ready, every process that is `planning` is
 * touched; if it is a revision, every process is.
 */
void plans_ask(struct capture *capture, struct file *file, struct file_plan *plan,
	       struct root *root);

void plans_forget(struct file *file);
