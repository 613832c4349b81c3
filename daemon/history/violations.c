#include "daemon/history/violations.h"

#include <sys/param.h>

#include "daemon/history/gaps.h"
#include "lib/base/vec.h"

static struct violation_site *find_site(const struct violations *violations,
					const struct entry *event, const struct entry *destroy)
{
	vec_for_each(site, &violations->sites)
		if (site->event.caller == event->caller && site->event.probe == event->probe &&
		    site->destroy.caller == destroy->caller &&
		    site->destroy.probe == destroy->probe)
			return site;
	return NULL;
}

static struct violation_site *new_site(struct violations *violations, struct account *account)
{
	if (violations->sites.count < VIOLATIONS_MAX)
		return memset(account_push(account, &violations->sites), 0,
			      sizeof(struct violation_site));
	vec_for_each(site, &violations->sites)
		if (!site->event.count)
			return site;
	return NULL;
}

static void replace_entry(struct stacks *stacks, struct entry *kept, const struct entry *entry)
{
	stack_hold(entry->stack);
	stack_release(stacks, kept->stack);
	*kept = *entry;
}

uint32_t violations_add(struct violations *violations, const struct log_context *context,
			const struct entry *event, const struct generation *object, uint32_t limit)
{
	const struct entry *destroy = event_log_pinned(&object->log, PIN_DESTROY);
	struct violation_site *site = find_site(violations, event, destroy);

	if (site && site->event.count) {
		site->event.count++;
		site->event.time_ns = event->time_ns;
		return 0;
	}
	if (!site) {
		site = new_site(violations, context->account);
		if (!site)
			return 0;
		site->serial = ++violations->last_serial;
	}
	replace_entry(context->stacks, &site->event, event);
	replace_entry(context->stacks, &site->destroy, destroy);
	event_log_free(&site->object.log, context);
	site->object = *object;
	site->object.older = NULL;
	site->object.log = event_log_copy(&object->log, context);
	event_log_add(&site->object.log, context, event, limit);
	return site->serial;
}

void violations_withdraw(struct violations *violations, const struct entry *event,
			 const struct entry *destroy)
{
	struct violation_site *site = find_site(violations, event, destroy);

	if (site)
		site->event.count -= MIN(site->event.count, event->count);
}

void violations_excuse(struct violations *violations, const struct catalog *catalog,
		       const struct gap *gap)
{
	vec_for_each(site, &violations->sites) {
		struct gap_query query = {
			.gap_kinds = GAPS_OF_PROBES,
			.event_kinds = BIT(EVENT_CREATE),
			.type = catalog->probes.items[site->event.probe].type,
			.since_ns = site->destroy.time_ns,
		};

		if (gap->from_ns <= site->event.first_ns && gap_hides(gap, catalog, &query))
			site->event.count = 0;
	}
}

uint64_t violations_count(const struct violations *violations, uint32_t serial)
{
	vec_for_each(site, &violations->sites)
		if (site->serial == serial)
			return site->event.count;
	return 0;
}

void violations_free(struct violations *violations, const struct log_context *context)
{
	vec_for_each(site, &violations->sites) {
		stack_release(context->stacks, site->event.stack);
		stack_release(context->stacks, site->destroy.stack);
		event_log_free(&site->object.log, context);
	}
	account_free_vec(context->account, &violations->sites);
}
