#include "daemon/capture/calibrate.h"

#include <fcntl.h>
#include <link.h>

#include "daemon/capture/uprobe.h"
#include "lib/base/clock.h"
#include "lib/base/file.h"

#define ROUNDS 8
#define CALLS_PER_ROUND 32

void trap_emulated(void);
void trap_stepped(void);

__asm__(".pushsection .text\n"
	".balign 16\n"
	"trap_emulated: " ASM_EMULATED_FUNCTION "\n"
	".balign 16\n"
	"trap_stepped: " ASM_STEPPED_FUNCTION "\n"
	".popsection");

struct measurement {
	struct job job;
	struct capture *capture;
	void (*function)(void);
	uint64_t *result_ns;
	uint64_t cost_ns;
	int link;
};

/* Turns an address in the first object, which is the executable, into a file offset. */
static int to_offset(struct dl_phdr_info *info, size_t size, void *context)
{
	uint64_t *address = context;

	(void)size;
	for (const ElfW(Phdr) *segment = info->dlpi_phdr;
	     segment < info->dlpi_phdr + info->dlpi_phnum; segment++) {
		uint64_t within = *address - info->dlpi_addr - segment->p_vaddr;

		if (segment->p_type == PT_LOAD && within < segment->p_filesz) {
			*address = segment->p_offset + within;
			break;
		}
	}
	return 1;
}

static void detach(struct job *job)
{
	struct measurement *measurement = (struct measurement *)job;

	memory_locks_detach(measurement->capture->memory_locks, measurement->link);
}

static void release(struct job *job)
{
	free(job);
}

static void measure(struct job *job)
{
	struct measurement *measurement = (struct measurement *)job;
	const struct kernel *kernel = &measurement->capture->kernel;
	CLEANUP(close) int self = open("/proc/self/exe", O_RDONLY | O_CLOEXEC);
	/* Gate 0 never opens, so the program returns at once. */
	uint64_t cookie = ((union wire_cookie){ .generation = 1 }).bits;
	uint64_t offset = (uintptr_t)measurement->function;
	struct uprobe_request request = {
		kernel->probe_program, kernel->has_uprobe_multi, self, getpid(), 1, &offset, &cookie
	};

	dl_iterate_phdr(to_offset, &offset);
	measurement->link = memory_locks_attach(measurement->capture->memory_locks, &request);
	for (int round = 0; measurement->link >= 0 && round < ROUNDS; round++) {
		uint64_t start_ns = monotonic_ns();

		for (int i = 0; i < CALLS_PER_ROUND; i++)
			measurement->function();

		uint64_t cost_ns = (monotonic_ns() - start_ns) / CALLS_PER_ROUND;

		if (!round || cost_ns < measurement->cost_ns)
			measurement->cost_ns = cost_ns;
	}
}

static void measured(struct job *job)
{
	struct measurement *measurement = (struct measurement *)job;

	if (measurement->link < 0) {
		free(measurement);
		return;
	}
	*measurement->result_ns = measurement->cost_ns;
	measurement->capture->costs.measured = true;
	*job = (struct job){ .run = detach, .done = release };
	jobs_submit(measurement->capture->detaching, job);
}

static void start(struct capture *capture, void (*function)(void), uint64_t *result_ns)
{
	struct measurement *measurement = xnew(struct measurement);

	measurement->job = (struct job){ .run = measure, .done = measured };
	measurement->capture = capture;
	measurement->function = function;
	measurement->result_ns = result_ns;
	jobs_submit(capture->attaching, &measurement->job);
}

void calibrate(struct capture *capture)
{
	if (capture->costs.measuring)
		return;
	capture->costs.measuring = true;
	start(capture, trap_emulated, &capture->costs.emulated_ns);
	start(capture, trap_stepped, &capture->costs.stepped_ns);
}
