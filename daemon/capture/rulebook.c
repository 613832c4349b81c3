#include "daemon/capture/rulebook.h"

#include <errno.h>
#include <zlib.h>

#include "daemon/capture/kernel.h"
#include "lib/base/hash.h"
#include "lib/base/vec.h"
#include "lib/snapshot/snapshot_file.h"

_Static_assert(WIRE_FIELDS == PROBE_MAX_FIELDS && WIRE_ITEMS_PER_CALL == PACK_MAX_ITEMS &&
		       WIRE_RULES_PER_FUNCTION == PACK_MAX_RULES_PER_FUNCTION,
	       "what a pack may say, the probe program must be able to do");

struct known_site {
	struct wire_site site;
	uint16_t row;
	UT_hash_handle hh;
};

/* A type keeps its index across reloads, and so its objects keep their histories. */
static uint32_t add_type(struct catalog *catalog, const struct object_type *type)
{
	struct object_type *entry = NULL;

	vec_for_each(known, &catalog->types)
		if (strcmp(known->pack, type->pack) == 0 && strcmp(known->name, type->name) == 0)
			entry = known;
	if (!entry) {
		entry = vec_push(&catalog->types);
		entry->pack = xstrdup(type->pack);
		entry->name = xstrdup(type->name);
	}

	struct object_type named = *entry;

	*entry = *type;
	entry->pack = named.pack;
	entry->name = named.name;
	return entry - catalog->types.items;
}

static uint32_t add_probe(struct catalog *catalog, const struct pack *pack,
			  const struct probe *from)
{
	struct probe probe = {
		.pack = xstrdup(from->pack),
		.symbol = xstrdup(from->symbol),
		.kind = from->kind,
		.role = from->role,
		.type = from->type == NO_INDEX ? NO_INDEX
					       : add_type(catalog, &pack->types.items[from->type]),
		.label = xstrdup(from->label),
		.by = xstrdup(from->by),
		.to = xstrdup(from->to),
	};

	vec_for_each(field, &from->fields) {
		struct field *copy = vec_push(&probe.fields);

		copy->name = xstrdup(field->name);
		copy->format = field->format;
		copy->void_on_failure = field->void_on_failure;
		vec_for_each(name, &field->names)
			*vec_push(&copy->names) =
				(struct value_name){ name->value, xstrdup(name->name) };
	}
	*vec_push(&catalog->probes) = probe;
	return catalog->probes.count - 1;
}

/* Most expressions recur, so each is stored once. Row 0 stands for none. */
static uint16_t add_code(struct rulebook *book, const struct expr *expr, bool *full)
{
	struct expr_insn *code = book->tables->code;
	size_t count = expr->code.count;

	if (!count)
		return 0;

	for (size_t at = 1; at + count <= book->code_count + 1; at++)
		if (memcmp(&code[at], expr->code.items, count * sizeof(*code)) == 0)
			return at;
	if (book->code_count + count >= WIRE_MAX_CODE) {
		*full = true;
		return 0;
	}
	memcpy(&code[book->code_count + 1], expr->code.items, count * sizeof(*code));
	book->code_count += count;
	return book->code_count + 1 - count;
}

/* Until the return, the address that a call hands out may have been another object's. */
static bool is_dated_at_return(const struct pack_rule *rule)
{
	enum event_kind kind = rule->probe.kind;

	return rule->at_return &&
	       (kind == EVENT_CREATE || kind == EVENT_COMPLETE ||
		(kind == EVENT_REF && (rule->pointer.uses_ret || rule->pointer.loads)));
}

/*
 * A destroy that may fail has begun at its entry: a crash inside it, or another thread's create at
 * the same address, comes before its result. So whatever can be read at entry is reported there.
 */
static uint16_t timing_flags(const struct pack_rule *rule)
{
	const struct expr *values[] = { &rule->pointer,	  &rule->first,	    &rule->count,
					&rule->parent,	  &rule->queue,	    &rule->fields[0],
					&rule->fields[1], &rule->fields[2], &rule->fields[3] };

	if (!rule->at_return)
		return WIRE_RULE_AT_ENTRY;
	if (rule->learns != NO_INDEX || is_dated_at_return(rule) ||
	    rule->probe.kind == EVENT_PHASE || rule->when.uses_item ||
	    (rule->pointer.loads && !rule->pointer.uses_item))
		return WIRE_RULE_AT_RETURN;
	for (size_t i = 0; i < ARRAY_SIZE(values); i++)
		if (values[i]->uses_ret)
			return WIRE_RULE_AT_RETURN;
	return WIRE_RULE_AT_ENTRY | WIRE_RULE_AT_RETURN;
}

