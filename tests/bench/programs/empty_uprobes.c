/*
 * Usage: empty_uprobes as-obsd|one-by-one PID FILE OFFSET...
 *
 * Attaches a program that does nothing, with the kind of link that obsd would use or with perf
 * events. At the end of its input it detaches them in turn, and prints the nanoseconds that took.
 */
#include <bpf/bpf.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "daemon/capture/uprobe.h"
#include "lib/base/clock.h"

#define MAX_PROBES 256

static int load_empty_program(bool multi)
{
	const struct bpf_insn return_zero[] = {
		{ .code = BPF_ALU64 | BPF_MOV | BPF_K, .dst_reg = BPF_REG_0 },
		{ .code = BPF_JMP | BPF_EXIT },
	};
	LIBBPF_OPTS(bpf_prog_load_opts, options,
		    .expected_attach_type = multi ? UPROBE_MULTI_ATTACH_TYPE : 0);

	return bpf_prog_load(BPF_PROG_TYPE_KPROBE, "empty", "GPL", return_zero, 2, &options);
}

int main(int argc, char **argv)
{
	int links[MAX_PROBES];
	int count = argc - 4;
	uint64_t offset = 0;
	uint64_t cookie = 0;

	if (count < 1 || count > MAX_PROBES)
		return 2;

	bool multi = strcmp(argv[1], "as-obsd") == 0 && uprobe_multi_works();
	const struct uprobe_request request = {
		.program_fd = load_empty_program(multi),
		.multi = multi,
		.file_fd = open(argv[3], O_RDONLY),
		.pid = strtoul(argv[2], NULL, 10),
		.count = 1,
		.offsets = &offset,
		.cookies = &cookie,
	};

	for (int i = 0; i < count; i++) {
		offset = strtoull(argv[4 + i], NULL, 0);
		links[i] = uprobe_attach(&request);
		if (links[i] < 0) {
			fprintf(stderr, "empty_uprobes: %s\n", strerror(-links[i]));
			return 1;
		}
	}
	puts("attached");
	fflush(stdout);
	while (getchar() != EOF)
		continue;

	uint64_t start = monotonic_ns();

	for (int i = 0; i < count; i++)
		close(links[i]);
	printf("%" PRIu64 "\n", monotonic_ns() - start);
	return 0;
}
