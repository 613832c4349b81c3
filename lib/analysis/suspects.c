/* The ranked list, and how each suspect was found. Judges put the blamed ones first. */
#include "lib/analysis/inquiry.h"

void add_suspect(struct inquiry *inquiry, enum suspect_kind kind, uint32_t index,
		 enum strength strength, const char *found_by)
{
	size_t limit = inquiry->snapshot->outcome == OUTCOME_SNAPSHOT ? ANALYSIS_MAX_LIVE_SUSPECTS
								      : ANALYSIS_MAX_SUSPECTS;

	if (inquiry->diagnosis->suspects.count >= limit)
		return;
	vec_for_each(suspect, &inquiry->diagnosis->suspects)
		if (suspect->kind == kind && suspect->index == index)
			return;
	*vec_push(&inquiry->diagnosis->suspects) = (struct suspect){
		.kind = kind, .index = index, .strength = strength, .found_by = xstrdup(found_by)
	};
}

static const char *say_holder(struct inquiry *inquiry, const struct clue *clue)
{
	const struct cpu *cpu = cpu_describe(inquiry->snapshot->host.cpu);
	bool named = clue->frame < inquiry->thread->frames.count &&
		     inquiry->thread->frames.items[clue->frame].site.name;
	const char *where = named ? say(inquiry, " in %s", say_frame(inquiry, clue->frame)) : "";

	if (clue->reg >= cpu->reg_count)
		return say(inquiry, "a pointer%s", where);
	return say(inquiry, "register %s%s", cpu->reg_names[clue->reg], where);
}

const char *say_clue(struct inquiry *inquiry, const struct clue *clue)
{
	if (clue->getter)
		return say(
			inquiry,
			"argument of the call to %s, from whose result the faulting operand came",
			probe_of(inquiry, clue->getter)->symbol);
	switch (clue->source) {
	case CLUE_FAULT_ADDRESS:
		return "the fault address";
	case CLUE_OPERAND:
		return say(inquiry, "%s, %s which the faulting operand %s %s",
			   say_holder(inquiry, clue), clue->loads ? "through" : "from",
			   clue->certain ? "was" : "may have been",
			   clue->loads ? "loaded" : "computed");
	case CLUE_ARGUMENT:
		return say(inquiry, "%sargument %u of the call from %s to %s",
			   clue->loads ? "the source of " : "", clue->argument,
			   say_frame(inquiry, clue->frame), say_frame(inquiry, clue->frame - 1));
	case CLUE_MEMORY:
		return "a word in memory that the crashing code was working on";
	case CLUE_REGISTER:
		return say_holder(inquiry, clue);
	case CLUE_FAR_MEMORY:
		return say(inquiry, "a word in memory pointed to by %s", say_holder(inquiry, clue));
	case CLUE_STACK_WORD:
		break;
	}
	return "a word on the stack";
}

static const char *say_call(struct inquiry *inquiry, const struct open_call *open)
{
	const char *symbol = probe_of(inquiry, &open->call->event)->symbol;

	if (inquiry->snapshot->outcome == OUTCOME_VIOLATION)
		return say(inquiry, "argument of the call to %s", symbol);
	if (open->trust == CALL_OPEN)
		return say(inquiry, "argument of the open call to %s", symbol);
	return say(inquiry, "argument of a call to %s that may still be open", symbol);
}

static void list_sighting(struct inquiry *inquiry, const struct sighting *sighting)
{
	add_suspect(inquiry, SUSPECT_OBJECT, sighting->object, sighting->strength,
		    sighting->call ? say_call(inquiry, sighting->call)
				   : say_clue(inquiry, sighting->clue));
}

void blame(struct inquiry *inquiry, const struct sighting *sighting)
{
	struct diagnosis *diagnosis = inquiry->diagnosis;

	list_sighting(inquiry, sighting);
	diagnosis->use = event_of(sighting);
	if (sighting->clue)
		diagnosis->use_frame = sighting->clue->frame;
	if (sighting->strength != STRENGTH_STRONG)
		diagnosis->inferred = true;
	if (diagnosis->cause && (diagnosis->cause->flags & EVENT_INFERRED))
		diagnosis->inferred = true;
}

/* Whose unref or destroy took a suspect with it: the count that went wrong may be that one's. */
static void list_owners(struct inquiry *inquiry)
{
	for (size_t i = 0; i < inquiry->diagnosis->suspects.count; i++) {
		struct suspect suspect = inquiry->diagnosis->suspects.items[i];
		const struct event *destroy =
			suspect.kind == SUSPECT_OBJECT ? destroy_of(inquiry, suspect.index) : NULL;

		if (destroy && destroy->within != NO_INDEX)
			add_suspect(inquiry, SUSPECT_OBJECT, destroy->within,
				    suspect.strength ? STRENGTH_MEDIUM : STRENGTH_WEAK,
				    say(inquiry, "object of the call that destroyed %s",
					say_object(inquiry, suspect.index)));
	}
}

static void list_destroyed_parents(struct inquiry *inquiry)
{
	vec_for_each(sighting, &inquiry->sightings) {
		uint32_t parent = object_at(inquiry, sighting->object)->parent;

		if (sighting->carries && parent != NO_INDEX && destroy_of(inquiry, parent))
			add_suspect(inquiry, SUSPECT_OBJECT, parent, STRENGTH_WEAK,
				    say(inquiry, "parent of %s",
					say_object(inquiry, sighting->object)));
	}
}

static void list_live_objects(struct inquiry *inquiry)
{
	vec_for_each(thread, &inquiry->evidence->threads)
		vec_for_each(open, &thread->calls)
			if (open->call->event.object != NO_INDEX)
				add_suspect(inquiry, SUSPECT_OBJECT, open->call->event.object,
					    STRENGTH_STRONG, say_call(inquiry, open));
	for (uint32_t i = 0; i < inquiry->record->objects.count; i++)
		if (!destroy_of(inquiry, i) && !object_at(inquiry, i)->replaced_ns)
			add_suspect(inquiry, SUSPECT_OBJECT, i, STRENGTH_WEAK, "a live object");
}

static void list_sightings(struct inquiry *inquiry, enum strength strength, bool only_destroyed)
{
	vec_for_each(sighting, &inquiry->sightings)
		if (sighting->strength == strength &&
		    (!only_destroyed || destroy_of(inquiry, sighting->object)))
			list_sighting(inquiry, sighting);
}

void list_other_suspects(struct inquiry *inquiry)
{
	list_owners(inquiry);
	list_sightings(inquiry, STRENGTH_STRONG, false);
	list_sightings(inquiry, STRENGTH_MEDIUM, true);
	list_sightings(inquiry, STRENGTH_MEDIUM, false);
	list_destroyed_parents(inquiry);
	/* Once there is an answer, leftovers in registers and on the stack are only noise. */
	if (!inquiry->diagnosis->cause) {
		list_sightings(inquiry, STRENGTH_WEAK, true);
		list_sightings(inquiry, STRENGTH_WEAK, false);
	}
	if (inquiry->snapshot->outcome == OUTCOME_SNAPSHOT)
		list_live_objects(inquiry);
}
