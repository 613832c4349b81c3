#include "lib/base/error.h"

#include <errno.h>
#include <stdio.h>

#include "lib/base/text.h"

int error_set(struct error *error, int code, const char *format, ...)
{
	va_list args;

	if (!error)
		return code;
	va_start(args, format);
	vsnprintf(error->message, sizeof(error->message), format, args);
	va_end(args);
	return code;
}

void log_line(const char *format, ...)
{
	va_list args;

	va_start(args, format);
	CLEANUP(free) char *message = xvasprintf(format, args);
	va_end(args);

	CLEANUP(free) char *line = text_printable(message);
	fprintf(stderr, "%s: %s\n", program_invocation_short_name, line);
}
