/*
 * One observation on its way into a history, and the stages that it passes:
 *
 *   observe.c   keeps the thread's calls and the logs, and settles pending events
 *   identity.c  decides which generation an event is about, and begins new ones
 *   stale.c     decides whether a call is nested, stale or a violation
 *   lifetime.c  changes the object: destroys, counts, hand-overs and requests
 */
#pragma once

#include "daemon/history/state.h"

struct step {
	struct history *history;
	const struct observation *seen;
	const struct probe *probe;
	struct thread_state *thread;
	struct place *place; /* open */
	struct generation *object;
	struct entry entry; /* holds a reference to its stack */
};

/* Gives the entry the observation's stack. */
void step_keep_stack(struct step *step);

/* Both set step->object. It stays NULL for an event older than all that is known at the address. */
void identity_find(struct step *step);
bool identity_create(struct step *step); /* false: an earlier create already stands for it */

/* A create that returned NULL may have built an object at an old address and destroyed it. */
void identity_create_failed(struct step *step);

/* What a rule means by a pointer with no type: a parent or a queue. The id may be 0. */
struct object_ref identity_name(const struct step *step, uint64_t pointer);

/* The same, with hindsight: the create of what was named may have been seen only afterwards. */
struct object_ref identity_revise(const struct history *history, struct object_ref named,
				  const struct entry *naming);

/* How the call stands to this thread's open calls of these kinds, BIT(kind), on the object. */
enum nesting stale_nesting(const struct step *step, uint32_t kinds);

/* How the call stands to the destroy of an object that has ended. */
enum nesting stale_nesting_in_destroy(const struct step *step);

/* Whether something that has no probe may have made a new object at this one's address. */
bool stale_reuse_unseen(const struct step *step);

/* For a call on an object that has ended: marks it, and returns a new violation's serial or 0. */
uint32_t stale_judge(struct step *step);

/* Applies the event, and sets the entry's pins. */
void lifetime_apply(struct step *step);

/* What follows once the event is in the object's log, or once its call has succeeded. */
void lifetime_confirm(struct step *step);
void lifetime_undo(struct step *step);

bool lifetime_refs_known(const struct history *history, const struct generation *object);

/* Takes the object off its parent's count. With no `ending`, nothing follows from that. */
void lifetime_leave_parent(struct step *step, struct generation *child, const struct entry *ending);
