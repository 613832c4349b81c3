#include "daemon/history/threads.h"

#include <sys/param.h>
#include <utlist.h>

#include "lib/base/vec.h"

/*
 * A call further below the stack pointer than this may be on another stack, such as that of a
 * suspended coroutine or the one a signal interrupted. Keeping an ended call costs little.
 */
#define SAME_STACK_BYTES (16 << 10)

/* A call further above is not taken to enclose this one on no evidence, though it stays listed. */
#define DEEPEST_NESTING_BYTES (128 << 10)

static enum nesting nesting_by_frames(struct call_site site, const struct observation *observation)
{
	const struct frame *frames = observation->frames;
	size_t count = observation->frame_count;
	bool passed = false;
	bool guessed = false;

	for (size_t i = 0; i < count; i++) {
		if (frames[i].sp == site.return_sp && frames[i].pc == site.return_address)
			return INSIDE;
		guessed |= frames[i].guessed;
		/* The step to an interrupted frame may lead to another stack. */
		passed |= i && !guessed && !frames[i].interrupted &&
			  frames[i - 1].sp < site.return_sp && site.return_sp <= frames[i].sp;
	}
	if (passed || (count && observation->frames_complete && !guessed))
		return OUTSIDE;
	if (site.return_sp <= observation->return_sp)
		return OUTSIDE;
	return site.return_sp - observation->return_sp <= DEEPEST_NESTING_BYTES ? MAYBE_INSIDE
										: OUTSIDE;
}

enum nesting call_nesting(struct call_site site, const struct observation *observation)
{
	return same_site(site, observation) ? SAME_SITE : nesting_by_frames(site, observation);
}

struct thread_state *threads_get(struct threads *threads, uint32_t tid)
{
	if (threads->list && threads->list->prev->node.key == tid)
		return threads->list->prev;

	struct thread_state *thread = table_find(&threads->table, tid);

	if (thread) {
		DL_DELETE(threads->list, thread);
	} else {
		thread = account_alloc(threads->context->account, sizeof(*thread));
		thread->node.key = tid;
		table_add(&threads->table, threads->context->account, &thread->node);
	}
	DL_APPEND(threads->list, thread);
	return thread;
}

void threads_inherit(struct threads *child, uint32_t child_tid, const struct threads *parent,
		     uint32_t parent_tid)
{
	const struct thread_state *forker = table_find(&parent->table, parent_tid);

	if (!forker)
		return;

	struct thread_state *thread = threads_get(child, child_tid);

	thread->latest = event_log_copy(&forker->latest, child->context);
	vec_for_each(call, &forker->calls) {
		*account_push(child->context->account, &thread->calls) = *call;
		stack_hold(call->entry.stack);
	}
}

void threads_remove(struct threads *threads, uint32_t tid)
{
	struct thread_state *thread = table_find(&threads->table, tid);
	struct account *account = threads->context->account;

	if (!thread)
		return;
	while (thread->calls.count)
		thread_close_call(threads, thread, thread->calls.count - 1);
	account_free_vec(account, &thread->calls);
	event_log_free(&thread->latest, threads->context);
	DL_DELETE(threads->list, thread);
	table_remove(&threads->table, account, &thread->node);
	account_free(account, thread, sizeof(*thread));
}

bool threads_evict(struct threads *threads, uint64_t time_ns)
{
	if (!threads->list)
		return false;
	threads->forgot_ns = time_ns;
	threads_remove(threads, threads->list->node.key);
	return true;
}

void threads_free(struct threads *threads)
{
	while (threads->list)
		threads_remove(threads, threads->list->node.key);
}

bool threads_call_ended(const struct threads *threads, uint32_t tid, struct call_site site,
			uint64_t time_ns)
{
	const struct thread_state *thread = table_find(&threads->table, tid);

	if (threads->forgot_ns >= time_ns)
		return false;
	if (!thread)
		return true;
	vec_for_each(call, &thread->calls)
		if (call->site.return_sp == site.return_sp && call->entry.time_ns == time_ns)
			return false;
	return true;
}

