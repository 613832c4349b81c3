/* Running one rule at one probe hit, and writing its events. */
#pragma once

#include "bpf/expr.bpf.h"
#include "bpf/stack.bpf.h"

#define EVENT_STACK_BYTES (64 << 10)
#define UNKNOWN_STACK_BYTES (16 << 10)

/* With the frames of the functions below, this takes most of the 512 bytes that older kernels
 * allow. */
struct hit {
	struct machine machine;
	struct wire_header header;
	__u64 return_sp;
	__u64 pointer;
	__u64 ended_sp;
	union wire_cookie cookie;
	__u16 rule;
	__u8 moment;
	__u8 flags; /* for the next event */
	bool returning;
};

/*
 * Pointers that were lately destroyed or handed over. A use of one gets a stack, which shows the
 * daemon whether it came from inside the destroy. It is only a hint, so collisions may overwrite.
 */
static struct tombstone {
	__u64 pointer;
	__u64 return_sp;
	__u64 return_address;
} tombstones[1 << 14];

static __always_inline struct tombstone *tombstone(__u64 pointer)
{
	return ROW(tombstones, pointer * 0x9e3779b97f4a7c15ULL >> 50);
}

/* Another thread's stack cannot be unwound from here, but an overwritten slot proves a return. */
static __always_inline bool burial_ended(const struct tombstone *stone)
{
	return RETURN_ADDRESS_STAYS && RETURN_ADDRESS(bpf_get_current_task_btf(),
						      stone->return_sp) != stone->return_address;
}

struct told_key {
	union wire_cookie cookie;
	__u64 address;
	__u64 index;
};

MAP(told, LRU_HASH, 8192, struct told_key, __u8);

static __always_inline struct wire_meter *meter_of(const struct hit *hit)
{
	return ROW(tables.meters, hit->cookie.meter);
}

static __always_inline const struct wire_site *site_of(const struct hit *hit)
{
	return ROW(tables.sites, hit->cookie.site);
}

static __always_inline __u64 sp_at(const struct hit *hit)
{
	return hit->return_sp - site_of(hit)->return_sp_delta;
}

static __always_inline void count_loss(struct hit *hit)
{
	struct wire_meter *meter = meter_of(hit);

	if (!meter->lost_since_ns)
		meter->lost_since_ns = hit->machine.call.entry_ns;
	__sync_fetch_and_add(&meter->lost, 1);
	__sync_fetch_and_add(&state.events_lost, 1);
}

/* Tells the daemon of code that it should probe, once, and waits for that if we may. */
__noinline int tell(struct hit *hit, __u32 kind, __u32 index, __u64 address)
{
	if (!hit)
		return 0;

	struct told_key key = { hit->cookie, address, index };
	__u8 yes = true;

	if (bpf_map_lookup_elem(&told, &key) || !notify(hit->header.pid, kind, index, address))
		return 0;
	bpf_map_update_elem(&told, &key, &yes, BPF_ANY);
	return hold(hit->header.pid);
}

static __always_inline void fill_event(const struct hit *hit, struct wire_event *event)
{
	*event = (struct wire_event){
		.header = hit->header,
		.rule = hit->rule,
		.moment = hit->moment,
		.flags = hit->flags,
		.entry_ns = hit->machine.call.entry_ns,
		.return_address = hit->machine.call.return_address,
		.return_sp = hit->return_sp,
		.pointer = hit->pointer,
	};
}

__noinline int fill_valued_event(struct hit *hit, struct wire_valued_event *record)
{
	if (!hit || !record)
		return 0;
	fill_event(hit, &record->event);
#pragma nounroll
	for (int i = 0; i < WIRE_VALUES; i++) {
		__u16 expr = *ROW(ROW(tables.rules, hit->rule)->values, i);

		if (expr && evaluate(&hit->machine, expr) == STEP_DONE) {
			*ROW(record->values, i) = hit->machine.value;
			record->event.known |= 1 << i;
		}
	}
	return 0;
}

static __always_inline int submit(struct hit *hit, void *record, bool is_small)
{
	const __u32 *entries = meter_of(hit)->traps[0];
	/* Asking how full the ring is costs a call, which small events can share. */
	bool ask = !is_small || (entries[0] + entries[1]) % 16 == 0;

	bpf_ringbuf_submit(record,
			   ask ? wake_when_filling(&events, event_ring_bytes) : BPF_RB_NO_WAKEUP);
	hit->flags |= WIRE_SAME_HIT;
	return true;
}

static __always_inline int emit(struct hit *hit, bool with_values)
{
	if (with_values) {
		struct wire_valued_event *record = bpf_ringbuf_reserve(&events, sizeof(*record), 0);

		if (!record)
			return false;
		fill_valued_event(hit, record);
		return submit(hit, record, true);
	}

	struct wire_event *event = bpf_ringbuf_reserve(&events, sizeof(*event), 0);

	if (!event)
		return false;
	fill_event(hit, event);
	return submit(hit, event, true);
}

static __always_inline int emit_stack_in(struct hit *hit, __u64 room, __u64 size)
{
	struct wire_stack_event *record = bpf_ringbuf_reserve(&events, sizeof(*record) + room, 0);

	if (!record)
		return false;
	record->ended_sp = hit->ended_sp;
	record->stack.address = stack_start(sp_at(hit));
	record->stack.size = size;
	copy_regs(record->stack.regs, bpf_get_current_task_btf());
	copy_user(record + 1, room, stack_start(sp_at(hit)), size);
	if (ROW(tables.rules, hit->rule)->flags & WIRE_RULE_VALUES)
		fill_valued_event(hit, &record->valued);
	else
		fill_event(hit, &record->valued.event);
	meter_of(hit)->stack_kib += room >> 10;
	hit->flags |= WIRE_SAME_STACK;
	return submit(hit, record, false);
}

