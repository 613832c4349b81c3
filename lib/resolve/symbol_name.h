/* Symbol names as compilers write them and as people do. The caller frees each string. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

#define NAME_PATH_MAX 6

/*
 * The identifiers with which a name begins, up to the first that takes a demangler to read: a
 * template, constructor, destructor or operator. Two names that differ here cannot be the same.
 */
struct name_path {
	struct name_piece {
		const char *at; /* points into the name */
		size_t length;
	} pieces[NAME_PATH_MAX];
	size_t count;
};

static inline bool symbol_is_mangled(const char *name)
{
	return name[0] == '_' && name[1] == 'Z';
}

void name_path_of_symbol(const char *name, struct name_path *path);
void name_path_of_canonical(const char *name, struct name_path *path);
bool name_paths_agree(const struct name_path *a, const struct name_path *b);

/* The length of a symbol without its version and what a compiler adds, such as .isra.0. */
size_t symbol_stem_length(const char *name);

/* Whether it names a piece or a specialised copy of a function, with arguments of its own. */
bool symbol_is_clone(const char *name);

/* The function or variable that a symbol is part of, as a backtrace shows it. */
char *symbol_display_name(const char *name);

/*
 * One spelling for a C++ name: no const, ABI tag, anonymous namespace or needless space and, unless
 * `with_templates`, no template arguments.
 */
char *name_canonical(const char *name, bool with_templates);

/* Whether a canonical name ends in a parameter list, and whether it holds template arguments. */
bool name_has_parameters(const char *name);
bool name_has_templates(const char *name);
