#include "lib/resolve/symbolize.h"

#include <dwarf.h>

#include "lib/resolve/dwarf_scopes.h"
#include "lib/resolve/symbol_name.h"

static char *full_path(Dwarf_Die *unit, const char *path)
{
	Dwarf_Attribute attribute;
	const char *folder = dwarf_formstring(dwarf_attr(unit, DW_AT_comp_dir, &attribute));

	/* A reproducible build's folder is relative, and libdw has put it in already. */
	if (!path || path[0] == '/' || !folder || folder[0] != '/')
		return xstrdup(path);
	while (path[0] == '.' && path[1] == '/')
		path += 2;
	return xasprintf("%s/%s", folder[1] ? folder : "", path);
}

static struct source_location line_at(Dwarf_Die *unit, uint64_t address)
{
	Dwarf_Line *line = dwarf_getsrc_die(unit, address);
	int number;

	if (!line || dwarf_lineno(line, &number) != 0)
		return (struct source_location){ 0 };
	return (struct source_location){ .file = full_path(unit, dwarf_linesrc(line, NULL, NULL)),
					 .line = number };
}

static bool number_attribute(Dwarf_Die *die, unsigned int name, Dwarf_Word *value)
{
	Dwarf_Attribute attribute;

	return dwarf_formudata(dwarf_attr_integrate(die, name, &attribute), value) == 0;
}

static struct source_location call_site(Dwarf_Die *unit, Dwarf_Die *inlined)
{
	struct source_location location = { 0 };
	Dwarf_Files *files;
	Dwarf_Word value;

	if (number_attribute(inlined, DW_AT_call_file, &value) &&
	    dwarf_getsrcfiles(unit, &files, NULL) == 0)
		location.file = full_path(unit, dwarf_filesrc(files, value, NULL, NULL));
	if (number_attribute(inlined, DW_AT_call_line, &value))
		location.line = value;
	return location;
}

/* gcc splits a function and inlines one part into the other, as a call from its own heading. */
static bool is_own_part(Dwarf_Die *inlined, Dwarf_Die *caller)
{
	const char *name = dwarf_diename(inlined);
	const char *caller_name = dwarf_diename(caller);
	Dwarf_Word lines[3];

	return name && caller_name && strcmp(name, caller_name) == 0 &&
	       number_attribute(inlined, DW_AT_call_line, &lines[0]) &&
	       number_attribute(inlined, DW_AT_decl_line, &lines[1]) &&
	       number_attribute(caller, DW_AT_decl_line, &lines[2]) && lines[0] == lines[1] &&
	       lines[1] == lines[2];
}

void symbolize(struct elf_file *file, uint64_t address, source_location_vec *locations)
{
	struct source_location location = { 0 };
	struct dwarf_scopes scopes;
	struct symbol symbol;

	if (dwarf_scopes_at(file, address, &scopes))
		location = line_at(&scopes.unit, address);
	else
		scopes.count = 0;

	for (size_t i = scopes.count; i > 1; i--) {
		Dwarf_Die *inlined = &scopes.functions[i - 1];

		if (is_own_part(inlined, inlined - 1))
			continue;
		location.function = dwarf_function_name(inlined);
		location.inlined = true;
		*vec_push(locations) = location;
		location = call_site(&scopes.unit, inlined);
	}

	/* The symbol comes first: it is the public name, and the same with or without DWARF. */
	if (elf_file_symbol_at(file, address, &symbol) == 0)
		location.function = symbol_display_name(symbol.name);
	else if (scopes.count)
		location.function = dwarf_function_name(&scopes.functions[0]);
	*vec_push(locations) = location;
}

void source_locations_free(source_location_vec *locations)
{
	vec_for_each(location, locations) {
		free(location->function);
		free(location->file);
	}
	vec_free(locations);
}
