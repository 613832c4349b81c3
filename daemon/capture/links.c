#include "daemon/capture/links.h"

#include <errno.h>

#include "daemon/capture/identity.h"
#include "daemon/capture/uprobe.h"
#include "daemon/capture/watches.h"
#include "lib/base/vec.h"

/* The kernel looks for a process's memory through its main thread, and would probe nothing. */
#define LEADERLESS "the process's main thread has exited"

struct link {
	struct job job;
	struct capture *capture;
	struct process *process; /* NULL once nothing wants it */
	struct file *file;
	struct link *replaces; /* goes on counting until this one is live */
	bool attaching;
	int fd;
	uint32_t pid;
	uint32_t gate;
	uint16_t generation;
	VEC(uint64_t) offsets;
	VEC(uint64_t) cookies;
};

bool link_is_live(const struct link *link)
{
	return link && (!link->attaching || link->replaces);
}

static void set_gate(struct capture *capture, uint32_t gate, uint16_t generation)
{
	__atomic_store_n(&capture->kernel.tables->gates[gate], generation, __ATOMIC_SEQ_CST);
}

static void free_link(struct job *job)
{
	struct link *link = (struct link *)job;

	file_unref(link->file);
	vec_free(&link->offsets);
	vec_free(&link->cookies);
	free(link);
}

static void detach(struct job *job)
{
	struct link *link = (struct link *)job;

	memory_locks_detach(link->capture->memory_locks, link->fd);
}

static void discard(struct link *link)
{
	link->job = (struct job){ .run = detach, .done = free_link };
	if (link->fd >= 0)
		jobs_submit(link->capture->detaching, &link->job);
	else
		free_link(&link->job);
}

static void unlist(struct process *process, const struct link *link)
{
	for (size_t i = 0; i < process->links.count; i++)
		if (process->links.items[i] == link)
			vec_remove(&process->links, i);
}

void links_close(struct capture *capture, struct process *process, struct link *link)
{
	set_gate(capture, link->gate, 0);
	rows_return(&capture->gate_rows, link->gate);
	vec_for_each(binding, &process->bindings)
		if (binding->link == link)
			binding->link = NULL;
	unlist(process, link);
	if (link->replaces)
		discard(TAKE(link->replaces));
	__atomic_store_n(&link->process, NULL, __ATOMIC_RELAXED);
	if (!link->attaching)
		discard(link);
}

static void attach(struct job *job)
{
	struct link *link = (struct link *)job;
	struct uprobe_request request = {
		.program_fd = link->capture->kernel.probe_program,
		.multi = link->capture->kernel.has_uprobe_multi,
		.file_fd = link->file->fd,
		.pid = link->pid,
		.count = link->offsets.count,
		.offsets = link->offsets.items,
		.cookies = link->cookies.items,
	};

	bool wanted = __atomic_load_n(&link->process, __ATOMIC_RELAXED);

	link->fd = wanted ? memory_locks_attach(link->capture->memory_locks, &request) : -ESRCH;
}

/* One site that the kernel refuses fails a whole link, so try again a function at a time. */
static void recover(struct capture *capture, struct process *process, struct link *link,
		    const char *trouble)
{
	bool shared = false;
	struct watch *last = NULL;

	vec_for_each(binding, &process->bindings) {
		if (binding->link != link)
			continue;
		shared |= last && last != binding->watch;
		last = binding->watch;
		last->alone = true;
	}
	for (size_t i = process->bindings.count; !shared && i-- > 0;) {
		if (process->bindings.items[i].link == link) {
			file_unref(process->bindings.items[i].file);
			vec_remove(&process->bindings, i);
		}
	}
	if (last && !shared)
		watches_fail(capture, process, last, trouble);
	links_close(capture, process, link);
}

