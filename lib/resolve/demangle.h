/* libiberty's demanglers, kept apart because its header and lib/base/alloc.h use the same names. */
#pragma once

#include <stdbool.h>

/* libiberty's own limit refuses many real names, but its stack use grows with their length. */
#define MANGLED_MAX_BYTES 8192

/* C++ or Rust. The caller frees the result, which is NULL if `name` is neither. */
char *demangle(const char *name, bool with_parameters);