static uint16_t meaning_flags(const struct pack_rule *rule)
{
	if (rule->learns != NO_INDEX)
		return WIRE_RULE_LEARNS;
	switch (rule->probe.kind) {
	case EVENT_CREATE:
		return WIRE_RULE_STACK | WIRE_RULE_CREATES;
	case EVENT_DESTROY:
	case EVENT_TRANSFER:
	case EVENT_UNREF:
		return WIRE_RULE_STACK | WIRE_RULE_BURIES;
	case EVENT_PHASE:
		/* Every process makes these two, and a crash during exit has its own stack. */
		return rule->probe.role == ROLE_EXIT || rule->probe.role == ROLE_AT_EXIT
			       ? 0
			       : WIRE_RULE_STACK;
	default:
		return rule->probe.role == ROLE_FLUSH ? WIRE_RULE_STACK : 0;
	}
}

static enum shed_order shed_order_of(const struct pack_rule *rule)
{
	if (rule->probe.role == ROLE_LOADER)
		return SHED_NEVER;
	if (rule->probe.role == ROLE_FLUSH || rule->learns != NO_INDEX)
		return SHED_LAST;
	if (rule->probe.kind == EVENT_USE || rule->probe.kind == EVENT_COMPLETE)
		return SHED_FIRST;
	return rule->probe.kind == EVENT_POST ? SHED_SECOND : SHED_LAST;
}

static struct wire_rule compile_rule(struct rulebook *book, const struct pack_rule *rule,
				     bool *full)
{
	struct wire_rule row = {
		.flags = timing_flags(rule) | meaning_flags(rule) |
			 (rule->repeat == REPEAT_ARRAY ? WIRE_RULE_ARRAY : 0) |
			 (rule->repeat == REPEAT_LIST ? WIRE_RULE_LIST : 0),
		.when = add_code(book, &rule->when, full),
		.pointer = add_code(book, &rule->pointer, full),
		.first = add_code(book, &rule->first, full),
		.count = add_code(book, &rule->count, full),
		.stride = rule->stride,
	};

	row.values[WIRE_PARENT] = add_code(book, &rule->parent, full);
	row.values[WIRE_QUEUE] = add_code(book, &rule->queue, full);
	row.values[WIRE_SIZE] = add_code(book, &rule->size, full);
	row.values[WIRE_FAILED] = add_code(book, &rule->failed, full);
	for (size_t i = 0; i < PROBE_MAX_FIELDS; i++)
		row.values[WIRE_FIELD + i] = add_code(book, &rule->fields[i], full);
	for (size_t i = 0; i < WIRE_VALUES; i++)
		if (row.values[i])
			row.flags |= WIRE_RULE_VALUES;
	return row;
}

static void add_rule(struct rulebook *book, struct book_function *function,
		     const struct pack_rule *rule, bool *full)
{
	const struct pack *pack = function->pack->pack;
	bool records = rule->learns == NO_INDEX && rule->probe.role != ROLE_LOADER;
	struct wire_rule row = compile_rule(book, rule, full);

	if (rule->probe.role == ROLE_LOADER) {
		function->is_loader = true;
		row.flags = 0;
	}
	book->tables->rules[book->rules.count] = row;
	*vec_push(&book->rules) = (struct book_rule){
		.probe = records ? add_probe(&book->catalog, pack, &rule->probe) : NO_INDEX,
		.learns = rule->learns == NO_INDEX ? NO_INDEX
						   : function->pack->first_function + rule->learns,
		.function = book->functions.count,
		.dated_at_return = is_dated_at_return(rule),
	};
	function->rule_count++;
	function->awaits_return |= rule->at_return;
	if (shed_order_of(rule) > function->order)
		function->order = shed_order_of(rule);
}

static void add_function(struct rulebook *book, struct loaded_pack *loaded, uint32_t index,
			 bool *full)
{
	struct book_function function = {
		.pack = loaded,
		.function = &loaded->pack->functions.items[index],
		.first_rule = book->rules.count,
	};

	vec_for_each(rule, &loaded->pack->rules)
		if (rule->function == index && rule->enabled)
			add_rule(book, &function, rule, full);
	book->tables->functions[book->functions.count] = (struct wire_function){
		.first_rule = function.first_rule,
		.rule_count = function.rule_count,
		.args = function.function->args,
		.awaits_return = function.awaits_return,
		.is_loader = function.is_loader,
	};
	*vec_push(&book->functions) = function;
}

static void add_pack(struct rulebook *book, struct pack *pack)
{
	struct loaded_pack *loaded = xnew(struct loaded_pack);
	size_t length = strlen(pack->source);
	bool full = book->functions.count + pack->functions.count > WIRE_MAX_FUNCTIONS ||
		    book->rules.count + pack->rules.count > WIRE_MAX_RULES;

	loaded->pack = pack;
	loaded->digest = (uint64_t)length << 32 | crc32_z(0, (const Bytef *)pack->source, length);
	loaded->first_function = book->functions.count;
	*vec_push(&book->packs) = loaded;
	for (uint32_t i = 0; !full && i < pack->functions.count; i++)
		add_function(book, loaded, i, &full);
	loaded->current = !full;
	if (full)
		*vec_push(&book->errors) = xasprintf(
			"%s: no room among the %d rules that obsd can hold, counting those replaced by reloads; restart it, or disable other packs",
			pack->path, WIRE_MAX_RULES);
}

