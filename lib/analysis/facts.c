#include "lib/analysis/facts.h"

#include <inttypes.h>

#include "lib/base/vec.h"

const char *signal_name(int32_t signal)
{
	static const char *const names[] = {
		NULL,	    "SIGHUP",  "SIGINT",    "SIGQUIT", "SIGILL",  "SIGTRAP",   "SIGABRT",
		"SIGBUS",   "SIGFPE",  "SIGKILL",   "SIGUSR1", "SIGSEGV", "SIGUSR2",   "SIGPIPE",
		"SIGALRM",  "SIGTERM", "SIGSTKFLT", "SIGCHLD", "SIGCONT", "SIGSTOP",   "SIGTSTP",
		"SIGTTIN",  "SIGTTOU", "SIGURG",    "SIGXCPU", "SIGXFSZ", "SIGVTALRM", "SIGPROF",
		"SIGWINCH", "SIGIO",   "SIGPWR",    "SIGSYS",
	};

	return (uint32_t)signal < ARRAY_SIZE(names) ? names[signal] : NULL;
}

const char *signal_code_name(int32_t signal, int32_t code)
{
	static const char *const sent[] = { "SI_USER",	  "SI_QUEUE", "SI_TIMER", "SI_MESGQ",
					    "SI_ASYNCIO", "SI_SIGIO", "SI_TKILL" };
	static const char *const raised[SIGNAL_SEGV + 1][10] = {
		[SIGNAL_ILL] = { "ILL_ILLOPC", "ILL_ILLOPN", "ILL_ILLADR", "ILL_ILLTRP",
				 "ILL_PRVOPC", "ILL_PRVREG", "ILL_COPROC", "ILL_BADSTK" },
		[SIGNAL_BUS] = { "BUS_ADRALN", "BUS_ADRERR", "BUS_OBJERR", "BUS_MCEERR_AR",
				 "BUS_MCEERR_AO" },
		[SIGNAL_FPE] = { "FPE_INTDIV", "FPE_INTOVF", "FPE_FLTDIV", "FPE_FLTOVF",
				 "FPE_FLTUND", "FPE_FLTRES", "FPE_FLTINV", "FPE_FLTSUB" },
		[SIGNAL_SEGV] = { "SEGV_MAPERR", "SEGV_ACCERR", "SEGV_BNDERR", "SEGV_PKUERR",
				  "SEGV_ACCADI", "SEGV_ADIDERR", "SEGV_ADIPERR", "SEGV_MTEAERR",
				  "SEGV_MTESERR", "SEGV_CPERR" },
	};

	if (code == CODE_KERNEL)
		return "SI_KERNEL";
	if (code <= 0)
		return code > -(int32_t)ARRAY_SIZE(sent) ? sent[-code] : NULL;
	if ((uint32_t)signal >= ARRAY_SIZE(raised) || (uint32_t)code > ARRAY_SIZE(raised[0]))
		return NULL;
	return raised[signal][code - 1];
}

bool fault_is_from_instruction(const struct fault *fault)
{
	return fault->signal && fault->signal != SIGNAL_ABRT && fault->code > 0;
}

bool fault_is_null(const struct fault *fault)
{
	return fault->signal == SIGNAL_SEGV && fault->has_address && fault->code > 0 &&
	       fault->code != CODE_KERNEL && fault->address < NULL_PAGE_BYTES;
}

uint64_t snapshot_moment(const struct snapshot *snapshot)
{
	uint64_t taken =
		snapshot->taken_ns > snapshot->time_ns ? snapshot->taken_ns : snapshot->time_ns;

	return snapshot->fault.signal && snapshot->time_ns ? snapshot->time_ns : taken;
}

const struct violation *snapshot_violation(const struct snapshot *snapshot)
{
	vec_for_each(violation, &snapshot->record.violations)
		if (snapshot->outcome == OUTCOME_VIOLATION &&
		    violation->serial == snapshot->violation_serial)
			return violation;
	return NULL;
}

/* A mapping can be noticed a moment after its code has run, so a later one is the last resort. */
static bool is_better_module(const struct module *module, const struct module *best,
			     uint64_t time_ns)
{
	if (!best)
		return true;
	if (module->mapped_ns <= time_ns)
		return best->mapped_ns > time_ns || module->mapped_ns >= best->mapped_ns;
	return module->mapped_ns < best->mapped_ns;
}

uint32_t snapshot_module_at(const struct snapshot *snapshot, uint64_t pc, uint64_t time_ns)
{
	const struct module *best = NULL;

	vec_for_each(module, &snapshot->modules)
		if (pc >= module->start && pc < module->end &&
		    is_better_module(module, best, time_ns))
			best = module;
	return best ? (uint32_t)(best - snapshot->modules.items) : NO_INDEX;
}

bool memory_read_word(const struct memory *memory, uint64_t address, uint64_t *word)
{
	if (address < memory->address || memory->size < sizeof(*word) ||
	    address - memory->address > memory->size - sizeof(*word))
		return false;
	memcpy(word, memory->bytes + (address - memory->address), sizeof(*word));
	return true;
}

bool snapshot_read_word(const struct snapshot *snapshot, uint64_t address, uint64_t *word)
{
	vec_for_each(memory, &snapshot->memory)
		if (memory_read_word(memory, address, word))
			return true;
	vec_for_each(thread, &snapshot->threads)
		if (memory_read_word(&thread->stack, address, word))
			return true;
	return false;
}

const struct thread_record *record_thread(const struct record *record, uint32_t tid)
{
	vec_for_each(thread, &record->threads)
		if (thread->tid == tid)
			return thread;
	return NULL;
}

const struct event *object_event(const struct object *object, uint32_t index, uint64_t now)
{
	if (index >= object->events.count || object->events.items[index].first_ns > now)
		return NULL;
	return &object->events.items[index];
}

uint64_t object_birth(const struct object *object)
{
	const struct event *first =
		object_event(object, object->create == NO_INDEX ? 0 : object->create, UINT64_MAX);

	return first ? first->first_ns : 0;
}

bool gap_obscures(const struct gap *gap, uint64_t from_ns, uint64_t to_ns)
{
	return (gap->kind == GAP_LATE || gap->kind == GAP_LOST || gap->kind == GAP_THROTTLED) &&
	       gap->from_ns <= to_ns && (!gap->to_ns || gap->to_ns >= from_ns);
}

bool record_may_lack(const struct record *record, const struct event *after, uint64_t now)
{
	vec_for_each(gap, &record->gaps)
		if ((gap->probe == after->probe || gap->probe == NO_INDEX) &&
		    gap_obscures(gap, after->time_ns, now))
			return true;
	return false;
}

char *field_text(const struct probe *probe, const struct event *event, size_t index)
{
	const struct field *field = &probe->fields.items[index];
	uint64_t value = event->fields[index];

	if (!(event->known_fields >> index & 1))
		return NULL;
	vec_for_each(name, &field->names)
		if ((uint64_t)name->value == value && name->name)
			return xstrdup(name->name);
	if (field->format == FIELD_POINTER)
		return xasprintf("0x%" PRIx64, value);
	if (field->format == FIELD_SIGNED)
		return xasprintf("%" PRId64, (int64_t)value);
	return xasprintf("%" PRIu64, value);
}
