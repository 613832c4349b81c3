#include "daemon/history/gaps.h"

#include <sys/param.h>

#include "lib/base/vec.h"

static uint64_t end_of(const struct gap *gap)
{
	return gap->to_ns ? gap->to_ns : UINT64_MAX;
}

static bool same_cause(const struct gap *a, const struct gap *b)
{
	return a->kind == b->kind && a->probe == b->probe;
}

void gap_absorb(struct gap *into, const struct gap *gap)
{
	into->from_ns = MIN(into->from_ns, gap->from_ns);
	into->to_ns = into->to_ns && gap->to_ns ? MAX(into->to_ns, gap->to_ns) : 0;
	into->count = into->count && gap->count ? into->count + gap->count : 0;
}

/* The oldest two, because a recent gap is the likeliest to matter and so should stay exact. */
static void merge_oldest(gap_vec *gaps, const struct gap *cause)
{
	struct gap *first = NULL;

	vec_for_each(gap, gaps) {
		if (!same_cause(gap, cause))
			continue;
		if (first) {
			gap_absorb(first, gap);
			vec_remove(gaps, gap - gaps->items);
			return;
		}
		first = gap;
	}
}

static void insert(gap_vec *gaps, struct account *account, struct gap gap)
{
	size_t apart = 0;

	for (size_t i = gaps->count; i-- > 0;) {
		const struct gap *other = &gaps->items[i];

		if (!same_cause(other, &gap))
			continue;
		if (other->from_ns > end_of(&gap) || gap.from_ns > end_of(other)) {
			apart++;
			continue;
		}
		gap_absorb(&gap, other);
		vec_remove(gaps, i);
	}
	if (apart >= GAPS_PER_PROBE)
		merge_oldest(gaps, &gap);
	*account_push(account, gaps) = gap;
}

/* A gap that lasts must keep its probe to be ended. The catalog bounds the number of those. */
static bool generalise_oldest(gap_vec *gaps, struct account *account)
{
	vec_for_each(oldest, gaps) {
		struct gap gap = *oldest;

		if (!gap.to_ns || gap.probe == NO_INDEX)
			continue;
		vec_remove(gaps, oldest - gaps->items);
		gap.probe = NO_INDEX;
		insert(gaps, account, gap);
		return true;
	}
	return false;
}

void gaps_add(gap_vec *gaps, struct account *account, struct gap gap)
{
	insert(gaps, account, gap);
	while (gaps->count > GAPS_MAX && generalise_oldest(gaps, account))
		continue;
}

static void end_gap(struct gap *gap, uint64_t time_ns)
{
	if (!gap->to_ns)
		gap->to_ns = MAX(time_ns, gap->from_ns);
}

void gaps_end(gap_vec *gaps, enum gap_kind kind, uint32_t probe, uint64_t time_ns)
{
	vec_for_each(gap, gaps)
		if (gap->kind == kind && gap->probe == probe)
			end_gap(gap, time_ns);
}

void gaps_inherit(gap_vec *child, struct account *account, const gap_vec *parent, uint64_t time_ns)
{
	vec_for_each(gap, parent) {
		struct gap *copy = account_push(account, child);

		*copy = *gap;
		if (gap->kind != GAP_UNATTACHED)
			end_gap(copy, time_ns);
	}
}

bool gap_hides(const struct gap *gap, const struct catalog *catalog, const struct gap_query *query)
{
	if (end_of(gap) < query->since_ns || !(query->gap_kinds & BIT(gap->kind)))
		return false;
	if (gap->probe == NO_INDEX)
		return true;

	const struct probe *probe = &catalog->probes.items[gap->probe];

	if (!(query->event_kinds & BIT(probe->kind)))
		return false;
	return probe->type == query->type ||
	       (query->whole_pack && !strcmp(probe->pack, catalog->types.items[query->type].pack));
}

bool gaps_hide(const gap_vec *gaps, const struct catalog *catalog, struct gap_query query)
{
	vec_for_each(gap, gaps)
		if (gap_hides(gap, catalog, &query))
			return true;
	return false;
}
