#include "daemon/history/survey.h"

#include <sys/param.h>

#include "lib/base/vec.h"

#define NEAR_STACK_BYTES 4096
#define OTHER_STACKS_BYTES (1 << 20) /* shared among the other threads */
#define SAMPLE_PER_TYPE 32
#define MOST_ON_FAILED_QUEUES 64

typedef VEC(uint64_t) word_vec;

struct surveyor {
	const struct history *history;
	struct survey survey;
	uint64_t address_mask;
	bool sampling;
	word_vec words[REASON_COUNT]; /* sorted */
	word_vec all_words;	      /* rules out most objects in one search */
};

static void add_word(struct surveyor *surveyor, enum reason reason, uint64_t word)
{
	word &= surveyor->address_mask;
	if (word) {
		*vec_push(&surveyor->words[reason]) = word;
		*vec_push(&surveyor->all_words) = word;
	}
}

static void add_registers(struct surveyor *surveyor, enum reason reason, const struct regs *regs)
{
	for (unsigned int reg = 0; reg < CPU_MAX_REGS; reg++)
		if (regs_has(regs, reg))
			add_word(surveyor, reason, regs->value[reg]);
	add_word(surveyor, reason, regs->pc);
}

static void add_memory(struct surveyor *surveyor, enum reason reason, const struct memory *memory,
		       size_t from, size_t to)
{
	uint64_t word;

	from += -(memory->address + from) % sizeof(word);
	for (size_t at = from; at + sizeof(word) <= MIN(to, memory->size); at += sizeof(word)) {
		memcpy(&word, memory->bytes + at, sizeof(word));
		add_word(surveyor, reason, word);
	}
}

static int compare_words(const void *a, const void *b)
{
	uint64_t left = *(const uint64_t *)a;
	uint64_t right = *(const uint64_t *)b;

	return (left > right) - (left < right);
}

static void gather_words(struct surveyor *surveyor, const struct snapshot *snapshot)
{
	if (snapshot->fault.has_address)
		add_word(surveyor, IN_FAULT_REGISTERS, snapshot->fault.address);
	vec_for_each(thread, &snapshot->threads) {
		if (thread == snapshot->threads.items) {
			add_registers(surveyor, IN_FAULT_REGISTERS, &thread->regs);
			add_memory(surveyor, IN_NEAR_STACK, &thread->stack, 0, NEAR_STACK_BYTES);
			add_memory(surveyor, IN_FAR_STACK, &thread->stack, NEAR_STACK_BYTES,
				   SIZE_MAX);
		} else {
			add_registers(surveyor, IN_OTHER_THREADS, &thread->regs);
			add_memory(surveyor, IN_OTHER_THREADS, &thread->stack, 0,
				   OTHER_STACKS_BYTES / snapshot->threads.count);
		}
	}
	vec_for_each(memory, &snapshot->memory)
		add_memory(surveyor, IN_MEMORY, memory, 0, SIZE_MAX);
	for (int reason = 0; reason < REASON_COUNT; reason++)
		vec_sort(&surveyor->words[reason], compare_words);
	vec_sort(&surveyor->all_words, compare_words);
}

static bool points_into(const word_vec *words, uint64_t start, uint64_t size)
{
	size_t low = 0;
	size_t high = words->count;

	while (low < high) {
		size_t middle = low + (high - low) / 2;

		if (words->items[middle] < start)
			low = middle + 1;
		else
			high = middle;
	}
	return low < words->count && words->items[low] - start < MAX(size, 1);
}

static bool on_failed_queue(const struct surveyor *surveyor, const struct generation *request)
{
	if (!request->posts_outstanding ||
	    surveyor->survey.finds[ON_FAILED_QUEUE].count >= MOST_ON_FAILED_QUEUES)
		return false;

	const struct generation *queue =
		objects_resolve(&surveyor->history->objects, request->queue);

	return queue && (queue->ended || event_log_pinned(&queue->log, PIN_FLUSH));
}

static void visit_place(struct place *place, void *data)
{
	struct surveyor *surveyor = data;
	uint64_t start = place->node.key & surveyor->address_mask;

	for (const struct generation *object = place->newest; object; object = object->older) {
		bool alive = !object->ended && !object->replaced_ns &&
			     (object->created || !object->completed || object->posts_outstanding);
		enum reason reason = REASON_COUNT;

		surveyor->survey.live[object->type] += alive;
		if (points_into(&surveyor->all_words, start, object->size)) {
			reason = IN_FAULT_REGISTERS;
			while (!points_into(&surveyor->words[reason], start, object->size))
				reason++;
		}
		if (reason > ON_FAILED_QUEUE && on_failed_queue(surveyor, object))
			reason = ON_FAILED_QUEUE;
		if (reason == REASON_COUNT && surveyor->sampling && alive &&
		    surveyor->survey.live[object->type] <= SAMPLE_PER_TYPE)
			reason = MERELY_ALIVE;
		if (reason != REASON_COUNT)
			*vec_push(&surveyor->survey.finds[reason]) =
				(struct find){ place->node.key, object->id };
	}
}

static int newest_first(const void *a, const void *b)
{
	return compare_words(&((const struct find *)b)->id, &((const struct find *)a)->id);
}

struct survey survey_take(const struct history *history, const struct snapshot *snapshot)
{
	struct surveyor surveyor = {
		.history = history,
		.survey.live = xcalloc(history->context.catalog->types.count, sizeof(uint64_t)),
		.address_mask = cpu_describe(snapshot->host.cpu)->address_mask,
		.sampling = snapshot->outcome == OUTCOME_SNAPSHOT,
	};

	gather_words(&surveyor, snapshot);
	objects_visit(&history->objects, visit_place, &surveyor);
	for (int reason = 0; reason < REASON_COUNT; reason++) {
		vec_sort(&surveyor.survey.finds[reason], newest_first);
		vec_free(&surveyor.words[reason]);
	}
	vec_free(&surveyor.all_words);
	return surveyor.survey;
}

void survey_free(struct survey *survey)
{
	for (int reason = 0; reason < REASON_COUNT; reason++)
		vec_free(&survey->finds[reason]);
	free(survey->live);
}
