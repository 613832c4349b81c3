/* A pack's `probes` list: one rule for each symbol of each entry. */
#include "lib/rules/pack_reader.h"

#include "lib/base/vec.h"

#define MAX_STRIDE (1 << 20)

struct pack_rule *reader_begin_rule(struct pack_reader *reader, const struct node *entry,
				    uint32_t function)
{
	struct pack *pack = reader->pack;
	size_t siblings = 0;

	vec_for_each(rule, &pack->rules)
		siblings += rule->function == function;
	if (pack->rules.count == PACK_MAX_RULES || siblings == PACK_MAX_RULES_PER_FUNCTION)
		document_fail(reader->document, entry->line,
			      "more than the limit of %d rules in a pack, or %d on one function",
			      PACK_MAX_RULES, PACK_MAX_RULES_PER_FUNCTION);
	if (reader->document->status || function == NO_INDEX)
		return NULL;

	struct pack_rule *rule = vec_push(&pack->rules);

	rule->function = function;
	rule->learns = NO_INDEX;
	rule->enabled = true;
	rule->line = entry->line;
	rule->probe.pack = xstrdup(pack->name);
	rule->probe.symbol = xstrdup(pack->functions.items[function].name);
	rule->probe.kind = EVENT_PHASE;
	rule->probe.type = NO_INDEX;
	reader_expr(reader, node_get(entry, "when"), &rule->when);
	return rule;
}

static void add_needs(struct expr *all, const struct expr *one)
{
	all->args |= one->args;
	all->uses_ret |= one->uses_ret;
	all->uses_item |= one->uses_item;
}

void reader_end_rule(struct pack_reader *reader, const struct node *entry, struct pack_rule *rule)
{
	static const char *const moments[] = { "entry", "return" };
	const struct expr *parts[] = { &rule->when, &rule->pointer, &rule->parent, &rule->queue,
				       &rule->size, &rule->failed,  &rule->first,  &rule->count };
	struct pack_function *function = &reader->pack->functions.items[rule->function];
	struct document *document = reader->document;
	struct expr all = { 0 };

	for (size_t i = 0; i < ARRAY_SIZE(parts); i++)
		add_needs(&all, parts[i]);
	for (size_t i = 0; i < PROBE_MAX_FIELDS; i++)
		add_needs(&all, &rule->fields[i]);
	rule->at_return = document_choice(document, node_get(entry, "at"), moments,
					  ARRAY_SIZE(moments), all.uses_ret) == 1;
	if (all.uses_ret && !rule->at_return)
		document_fail(document, entry->line,
			      "there is no ret at entry; write at: return, or leave \"at\" out");
	if (all.uses_item && rule->repeat == REPEAT_NONE)
		document_fail(document, entry->line, "item needs \"array\" or \"list\"");
	if (rule->first.uses_item || rule->count.uses_item)
		document_fail(document, entry->line, "item cannot say where its own items are");
	function->args |= all.args;
	function->needs_return |= rule->at_return;
}

static void read_repeat(struct pack_reader *reader, const struct node *entry,
			struct pack_rule *rule)
{
	static const char *const array_keys[] = { "at", "count", "stride" };
	static const char *const list_keys[] = { "at", "next" };
	struct document *document = reader->document;
	const struct node *array = node_get(entry, "array");
	const struct node *list = node_get(entry, "list");

	if (array && list)
		document_fail(document, entry->line, "give \"array\" or \"list\", not both");
	if (document_keys(document, array, array_keys, ARRAY_SIZE(array_keys))) {
		rule->repeat = REPEAT_ARRAY;
		reader_expr(reader, document_require(document, array, "at", "arg1"), &rule->first);
		reader_expr(reader, document_require(document, array, "count", "arg2"),
			    &rule->count);
		rule->stride = document_number(document, node_get(array, "stride"), MAX_STRIDE,
					       sizeof(uint64_t));
		if (!rule->stride)
			document_fail(document, entry->line, "stride must be at least 1");
	}
	if (document_keys(document, list, list_keys, ARRAY_SIZE(list_keys))) {
		rule->repeat = REPEAT_LIST;
		reader_expr(reader, document_require(document, list, "at", "arg1"), &rule->first);
		rule->stride = document_number(
			document, document_require(document, list, "next", "8"), MAX_STRIDE, 0);
	}
}

/* The value of a key that only some events have a use for. Elsewhere it is harmless. */
static const struct node *get_if(struct pack_reader *reader, const struct node *entry,
				 const char *key, bool applies, const char *events)
{
	const struct node *value = node_get(entry, key);

	if (value && !applies)
		reader_warn(reader, value->line, "\"%s\" is ignored; it is only for %s", key,
			    events);
	return applies ? value : NULL;
}

static void read_object(struct pack_reader *reader, const struct node *entry,
			struct pack_rule *rule)
{
	struct document *document = reader->document;
	enum event_kind kind = rule->probe.kind;

	if (kind != EVENT_PHASE) {
		document_require(document, entry, "object", "session");
		document_require(document, entry, "pointer", "arg0");
	}
	reader_expr(reader, node_get(entry, "pointer"), &rule->pointer);

	uint32_t type = reader_lookup(reader, reader->objects, node_get(entry, "object"), "object");
	const struct node *size = get_if(reader, entry, "size", kind == EVENT_CREATE, "a create");

	if (type == NO_INDEX || kind == EVENT_PHASE)
		return;
	rule->probe.type = type;
	reader->pack->types.items[type].has_destroy |= kind == EVENT_DESTROY;
	if (kind == EVENT_CREATE && !size)
		size = node_get(reader->objects->entries.items[type].value, "size");
	reader_expr(reader, size, &rule->size);
}