static void attached(struct job *job)
{
	struct link *link = (struct link *)job;
	struct capture *capture = link->capture;
	struct process *process = link->process;

	link->attaching = false;
	if (!process) {
		discard(link);
		return;
	}
	process_touch(capture, process);

	bool leaderless = identity_live_thread(link->pid) != link->pid;

	/* The process has gone. Its gaps stay open for the report. */
	if (link->fd == -ESRCH && !leaderless) {
		process->unattachable = true;
		links_close(capture, process, link);
	} else if (leaderless) {
		recover(capture, process, link, LEADERLESS);
	} else if (link->fd == -EPERM || link->fd == -EACCES) {
		recover(capture, process, link, "attaching needs CAP_SYS_ADMIN");
	} else if (link->fd < 0) {
		recover(capture, process, link, "the kernel refused a probe on it");
	} else {
		set_gate(capture, link->gate, link->generation);
		if (link->replaces)
			discard(TAKE(link->replaces));
	}
}

static struct link *new_link(struct capture *capture, struct process *process, struct file *file,
			     uint32_t gate)
{
	struct link *link = xnew(struct link);

	while (capture->generations.count <= gate)
		vec_push(&capture->generations);

	uint16_t *generation = &capture->generations.items[gate];

	*generation = *generation % UINT16_MAX + 1; /* never 0, which is closed */
	*link = (struct link){
		.job = { .run = attach, .done = attached },
		.capture = capture,
		.process = process,
		.file = file_ref(file),
		.attaching = true,
		.fd = -1,
		.pid = process->identity.pid,
		.gate = gate,
		.generation = *generation,
	};
	*vec_push(&process->links) = link;
	return link;
}

static void include(struct link *link, struct binding *binding)
{
	union wire_cookie cookie = {
		.site = binding->site,
		.meter = binding->watch->meter,
		.gate = link->gate,
		.generation = link->generation,
	};

	binding->link = link;
	*vec_push(&link->offsets) = binding->offset;
	*vec_push(&link->cookies) = cookie.bits;
}

static void shed_throttled(struct capture *capture, struct process *process, struct link *link)
{
	size_t kept = 0;
	size_t shed = 0;

	vec_for_each(binding, &process->bindings)
		if (binding->link == link)
			*(binding->watch->throttled ? &shed : &kept) += 1;
	if (!shed)
		return;
	if (!kept) {
		links_close(capture, process, link);
		return;
	}

	struct link *successor = new_link(capture, process, link->file, link->gate);

	vec_for_each(binding, &process->bindings) {
		if (binding->link == link && binding->watch->throttled)
			binding->link = NULL;
		else if (binding->link == link)
			include(successor, binding);
	}
	successor->replaces = link;
	unlist(process, link);
	jobs_submit(capture->attaching, &successor->job);
}

static bool is_due(const struct binding *binding)
{
	return !binding->link && !binding->watch->throttled;
}

static bool may_share(struct capture *capture, const struct binding *a, const struct binding *b)
{
	if (!capture->kernel.has_uprobe_multi || a->file != b->file)
		return false;
	return a->watch == b->watch ||
	       (!a->watch->alone && !b->watch->alone &&
		function_of(capture, a->watch)->pack == function_of(capture, b->watch)->pack);
}

static void attach_due(struct capture *capture, struct process *process)
{
	vec_for_each(first, &process->bindings) {
		if (!is_due(first))
			continue;

		uint32_t gate = rows_take(&capture->gate_rows, WIRE_MAX_GATES);

		if (gate == NO_INDEX) {
			watches_fail(capture, process, first->watch,
				     "obsd's tables of probes are full");
			continue;
		}

		struct link *link = new_link(capture, process, first->file, gate);

		include(link, first);
		vec_for_each(other, &process->bindings)
			if (is_due(other) && may_share(capture, first, other))
				include(link, other);
		jobs_submit(capture->attaching, &link->job);
	}
}

bool links_reconcile(struct capture *capture, struct process *process)
{
	bool busy = false;

	for (size_t i = process->links.count; i-- > 0;)
		if (!process->links.items[i]->attaching)
			shed_throttled(capture, process, process->links.items[i]);
	if (!process->unattachable)
		attach_due(capture, process);
	vec_for_each(link, &process->links)
		busy |= (*link)->attaching;
	return busy;
}

void links_lose_leader(struct capture *capture, struct process *process)
{
	uint32_t pid = process->identity.pid;

	if (capture->kernel.has_uprobe_multi || identity_live_thread(pid) == pid)
		return;
	vec_for_each(binding, &process->bindings)
		watches_fail(capture, process, binding->watch, LEADERLESS);
	process_touch(capture, process);
}
