/* The few calls of Redis's module API that the stand-in needs. Debian ships no header for it. */
#pragma once

#include <stddef.h>

typedef int redis_command(void *context, void **argv, int argc);

static struct {
	void *(*Calloc)(size_t count, size_t size);
	void (*Free)(void *memory);
	void (*SetModuleAttribs)(void *context, const char *name, int version, int api_version);
	int (*CreateCommand)(void *context, const char *name, redis_command *command,
			     const char *flags, int first_key, int last_key, int key_step);
	const char *(*StringPtrLen)(const void *string, size_t *length);
	int (*ReplyWithLongLong)(void *context, long long value);
	void *(*BlockClient)(void *context, redis_command *reply, redis_command *timeout,
			     void (*free_data)(void *context, void *data), long long timeout_ms);
	int (*UnblockClient)(void *client, void *data);
	void *(*GetBlockedClientPrivateData)(void *context);
} redis;

/* A module context starts with the function that finds the others. */
static inline int redis_api_load(void *context)
{
	int (*find)(const char *, void *) = *(int (**)(const char *, void *))context;

#define FIND(name) find("RedisModule_" #name, (void *)&redis.name)
	return FIND(Calloc) || FIND(Free) || FIND(SetModuleAttribs) || FIND(CreateCommand) ||
	       FIND(StringPtrLen) || FIND(ReplyWithLongLong) || FIND(BlockClient) ||
	       FIND(UnblockClient) || FIND(GetBlockedClientPrivateData);
}
