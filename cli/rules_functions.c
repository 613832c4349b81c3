/*
 * Drafts objects from C functions. Each function that creates something chooses the likeliest one
 * that destroys it, by declared type and then by name; all that choose the same make one object.
 */
#include <limits.h>

#include "cli/rules_draft.h"
#include "cli/rules_names.h"
#include "lib/base/vec.h"
#include "lib/resolve/symbol_name.h"

#define MAX_DESTROYERS 2000 /* each is compared with every function */

#define STATUS_IS_ZERO "i32(ret) == 0"

struct function {
	const struct symbol *symbol;
	struct name_parts name;
	bool declared;
	struct signature signature;
	struct draft_probe probe;
	struct type type;	    /* of its object */
	struct pointer_use use;	    /* of a destroyer's object, or else of the first argument */
	bool is_guess;		    /* nothing shows that what it returns is an object */
	struct function *destroyer; /* the one that stands for its object */
	bool is_chosen;		    /* it is such a one */
};

struct survey {
	struct decoder *decoder;
	VEC(struct function) functions;
	VEC(struct function *) destroyers;
};

static bool starts_with(const char *text, const char *start)
{
	return strncmp(text, start, strlen(start)) == 0;
}

static bool same_type(struct type a, struct type b)
{
	return a.name && b.name && strcmp(a.name, b.name) == 0;
}

static struct pointer_use use_of(const struct survey *survey, const struct function *function,
				 unsigned int arg)
{
	return pointer_use_of(survey->decoder, function->symbol->address,
			      survey->decoder->cpu->arg_regs[arg]);
}

/* The first argument, unless the name tells of a later one, as in pool_free_item(pool, item). */
static bool find_victim(const struct survey *survey, struct function *function)
{
	const struct signature *signature = &function->signature;

	function->probe.kind = function->name.verb->kind;
	function->use = use_of(survey, function, 0);
	if (!function->declared && !function->use.is_freed &&
	    use_of(survey, function, 1).is_freed) {
		function->probe.arg = 1;
		function->use = use_of(survey, function, 1);
	}
	if (!function->declared)
		return function->use.bytes;
	function->type = signature->args[0];
	for (unsigned int i = 1; i < signature->arg_count; i++) {
		struct name_parts type = name_parts_of(signature->args[i].name ?: "");

		if (signature->args[i].kind == TYPE_POINTER && *type.stem &&
		    strstr(function->name.stem, type.stem)) {
			function->type = signature->args[i];
			function->probe.arg = i;
		}
		name_parts_free(&type);
	}
	return function->type.kind == TYPE_POINTER;
}

static bool find_declared_product(struct function *function)
{
	static const char *const successes[] = {
		[TYPE_BOOL] = "u8(ret) != 0",
		[TYPE_INTEGER] = STATUS_IS_ZERO,
		[TYPE_POINTER] = "ret == 0",
		[TYPE_OTHER] = NULL,
	};
	const struct signature *signature = &function->signature;

	for (unsigned int i = 0; i < signature->arg_count; i++) {
		struct type type = signature->args[i];

		/* A function that returns a pointer may report an error through the argument. */
		if (type.kind != TYPE_POINTER_TO_POINTER ||
		    (signature->result.kind == TYPE_POINTER &&
		     (!type.name || strcasestr(type.name, "err"))))
			continue;
		if (function->type.name || (function->probe.handle && !type.name))
			continue;
		function->probe.handle = HANDLE_OUT_PARAMETER;
		function->probe.arg = i;
		function->probe.when = successes[signature->result.kind];
		function->type = type;
	}
	if (function->probe.handle == HANDLE_OUT_PARAMETER)
		return true;
	if (signature->result.kind == TYPE_POINTER) {
		function->probe.handle = HANDLE_RESULT;
		function->type = signature->result;
		return true;
	}
	function->type = signature->args[0];
	return function->name.verb && function->name.verb->in_place &&
	       function->type.kind == TYPE_POINTER;
}

static bool find_out_parameter(const struct survey *survey, struct function *function,
			       bool has_status)
{
	for (unsigned int i = 0; i < survey->decoder->cpu->arg_reg_count; i++) {
		struct pointer_use use = use_of(survey, function, i);

		if (use.sets_word && !use.sets_more && !use.reads_more) {
			function->probe.handle = HANDLE_OUT_PARAMETER;
			function->probe.arg = i;
			function->probe.when = has_status ? STATUS_IS_ZERO : NULL;
			return true;
		}
	}
	return false;
}

