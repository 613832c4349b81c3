/* The worker's side. Everything below runs in the sandbox. */
#include <errno.h>
#include <signal.h>
#include <sys/stat.h>

#include "daemon/worker/sandbox.h"
#include "daemon/worker/worker.h"
#include "lib/base/file.h"
#include "lib/base/text.h"
#include "lib/base/vec.h"
#include "lib/report/report.h"
#include "lib/resolve/plan.h"
#include "lib/resolve/unwind.h"
#include "lib/snapshot/snapshot_file.h"

#define SOCKET STDIN_FILENO
#define FILES_KEPT 64
/* The daemon's deadline comes first. This one is for when the daemon has died. */
#define REQUEST_LIMIT_S 120

struct parsed_file {
	struct stat status;
	struct elf_file *elf; /* NULL: not ELF */
};

struct server {
	VEC(struct parsed_file) files;
	const struct snapshot *snapshot;
};

static int ask_for_file(struct message wish)
{
	CLEANUP(message_clear) struct message reply = NO_MESSAGE;
	int err = channel_send(SOCKET, &wish, 0);

	if (!err)
		err = channel_receive(SOCKET, 0, &reply);
	if (err)
		_exit(1);
	return reply.fd < 0 ? -ENOENT : TAKE_FD(reply.fd);
}

static int open_debug_file(void *context, const char *path)
{
	(void)context;
	return ask_for_file((struct message){ .kind = MESSAGE_OPEN_DEBUG_FILE,
					      .body = (char *)path,
					      .size = strlen(path),
					      .fd = -1 });
}

static struct elf_file *parse(struct server *server, int fd, const char *path)
{
	static const struct file_opener opener = { .open = open_debug_file };
	struct stat status;

	if (fd < 0 || fstat(fd, &status) < 0)
		return NULL;
	vec_for_each(file, &server->files)
		if (file->status.st_dev == status.st_dev && file->status.st_ino == status.st_ino &&
		    file->status.st_size == status.st_size &&
		    memcmp(&file->status.st_ctim, &status.st_ctim, sizeof(status.st_ctim)) == 0)
			return file->elf;

	struct parsed_file *file = vec_push(&server->files);

	file->status = status;
	elf_file_open(fd, path, &opener, &file->elf);
	return file->elf;
}

static void forget_oldest_files(struct server *server)
{
	while (server->files.count > FILES_KEPT) {
		if (server->files.items[0].elf)
			elf_file_close(server->files.items[0].elf);
		vec_remove(&server->files, 0);
	}
}

static uint64_t find_abort_message(struct elf_file *elf, const struct pack *pack, uint64_t offset)
{
	const char *name = pack->abort_message;
	symbol_vec found = { 0 };
	uint64_t bias = 0;

	if (!name || elf_file_bias(elf, offset, offset, &bias))
		return 0;
	elf_file_find_symbols(elf, &name, 1, &found);

	uint64_t address = found.count ? bias + found.items[0].address : 0;

	vec_free(&found);
	return address;
}

static void plan_landing_only(struct elf_file *elf, const struct plan_request *request,
			      struct plan *plan)
{
	struct placement *placement = vec_push(&plan->placements);
	bool placed = plan_landing(elf, request->offset, vec_push(&plan->sites)) == 0;

	*placement = (struct placement){
		.function = request->function,
		.status = placed ? PLACED : NOT_PROBEABLE,
		.offset = request->offset,
		.site_count = placed,
	};
}

static void append(struct message *message, const void *bytes, size_t size)
{
	if (!size)
		return;
	message->body = xreallocarray(message->body, message->size + size, 1);
	memcpy(message->body + message->size, bytes, size);
	message->size += size;
}

