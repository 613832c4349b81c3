/* A member's name is its key in stored files, so a renamed one must keep its old key. */
#include "lib/snapshot/schema.h"

#include "lib/base/alloc.h"
#include "lib/snapshot/snapshot_file.h"

static const char *const cpu_names[CPU_KIND_COUNT] = {
	[CPU_X86_64] = "x86-64",
	[CPU_ARM64] = "arm64",
};

/* clang-format off */
#define SCALAR(shape_kind, type) { .kind = (shape_kind), .size = sizeof(type) }
#define INDEX(to, needed) { .kind = SHAPE_INDEX, .size = 4, .target = (to), .required = (needed) }
#define NAMED(shape_kind, list) \
	{ .kind = (shape_kind), .size = 4, .names = (list), .count = ARRAY_SIZE(list) }

static const struct shape boolean = SCALAR(SHAPE_BOOL, bool);
static const struct shape u32 = SCALAR(SHAPE_UNSIGNED, uint32_t);
static const struct shape u64 = SCALAR(SHAPE_UNSIGNED, uint64_t);
static const struct shape i32 = SCALAR(SHAPE_SIGNED, int32_t);
static const struct shape i64 = SCALAR(SHAPE_SIGNED, int64_t);
static const struct shape word = SCALAR(SHAPE_WORD, uint64_t);
static const struct shape string = SCALAR(SHAPE_STRING, char *);
static const struct shape hex_id = SCALAR(SHAPE_ID, char[SNAPSHOT_ID_LENGTH + 1]);
static const struct shape memory_shape = SCALAR(SHAPE_MEMORY, struct memory);

static const struct shape a_type = INDEX(INDEX_TYPE, true);
static const struct shape a_probe = INDEX(INDEX_PROBE, true);
static const struct shape maybe_type = INDEX(INDEX_TYPE, false);
static const struct shape maybe_probe = INDEX(INDEX_PROBE, false);
static const struct shape maybe_stack = INDEX(INDEX_STACK, false);
static const struct shape maybe_object = INDEX(INDEX_OBJECT, false);
static const struct shape maybe_event = INDEX(INDEX_EVENT, false);

static const struct shape event_kinds = NAMED(SHAPE_ENUM, event_kind_names);
static const struct shape probe_roles = NAMED(SHAPE_ENUM, probe_role_names);
static const struct shape field_formats = NAMED(SHAPE_ENUM, field_format_names);
static const struct shape gap_kinds = NAMED(SHAPE_ENUM, gap_kind_names);
static const struct shape outcomes = NAMED(SHAPE_ENUM, outcome_names);
static const struct shape cpus = NAMED(SHAPE_ENUM, cpu_names);
static const struct shape event_flags = NAMED(SHAPE_FLAGS, event_flag_names);

/* Inside STRUCT(), a member is just its name and how to write it. */
#define STRUCT(storage, name, ...) \
	static const struct member name##_members[] = { __VA_ARGS__ }; \
	storage const struct shape name##_shape = { \
		.kind = SHAPE_STRUCT, .size = sizeof(struct name), \
		.members = name##_members, .count = ARRAY_SIZE(name##_members) }
#define SHARED
#define PLACE(name) .key = #name, .offset = offsetof(OWNER, name)
#define AS(name, its_shape) { PLACE(name), .shape = &(its_shape) }
#define LIST(name, its_shape) { PLACE(name), .shape = &(its_shape), .is_vec = true }
#define ARRAY(name, its_shape) \
	{ PLACE(name), .shape = &(its_shape), .length = ARRAY_SIZE(((OWNER *)0)->name) }
#define PLAIN(name) { PLACE(name), .shape = _Generic(((OWNER *)0)->name, \
	bool: &boolean, uint32_t: &u32, uint64_t: &u64, int32_t: &i32, int64_t: &i64, char *: &string) }

#define OWNER struct object_type
STRUCT(static, object_type,
	PLAIN(pack),
	PLAIN(name),
	PLAIN(initial_refs),
	PLAIN(has_destroy),
	PLAIN(deferred),
	PLAIN(outlives_parent),
	PLAIN(opaque),
	PLAIN(raw_memory),
	PLAIN(finalizer));
#undef OWNER

#define OWNER struct value_name
STRUCT(static, value_name,
	PLAIN(value),
	PLAIN(name));
#undef OWNER

#define OWNER struct field
STRUCT(static, field,
	PLAIN(name),
	AS(format, field_formats),
	PLAIN(void_on_failure),
	LIST(names, value_name_shape));
#undef OWNER

#define OWNER struct probe
STRUCT(static, probe,
	PLAIN(pack),
	PLAIN(symbol),
	AS(kind, event_kinds),
	AS(role, probe_roles),
	AS(type, maybe_type),
	PLAIN(label),
	PLAIN(by),
	PLAIN(to),
	LIST(fields, field_shape));
#undef OWNER

#define OWNER struct catalog
STRUCT(SHARED, catalog,
	LIST(types, object_type_shape),
	LIST(probes, probe_shape),
	LIST(allocators, string));
#undef OWNER

#define OWNER struct call_stack
STRUCT(static, call_stack,
	LIST(pcs, word),
	PLAIN(truncated));
#undef OWNER

#define OWNER struct event
STRUCT(static, event,
	AS(probe, a_probe),
	AS(flags, event_flags),
	PLAIN(tid),
	AS(stack, maybe_stack),
	AS(object, maybe_object),
	AS(within, maybe_object),
	AS(pointer, word),
	PLAIN(first_ns),
	PLAIN(time_ns),
	PLAIN(count),
	PLAIN(known_fields),
	ARRAY(fields, word));
