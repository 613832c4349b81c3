#include "cli/doctor_victim.h"

#include <stddef.h>
#include <sys/mman.h>
#include <sys/resource.h>

/* Called as written, whatever the compiler could work out about them. */
#if defined(__clang__)
#define OPAQUE __attribute__((noinline, optnone))
#else
#define OPAQUE __attribute__((noipa))
#endif

const char victim_pack[] =
	"pack: doctor\n"
	"files: [obsctl]\n"
	"objects: {sample: {size: 8}}\n"
	"probes:\n"
	"  - {symbol: obsd_doctor_create, event: create, object: sample, pointer: ret}\n"
	"  - {symbol: obsd_doctor_use, event: use, object: sample, pointer: arg0}\n"
	"  - {symbol: obsd_doctor_destroy, event: destroy, object: sample, pointer: arg0}\n";

OPAQUE long *obsd_doctor_create(void)
{
	return mmap(NULL, sizeof(long), PROT_READ, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
}

OPAQUE long obsd_doctor_use(const long *object)
{
	return *object;
}

OPAQUE void obsd_doctor_destroy(long *object)
{
	mprotect(object, sizeof(*object), PROT_NONE);
}

OPAQUE void obsd_doctor_culprit(long *object)
{
	obsd_doctor_destroy(object);
	__asm__ volatile(""); /* not a tail call, which would leave no frame to blame */
}

void victim_crash(void)
{
	long *object = obsd_doctor_create();

	setrlimit(RLIMIT_CORE,
		  &(struct rlimit){ 1, 1 }); /* 1 also keeps it from a core_pattern pipe */
	obsd_doctor_use(object);
	obsd_doctor_culprit(object);
	obsd_doctor_use(object);
}
