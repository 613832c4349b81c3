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

static __always_inline void run_rules(struct hit *hit, const struct wire_function *function)
{
#pragma nounroll
	for (__u32 i = 0; i < WIRE_RULES_PER_FUNCTION && i < function->rule_count; i++) {
		hit->rule = function->first_rule + i;
		run_rule(hit);
	}
}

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

static __always_inline void enter(struct hit *hit, const __u64 *regs, const struct wire_site *site,
				  const struct wire_function *function)
{
	struct wire_call *call = &hit->machine.call;

	call->entry_ns = hit->header.time_ns;
	read_return_address(regs, hit->return_sp, &call->return_address);
	/* The context may not be indexed by a variable, but it may be copied from. */
#pragma unroll
	for (int i = 0; i < REG_ARGS; i++)
		if (function->args & 1 << i)
			bpf_probe_read_kernel(&call->args[i], 8, regs + (site->arg_words[i] & 31));
	if (function->args >> REG_ARGS)
		bpf_probe_read_user(&call->args[REG_ARGS], sizeof(__u64[EXPR_MAX_ARGS - REG_ARGS]),
				    (void *)hit->return_sp);

	struct wire_call_key key = call_key(hit);

	if (function->awaits_return && bpf_map_update_elem(&calls, &key, call, BPF_ANY)) {
		state.calls_full = true;
		count_loss(hit);
	}
}

/* Exits are shared with whatever else jumps there, and landings with other callees. */
static __always_inline bool find_call(struct hit *hit, const __u64 *regs, __u8 role, __u16 slide)
{
	struct wire_call_key key = call_key(hit);
	const struct wire_call *call = bpf_map_lookup_elem(&calls, &key);

	if (!call)
		return false;

	__u64 return_address = call->return_address;

	if (role == WIRE_LANDING)
		return_address = regs[REG_PC] - slide;
	else if (RETURN_ADDRESS_STAYS)
		read_return_address(regs, hit->return_sp, &return_address);
	if (return_address != call->return_address)
		return false;
	hit->machine.call = *call;
	if (role != WIRE_ESCAPE)
		bpf_map_delete_elem(&calls, &key);
	return true;
}

SEC("uprobe")
int on_probe(void *context)
{
	const __u64 *regs = context;
	union wire_cookie cookie = { .bits = bpf_get_attach_cookie(context) };
	const struct wire_site *site = ROW(tables.sites, cookie.site);
	const struct wire_function *function = ROW(tables.functions, site->function);
	struct wire_meter *meter = ROW(tables.meters, cookie.meter);

	if (*ROW(tables.gates, cookie.gate) != cookie.generation || meter->muted)
		return 0;
	__sync_fetch_and_add(ROW(*ROW(meter->traps, site->role != WIRE_ENTRY), site->stepped), 1);
	if (!state.active)
		state.active = true;
	if (tree_mode && function->is_loader)
		return on_loader(meter->pid, cookie.meter);

	struct hit hit = {};

	hit.header = header_for(meter->pid);
	hit.cookie = cookie;
	hit.sp = regs[REG_SP];
	hit.return_sp = hit.sp + site->return_sp_delta;

	__u8 role = site->role;

	if (role == WIRE_ENTRY) {
		enter(&hit, regs, site, function);
		run_rules(&hit, function);
		role = site->then;
		hit.flags = 0;
	}
	if (role == WIRE_ENTRY || !find_call(&hit, regs, role, site->slide))
		return 0;
	if (role == WIRE_ESCAPE) {
		tell(&hit, WIRE_ESCAPED, site->function, hit.machine.call.return_address);
		return 0;
	}
	hit.returning = true;
	hit.machine.ret[0] = regs[REG_RESULT];
	hit.machine.ret[1] = regs[REG_RESULT2];
	run_rules(&hit, function);
	return 0;
}