static bool same_pack(const struct pack *a, const struct pack *b)
{
	if (strcmp(a->source, b->source) != 0 || a->programs.count != b->programs.count)
		return false;
	for (size_t i = 0; i < a->programs.count; i++)
		if (strcmp(a->programs.items[i], b->programs.items[i]) != 0)
			return false;
	for (size_t i = 0; i < a->rules.count; i++)
		if (a->rules.items[i].enabled != b->rules.items[i].enabled)
			return false;
	return true;
}

/* Takes the set's twin of a loaded pack out of it, if it has one. */
static bool keep(const struct loaded_pack *loaded, struct pack_set *set)
{
	vec_for_each(pack, &set->packs) {
		if (*pack && (*pack)->enabled && same_pack(loaded->pack, *pack)) {
			pack_free(TAKE(*pack));
			return true;
		}
	}
	return false;
}

void rulebook_update(struct rulebook *book, struct pack_set *set)
{
	string_vec_free(&book->errors);
	book->errors = set->errors;
	book->edition++;
	vec_for_each(loaded, &book->packs)
		(*loaded)->current = (*loaded)->current && keep(*loaded, set);
	vec_for_each(pack, &set->packs) {
		if (*pack && (*pack)->enabled)
			add_pack(book, *pack);
		else if (*pack)
			pack_free(*pack);
	}
	vec_free(&set->packs);
	*set = (struct pack_set){ 0 };

	string_vec_free(&book->catalog.allocators);
	vec_for_each(loaded, &book->packs)
		if ((*loaded)->current)
			vec_for_each(glob, &(*loaded)->pack->allocators)
				string_vec_add(&book->catalog.allocators, *glob);
}

int rulebook_site(struct rulebook *book, uint32_t function, const struct site *site,
		  enum site_role then)
{
	static const uint8_t roles[] = {
		[SITE_ENTRY] = WIRE_ENTRY,
		[SITE_EXIT] = WIRE_EXIT,
		[SITE_ESCAPE] = WIRE_ESCAPE,
		[SITE_LANDING] = WIRE_LANDING,
	};
	struct wire_site row = {
		.function = function,
		.role = roles[site->role % ARRAY_SIZE(roles)],
		.then = roles[then % ARRAY_SIZE(roles)],
		.stepped = !site->emulated,
		.return_sp_delta = site->return_sp_delta,
		.slide = site->slide,
	};
	struct known_site *known;
	uint8_t key[sizeof(row)];

	for (size_t i = 0; site->role == SITE_ENTRY && i < REG_ARGS; i++) {
		row.arg_words[i] = kernel_reg_word(site->arg_regs[i]);
		row.args_moved |= (book->functions.items[function].function->args >> i & 1) &&
				  site->arg_regs[i] != cpu_describe(CPU_NATIVE)->arg_regs[i];
	}
	memcpy(key, &row, sizeof(key));
	HASH_FIND(hh, book->sites, key, sizeof(key), known);
	if (known)
		return known->row;
	if (book->site_count == WIRE_MAX_SITES)
		return -ENOSPC;
	known = xnew(struct known_site);
	known->site = row;
	known->row = book->site_count++;
	book->tables->sites[known->row] = row;
	HASH_ADD(hh, book->sites, site, sizeof(row), known);
	return known->row;
}

bool rulebook_alike(const struct rulebook *book, uint32_t function, uint32_t other)
{
	const struct book_function *a = &book->functions.items[function];
	const struct book_function *b = &book->functions.items[other];

	if (a->pack != b->pack || a->rule_count != b->rule_count)
		return false;
	for (uint32_t i = 0; i < a->rule_count; i++) {
		uint32_t left = book->rules.items[a->first_rule + i].probe;
		uint32_t right = book->rules.items[b->first_rule + i].probe;

		if (left == NO_INDEX || right == NO_INDEX ||
		    book->catalog.probes.items[left].kind !=
			    book->catalog.probes.items[right].kind ||
		    book->catalog.probes.items[left].type != book->catalog.probes.items[right].type)
			return false;
	}
	return true;
}

void rulebook_free(struct rulebook *book)
{
	HASH_FREE_ALL(book->sites, free);
	vec_for_each(loaded, &book->packs) {
		pack_free((*loaded)->pack);
		free(*loaded);
	}
	vec_free(&book->packs);
	vec_free(&book->functions);
	vec_free(&book->rules);
	string_vec_free(&book->errors);
	catalog_clear(&book->catalog);
}
