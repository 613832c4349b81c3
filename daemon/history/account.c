#include "daemon/history/account.h"

#include <sys/param.h>

#include "lib/base/alloc.h"

/* glibc's chunks: one word of header, a multiple of two words, and at least four. */
static uint64_t chunk_bytes(size_t size)
{
	const size_t word = sizeof(size_t);

	return size ? MAX(roundup(size + word, 2 * word), 4 * word) : 0;
}

static void recharge(struct account *account, size_t old_size, size_t new_size)
{
	uint64_t change = chunk_bytes(new_size) - chunk_bytes(old_size);

	for (; account; account = account->parent)
		account->bytes += change;
}

void *account_alloc(struct account *account, size_t size)
{
	recharge(account, 0, size);
	return xcalloc(1, size);
}

void *account_resize(struct account *account, void *memory, size_t old_size, size_t new_size)
{
	recharge(account, old_size, new_size);
	return xreallocarray(memory, 1, new_size);
}

void account_free(struct account *account, void *memory, size_t size)
{
	recharge(account, size, 0);
	free(memory);
}
