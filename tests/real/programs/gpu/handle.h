/* What the stand-ins' handles point at. Work on a destroyed one follows a cleared pointer. */
#pragma once

#include <stdlib.h>

#include "api.h"

struct handle {
	char header[32];
	long *volatile work;
};

static inline int handle_new(struct handle **handle)
{
	*handle = malloc(sizeof(**handle));
	(*handle)->work = calloc(1, sizeof(long));
	return 0;
}

static inline int handle_use(struct handle *handle)
{
	++*handle->work;
	return 0;
}

static inline int handle_delete(struct handle *handle)
{
	free(handle->work);
	handle->work = NULL;
	free(handle);
	return 0;
}
