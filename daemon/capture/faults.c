#include "daemon/capture/faults.h"

#include <signal.h>

#include "daemon/capture/identity.h"
#include "daemon/capture/processes.h"
#include "lib/base/vec.h"

/* A dump whose parts are still arriving. */
struct crash_parts {
	struct wire_header header;
	struct sighting *sighting;
	UT_hash_handle hh;
};

static struct crash_parts *find_parts(struct capture *capture, const struct wire_header *header)
{
	struct crash_parts *parts;

	HASH_FIND(hh, capture->parts, header, sizeof(*header), parts);
	if (!parts) {
		parts = xnew(struct crash_parts);
		parts->header = *header;
		parts->sighting = xnew(struct sighting);
		HASH_ADD(hh, capture->parts, header, sizeof(*header), parts);
	}
	return parts;
}

static struct sighting *take_sighting(struct capture *capture, struct crash_parts *parts)
{
	struct sighting *sighting = parts->sighting;

	HASH_DEL(capture->parts, parts);
	free(parts);
	return sighting;
}

void faults_drop_orphans(struct capture *capture, uint64_t before_ns)
{
	while (capture->parts && capture->parts->header.time_ns < before_ns)
		sighting_free(take_sighting(capture, capture->parts));
}

/* The kernel gives the names from the leaf up. */
static char *join_path(const char *names, size_t size)
{
	char *path = xcalloc(size + 2, 1);
	char *start = path + size;

	for (size_t at = 0, length; at < size; at += length + 1) {
		length = strnlen(names + at, size - at - 1);
		start -= length + 1;
		*start = '/';
		memcpy(start + 1, names + at, length);
	}
	if (!size)
		*path = '/';
	return path;
}

static bool has_peek(const struct sighting *sighting, uint64_t address)
{
	vec_for_each(peek, &sighting->peeks)
		if (peek->address == address)
			return true;
	return false;
}

static void add_path(struct sighting *sighting, struct identity *identity,
		     const struct wire_part *part)
{
	CLEANUP(free) char *path = join_path((const char *)(part + 1), part->size);

	if (part->kind == WIRE_PART_CGROUP) {
		identity_set_cgroup(identity, path);
	} else if (part->kind == WIRE_PART_DEVICE) {
		identity_add_device(identity, path);
	} else {
		sighting->fault.mapped_path = TAKE(path);
		sighting->fault.mapped_offset = part->address;
	}
}

static void add_part(struct sighting *sighting, struct identity *identity,
		     const struct wire_part *part)
{
	const char *bytes = (const char *)(part + 1);

	switch (part->kind) {
	case WIRE_PART_STACK:
		sighting->thread.stack =
			(struct memory){ part->address, part->size, xmemdup(bytes, part->size) };
		break;
	case WIRE_PART_PEEK:
		if (part->size && !has_peek(sighting, part->address))
			*vec_push(&sighting->peeks) = (struct memory){ part->address, part->size,
								       xmemdup(bytes, part->size) };
		break;
	case WIRE_PART_ARGUMENTS:
		identity_set_arguments(identity, bytes, part->size);
		break;
	case WIRE_PART_ENVIRONMENT:
		identity_set_environment(identity, bytes, part->size);
		break;
	case WIRE_PART_ABORT_MESSAGE:
		sighting->fault.abort_message = xstrndup(bytes, part->size);
		break;
	default:
		add_path(sighting, identity, part);
	}
}

static void read_fault(struct fault *fault, const struct wire_fault *record)
{
	fault->signal = record->signal;
	fault->code = record->code;
	fault->time_ns = record->header.time_ns;
	fault->handled = record->kind == WIRE_HANDLED;
	/* For a sent signal those bytes hold a pid, and SI_KERNEL leaves them 0. */
	fault->has_address = record->code > SI_USER && record->code != SI_KERNEL;
	fault->address = fault->has_address ? record->address : 0;
	fault->mapped_file_size = record->mapped_file_size;
	fault->sent_by_other = record->sender.present;
	if (fault->sent_by_other) {
		fault->sender_pid = record->sender.pid;
		fault->sender_uid = record->sender.uid;
		fault->sender_comm = xstrndup(record->sender.comm, WIRE_COMM_BYTES);
	}
}

void faults_read_record(struct sighting *sighting, struct identity *identity,
			const struct wire_fault *record)
{
	static const enum sighting_kind kinds[] = {
		[WIRE_FATAL] = SIGHTED_FATAL,	  [WIRE_HANDLED] = SIGHTED_HANDLED,
		[WIRE_IGNORED] = SIGHTED_IGNORED, [WIRE_KILLED] = SIGHTED_KILLED,
		[WIRE_LEAVING] = SIGHTED_LEAVING, [WIRE_SAMPLE] = SIGHTED_ALIVE,
	};

	sighting->kind = kinds[record->kind];
	sighting->time_ns = record->header.time_ns;
	sighting->thread.tid = record->header.tid;
	sighting->thread.name = xstrndup(record->thread_name, WIRE_COMM_BYTES);
	kernel_decode_regs(record->regs, &sighting->thread.regs);
	sighting->blocked_signals = record->blocked;
	sighting->stack_top = record->stack_top;
	sighting->thread_count = record->thread_count;
	sighting->faults = record->faults;
	sighting->routine = record->flags & WIRE_ROUTINE;
	sighting->incomplete = record->flags & WIRE_INCOMPLETE;
	sighting->on_signal_stack = record->flags & WIRE_ON_SIGNAL_STACK;
	sighting->ends_process = record->flags & WIRE_ENDS_PROGRAM;
	sighting->relayed = record->flags & WIRE_RELAYED;
	sighting->handler_can_nest = record->flags & WIRE_NO_DEFER;
	if (record->signal)
		read_fault(&sighting->fault, record);

	identity->ns_pid = record->ns_pid;
	identity->uid = record->uid;
	free(identity->comm);
	identity->comm = xstrndup(record->comm, WIRE_COMM_BYTES);
}

void faults_deliver(struct capture *capture, const struct wire_header *record)
{
	const struct wire_part *part = (const void *)record;
	bool is_witness = part->kind == WIRE_KILLED || part->kind == WIRE_LEAVING;
	struct crash_parts *parts = find_parts(capture, record);
	struct process *process = processes_find(capture, record->pid);

	/* A thread's last record can trail its process's exit, and must not bring that back. */
	if (!is_witness && part->kind != WIRE_PART_STACK)
		process = processes_confirm(capture, record->pid, record->time_ns);
	if (part->kind < WIRE_FATAL) {
		add_part(parts->sighting, process ? &process->identity : NULL, part);
		return;
	}

	CLEANUP(sighting_free) struct sighting *sighting = take_sighting(capture, parts);

	if (!process)
		return;
	faults_read_record(sighting, &process->identity, (const void *)record);
	if (!process->selected) {
		process->execing =
			false; /* a crash ends an exec, whose notice may have been lost */
		processes_select(capture, process);
	}
	if (process->selected)
		capture->sink.sighted(capture->sink.context, process, TAKE(sighting));
}