/* A reservation's size must be a constant, hence the classes. */
static __always_inline int emit_with_stack(struct hit *hit)
{
	__u64 top = stack_top(bpf_get_current_task_btf(), sp_at(hit));
	__u64 size = top ? top - stack_start(sp_at(hit)) : UNKNOWN_STACK_BYTES;

	if (size <= 2 << 10)
		return emit_stack_in(hit, 2 << 10, size);
	if (size <= 6 << 10)
		return emit_stack_in(hit, 6 << 10, size);
	if (size <= 16 << 10)
		return emit_stack_in(hit, 16 << 10, size);
	return emit_stack_in(hit, EVENT_STACK_BYTES,
			     size < EVENT_STACK_BYTES ? size : EVENT_STACK_BYTES);
}

static __always_inline bool deserves_stack(struct hit *hit, __u16 flags)
{
	struct tombstone *stone = tombstone(hit->pointer);
	bool buried = hit->pointer && stone->pointer == hit->pointer;

	hit->ended_sp = 0;
	if (buried && (flags & WIRE_RULE_CREATES))
		stone->pointer = 0;
	else if (buried && burial_ended(stone))
		hit->ended_sp = stone->return_sp;
	/* A destroy that is nested in another leaves the outer one's stone. */
	if ((flags & WIRE_RULE_BURIES) &&
	    (!buried || hit->ended_sp || hit->return_sp > stone->return_sp))
		*stone = (struct tombstone){ hit->pointer, hit->return_sp,
					     hit->machine.call.return_address };
	return !(hit->flags & WIRE_SAME_STACK) && (buried || (flags & WIRE_RULE_STACK));
}

/* A create that could not be read is a create lost. */
static __always_inline bool has_value(struct hit *hit, const struct wire_rule *rule, __u16 expr)
{
	int result = evaluate(&hit->machine, expr);

	if (result == STEP_UNREADABLE && (rule->flags & WIRE_RULE_CREATES))
		count_loss(hit);
	return result == STEP_DONE;
}

static __always_inline bool holds(struct hit *hit, const struct wire_rule *rule)
{
	return !rule->when || (has_value(hit, rule, rule->when) && hit->machine.value);
}

/* The rule, for the current item if it has items. */
__noinline int fire(struct hit *hit)
{
	if (!hit)
		return 0;

	const struct wire_rule *rule = ROW(tables.rules, hit->rule);

	if (hit->moment != WIRE_PENDING && !holds(hit, rule))
		return 0;
	if (rule->pointer && !has_value(hit, rule, rule->pointer))
		return 0;
	hit->pointer = rule->pointer ? hit->machine.value : 0;
	if (rule->flags & WIRE_RULE_LEARNS)
		return hit->pointer ? tell(hit, WIRE_LEARNED, hit->rule, hit->pointer) : 0;

	/* With no room for the stack, there may still be room for the fact. */
	if (!(deserves_stack(hit, rule->flags) && emit_with_stack(hit)) &&
	    !emit(hit, rule->flags & WIRE_RULE_VALUES))
		count_loss(hit);
	return 0;
}

static __always_inline void fire_for_array(struct hit *hit, const struct wire_rule *rule)
{
	if (!has_value(hit, rule, rule->count))
		return;

	__s64 count = (__s64)hit->machine.value;

#pragma nounroll
	for (int i = 0; i < WIRE_ITEMS_PER_CALL && i < count; i++) {
		fire(hit);
		hit->machine.item += rule->stride;
	}
	if (count > WIRE_ITEMS_PER_CALL)
		count_loss(hit);
}

static __always_inline void fire_for_list(struct hit *hit, const struct wire_rule *rule)
{
	__u64 *item = &hit->machine.item;

#pragma nounroll
	for (int i = 0; i < WIRE_ITEMS_PER_CALL && *item; i++) {
		fire(hit);
		bpf_probe_read_user(item, sizeof(*item),
				    (void *)((*item & POINTER_MASK) + rule->stride));
	}
	if (*item)
		count_loss(hit);
}

__noinline int run_rule(struct hit *hit)
{
	if (!hit)
		return 0;

	const struct wire_rule *rule = ROW(tables.rules, hit->rule);
	__u16 flags = rule->flags;
	bool in_two_steps = (flags & WIRE_RULE_AT_ENTRY) && (flags & WIRE_RULE_AT_RETURN);

	if (!(flags & (hit->returning ? WIRE_RULE_AT_RETURN : WIRE_RULE_AT_ENTRY)))
		return 0;
	if (in_two_steps && hit->returning) {
		hit->moment = holds(hit, rule) ? WIRE_SUCCEEDED : WIRE_CALL_FAILED;
		if (!emit(hit, false))
			count_loss(hit);
		return 0;
	}
	hit->moment = in_two_steps ? WIRE_PENDING : hit->returning ? WIRE_AT_RETURN : WIRE_AT_ENTRY;
	if (!(flags & (WIRE_RULE_ARRAY | WIRE_RULE_LIST)))
		return fire(hit);
	if (!has_value(hit, rule, rule->first) || !hit->machine.value)
		return 0;
	hit->machine.item = hit->machine.value;
	if (flags & WIRE_RULE_ARRAY)
		fire_for_array(hit, rule);
	else
		fire_for_list(hit, rule);
	return 0;
}
