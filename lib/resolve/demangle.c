#include "lib/resolve/demangle.h"

#include <libiberty/demangle.h>
#include <string.h>

char *demangle(const char *name, bool with_parameters)
{
	int options = DMGL_NO_RECURSE_LIMIT | (with_parameters ? DMGL_PARAMS | DMGL_RET_DROP : 0);

	if (name[0] != '_' || strlen(name) > MANGLED_MAX_BYTES)
		return NULL;
	/* An older Rust name is a valid C++ one too, with a hash left on the end. */
	return rust_demangle(name, DMGL_NO_OPTS) ?: cplus_demangle_v3(name, options);
}
