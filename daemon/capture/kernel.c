#include "daemon/capture/kernel.h"

#include <bpf/bpf.h>
#include <bpf/libbpf.h>
#include <errno.h>
#include <fcntl.h>

#include "daemon/capture/uprobe.h"
#include "lib/base/file.h"
#include "lib/base/vec.h"
#include "obsd.skel.h"

#define BTF_PATH "/sys/kernel/btf/vmlinux"

static const uint8_t reg_words[] = REG_WORD_OF_DWARF;

static int load_failure(int err, struct error *error)
{
	if (err == -EPERM)
		return error_set(
			error, err,
			"not permitted to load BPF programs: run as root, or with CAP_BPF, CAP_PERFMON and CAP_SYS_ADMIN");
	return error_set(
		error, err,
		"the kernel refused the BPF programs (%s): obsd needs Linux 5.15 or later with BPF and uprobe events; OBSD_DEBUG=1 shows why",
		strerror(-err));
}

static int configure(struct kernel *kernel, bool tree_mode, size_t event_ring_bytes)
{
	struct obsd_bpf *skeleton = kernel->skeleton;

	skeleton->rodata->tree_mode = tree_mode;
	skeleton->rodata->observer_pid = getpid();
	skeleton->rodata->event_ring_bytes = event_ring_bytes;
	skeleton->rodata->page_shift = __builtin_ctz(getpagesize());
	skeleton->rodata->can_find_vma =
		libbpf_probe_bpf_helper(BPF_PROG_TYPE_KPROBE, BPF_FUNC_find_vma, NULL) == 1;
	kernel->has_uprobe_multi = uprobe_multi_works();
	if (kernel->has_uprobe_multi)
		bpf_program__set_expected_attach_type(skeleton->progs.on_probe,
						      UPROBE_MULTI_ATTACH_TYPE);
	bpf_program__set_autoload(skeleton->progs.on_page_fault, tree_mode);
	bpf_program__set_autoload(skeleton->progs.on_move, !tree_mode);
	bpf_program__set_autoload(
		skeleton->progs.before_exec,
		libbpf_find_vmlinux_btf_id("sched_prepare_exec", BPF_TRACE_RAW_TP) > 0);
	return bpf_map__set_max_entries(skeleton->maps.events, event_ring_bytes);
}

static int map_rings(struct kernel *kernel, size_t event_ring_bytes)
{
	struct obsd_bpf *skeleton = kernel->skeleton;
	int err = ring_map(&kernel->events, bpf_map__fd(skeleton->maps.events), event_ring_bytes);

	if (!err)
		err = ring_map(&kernel->notices, bpf_map__fd(skeleton->maps.notices),
			       WIRE_NOTICE_RING_BYTES);
	if (!err)
		err = ring_map(&kernel->crashes, bpf_map__fd(skeleton->maps.crashes),
			       WIRE_CRASH_RING_BYTES);
	return err;
}

int kernel_load(struct kernel *kernel, bool tree_mode, size_t event_ring_bytes, struct error *error)
{
	if (!getenv("OBSD_DEBUG"))
		libbpf_set_print(NULL);
	if (access(BTF_PATH, F_OK) < 0)
		return error_set(
			error, -ENOENT,
			"this kernel has no BTF (" BTF_PATH
			" is missing): boot one built with CONFIG_DEBUG_INFO_BTF=y, or mount /sys");
	kernel->skeleton = obsd_bpf__open();
	if (!kernel->skeleton)
		return load_failure(-errno, error);

	struct obsd_bpf *skeleton = kernel->skeleton;
	LIBBPF_OPTS(bpf_test_run_opts, once);
	int err = configure(kernel, tree_mode, event_ring_bytes);

	if (!err)
		err = obsd_bpf__load(skeleton);
	if (!err)
		err = bpf_prog_test_run_opts(bpf_program__fd(skeleton->progs.locate_observer),
					     &once);
	if (!err)
		err = map_rings(kernel, event_ring_bytes);
	if (err)
		return load_failure(err, error);
	kernel->tables = &skeleton->bss->tables;
	kernel->state = &skeleton->bss->state;
	kernel->probe_program = bpf_program__fd(skeleton->progs.on_probe);
	kernel->page_fault_program = bpf_program__fd(skeleton->progs.on_page_fault);
	return 0;
}

int kernel_start(struct kernel *kernel, const fd_vec *cgroups, struct error *error)
{
	struct obsd_bpf *skeleton = kernel->skeleton;
	int err = 0;

	for (uint32_t i = 0; !err && i < cgroups->count; i++)
		err = bpf_map_update_elem(bpf_map__fd(skeleton->maps.cgroups), &i,
					  &cgroups->items[i], BPF_ANY);
	skeleton->bss->cgroup_count = cgroups->count;
	if (!err)
		err = obsd_bpf__attach(skeleton);
	return err ? load_failure(err, error) : 0;
}