static bool find_product(const struct survey *survey, struct function *function)
{
	const struct verb *verb = function->name.verb;
	struct result_use result = result_use_of(survey->decoder, function->symbol->address);

	function->probe = (struct draft_probe){ .kind = EVENT_CREATE };
	function->type = (struct type){ 0 };
	if (!verb && !result.is_new)
		return false;
	if (function->declared)
		return find_declared_product(function);
	function->use = use_of(survey, function, 0);
	if (verb && verb->in_place && function->use.sets_more)
		return true;
	if (!result.is_new && (result.is_number || verb->in_place) &&
	    find_out_parameter(survey, function, result.is_number))
		return true;
	function->probe.handle = HANDLE_RESULT;
	function->type.size = result.size;
	function->is_guess = !result.is_new;
	/* With no verb, one that looks inside an object makes something else out of it. */
	if (result.is_new)
		return verb || !function->use.reads_more;
	return !result.is_number && (!verb->in_place || !function->use.bytes);
}

/* Lower is likelier; INT_MAX if they are no pair. */
static int pair_distance(const struct function *create, const struct function *destroy)
{
	enum {
		STEP = 1000
	};
	const struct name_parts *name = &create->name;
	const char *stem = destroy->name.stem;
	int verbs = verb_distance(name->verb, destroy->name.verb);

	if (!name->verb && !destroy->use.is_freed && !destroy->type.name)
		return INT_MAX;
	if (verbs < 0 ||
	    (create->type.name && destroy->type.name && !same_type(create->type, destroy->type)))
		return INT_MAX;
	if (strcmp(name->stem, stem) == 0)
		return verbs;
	/* As in ctx_new_with_size, TF_NewTensorFromFile and json_object. */
	if (*stem &&
	    (name->verb ? strcmp(name->head, stem) == 0 || (strlen(stem) > strlen(name->head) &&
							    starts_with(name->stem, stem))
			: starts_with(name->stem, stem)) &&
	    !create->type.name == !destroy->type.name)
		return 2 * STEP - 10 * (int)strnlen(stem, 80) + verbs;
	return same_type(create->type, destroy->type) ? 3 * STEP + 100 * (int)strlen(stem) + verbs
						      : INT_MAX;
}

static struct function *likeliest_destroyer(const struct survey *survey,
					    const struct function *create)
{
	struct function *best = NULL;
	int nearest = INT_MAX;

	vec_for_each(destroy, &survey->destroyers) {
		int distance = pair_distance(create, *destroy);

		if (distance < nearest) {
			nearest = distance;
			best = *destroy;
		}
	}
	return best;
}

/* Whether its name alone tells its object from the others. */
static bool has_own_stem(const struct survey *survey, const struct function *destroy)
{
	vec_for_each(other, &survey->destroyers)
		if ((*other)->is_chosen && *other != destroy &&
		    strcmp((*other)->name.stem, destroy->name.stem) == 0)
			return false;
	return *destroy->name.stem;
}

/* In the order in which they are tried. */
enum pairing {
	BY_STEM,
	BY_LIKENESS,
	BY_ALLOCATION, /* the name has no verb, but the function returns new memory */
};

/* Unless the names agree, more must speak for a pair: a library's own free() takes anything. */
static bool is_credible(const struct survey *survey, const struct function *create,
			const struct function *destroy, enum pairing pairing)
{
	if (create->is_guess && !destroy->use.is_freed && !destroy->use.reads_more)
		return false;
	if (pairing == BY_STEM)
		return strcmp(create->name.stem, destroy->name.stem) == 0;
	if (same_type(create->type, destroy->type))
		return true;
	if (pairing == BY_LIKENESS)
		return destroy->is_chosen || destroy->use.reads_more;
	return has_own_stem(survey, destroy) && destroy->use.reads_more &&
	       !strstr(create->name.stem, "alloc");
}

static void pair_creators(struct survey *survey, enum pairing pairing)
{
	vec_for_each(function, &survey->functions) {
		const struct verb *verb = function->name.verb;

		if (function->destroyer ||
		    (pairing == BY_ALLOCATION ? verb != NULL : !verb || verb->kind != EVENT_CREATE))
			continue;
		/* Reading code is dear, so a name or a type must promise something first. */
		if (!function->declared && !likeliest_destroyer(survey, function))
			continue;

		struct function *destroy = find_product(survey, function)
						   ? likeliest_destroyer(survey, function)
						   : NULL;

		if (destroy && is_credible(survey, function, destroy, pairing)) {
			function->destroyer = destroy->destroyer = destroy;
			destroy->is_chosen = true;
			/* Functions with the same code may share one entry of debug information. */
			if (!destroy->type.name && function->type.name)
				destroy->type = function->type;
		}
	}
}

