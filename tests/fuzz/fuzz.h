/* What the libFuzzer targets share. A broken promise aborts, which libFuzzer saves as a finding. */
#pragma once

#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "lib/base/error.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

#define promise(condition)                                                                         \
	do {                                                                                       \
		if (!(condition)) {                                                                \
			fprintf(stderr, "%s:%d: broken: %s\n", __FILE__, __LINE__, #condition);    \
			abort();                                                                   \
		}                                                                                  \
	} while (0)

/* A refusal is one line that names the file, which the targets call "input", and a line in it. */
static inline void promise_located(const struct error *error)
{
	promise(strncmp(error->message, "input:", 6) == 0);
	promise(strtoul(error->message + 6, NULL, 10) > 0);
	promise(!strpbrk(error->message, "\n\r\033"));
}
