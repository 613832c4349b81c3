#include "daemon/capture/unwinding.h"

#include <errno.h>
#include <sys/param.h>

#include "lib/base/clock.h"
#include "lib/base/vec.h"

/*
 * This wait is on the thread that drains the rings. Whatever the files, all such waits together get
 * one part in WAIT_SHARE of its time, and WAIT_BURST_NS at a stretch; beyond that, stacks end
 * early.
 */
#define RULE_TIMEOUT_NS (5 * NS_PER_S)
#define WAIT_SHARE 2
#define WAIT_BURST_NS (10 * NS_PER_S)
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
	uint64_t repaid_ns; /* when the waits so far will have come within their share */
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

/* -EAGAIN if there is no answer for now, and -ENOENT if the answer is that there is no rule. */
static int ask_worker(struct unwinding *unwinding, struct file *file, uint64_t offset,
		      struct unwind_rule *rule)
{
	struct rule_request wanted = { offset };
	size_t size = sizeof(wanted) + strlen(file->path);
	CLEANUP(free) char *body = xcalloc(size + 1, 1);
	CLEANUP(message_clear) struct message reply = NO_MESSAGE;
	struct message request = { MESSAGE_UNWIND_RULE, 0, size, body, file->fd };
	struct worker_access access = { .root_fd = root_fd(unwinding->process->root) };

	stpcpy(mempcpy(body, &wanted, sizeof(wanted)), file->path);

	uint64_t start_ns = monotonic_ns();

	if (file_is_shunned(file) || unwinding->repaid_ns > start_ns + WAIT_BURST_NS)
		return -EAGAIN;

	int err = worker_call(&unwinding->worker, &request, &access, RULE_TIMEOUT_NS, &reply);

	unwinding->repaid_ns =
		MAX(unwinding->repaid_ns, start_ns) + WAIT_SHARE * (monotonic_ns() - start_ns);
	if (err == -ECHILD) {
		file_shun(file);
		return -EAGAIN;
	}
	if (err || reply.size != sizeof(*rule))
		return -ENOENT;
	memcpy(rule, reply.body, sizeof(*rule));
	return 0;
}

/* False if there is no answer for now. Otherwise `rule` is the rule, or NULL if there is none. */
static bool find_rule(struct unwinding *unwinding, uint64_t pc, const struct unwind_rule **rule)
{
	const struct mapping *mapping = layout_find(&unwinding->process->layout, pc);
	struct file *file = mapping ? mapping->file : NULL;
	uint64_t offset = file ? mapping_offset_of(mapping, pc) : 0;
	struct cached_rule *cached = NULL;

	if (file)
		HASH_FIND(hh, file->rules, &offset, sizeof(offset), cached);
	if (file && !cached) {
		struct unwind_rule answer = { 0 };
		int err = ask_worker(unwinding, file, offset, &answer);

		if (err == -EAGAIN)
			return false;
		cached = xnew(struct cached_rule);
		*cached = (struct cached_rule){ .offset = offset, .found = !err, .rule = answer };
		HASH_ADD(hh, file->rules, offset, sizeof(offset), cached);
		unwinding->rule_count++;
	}
	*rule = cached && cached->found ? &cached->rule : NULL;
	return true;
}

static const struct unwind_rule *rule_at(void *context, uint64_t pc)
{
	struct unwinding *unwinding = context;
	uint64_t serial = unwinding->process->layout_serial;
	struct recent_rule *slot =
		&unwinding->recent[((pc + serial) * 0x9e3779b97f4a7c15 >> 40) % RECENT_SLOTS];
	const struct unwind_rule *rule = NULL;

	if (slot->pc == pc && slot->layout_serial == serial)
		return slot->rule;
	if (find_rule(unwinding, pc, &rule))
		*slot = (struct recent_rule){ serial, pc, rule };
	return rule;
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
