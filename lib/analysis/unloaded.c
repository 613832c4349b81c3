/* Code or data of a library that is gone. No unmapping is seen: the fault itself is the proof. */
#include "lib/analysis/inquiry.h"

static const struct module *module_of(const struct inquiry *inquiry, const struct image *image)
{
	return &inquiry->snapshot->modules.items[image->module];
}

/* The latest library to have covered the fault address. */
static const struct image *find_image(const struct inquiry *inquiry)
{
	const struct image *latest = NULL;
	uint64_t address = inquiry->fault->address;

	vec_for_each(image, &inquiry->evidence->images) {
		uint64_t mapped_ns = module_of(inquiry, image)->mapped_ns;

		if (address >= image->start && address < image->end && mapped_ns <= inquiry->now &&
		    (!latest || mapped_ns >= module_of(inquiry, latest)->mapped_ns))
			latest = image;
	}
	return latest;
}

/* Its own last close, or else that of any library, which may have dropped it as a dependency. */
static const struct event *find_unload(const struct inquiry *inquiry, const struct image *image)
{
	const struct module *module = module_of(inquiry, image);
	uint64_t until_ns = module->replaced_ns ? module->replaced_ns : inquiry->now;
	const struct event *own = NULL, *other = NULL;

	vec_for_each(phase, &inquiry->record->phases) {
		if (probe_of(inquiry, phase)->role != ROLE_UNLOAD ||
		    phase->time_ns < module->mapped_ns || phase->first_ns > inquiry->now)
			continue;
		if (phase->pointer == image->bias)
			own = phase;
		else if (phase->first_ns <= until_ns)
			other = phase;
	}
	return own ? own : other;
}

/* The hole that a library leaves is soon mapped again, and what lay there last is what counts. */
static bool held_an_object_since(const struct inquiry *inquiry, const struct event *unload)
{
	vec_for_each(sighting, &inquiry->sightings)
		if (sighting->carries && sighting->clue && !sighting->clue->loads &&
		    object_birth(object_at(inquiry, sighting->object)) > unload->time_ns)
			return true;
	return false;
}

static const char *say_stale_use(struct inquiry *inquiry, const struct image *image, bool ran)
{
	if (ran)
		return say(inquiry, "thread %" PRIu32 " ran its %s%s, called from %s", inquiry->tid,
			   image->symbol ? "function " : "code at ", say_frame(inquiry, 0),
			   say_frame(inquiry, 1));
	return say(inquiry, "thread %" PRIu32 " touched its %s in %s", inquiry->tid,
		   image->symbol ? image->symbol : "data", say_crash_site(inquiry));
}

bool judge_unloaded_code(struct inquiry *inquiry)
{
	const struct fault *fault = inquiry->fault;
	const struct image *image = find_image(inquiry);

	if (fault->signal != SIGNAL_SEGV || !fault->has_address || !image ||
	    !inquiry->thread->thread)
		return false;

	const struct module *module = module_of(inquiry, image);
	const struct event *unload = find_unload(inquiry, image);
	bool ran = fault->address == inquiry->thread->thread->regs.pc;
	bool in_code = fault->address >= module->start && fault->address < module->end;
	bool named = unload && unload->pointer == image->bias;

	if (fault->code != CODE_NOT_MAPPED &&
	    !(fault->code == CODE_NOT_PERMITTED && ran && in_code))
		return false;
	if (unload ? held_an_object_since(inquiry, unload)
		   : !in_code || fault->code != CODE_NOT_MAPPED)
		return false;

	const char *use = say_stale_use(inquiry, image, ran);

	inquiry->diagnosis->cause = unload;
	inquiry->diagnosis->use_frame = ran;
	inquiry->diagnosis->inferred = !named;
	add_suspect(inquiry, SUSPECT_LIBRARY, (uint32_t)(image - inquiry->evidence->images.items),
		    STRENGTH_STRONG, ran ? "the program counter" : "the fault address");
	if (!unload)
		return conclude(inquiry, CONFIDENCE_MEDIUM,
				"%s was no longer mapped when %s; who unloaded it was not seen.",
				image->name, use);
	if (!named)
		note(inquiry,
		     "That call closed another library, of which %s seems to have been a "
		     "dependency.",
		     image->name);
	return conclude(inquiry, named ? CONFIDENCE_HIGH : CONFIDENCE_MEDIUM,
			"%s was unloaded by %s (%s), %s before %s.", image->name,
			say_who(inquiry, unload), probe_of(inquiry, unload)->symbol,
			say_duration(inquiry, unload->time_ns, inquiry->now), use);
}