void kernel_unload(struct kernel *kernel)
{
	ring_unmap(&kernel->events);
	ring_unmap(&kernel->notices);
	ring_unmap(&kernel->crashes);
	obsd_bpf__destroy(TAKE(kernel->skeleton));
}

int kernel_watch(struct kernel *kernel, uint32_t pid)
{
	struct wire_process fresh = { 0 };
	int err = bpf_map_update_elem(bpf_map__fd(kernel->skeleton->maps.processes), &pid, &fresh,
				      BPF_NOEXIST);

	return err == -EEXIST ? 0 : err;
}

void kernel_forget(struct kernel *kernel, uint32_t pid)
{
	bpf_map_delete_elem(bpf_map__fd(kernel->skeleton->maps.processes), &pid);
	bpf_map_delete_elem(bpf_map__fd(kernel->skeleton->maps.abort_messages), &pid);
}

void kernel_set_abort_message(struct kernel *kernel, uint32_t pid, uint64_t address)
{
	struct wire_process process;
	int map = bpf_map__fd(kernel->skeleton->maps.abort_messages);

	/* If the process has exited meanwhile, nothing else would remove the entry. */
	bpf_map_update_elem(map, &pid, &address, BPF_ANY);
	if (bpf_map_lookup_elem(bpf_map__fd(kernel->skeleton->maps.processes), &pid, &process))
		bpf_map_delete_elem(map, &pid);
}

void kernel_each_process(struct kernel *kernel,
			 void (*visit)(void *context, uint32_t pid,
				       const struct wire_process *process),
			 void *context)
{
	int map = bpf_map__fd(kernel->skeleton->maps.processes);
	struct wire_process process;
	uint32_t pid = 0;

	/* A key that is deleted under the walk restarts it, hence the bound. */
	for (int i = 0; i < 4 * WIRE_MAX_PROCESSES && !bpf_map_get_next_key(map, &pid, &pid); i++)
		if (!bpf_map_lookup_elem(map, &pid, &process))
			visit(context, pid, &process);
}

void kernel_sweep_calls(struct kernel *kernel,
			bool (*stale)(void *context, const struct wire_call_key *key,
				      const struct wire_call *call),
			void *context)
{
	const struct bpf_map *calls = kernel->skeleton->maps.calls;
	VEC(struct wire_call_key) doomed = { 0 };
	struct wire_call_key key = { 0 };
	struct wire_call call;
	int map = bpf_map__fd(calls);

	for (uint32_t i = 0;
	     i < 2 * bpf_map__max_entries(calls) && !bpf_map_get_next_key(map, &key, &key); i++)
		if (!bpf_map_lookup_elem(map, &key, &call) && stale(context, &key, &call))
			*vec_push(&doomed) = key;
	vec_for_each(each, &doomed)
		bpf_map_delete_elem(map, each);
	vec_free(&doomed);
}

static int run_iterator(int link, char **bytes, size_t *size)
{
	CLEANUP(close) int iterator = bpf_iter_create(link);

	return iterator < 0 ? iterator : file_read_fd(iterator, 64 << 20, bytes, size);
}

int kernel_sample_threads(struct kernel *kernel, uint32_t pid, wire_fault_vec *threads)
{
	CLEANUP(free) char *bytes = NULL;
	size_t size = 0;

	kernel->skeleton->bss->sampled_pid = pid;

	int err = run_iterator(bpf_link__fd(kernel->skeleton->links.sample_threads), &bytes, &size);

	for (size_t at = 0; !err && at + sizeof(*threads->items) <= size;
	     at += sizeof(*threads->items))
		memcpy(vec_push(threads), bytes + at, sizeof(*threads->items));
	return err;
}

int kernel_share_lock_finder(const struct kernel *kernel)
{
	return fcntl(bpf_link__fd(kernel->skeleton->links.find_locks), F_DUPFD_CLOEXEC, 0);
}

int kernel_find_locks(int finder, wire_memory_lock_vec *locks)
{
	CLEANUP(free) char *bytes = NULL;
	size_t size = 0;
	int err = run_iterator(finder, &bytes, &size);

	for (size_t at = 0; !err && at + sizeof(*locks->items) <= size; at += sizeof(*locks->items))
		memcpy(vec_push(locks), bytes + at, sizeof(*locks->items));
	return err;
}

void kernel_decode_regs(const __u64 *words, struct regs *regs)
{
	regs->pc = words[REG_PC];
	regs->known = UINT32_MAX >> (32 - ARRAY_SIZE(reg_words));
	for (size_t reg = 0; reg < CPU_MAX_REGS; reg++)
		regs->value[reg] = reg < ARRAY_SIZE(reg_words) ? words[reg_words[reg]] : 0;
}

uint8_t kernel_reg_word(unsigned int reg)
{
	return reg < ARRAY_SIZE(reg_words) ? reg_words[reg] : 0;
}
