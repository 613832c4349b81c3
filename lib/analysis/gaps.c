/* What the history may have missed, and what that does to a verdict. */
#include "lib/analysis/inquiry.h"

static bool probe_is(const struct probe *probe, uint32_t type, enum event_kind kind)
{
	return probe->kind == kind && (type == NO_INDEX || probe->type == type);
}

static bool gap_concerns(const struct inquiry *inquiry, const struct gap *gap, uint32_t type,
			 enum event_kind kind)
{
	return gap->probe != NO_INDEX &&
	       probe_is(&inquiry->record->catalog.probes.items[gap->probe], type, kind);
}

bool has_probe(const struct inquiry *inquiry, uint32_t type, enum event_kind kind)
{
	vec_for_each(probe, &inquiry->record->catalog.probes)
		if (probe_is(probe, type, kind))
			return true;
	return false;
}

bool has_unattached_probe(const struct inquiry *inquiry, uint32_t type, enum event_kind kind)
{
	vec_for_each(gap, &inquiry->record->gaps)
		if (gap->kind == GAP_UNATTACHED && gap_concerns(inquiry, gap, type, kind))
			return true;
	return false;
}

const struct gap *find_gap(const struct inquiry *inquiry, uint32_t type, enum event_kind kind,
			   uint64_t from_ns, uint64_t to_ns)
{
	vec_for_each(gap, &inquiry->record->gaps)
		if (gap_obscures(gap, from_ns, to_ns) &&
		    (gap->probe == NO_INDEX || gap_concerns(inquiry, gap, type, kind)))
			return gap;
	return NULL;
}

bool stayed_destroyed(struct inquiry *inquiry, uint32_t object, uint64_t until_ns, bool by_pointer,
		      enum confidence *confidence)
{
	uint32_t type = object_at(inquiry, object)->type;
	const char *type_name = type_of(inquiry, object)->name;
	uint64_t from_ns = destroy_of(inquiry, object)->time_ns;
	const struct gap *gap = find_gap(inquiry, type, EVENT_CREATE, from_ns, until_ns);

	if (gap) {
		note(inquiry,
		     "%s was %s, but a later create may have been missed (%s), so its address "
		     "could belong to a new %s. It is not blamed.",
		     say_object(inquiry, object), say_destroyed(inquiry, object),
		     gap_kind_names[gap->kind], type_name);
		return false;
	}
	if (has_unattached_probe(inquiry, type, EVENT_CREATE) ||
	    (object_at(inquiry, object)->create == NO_INDEX &&
	     !find_gap(inquiry, type, EVENT_CREATE, 0, from_ns))) {
		note(inquiry,
		     "Not every create of a %s is seen, so its address could have been "
		     "reused unnoticed.",
		     type_name);
		*confidence = *confidence == CONFIDENCE_HIGH ? CONFIDENCE_MEDIUM : CONFIDENCE_LOW;
	}
	if (probe_of(inquiry, destroy_of(inquiry, object))->kind == EVENT_UNREF &&
	    type_of(inquiry, object)->has_destroy)
		*confidence = at_most(*confidence, CONFIDENCE_MEDIUM);
	if (by_pointer && find_gap(inquiry, NO_INDEX, EVENT_CREATE, from_ns, until_ns)) {
		note(inquiry, "Creates of other objects were missed, and one could have taken the "
			      "address.");
		*confidence = CONFIDENCE_LOW;
	}
	return true;
}