static int serve_plan(struct server *server, const struct message *message, struct message *reply)
{
	const struct plan_request *request = (const void *)message->body;
	const char *path = (const char *)(request + 1);
	const char *source = path + strlen(path) + 1;
	struct elf_file *elf = parse(server, message->fd, path);
	CLEANUP(pack_free) struct pack *pack = NULL;
	struct plan_reply head = { 0 };
	struct plan plan = { 0 };

	if (!elf || elf_file_cpu(elf) != CPU_NATIVE)
		return -ENOEXEC;
	if (pack_parse("pack", source, strlen(source), &pack, NULL))
		return -EINVAL;
	if (request->kind == PLAN_PACK) {
		plan_pack(elf, text_base_name(path), pack, &plan);
		head.abort_message = find_abort_message(elf, pack, request->offset);
	} else if (request->kind == PLAN_LEARNED) {
		plan_learned(elf, pack, request->function, request->offset, &plan);
	} else {
		plan_landing_only(elf, request, &plan);
	}
	head.placement_count = plan.placements.count;
	head.site_count = plan.sites.count;
	append(reply, &head, sizeof(head));
	append(reply, plan.placements.items, plan.placements.count * sizeof(struct placement));
	append(reply, plan.sites.items, plan.sites.count * sizeof(struct site));
	plan_free(&plan);
	return 0;
}

static int serve_unwind_rule(struct server *server, const struct message *message,
			     struct message *reply)
{
	const struct rule_request *request = (const void *)message->body;
	struct elf_file *elf = parse(server, message->fd, (const char *)(request + 1));
	struct unwind_rule rule = { 0 };
	uint64_t address = 0;
	int err = elf ? elf_file_address_of(elf, request->offset, &address) : -ENOEXEC;

	if (!err)
		err = unwind_rule_read(elf, address, &rule);
	if (!err)
		append(reply, &rule, sizeof(rule));
	return err;
}

static struct elf_file *file_of_module(void *context, size_t index)
{
	struct server *server = context;
	const char *path = server->snapshot->modules.items[index].path;
	CLEANUP(close)
	int fd = ask_for_file(
		(struct message){ .kind = MESSAGE_OPEN_MODULE, .value = (int32_t)index, .fd = -1 });

	return parse(server, fd, path ? path : "");
}

static int serve_report(struct server *server, const struct message *message, struct message *reply)
{
	CLEANUP(snapshot_free) struct snapshot *snapshot = NULL;
	struct report_files files = { .file_of = file_of_module, .context = server };
	int err = snapshot_decode(message->body, message->size, &snapshot, NULL);

	if (err)
		return err;
	server->snapshot = snapshot;

	json_t *report = report_build(snapshot, &files);

	server->snapshot = NULL;
	reply->body = json_dumps(report, JSON_COMPACT);
	reply->size = reply->body ? strlen(reply->body) : 0;
	json_decref(report);
	return reply->body ? 0 : -EINVAL;
}

static int serve(struct server *server, const struct message *request, struct message *reply)
{
	switch (request->kind) {
	case MESSAGE_PLAN:
		return serve_plan(server, request, reply);
	case MESSAGE_UNWIND_RULE:
		return serve_unwind_rule(server, request, reply);
	case MESSAGE_REPORT:
		return serve_report(server, request, reply);
	default:
		return -EINVAL;
	}
}

int worker_main(void)
{
	struct server server = { 0 };
	sigset_t none;

	sigemptyset(&none);
	sigprocmask(SIG_SETMASK, &none, NULL);
	/* A terminal's Ctrl-C is for the daemon, which still has reports to finish. */
	signal(SIGINT, SIG_IGN);
	signal(SIGHUP, SIG_IGN);
	if (sandbox_enter())
		return 1;
	for (;;) {
		CLEANUP(message_clear) struct message request = NO_MESSAGE;
		CLEANUP(message_clear) struct message reply = { .kind = MESSAGE_REPLY, .fd = -1 };

		if (channel_receive(SOCKET, 0, &request))
			_exit(0);
		alarm(REQUEST_LIMIT_S);
		reply.value = serve(&server, &request, &reply);
		alarm(0);
		if (channel_send(SOCKET, &reply, 0))
			_exit(1);
		forget_oldest_files(&server);
	}
}
