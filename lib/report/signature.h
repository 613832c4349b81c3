/* What one bug has in common across runs, address layouts and hosts. */
#pragma once

#include "lib/model/diagnosis.h"
#include "lib/report/code_map.h"

/* Sixteen hexadecimal digits. The caller frees them. */
char *signature_of(const struct evidence *evidence, const struct diagnosis *diagnosis,
		   struct code_map *map);
