/* A library that the corpus loads and unloads. */
#include "kit.h"

const char plugin_name[] = "plugin";

long plugin_hook(long value)
{
	return value + 1;
}

void plugin_drop_session(struct session *session)
{
	session_free(session);
	__asm__ volatile("" ::: "memory");
}
