/* Drafts an object for each C++ class that has both a constructor and a destructor. */

#include "cli/rules_draft.h"
#include "lib/base/vec.h"
#include "lib/resolve/symbol_name.h"

struct member {
	char *name; /* canonical: with its class, without parameters or template arguments */
	size_t class_length;
	uint64_t address;
	enum event_kind kind;
};

typedef VEC(struct member) member_vec;

static const char *last_scope(const char *name, size_t length)
{
	while (length >= 2 && strncmp(name + length - 2, "::", 2) != 0)
		length--;
	return length >= 2 ? name + length : name;
}

static void add_member(member_vec *members, const struct symbol *symbol)
{
	CLEANUP(free) char *demangled = symbol_demangle(symbol->name, false);
	CLEANUP(free) char *name = name_canonical(demangled, false);
	const char *own = last_scope(name, strlen(name));

	/* The standard library's classes, operators, lambdas, thunks and local classes. */
	if (own == name || strncmp(name, "std::", 5) == 0 || strncmp(name, "__", 2) == 0 ||
	    strstr(name, "operator") || strpbrk(name, "({$ "))
		return;

	size_t class_length = own - 2 - name;
	const char *class = last_scope(name, class_length);
	bool constructs =
		strlen(own) == (size_t)(own - 2 - class) && strncmp(own, class, strlen(own)) == 0;
	enum event_kind kind = constructs ? EVENT_CREATE : *own == '~' ? EVENT_DESTROY : EVENT_USE;

	*vec_push(members) = (struct member){ TAKE(name), class_length, symbol->address, kind };
}

static int compare_classes(const struct member *a, const struct member *b)
{
	if (a->class_length != b->class_length)
		return a->class_length < b->class_length ? -1 : 1;
	return strncmp(a->name, b->name, a->class_length);
}

static int compare_members(const void *left, const void *right)
{
	const struct member *a = left;
	const struct member *b = right;

	return compare_classes(a, b) ?: strcmp(a->name, b->name);
}

/* A static function has no `this`, and one that returns a class has it in second place. */
static bool takes_this(struct decoder *decoder, uint64_t function)
{
	struct signature signature;

	if (signature_read(decoder->file, function, &signature) == 0)
		return signature.is_method && signature.arg_count;
	if (!pointer_use_of(decoder, function, decoder->cpu->arg_regs[0]).reads_more)
		return false;
	return !decoder->cpu->call_push_bytes ||
	       !result_use_of(decoder, function).is_first_argument;
}

static void add_class(struct decoder *decoder, const struct member *members, size_t count,
		      struct draft *draft)
{
	CLEANUP(free) char *class = xstrndup(members->name, members->class_length);
	struct draft_object *object = draft_add_object(draft, class);
	struct signature signature;
	bool first_size = true;

	for (size_t first = 0, end; first < count; first = end) {
		const struct member *member = &members[first];
		bool fits = true;

		/* One name stands for all its overloads, and for every instance of a template. */
		for (end = first; end < count && strcmp(members[end].name, member->name) == 0;
		     end++) {
			if (member->kind == EVENT_USE) {
				fits = fits && takes_this(decoder, members[end].address);
			} else if (signature_read(decoder->file, members[end].address,
						  &signature) == 0) {
				object->declared = true;
				if (first_size || signature.args[0].size < object->size)
					object->size = signature.args[0].size;
				first_size = false;
			}
		}
		if (fits)
			draft_add_probe(object, member->name,
					(struct draft_probe){ .kind = member->kind });
	}
}

void draft_from_classes(struct decoder *decoder, const symbol_vec *symbols, struct draft *draft)
{
	member_vec members = { 0 };

	vec_for_each(symbol, symbols)
		if (symbol_is_mangled(symbol->name))
			add_member(&members, symbol);
	vec_sort(&members, compare_members);
	for (size_t first = 0, end; first < members.count; first = end) {
		const char *destructor = NULL;
		bool constructed = false;

		for (end = first; end < members.count &&
				  compare_classes(&members.items[first], &members.items[end]) == 0;
		     end++) {
			constructed |= members.items[end].kind == EVENT_CREATE;
			if (members.items[end].kind == EVENT_DESTROY)
				destructor = members.items[end].name;
		}
		if (constructed && destructor && !draft_is_full(draft))
			add_class(decoder, &members.items[first], end - first, draft);
		else if (destructor && !constructed)
			string_vec_add(&draft->unpaired, destructor);
	}
	vec_for_each(member, &members)
		free(member->name);
	vec_free(&members);
}
