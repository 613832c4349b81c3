/*
 * Statics used after their destructors. Those are not probed: exit runs its handlers in reverse, so
 * whatever was registered after the running one is gone.
 */
#include "lib/analysis/inquiry.h"

/* How far a static with no known size is taken to reach, if the value read from it was garbage. */
#define GUESSED_STATIC_BYTES 56

struct progress {
	size_t first_done; /* every handler from here on has run */
	size_t inner;	   /* and those of its module after this one; SIZE_MAX if none */
	bool known;	   /* the running handler was recognised */
};

static struct progress find_progress(const struct inquiry *inquiry)
{
	const struct exit_evidence *exit = &inquiry->evidence->exit;
	struct progress progress = { .inner = SIZE_MAX };
	enum handler_match best = HANDLER_POSSIBLE;
	size_t matches = 0;

	/* Of several that could be running, the latest leaves the fewest destroyed. */
	for (size_t i = 0; i < exit->entries.count; i++) {
		if (exit->entries.items[i].outer >= best) {
			best = exit->entries.items[i].outer;
			progress.first_done = i + 1;
		}
		matches += exit->entries.items[i].outer == HANDLER_MATCHES;
	}
	for (size_t i = 0; i < progress.first_done; i++)
		if (exit->entries.items[i].inner && exit->entries.items[i].outer != HANDLER_MATCHES)
			progress.inner = i;
	progress.known = matches;
	/* A function that nobody was seen to register is older than all that were. With none, who
	 * knows. */
	if (!progress.first_done && !exit->running)
		progress.first_done = SIZE_MAX;
	/* To another thread, a static whose destructor is running is as good as gone. */
	if (matches == 1 && exit->tid != inquiry->tid)
		progress.first_done--;
	return progress;
}

static bool has_run(const struct inquiry *inquiry, const struct progress *progress, size_t index)
{
	const struct exit_entry *entries = inquiry->evidence->exit.entries.items;

	if (inquiry->record->exit_handlers.items[index].event.time_ns >
	    inquiry->evidence->exit.phase->time_ns)
		return false;
	return index >= progress->first_done ||
	       (index > progress->inner &&
		entries[index].module == entries[progress->inner].module);
}

size_t exit_find_static(const struct evidence *evidence, uint64_t address)
{
	const struct exit_handler *handlers = evidence->snapshot->record.exit_handlers.items;
	size_t found = SIZE_MAX;

	for (size_t i = 0; i < evidence->exit.entries.count; i++)
		if (evidence->exit.entries.items[i].module != NO_INDEX &&
		    handlers[i].event.pointer <= address &&
		    (found == SIZE_MAX ||
		     handlers[i].event.pointer > handlers[found].event.pointer))
			found = i;
	return found;
}

static bool lies_in_static(const struct inquiry *inquiry, const struct clue *clue, size_t index,
			   enum confidence *confidence)
{
	uint64_t start = inquiry->record->exit_handlers.items[index].event.pointer;
	uint64_t distance = clue->value + (uint64_t)clue->offset - start;

	if (distance < inquiry->evidence->exit.entries.items[index].size || !distance)
		return true;
	if (inquiry->evidence->exit.entries.items[index].name)
		return false;
	if (clue->value == start && distance < NULL_PAGE_BYTES)
		return true;
	*confidence = CONFIDENCE_LOW;
	return distance < GUESSED_STATIC_BYTES && clue->source == CLUE_OPERAND &&
	       !fault_is_null(inquiry->fault);
}

/* A static's address is never reused, so handing it to a function is use enough. */
static bool shows_use(const struct inquiry *inquiry, const struct clue *clue,
		      enum confidence *confidence)
{
	if (clue->source == CLUE_ARGUMENT && clue->certain && !clue->argument) {
		*confidence = CONFIDENCE_MEDIUM;
		return !inquiry->evidence->operand_explained &&
		       (!clue->loads ||
			clue->frame - !inquiry->fault->signal <= first_own_frame(inquiry));
	}
	if (!clue_carries(inquiry, clue, confidence))
		return false;
	if (clue->source == CLUE_OPERAND)
		*confidence = clue->certain ? CONFIDENCE_HIGH : CONFIDENCE_MEDIUM;
	return true;
}

static bool blame_static(struct inquiry *inquiry, const struct clue *clue, size_t index, bool known,
			 enum confidence confidence)
{
	const struct exit_evidence *exit = &inquiry->evidence->exit;
	const struct exit_entry *entry = &exit->entries.items[index];
	const struct event *registered = &inquiry->record->exit_handlers.items[index].event;
	const char *name =
		entry->name ? entry->name : say(inquiry, "at 0x%" PRIx64, registered->pointer);
	const char *running = exit->running && known ? exit->running : "the running one";
	uint32_t own = first_own_frame(inquiry);
	uint32_t frame = own != NO_INDEX && own > clue->frame ? own : clue->frame;

	inquiry->diagnosis->cause = registered;
	inquiry->diagnosis->use_frame = frame;
	inquiry->diagnosis->inferred = true;
	add_suspect(inquiry, SUSPECT_STATIC, (uint32_t)index,
		    clue->source <= CLUE_OPERAND ? STRENGTH_STRONG : STRENGTH_MEDIUM,
		    say_clue(inquiry, clue));
	if (exit->tid == inquiry->tid)
		note(inquiry,
		     "Exit handlers run in reverse: %s was registered before this static was "
		     "constructed, so it runs after the static's destructor.",
		     running);
	else
		note(inquiry,
		     "Thread %" PRIu32 " was still running while thread %" PRIu32
		     " ran the exit handlers.",
		     inquiry->tid, exit->tid);
	note(inquiry, "%s", say_exit(inquiry));
	return conclude(inquiry, confidence,
			"The static %s had already been destroyed%s%s when thread %" PRIu32
			" used it in %s during exit.",
			name, entry->destructor ? " by " : "",
			entry->destructor ? entry->destructor : "", inquiry->tid,
			say_frame(inquiry, frame));
}

bool judge_exit_order(struct inquiry *inquiry)
{
	if (!inquiry->evidence->exit.phase)
		return false;

	struct progress progress = find_progress(inquiry);

	vec_for_each(clue, &inquiry->evidence->clues) {
		enum confidence confidence;

		if (!shows_use(inquiry, clue, &confidence))
			continue;

		size_t index =
			exit_find_static(inquiry->evidence, clue->value + (uint64_t)clue->offset);

		if (index == SIZE_MAX || !has_run(inquiry, &progress, index) ||
		    !lies_in_static(inquiry, clue, index, &confidence))
			continue;
		if (!progress.known || !inquiry->fault->signal ||
		    inquiry->evidence->exit.tid != inquiry->tid)
			confidence = at_most(confidence, CONFIDENCE_MEDIUM);
		return blame_static(inquiry, clue, index, progress.known, confidence);
	}
	return false;
}