/* How well a function that neither creates nor stands for an object fits one; 0 if not at all. */
static size_t fit(const struct survey *survey, const struct function *function,
		  const struct function *destroy, unsigned int *arg)
{
	const char *stem = destroy->name.stem;
	size_t length = strlen(stem) - destroy->name.glued;
	bool named = strncmp(function->name.stem, stem, length) == 0;

	*arg = 0;
	if (!function->declared || !destroy->type.name)
		return named && has_own_stem(survey, destroy) ? 1 + length : 0;
	for (; *arg < function->signature.arg_count; ++*arg)
		if (function->signature.args[*arg].kind == TYPE_POINTER &&
		    same_type(function->signature.args[*arg], destroy->type))
			return (SIGNATURE_MAX_ARGS - *arg) * 1000 + (named ? length : 0);
	return 0;
}

static bool is_twin(const struct function *function, const struct function *destroy)
{
	return function->name.verb && strcmp(function->name.stem, destroy->name.stem) == 0 &&
	       (function->name.verb == destroy->name.verb ||
		function->name.verb->kind == EVENT_REF || function->name.verb->kind == EVENT_UNREF);
}

static void assign_other(const struct survey *survey, struct function *function)
{
	struct draft_probe probe = { .kind = EVENT_USE };
	size_t best = 0;
	unsigned int arg;

	vec_for_each(destroy, &survey->destroyers) {
		size_t score = (*destroy)->is_chosen ? fit(survey, function, *destroy, &arg) : 0;

		if ((*destroy)->is_chosen && is_twin(function, *destroy)) {
			function->probe = (*destroy)->probe;
			function->probe.kind = function->name.verb->kind;
			function->destroyer = *destroy;
			return;
		}
		if (score > best) {
			best = score;
			probe.arg = arg;
			function->destroyer = *destroy;
		}
	}
	function->probe = probe;
	/* With only a name to go by, it must at least look inside its first argument. */
	if (best && (!function->declared || !function->destroyer->type.name) &&
	    ((function->name.verb && function->name.verb->kind == EVENT_CREATE) ||
	     !use_of(survey, function, 0).reads_more))
		function->destroyer = NULL;
}

static void add_object(const struct survey *survey, const struct function *destroy,
		       struct draft *draft)
{
	const char *stem = destroy->name.stem;
	CLEANUP(free) char *name = *stem ? xstrndup(stem, strlen(stem) - 1) : xstrdup("object");
	CLEANUP(free) char *telling = xasprintf("%s_to_%s", name, destroy->name.verb->word);
	struct draft_object *object =
		draft_add_object(draft, destroy->type.name
						?: has_own_stem(survey, destroy) ? name
										 : telling);

	object->declared = destroy->declared || destroy->type.name;
	object->size = destroy->type.size;
	vec_for_each(function, &survey->functions) {
		if (function->destroyer != destroy)
			continue;
		draft_add_probe(object, function->symbol->name, function->probe);
		if (function->probe.kind == EVENT_CREATE && function->type.size &&
		    (!object->size || function->type.size < object->size))
			object->size = function->type.size;
	}
}

static void survey_symbols(struct survey *survey, const symbol_vec *symbols)
{
	vec_for_each(symbol, symbols) {
		if (symbol_is_mangled(symbol->name))
			continue;

		struct function *function = vec_push(&survey->functions);

		function->symbol = symbol;
		function->name = name_parts_of(symbol->name);
		function->declared = signature_read(survey->decoder->file, symbol->address,
						    &function->signature) == 0;
	}
	vec_for_each(function, &survey->functions) {
		const struct verb *verb = function->name.verb;

		if (verb && (verb->kind == EVENT_DESTROY || verb->kind == EVENT_UNREF) &&
		    survey->destroyers.count < MAX_DESTROYERS && find_victim(survey, function))
			*vec_push(&survey->destroyers) = function;
	}
}

void draft_from_functions(struct decoder *decoder, const symbol_vec *symbols, struct draft *draft)
{
	struct survey survey = { .decoder = decoder };

	survey_symbols(&survey, symbols);
	for (enum pairing pairing = BY_STEM; pairing <= BY_ALLOCATION; pairing++)
		pair_creators(&survey, pairing);
	vec_for_each(function, &survey.functions)
		if (!function->destroyer)
			assign_other(&survey, function);
	vec_for_each(destroy, &survey.destroyers) {
		if ((*destroy)->is_chosen && !draft_is_full(draft))
			add_object(&survey, *destroy, draft);
		else if (!(*destroy)->destroyer)
			string_vec_add(&draft->unpaired, (*destroy)->symbol->name);
	}
	vec_for_each(function, &survey.functions)
		name_parts_free(&function->name);
	vec_free(&survey.functions);
	vec_free(&survey.destroyers);
}
