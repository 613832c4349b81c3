/* A pack is refused with a line number, or else every index in it can be trusted. */
#include "lib/base/vec.h"
#include "lib/rules/pack_set.h"
#include "tests/fuzz/fuzz.h"

static void check_rule(const struct pack *pack, const struct pack_rule *rule)
{
	promise(rule->function < pack->functions.count);
	promise(rule->learns == NO_INDEX || rule->learns < pack->functions.count);
	promise(rule->at_return || !rule->pointer.uses_ret);
	promise(!(rule->pointer.args & ~pack->functions.items[rule->function].args));
	promise(rule->repeat == REPEAT_NONE || expr_present(&rule->first));
	if (rule->probe.kind != EVENT_PHASE)
		promise(rule->probe.type < pack->types.count && expr_present(&rule->pointer));
	for (size_t i = 0; i < rule->probe.fields.count; i++) {
		promise(rule->probe.fields.items[i].name && expr_present(&rule->fields[i]));
		vec_for_each(name, &rule->probe.fields.items[i].names)
			promise(name->name);
	}
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	CLEANUP(pack_free) struct pack *again = NULL;
	struct pack_set set = { 0 };
	struct pack *pack = NULL;
	struct error error;

	if (pack_parse("input", (const char *)data, size, &pack, &error)) {
		promise_located(&error);
		return 0;
	}
	promise(pack->name);
	vec_for_each(rule, &pack->rules)
		check_rule(pack, rule);
	pack_covers(pack, "libexample-0123abcd.so.1.2");

	/* The sandboxed child reads the pack again from its source. */
	promise(pack_parse("input", pack->source, strlen(pack->source), &again, &error) == 0);
	promise(again->rules.count == pack->rules.count);

	*vec_push(&set.packs) = pack;
	pack_set_switch(&set, &pack->allocators, &pack->files);
	pack_set_free(&set);
	return 0;
}
