/* The threads of a live process: registers from the kernel's iterator, and stacks from /proc. */
#include <errno.h>
#include <fcntl.h>
#include <sys/param.h>

#include "daemon/capture/faults.h"
#include "daemon/capture/identity.h"
#include "lib/base/file.h"
#include "lib/base/vec.h"

#define STACK_BYTES (128 << 10)
#define RED_ZONE 128
#define PAGE 4096

/* Each stack starts with the address and the size that are wanted. */
struct stack_reading {
	uint32_t pid;
	VEC(struct memory) stacks;
};

/* A page at a time, since the stack may end, or have holes, anywhere. */
static void read_stack(int memory_fd, struct memory *stack)
{
	uint64_t wanted = stack->size;

	stack->bytes = xcalloc(wanted, 1);
	stack->size = 0;
	for (uint64_t at = 0, length; at < wanted; at += length) {
		length = MIN(PAGE - (stack->address + at) % PAGE, wanted - at);
		if (pread(memory_fd, stack->bytes + at, length, (off_t)(stack->address + at)) > 0)
			stack->size = at + length;
	}
}

static void read_stacks(void *data)
{
	struct stack_reading *reading = data;
	CLEANUP(free) char *path = xasprintf("/proc/%u/mem", identity_live_thread(reading->pid));
	CLEANUP(close) int memory_fd = open(path, O_RDONLY | O_CLOEXEC);

	vec_for_each(stack, &reading->stacks)
		read_stack(memory_fd, stack);
}

static void release_stacks(void *data)
{
	struct stack_reading *reading = data;

	vec_for_each(stack, &reading->stacks)
		free(stack->bytes);
	vec_free(&reading->stacks);
}

static void add_stacks(struct capture *capture, struct process *process, struct sighting **threads,
		       size_t count)
{
	static const struct errand_kind kind = { sizeof(struct stack_reading), read_stacks,
						 release_stacks };
	struct stack_reading reading = { .pid = process->identity.pid };

	for (size_t i = 0; i < count; i++) {
		struct memory *stack = vec_push(&reading.stacks);

		stack->address =
			threads[i]->thread.regs.value[cpu_describe(CPU_NATIVE)->sp] - RED_ZONE;
		stack->size = MIN(threads[i]->stack_top - stack->address, STACK_BYTES);
	}
	if (!errands_run(capture->errands, reading.pid, &kind, &reading)) {
		process->stalled = true;
		return;
	}
	for (size_t i = 0; i < count; i++)
		threads[i]->thread.stack = reading.stacks.items[i];
	vec_free(&reading.stacks);
}

int capture_sample(struct capture *capture, struct process *process, uint32_t tid,
		   sighting_vec *threads)
{
	wire_fault_vec records = { 0 };
	size_t before = threads->count;

	kernel_sample_threads(&capture->kernel, process->identity.pid, &records);
	vec_for_each(record, &records) {
		if (tid && record->header.tid != tid)
			continue;

		struct sighting *sighting = xnew(struct sighting);

		faults_read_record(sighting, &process->identity, record);
		*vec_push(threads) = sighting;
	}
	vec_free(&records);
	if (threads->count == before)
		return -ESRCH;
	add_stacks(capture, process, threads->items + before, threads->count - before);
	return 0;
}
