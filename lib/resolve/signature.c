#include "lib/resolve/signature.h"

#include <dwarf.h>
#include <errno.h>

#include "lib/resolve/dwarf_scopes.h"

#define MAX_TYPE_HOPS 32

static bool type_of(Dwarf_Die *die, Dwarf_Die *type)
{
	Dwarf_Attribute attribute;

	return dwarf_formref_die(dwarf_attr_integrate(die, DW_AT_type, &attribute), type);
}

static uint64_t number_of(Dwarf_Die *die, unsigned int name)
{
	Dwarf_Attribute attribute;
	Dwarf_Word number = 0;

	dwarf_formudata(dwarf_attr_integrate(die, name, &attribute), &number);
	return number;
}

static struct type plain_type(Dwarf_Die *die, bool *is_float)
{
	uint64_t encoding = number_of(die, DW_AT_encoding);
	int tag = dwarf_tag(die);

	*is_float = tag == DW_TAG_base_type && encoding == DW_ATE_float;
	if ((tag != DW_TAG_base_type && tag != DW_TAG_enumeration_type) || *is_float ||
	    number_of(die, DW_AT_byte_size) > 8)
		return (struct type){ .kind = TYPE_OTHER };
	return (struct type){ .kind = encoding == DW_ATE_boolean ? TYPE_BOOL : TYPE_INTEGER };
}

static struct type read_type(Dwarf_Die *owner, bool *is_float)
{
	static const enum type_kind kinds[] = { TYPE_VOID, TYPE_POINTER, TYPE_POINTER_TO_POINTER,
						TYPE_OTHER };
	const char *alias = NULL;
	Dwarf_Die die = *owner;
	size_t pointers = 0;

	*is_float = false;
	for (int hop = 0; hop < MAX_TYPE_HOPS && pointers < 3 && type_of(&die, &die); hop++) {
		switch (dwarf_tag(&die)) {
		case DW_TAG_typedef:
			alias = dwarf_diename(&die);
			break;
		case DW_TAG_const_type:
		case DW_TAG_volatile_type:
		case DW_TAG_restrict_type:
		case DW_TAG_atomic_type:
			break;
		case DW_TAG_pointer_type:
		case DW_TAG_reference_type:
		case DW_TAG_rvalue_reference_type:
			pointers++;
			break;
		case DW_TAG_structure_type:
		case DW_TAG_class_type:
		case DW_TAG_union_type:
			if (!pointers)
				return (struct type){ .kind = TYPE_OTHER };
			return (struct type){ kinds[pointers], dwarf_diename(&die) ?: alias,
					      number_of(&die, DW_AT_byte_size) };
		default:
			return pointers ? (struct type){ .kind = kinds[pointers] }
					: plain_type(&die, is_float);
		}
	}
	return (struct type){ .kind = kinds[pointers] };
}

int signature_read(struct elf_file *file, uint64_t function, struct signature *signature)
{
	struct dwarf_scopes scopes;
	struct signature read = { 0 };
	Dwarf_Die child;
	bool is_float;

	if (!dwarf_scopes_at(file, function, &scopes) || !scopes.count)
		return -ENOENT;
	read.result = read_type(scopes.functions, &is_float);
	read.is_method = dwarf_hasattr_integrate(scopes.functions, DW_AT_object_pointer);

	/* Whether a struct is returned through a hidden first argument depends on too much. */
	bool numbered = read.result.kind != TYPE_OTHER || is_float;

	for (int status = dwarf_child(scopes.functions, &child);
	     status == 0 && numbered && read.arg_count < SIGNATURE_MAX_ARGS;
	     status = dwarf_siblingof(&child, &child)) {
		if (dwarf_tag(&child) != DW_TAG_formal_parameter)
			continue;

		struct type type = read_type(&child, &is_float);

		numbered = type.kind != TYPE_OTHER || is_float;
		if (type.kind != TYPE_OTHER)
			read.args[read.arg_count++] = type;
	}
	/* With -g1 every function looks like this. */
	if (read.result.kind == TYPE_VOID && !read.arg_count)
		return -ENOENT;
	*signature = read;
	return 0;
}