static void read_relations(struct pack_reader *reader, const struct node *entry,
			   struct pack_rule *rule)
{
	enum event_kind kind = rule->probe.kind;
	bool queued = kind == EVENT_POST || kind == EVENT_COMPLETE;
	const struct node *queue = get_if(reader, entry, "queue", queued, "a post or complete");

	/* What a request belongs to is its queue, whichever word the pack uses. */
	if (queued && !queue)
		queue = node_get(entry, "parent");
	else
		reader_expr(reader,
			    get_if(reader, entry, "parent", kind == EVENT_CREATE, "a create"),
			    &rule->parent);
	reader_expr(reader, queue, &rule->queue);
	reader_expr(reader, get_if(reader, entry, "failed", kind == EVENT_COMPLETE, "a complete"),
		    &rule->failed);
	rule->probe.by = reader_name(reader, node_get(entry, "by"));
	rule->probe.to = reader_name(
		reader, get_if(reader, entry, "to", kind == EVENT_TRANSFER, "a transfer"));
}

static enum event_kind event_of_role(enum probe_role role)
{
	if (role == ROLE_ADOPT)
		return EVENT_CREATE;
	return role == ROLE_FLUSH ? EVENT_USE : EVENT_PHASE;
}

static void read_role(struct pack_reader *reader, const struct node *entry, struct pack_rule *rule)
{
	struct document *document = reader->document;
	enum probe_role role = document_choice(document, node_get(entry, "role"), probe_role_names,
					       ROLE_COUNT, ROLE_NONE);
	enum event_kind needed = event_of_role(role);

	rule->probe.role = role;
	if (role != ROLE_NONE && rule->probe.kind != needed)
		document_fail(document, entry->line, "role %s needs event: %s",
			      probe_role_names[role], event_kind_names[needed]);
	if (role == ROLE_UNLOAD)
		document_require(document, entry, "pointer", "\"*arg0\"");
	if (role == ROLE_AT_EXIT && !rule->probe.fields.count)
		document_fail(document, entry->line,
			      "role at-exit needs the registered function as its first field");
}

static void warn_of_slips(struct pack_reader *reader, const struct node *entry,
			  const struct pack_rule *rule)
{
	vec_for_each(key, &entry->entries)
		if (key->value->kind == NODE_EMPTY)
			reader_warn(reader, key->key->line, "\"%s\" has no value, so it is ignored",
				    key->key->text);
	if (rule->probe.kind == EVENT_CREATE && rule->pointer.loads && !rule->at_return &&
	    !node_get(entry, "at"))
		reader_warn(
			reader, entry->line,
			"this create reads its pointer before the call has run; for an out-parameter write at: return");
	if (rule->repeat != REPEAT_NONE && !rule->pointer.uses_item && !rule->when.uses_item)
		reader_warn(reader, entry->line,
			    "the pointer does not use item, so each item repeats the same event");
}

static void read_rule(struct pack_reader *reader, const struct node *entry,
		      const struct node *symbol)
{
	struct document *document = reader->document;
	struct pack_rule *rule = reader_begin_rule(reader, entry, reader_function(reader, symbol));

	if (!rule)
		return;
	reader_function_options(reader, entry, rule->function);
	rule->probe.kind =
		document_choice(document, document_require(document, entry, "event", "use"),
				event_kind_names, EVENT_KIND_COUNT, EVENT_PHASE);
	rule->probe.label = reader_name(reader, node_get(entry, "label"));
	rule->enabled = document_flag(document, node_get(entry, "enabled"), true);
	read_object(reader, entry, rule);
	read_relations(reader, entry, rule);
	read_repeat(reader, entry, rule);
	reader_fields(reader, node_get(entry, "fields"), rule);
	read_role(reader, entry, rule);
	reader_end_rule(reader, entry, rule);
	warn_of_slips(reader, entry, rule);
}

/* In {symbol: f(int, char)} YAML ends the name at the comma and takes the rest for a key. */
static void refuse_split_name(struct pack_reader *reader, const struct node *symbols)
{
	for (size_t i = 0; i < node_count(symbols); i++) {
		const struct node *symbol = node_item(symbols, i);
		const char *open = symbol->text ? strrchr(symbol->text, '(') : NULL;

		if (open && !strchr(open, ')'))
			document_fail(reader->document, symbol->line,
				      "\"%.64s\" is cut short; put a name with commas in quotes",
				      symbol->text);
	}
}

void reader_probes(struct pack_reader *reader, const struct node *probes)
{
	static const char *const keys[] = {
		"symbol", "event", "object", "pointer", "at",	   "when",     "parent",
		"size",	  "queue", "failed", "array",	"list",	   "fields",   "label",
		"role",	  "by",	   "to",     "files",	"enabled", "optional",
	};
	struct document *document = reader->document;

	if (!document_expect(document, probes, NODE_LIST))
		return;
	vec_for_each(item, &probes->entries) {
		const struct node *entry = item->value;
		const struct node *symbols = node_get(entry, "symbol");

		refuse_split_name(reader, symbols);
		if (!document_keys(document, entry, keys, ARRAY_SIZE(keys)))
			continue;
		if (!node_count(symbols))
			document_fail(document, entry->line,
				      "\"symbol\" is missing, as in symbol: session_run");
		for (size_t i = 0; i < node_count(symbols) && !document->status; i++)
			read_rule(reader, entry, node_item(symbols, i));
	}
}