static bool same_function(const struct catalog *catalog, const struct open_call *call,
			  const struct observation *observation)
{
	if (call->function && observation->function)
		return call->function == observation->function;
	return call->entry.probe == observation->probe ||
	       !strcmp(catalog->probes.items[call->entry.probe].symbol,
		       catalog->probes.items[observation->probe].symbol);
}

/* The same function from the same place is a new call. Another function is a tail jump. */
static bool calls_again(const struct catalog *catalog, const struct thread_state *thread,
			const struct observation *observation)
{
	vec_for_each(call, &thread->calls)
		if (same_site(call->site, observation) && same_function(catalog, call, observation))
			return true;
	return false;
}

/* For a call from another site than the observation's. */
static bool frame_is_gone(struct call_site site, const struct observation *observation)
{
	uint64_t top = observation->return_sp;

	if (site.return_sp <= top && top - site.return_sp > SAME_STACK_BYTES)
		return false;
	for (size_t i = 0; i < observation->frame_count && !observation->frames[i].interrupted; i++)
		top = observation->frames[i].sp;
	return site.return_sp <= MAX(top, observation->return_sp) &&
	       nesting_by_frames(site, observation) == OUTSIDE;
}

/* This reaches a destroy that lies further up the stack than the frames do. */
static bool slot_is_overwritten(const struct catalog *catalog, const struct open_call *call,
				const struct observation *observation)
{
	if (call->site.return_sp != observation->ended_sp ||
	    call->entry.object.pointer != observation->pointer)
		return false;

	enum event_kind kind = catalog->probes.items[call->entry.probe].kind;

	return kind == EVENT_DESTROY || kind == EVENT_UNREF || kind == EVENT_TRANSFER;
}

void thread_drop_ended(struct threads *threads, struct thread_state *thread,
		       const struct observation *observation)
{
	bool at_entry = observation->moment == SEEN_AT_ENTRY || observation->moment == SEEN_PENDING;

	if (at_entry && observation->same_hit)
		return;

	bool again = at_entry && calls_again(threads->context->catalog, thread, observation);

	for (size_t i = thread->calls.count; i-- > 0;) {
		const struct open_call *call = &thread->calls.items[i];
		bool ended;

		if (!same_site(call->site, observation))
			ended = frame_is_gone(call->site, observation) ||
				slot_is_overwritten(threads->context->catalog, call, observation);
		else
			ended = at_entry ? again : !(call->entry.flags & EVENT_PENDING);
		if (ended)
			thread_close_call(threads, thread, i);
	}
}

/* Whether a destroy is still running decides violations, so any other call goes first. */
static void forget_call(struct threads *threads, struct thread_state *thread)
{
	const struct probe *probes = threads->context->catalog->probes.items;

	vec_for_each(call, &thread->calls) {
		const struct probe *probe = &probes[call->entry.probe];

		if (probe->kind != EVENT_DESTROY && probe->kind != EVENT_UNREF &&
		    probe->kind != EVENT_PHASE) {
			thread_close_call(threads, thread, call - thread->calls.items);
			return;
		}
	}
	threads->forgot_ns = MAX(threads->forgot_ns, thread->calls.items[0].entry.time_ns);
	thread_close_call(threads, thread, 0);
}

void thread_open_call(struct threads *threads, struct thread_state *thread,
		      const struct observation *observation, const struct entry *entry)
{
	if (thread->calls.count == THREAD_MAX_CALLS)
		forget_call(threads, thread);

	struct open_call *call = account_push(threads->context->account, &thread->calls);

	call->site = (struct call_site){ observation->return_address, observation->return_sp };
	call->function = observation->function;
	call->entry = *entry;
	stack_hold(entry->stack);
}

void thread_close_call(struct threads *threads, struct thread_state *thread, size_t index)
{
	stack_release(threads->context->stacks, thread->calls.items[index].entry.stack);
	if (index + 1 == thread->calls.count)
		thread->calls.count--;
	else
		vec_remove(&thread->calls, index);
}
