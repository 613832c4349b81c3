#include "daemon/capture/uprobe.h"

#include <bpf/bpf.h>
#include <errno.h>
#include <fcntl.h>
#include <linux/perf_event.h>
#include <sys/syscall.h>

#include "lib/base/file.h"

/* The link_create member of union bpf_attr as of 6.6, for which libbpf 1.1 has no wrapper. */
struct multi_link_attributes {
	uint32_t program_fd;
	uint32_t target_fd;
	uint32_t attach_type;
	uint32_t link_flags;
	uint64_t path;
	uint64_t offsets;
	uint64_t reference_counters;
	uint64_t cookies;
	uint32_t count;
	uint32_t flags;
	uint32_t pid;
	uint32_t pad;
};

static int attach_multi(const struct uprobe_request *request, const char *path)
{
	struct multi_link_attributes attributes = {
		.program_fd = request->program_fd,
		.attach_type = UPROBE_MULTI_ATTACH_TYPE,
		.path = (uintptr_t)path,
		.offsets = (uintptr_t)request->offsets,
		.cookies = (uintptr_t)request->cookies,
		.count = request->count,
		.pid = request->pid,
	};
	int link = (int)syscall(SYS_bpf, BPF_LINK_CREATE, &attributes, sizeof(attributes));

	return link < 0 ? -errno : link;
}

static int attach_through_perf(const struct uprobe_request *request, const char *path)
{
	CLEANUP(free) char *type = NULL;
	int err = file_read(AT_FDCWD, "/sys/bus/event_source/devices/uprobe/type", 64, &type, NULL);

	if (err)
		return err;

	struct perf_event_attr attributes = {
		.size = sizeof(attributes),
		.type = strtoul(type, NULL, 10),
		.uprobe_path = (uintptr_t)path,
		.probe_offset = request->offsets[0],
	};
	CLEANUP(close)
	int event = (int)syscall(SYS_perf_event_open, &attributes, request->pid, -1, -1,
				 PERF_FLAG_FD_CLOEXEC);

	if (event < 0)
		return -errno;

	LIBBPF_OPTS(bpf_link_create_opts, options, .perf_event.bpf_cookie = request->cookies[0]);
	int link = bpf_link_create(request->program_fd, event, BPF_PERF_EVENT, &options);

	return link < 0 ? -errno : link;
}

int uprobe_attach(const struct uprobe_request *request)
{
	char path[32];

	/* Pid 0 would probe every user of the file. */
	if (!request->pid)
		return -EINVAL;
	/* The descriptor reaches a file that is deleted, replaced or in another mount namespace. */
	snprintf(path, sizeof(path), "/proc/self/fd/%d", request->file_fd);
	return request->multi ? attach_multi(request, path) : attach_through_perf(request, path);
}

/*
 * Neither attempt can attach anything, since "/" is no regular file. A kernel with these links says
 * so with EBADF. The fix for the pid filter also made it reject a negative pid, before that check.
 */
bool uprobe_multi_works(void)
{
	const struct bpf_insn return_zero[] = {
		{ .code = BPF_ALU64 | BPF_MOV | BPF_K, .dst_reg = BPF_REG_0 },
		{ .code = BPF_JMP | BPF_EXIT },
	};
	LIBBPF_OPTS(bpf_prog_load_opts, options, .expected_attach_type = UPROBE_MULTI_ATTACH_TYPE);
	CLEANUP(close)
	int program = bpf_prog_load(BPF_PROG_TYPE_KPROBE, NULL, "GPL", return_zero,
				    ARRAY_SIZE(return_zero), &options);
	uint64_t offset = 0;
	struct uprobe_request request = { .program_fd = program, .count = 1, .offsets = &offset };

	if (program < 0 || attach_multi(&request, "/") != -EBADF)
		return false;
	request.pid = UINT32_MAX;
	return attach_multi(&request, "/") == -EINVAL;
}
