/*
 * The one uprobe program. Its attach cookie says which function it is in, where in it, and for
 * which process.
 *
 * There are no uretprobes: they rewrite the return address, which kills a program that throws or
 * switches stacks. We remember a call's arguments at its entry and find them again at an ordinary
 * probe on one of its exits. A call that never gets there only leaves a stale entry.
 */
#pragma once

#include "bpf/rule.bpf.h"

#define ANSWER_WAIT_NS 3000000

/* Not an LRU map: a call that we cannot remember must be counted, not forgotten in silence. */
MAP(calls, HASH, 8192, struct wire_call_key, struct wire_call);

/* 0 if there is no answer yet. Two loops, since one long one would exhaust the verifier. */
__noinline int poll_answer(__u32 meter, __u64 deadline_ns)
{
	volatile __u16 *answer = &ROW(tables.meters, meter)->answer;

#pragma nounroll
	for (int i = 0; i < 400 && *answer == WIRE_UNANSWERED; i++)
		if (bpf_ktime_get_ns() > deadline_ns)
			return WIRE_STOP;
	return *answer;
}

/*
 * The loader has changed the list of libraries, and none of the new code has run. A stop would fail
 * other threads' waits with EINTR, and most libraries have no pack, so give the daemon a moment to
 * say that it needs none.
 */
__noinline int on_loader(__u32 pid, __u32 meter)
{
	struct task_struct *task = bpf_get_current_task_btf();
	struct wire_process *process = bpf_map_lookup_elem(&processes, &pid);

	if (!process)
		return 0;

	bool grew = task->mm->exec_vm > process->code_pages;

	process->code_pages = task->mm->exec_vm;
	if (!grew)
		return 0;
	ROW(tables.meters, meter)->answer = WIRE_UNANSWERED;
	notify(pid, WIRE_LOADED, meter, 0);

	__u64 deadline_ns = bpf_ktime_get_ns() + ANSWER_WAIT_NS;
	int answer = WIRE_UNANSWERED;

#pragma nounroll
	for (int i = 0; i < 400 && answer == WIRE_UNANSWERED; i++)
		answer = poll_answer(meter, deadline_ns);
	return answer == WIRE_GO_ON ? 0 : hold(pid);
}

static __always_inline struct wire_call_key call_key(const struct hit *hit)
{
	return (struct wire_call_key){ hit->return_sp, hit->header.pid, hit->cookie.meter };
}

static __always_inline const struct wire_function *function_of(const struct hit *hit)
{
	return ROW(tables.functions, site_of(hit)->function);
}

/* Counts the trap. False if no rule is to run. */
static __always_inline bool admit(struct hit *hit)
{
	const struct wire_site *site = site_of(hit);
	struct wire_meter *meter = meter_of(hit);

	if (*ROW(tables.gates, hit->cookie.gate) != hit->cookie.generation || meter->muted)
		return false;
	__sync_fetch_and_add(ROW(*ROW(meter->traps, site->role != WIRE_ENTRY), site->stepped), 1);
	if (state.activity != WIRE_ACTIVE) {
		bool dozing = state.activity == WIRE_DOZING;

		state.activity = WIRE_ACTIVE;
		if (dozing)
			notify(meter->pid, WIRE_STIRRED, 0, 0);
	}
	if (tree_mode && function_of(hit)->is_loader) {
		on_loader(meter->pid, hit->cookie.meter);
		return false;
	}
	hit->header = header_for(meter->pid);
	return true;
}

/* Before 6.2 a map's new value may not be read through a global function's argument. */
static __always_inline void remember_call(struct hit *hit)
{
	static const struct wire_call blank;
	struct wire_call_key key = call_key(hit);
	struct wire_call *call = bpf_map_update_elem(&calls, &key, &blank, BPF_ANY)
					 ? NULL
					 : bpf_map_lookup_elem(&calls, &key);

	if (call) {
		*call = hit->machine.call;
	} else {
		state.calls_full = true;
		count_loss(hit);
	}
}

