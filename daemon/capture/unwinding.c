#include "daemon/capture/unwinding.h"

#include <errno.h>

#include "lib/base/clock.h"
#include "lib/base/vec.h"

/* This wait is on the thread that drains the rings. A file gets to cause it only once. */
#define RULE_TIMEOUT_NS (5 * NS_PER_S)
#define MAX_RULES 32768
#define RECENT_SLOTS 2048

struct cached_rule {
	uint64_t offset;
	bool found;
	struct unwind_rule rule;
	UT_hash_handle hh;
};

struct recent_rule {
	uint64_t layout_serial;
	uint64_t pc;
	const struct unwind_rule *rule;
};

struct unwinding {
	struct files *files;
	struct worker worker;
	const struct process *process; /* the one being unwound */
	size_t rule_count;
	struct recent_rule recent[RECENT_SLOTS];
};

struct unwinding *unwinding_new(struct files *files)
{
	struct unwinding *unwinding = xnew(struct unwinding);

	unwinding->files = files;
	return unwinding;
}

void unwinding_free(struct unwinding *unwinding)
{
	worker_retire(&unwinding->worker);
	free(unwinding);
}

void unwinding_rest(struct unwinding *unwinding, uint64_t now_ns)
{
	worker_retire_if_idle(&unwinding->worker, now_ns);
}

/* No layout holds the file any more, or else the caller clears `recent`. */
void unwinding_forget(struct unwinding *unwinding, struct file *file)
{
	unwinding->rule_count -= HASH_COUNT(file->rules);
	HASH_FREE_ALL(file->rules, free);
}

static bool ask_worker(struct unwinding *unwinding, struct file *file, uint64_t offset,
		       struct unwind_rule *rule)
{
	struct rule_request wanted = { offset };
	size_t size = sizeof(wanted) + strlen(file->path);
	CLEANUP(free) char *body = xcalloc(size + 1, 1);
	CLEANUP(message_clear) struct message reply = NO_MESSAGE;
	struct message request = { MESSAGE_UNWIND_RULE, 0, size, body, file->fd };
	struct worker_access access = { .root_fd = root_fd(unwinding->process->root) };

	stpcpy(mempcpy(body, &wanted, sizeof(wanted)), file->path);

	int err = worker_call(&unwinding->worker, &request, &access, RULE_TIMEOUT_NS, &reply);

	if (err == -ECHILD)
		file->unparsable = true;
	if (err || reply.size != sizeof(*rule))
		return false;
	memcpy(rule, reply.body, sizeof(*rule));
	return true;
}

static const struct unwind_rule *find_rule(struct unwinding *unwinding, uint64_t pc)
{
	const struct mapping *mapping = layout_find(&unwinding->process->layout, pc);
	struct file *file = mapping ? mapping->file : NULL;
	struct cached_rule *cached;

	if (!file || file->unparsable)
		return NULL;

	uint64_t offset = mapping_offset_of(mapping, pc);

	HASH_FIND(hh, file->rules, &offset, sizeof(offset), cached);
	if (!cached) {
		cached = xnew(struct cached_rule);
		cached->offset = offset;
		cached->found = ask_worker(unwinding, file, offset, &cached->rule);
		HASH_ADD(hh, file->rules, offset, sizeof(offset), cached);
		unwinding->rule_count++;
	}
	return cached->found ? &cached->rule : NULL;
}

static const struct unwind_rule *rule_at(void *context, uint64_t pc)
{
	struct unwinding *unwinding = context;
	uint64_t serial = unwinding->process->layout_serial;
	struct recent_rule *slot =
		&unwinding->recent[((pc + serial) * 0x9e3779b97f4a7c15 >> 40) % RECENT_SLOTS];

	if (slot->pc != pc || slot->layout_serial != serial)
		*slot = (struct recent_rule){ serial, pc, find_rule(unwinding, pc) };
	return slot->rule;
}

static bool is_code(void *context, uint64_t pc)
{
	const struct unwinding *unwinding = context;

	return layout_find(&unwinding->process->layout, pc) != NULL;
}

size_t unwinding_run(struct unwinding *unwinding, const struct process *process,
		     const struct regs *regs, const struct memory *stack, struct frame *frames,
		     bool *complete)
{
	struct unwinder unwinder = {
		cpu_describe(CPU_NATIVE), stack, 1, rule_at, is_code, unwinding
	};

	if (unwinding->rule_count > MAX_RULES) {
		hash_for_each(file, unwinding->files->files)
			unwinding_forget(unwinding, file);
		memset(unwinding->recent, 0, sizeof(unwinding->recent));
	}
	unwinding->process = process;
	return unwind(&unwinder, regs, STACK_MAX_FRAMES, frames, NULL, complete);
}
