/*
 * A stand-in for a process that is stuck in a driver with its memory map locked. Given a letter on
 * stdin, it reads a page of FILE through /proc/self/mem, which keeps the lock until the file's
 * server answers. Another thread maps memory meanwhile, and every reader queues behind that one.
 */
#include <fcntl.h>
#include <pthread.h>
#include <stdint.h>
#include <stdio.h>
#include <sys/mman.h>
#include <unistd.h>

#define PAGE 4096

static void *keep_mapping(void *unused)
{
	while (munmap(mmap(NULL, PAGE, PROT_READ, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0), PAGE) == 0)
		usleep(10000);
	return unused;
}

int main(int argc, char **argv)
{
	void *page = mmap(NULL, PAGE, PROT_READ, MAP_PRIVATE, open(argv[argc - 1], O_RDONLY), 0);
	int memory = open("/proc/self/mem", O_RDONLY);
	pthread_t mapper;
	char byte;

	if (page == MAP_FAILED || pthread_create(&mapper, NULL, keep_mapping, NULL))
		return 1;
	puts("ready");
	fflush(stdout);
	getchar();
	if (pread(memory, &byte, 1, (off_t)(uintptr_t)page) != 1)
		return 1;
	return pause();
}