#undef OWNER

#define OWNER struct object
STRUCT(SHARED, object,
	AS(type, a_type),
	PLAIN(generation),
	AS(pointer, word),
	PLAIN(size),
	AS(parent, maybe_object),
	AS(queue, maybe_object),
	PLAIN(replaced_ns),
	PLAIN(refs_known),
	PLAIN(refs),
	PLAIN(posts_outstanding),
	PLAIN(dropped_events),
	LIST(events, event_shape),
	AS(create, maybe_event),
	AS(destroy, maybe_event),
	AS(transfer, maybe_event),
	AS(post, maybe_event),
	AS(flush, maybe_event));
#undef OWNER

#define OWNER struct call
STRUCT(static, call,
	AS(event, event_shape),
	AS(return_address, word),
	AS(return_sp, word));
#undef OWNER

#define OWNER struct thread_record
STRUCT(static, thread_record,
	PLAIN(tid),
	LIST(calls, call_shape),
	LIST(latest, event_shape));
#undef OWNER

#define OWNER struct gap
STRUCT(static, gap,
	AS(kind, gap_kinds),
	AS(probe, maybe_probe),
	PLAIN(from_ns),
	PLAIN(to_ns),
	PLAIN(count));
#undef OWNER

#define OWNER struct violation
STRUCT(static, violation,
	PLAIN(serial),
	AS(event, event_shape),
	AS(destroy, event_shape),
	AS(type, a_type));
#undef OWNER

#define OWNER struct exit_handler
STRUCT(static, exit_handler,
	AS(function, word),
	AS(event, event_shape));
#undef OWNER

#define OWNER struct type_census
STRUCT(static, type_census,
	AS(type, a_type),
	PLAIN(live),
	PLAIN(destroyed));
#undef OWNER

#define OWNER struct record
STRUCT(SHARED, record,
	AS(catalog, catalog_shape),
	LIST(stacks, call_stack_shape),
	LIST(objects, object_shape),
	LIST(threads, thread_record_shape),
	LIST(phases, event_shape),
	LIST(latest_destroys, event_shape),
	LIST(exit_handlers, exit_handler_shape),
	LIST(gaps, gap_shape),
	LIST(violations, violation_shape),
	LIST(census, type_census_shape));
#undef OWNER

#define OWNER struct host
STRUCT(static, host,
	PLAIN(name),
	PLAIN(boot_id),
	PLAIN(kernel),
	AS(cpu, cpus),
	PLAIN(page_size),
	PLAIN(realtime_offset_ns));
#undef OWNER

#define OWNER struct identity
STRUCT(static, identity,
	PLAIN(pid),
	PLAIN(ns_pid),
	PLAIN(uid),
	PLAIN(start_ns),
	PLAIN(comm),
	PLAIN(exe),
	LIST(command_line, string),
	PLAIN(cgroup),
	PLAIN(unit),
	PLAIN(container),
	PLAIN(pod_uid),
	PLAIN(slurm_job),
	PLAIN(rank),
	LIST(devices, string));
#undef OWNER

#define OWNER struct module
STRUCT(static, module,
	PLAIN(path),
	AS(start, word),
	AS(end, word),
	PLAIN(file_offset),
	PLAIN(mapped_ns),
	PLAIN(replaced_ns),
	PLAIN(build_id),
	PLAIN(file_size),
	PLAIN(file_mtime_ns));
#undef OWNER

#define OWNER struct regs
STRUCT(static, regs,
	AS(pc, word),
	PLAIN(known),
	ARRAY(value, word));
#undef OWNER

#define OWNER struct thread
STRUCT(static, thread,
	PLAIN(tid),
	PLAIN(name),
	AS(regs, regs_shape),
	AS(stack, memory_shape));
#undef OWNER

#define OWNER struct fault
STRUCT(static, fault,
	PLAIN(signal),
	PLAIN(code),
	PLAIN(has_address),
	AS(address, word),
	PLAIN(time_ns),
	PLAIN(handled),
	PLAIN(sent_by_other),
	PLAIN(sender_pid),
	PLAIN(sender_uid),
	PLAIN(sender_comm),
	PLAIN(abort_message),
	PLAIN(mapped_path),
	PLAIN(mapped_offset),
	PLAIN(mapped_file_size));
#undef OWNER

#define OWNER struct ending
STRUCT(static, ending,
	PLAIN(time_ns),
	PLAIN(signal),
	PLAIN(exit_status),
	PLAIN(handler_faulted),
	PLAIN(handler_loops),
	PLAIN(by_exec));
#undef OWNER

#define OWNER struct coverage
STRUCT(static, coverage,
	PLAIN(watched_since_ns),
	PLAIN(functions_wanted),
	PLAIN(functions_attached),
	PLAIN(recovered_faults),
	LIST(packs, string));
#undef OWNER

#define OWNER struct snapshot
STRUCT(SHARED, snapshot,
	AS(id, hex_id),
	AS(outcome, outcomes),
	PLAIN(time_ns),
	PLAIN(taken_ns),
	PLAIN(violation_serial),
	AS(host, host_shape),
	AS(process, identity_shape),
	AS(fault, fault_shape),
	AS(ending, ending_shape),
	LIST(threads, thread_shape),
	LIST(memory, memory_shape),
	LIST(modules, module_shape),
	AS(coverage, coverage_shape),
	AS(record, record_shape));
#undef OWNER

/* clang-format on */
