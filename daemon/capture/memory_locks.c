#include "daemon/capture/memory_locks.h"

#include <errno.h>
#include <pthread.h>
#include <sys/param.h>

#include "lib/base/clock.h"
#include "lib/base/file.h"
#include "lib/base/vec.h"

/* A look visits every thread on the host, so changes that come together share one. */
#define SHARED_FOR_NS (10 * NS_PER_MS)
#define SHORTEST_PAUSE_NS (50 * NS_PER_US)
#define LONGEST_PAUSE_NS (100 * NS_PER_MS)
/* After a longer round, another process may have got stuck unseen. */
#define LONGEST_ROUND_NS (500 * NS_PER_MS)
#define BLOCKED_AFTER_NS (3 * NS_PER_S)

/* A round notes the locks that are held, and then looks again until each has moved. */
struct memory_locks {
	pthread_mutex_t mutex;
	int link;
	bool abandoned;
	wire_memory_lock_vec unmoved;
	uint64_t round_ns; /* when it began */
	uint64_t looked_ns;
	uint64_t cleared_ns;
};

struct memory_locks *memory_locks_new(const struct kernel *kernel)
{
	struct memory_locks *locks = xnew(struct memory_locks);

	pthread_mutex_init(&locks->mutex, NULL);
	locks->link = kernel_share_lock_finder(kernel);
	return locks;
}

void memory_locks_free(struct memory_locks *locks)
{
	if (!locks)
		return;
	close(locks->link);
	vec_free(&locks->unmoved);
	free(locks);
}

static bool contains(const wire_memory_lock_vec *held, const struct wire_memory_lock *lock)
{
	vec_for_each(each, held)
		if (memcmp(each, lock, sizeof(*lock)) == 0)
			return true;
	return false;
}

/* One that fails finds nothing: a host that is short of memory should still get its probes. */
static void look(struct memory_locks *locks)
{
	wire_memory_lock_vec held = { 0 };
	bool begins = !locks->unmoved.count;

	kernel_find_locks(locks->link, begins ? &locks->unmoved : &held);
	locks->looked_ns = monotonic_ns();
	if (begins)
		locks->round_ns = locks->looked_ns;
	for (size_t i = locks->unmoved.count; !begins && i-- > 0;)
		if (!contains(&held, &locks->unmoved.items[i]))
			vec_remove(&locks->unmoved, i);
	if (!locks->unmoved.count && locks->looked_ns - locks->round_ns < LONGEST_ROUND_NS)
		locks->cleared_ns = locks->looked_ns;
	vec_free(&held);
}

static uint64_t pause_between_looks(const struct memory_locks *locks)
{
	return MIN(SHORTEST_PAUSE_NS + (locks->looked_ns - locks->round_ns) / 2, LONGEST_PAUSE_NS);
}

static bool await(struct memory_locks *locks, bool may_give_up)
{
	uint64_t wanted_ns = monotonic_ns() - SHARED_FOR_NS;

	while (!may_give_up || !__atomic_load_n(&locks->abandoned, __ATOMIC_RELAXED)) {
		pthread_mutex_lock(&locks->mutex);
		if (locks->cleared_ns < wanted_ns &&
		    (!locks->unmoved.count ||
		     monotonic_ns() >= locks->looked_ns + pause_between_looks(locks)))
			look(locks);

		bool clear = locks->cleared_ns >= wanted_ns;
		uint64_t pause_ns = pause_between_looks(locks);

		pthread_mutex_unlock(&locks->mutex);
		if (clear)
			return true;
		usleep(pause_ns / NS_PER_US);
	}
	return false;
}

int memory_locks_attach(struct memory_locks *locks, const struct uprobe_request *request)
{
	return await(locks, true) ? uprobe_attach(request) : -ESRCH;
}

void memory_locks_detach(struct memory_locks *locks, int link)
{
	await(locks, false);
	close(link);
}

void memory_locks_abandon(struct memory_locks *locks)
{
	__atomic_store_n(&locks->abandoned, true, __ATOMIC_RELAXED);
}

void memory_locks_read_blocker(struct memory_locks *locks, struct blocker *blocker)
{
	if (pthread_mutex_trylock(&locks->mutex))
		return;
	*blocker = (struct blocker){ 0 };
	if (locks->unmoved.count && locks->looked_ns - locks->round_ns >= BLOCKED_AFTER_NS) {
		blocker->present = true;
		blocker->pid = locks->unmoved.items->pid;
		memcpy(blocker->comm, locks->unmoved.items->comm, WIRE_COMM_BYTES);
	}
	pthread_mutex_unlock(&locks->mutex);
}
