/* Bytes from a watched process, made safe to treat as text. The caller frees each result. */
#pragma once

#include <stdbool.h>

#include "lib/model/vec.h"

/* Valid UTF-8: each byte that is not part of a character becomes the four characters \xNN. */
char *text_valid(const char *bytes);

/* As text_valid(), and control characters and direction overrides are spelled out too. */
char *text_printable(const char *bytes);

/* What follows the last slash. Points into `path`. */
const char *text_base_name(const char *path);

bool text_matches_any(const string_vec *globs, const char *text);