/* What few entries need. */
__noinline int finish_entering(struct hit *hit)
{
	if (!hit)
		return 0;

	struct wire_call *call = &hit->machine.call;
	__u16 args = function_of(hit)->args;

#pragma unroll
	for (int i = 0; i < REG_ARGS; i++)
		if (site_of(hit)->args_moved && (args & 1 << i))
			call->args[i] = user_reg(bpf_get_current_task_btf(),
						 site_of(hit)->arg_words[i] & 31);
	if (args >> REG_ARGS)
		bpf_probe_read_user(&call->args[REG_ARGS], sizeof(__u64[EXPR_MAX_ARGS - REG_ARGS]),
				    (void *)hit->return_sp);
	if (function_of(hit)->awaits_return)
		remember_call(hit);
	return 0;
}

static __always_inline void enter(struct hit *hit, const __u64 *regs)
{
	const __u8 arg_words[] = REG_WORD_OF_ARG;
	struct wire_call *call = &hit->machine.call;

#pragma unroll
	for (int i = 0; i < REG_ARGS; i++)
		call->args[i] = regs[arg_words[i]];
	call->entry_ns = hit->header.time_ns;
	call->return_address = RETURN_ADDRESS(bpf_get_current_task_btf(), hit->return_sp);
	if (site_of(hit)->args_moved || function_of(hit)->args >> REG_ARGS ||
	    function_of(hit)->awaits_return)
		finish_entering(hit);
}

/* Exits are shared with whatever else jumps there, and landings with other callees. */
static __always_inline bool is_ending(const struct hit *hit, const struct wire_call *call,
				      __u8 role)
{
	struct task_struct *task = bpf_get_current_task_btf();

	if (call->entry_ns < meter_of(hit)->unmuted_ns)
		return false;
	if (role == WIRE_LANDING)
		return user_reg(task, REG_PC) - site_of(hit)->slide == call->return_address;
	return !RETURN_ADDRESS_STAYS ||
	       RETURN_ADDRESS(task, hit->return_sp) == call->return_address;
}

/* Where a remembered call returns, takes its arguments back and reads its result. */
__noinline int leave(struct hit *hit)
{
	if (!hit)
		return false;

	const struct wire_site *site = site_of(hit);
	__u8 role = site->role == WIRE_ENTRY ? site->then : site->role;
	struct wire_call_key key = call_key(hit);
	const struct wire_call *call = bpf_map_lookup_elem(&calls, &key);

	if (!call || !is_ending(hit, call, role))
		return false;
	if (role == WIRE_ESCAPE) {
		tell(hit, WIRE_ESCAPED, site->function, call->return_address);
		return false;
	}
	hit->machine.call = *call;
	bpf_map_delete_elem(&calls, &key);
	hit->machine.ret[0] = user_reg(bpf_get_current_task_btf(), REG_RESULT);
	hit->machine.ret[1] = user_reg(bpf_get_current_task_btf(), REG_RESULT2);
	hit->returning = true;
	hit->flags = 0;
	return true;
}

static __always_inline void run_rules(struct hit *hit)
{
	const __u16 not_plain = WIRE_RULE_AT_RETURN | WIRE_RULE_ARRAY | WIRE_RULE_LIST;
	const struct wire_function *function = function_of(hit);

#pragma nounroll
	for (__u32 i = 0; i < WIRE_RULES_PER_FUNCTION && i < function->rule_count; i++) {
		hit->rule = function->first_rule + i;
		hit->moment = WIRE_AT_ENTRY;
		if (!hit->returning && (ROW(tables.rules, hit->rule)->flags &
					(not_plain | WIRE_RULE_AT_ENTRY)) == WIRE_RULE_AT_ENTRY)
			fire(hit);
		else
			run_rule(hit);
	}
}

/*
 * Where the kernel guards against speculation each call costs some 20 ns, so a plain rule at an
 * entry makes few. The rarer steps are functions, whose frames then do not add to the rules' stack.
 */
SEC("uprobe")
int on_probe(void *context)
{
	const __u64 *regs = context;
	struct hit hit = {};

	hit.cookie.bits = bpf_get_attach_cookie(context);
	hit.return_sp = regs[REG_SP] + site_of(&hit)->return_sp_delta;
	if (!admit(&hit))
		return 0;
	if (site_of(&hit)->role == WIRE_ENTRY) {
		enter(&hit, regs);
		run_rules(&hit);
		if (site_of(&hit)->then == WIRE_ENTRY)
			return 0;
	}
	if (leave(&hit))
		run_rules(&hit);
	return 0;
}
