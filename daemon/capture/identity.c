#include "daemon/capture/identity.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <fnmatch.h>
#include <limits.h>

#include "lib/base/file.h"
#include "lib/base/text.h"
#include "lib/base/vec.h"

#define CONTAINER_ID_DIGITS 64
#define POD_UID_LENGTH 36
#define COMM_LENGTH 15
#define MAX_ARGUMENTS 256
#define MAX_DEVICES 64
#define MAX_DESCRIPTORS 65536
#define MAX_NUMBER_LENGTH 32
#define MAX_PROC_BYTES (4 << 20)
#define HEX "0123456789abcdef"
#define DIGITS "0123456789"

/* In order of preference. */
static const char *const job_variables[] = { "SLURM_JOB_ID", "SLURM_JOBID", NULL };
static const char *const rank_variables[] = { "RANK",	  "OMPI_COMM_WORLD_RANK", "PMIX_RANK",
					      "PMI_RANK", "SLURM_PROCID",	  NULL };

static const char *const device_names[] = {
	"nvidia*", "gdrdrv",  "kfd",   "renderD*", "accel[0-9]*",
	"uverbs*", "rdma_cm", "umad*", "hfi1_*",   "cxi[0-9]*",
};

static void set(char **field, char *value)
{
	free(*field);
	*field = value;
}

/* "ID", or a runtime's prefix and suffix around it: "docker-ID.scope", "cri-containerd:ID". */
static char *container_in(const char *name)
{
	for (const char *at = name; *at; at++) {
		size_t digits = strspn(at, HEX);

		if (digits == CONTAINER_ID_DIGITS)
			return xstrndup(at, digits);
		if (digits)
			at += digits - 1;
	}
	return NULL;
}

/* "podUID", or with systemd's driver "kubepods-burstable-podUID.slice", with underscores. */
static char *pod_in(const char *name)
{
	for (const char *at = strstr(name, "pod"); at; at = strstr(at + 1, "pod")) {
		size_t length = strspn(at + 3, HEX "-_");

		if (length != POD_UID_LENGTH && length != POD_UID_LENGTH - 4)
			continue;

		char *uid = xstrndup(at + 3, length);

		for (char *separator = uid; (separator = strchr(separator, '_'));)
			*separator = '-';
		return uid;
	}
	return NULL;
}

static void read_component(struct identity *identity, const char *name)
{
	char *container = container_in(name);
	char *pod = pod_in(name);

	if (container)
		set(&identity->container, container);
	if (pod)
		set(&identity->pod_uid, pod);
	/* The outermost unit is the host's, unless it is only a user's manager. */
	if ((!identity->unit || fnmatch("user@*.service", identity->unit, 0) == 0) &&
	    (fnmatch("?*.service", name, 0) == 0 || fnmatch("?*.scope", name, 0) == 0))
		set(&identity->unit, xstrdup(name));
	if (fnmatch("job_[0-9]*", name, 0) == 0 && strstr(identity->cgroup, "slurm"))
		set(&identity->slurm_job, xstrndup(name + 4, strspn(name + 4, DIGITS)));
}

void identity_set_cgroup(struct identity *identity, const char *path)
{
	CLEANUP(free) char *names = xstrdup(path);

	set(&identity->cgroup, xstrdup(path));
	set(&identity->unit, NULL);
	set(&identity->container, NULL);
	set(&identity->pod_uid, NULL);
	for (char *rest = names; rest;)
		read_component(identity, strsep(&rest, "/"));
}

void identity_set_arguments(struct identity *identity, const char *bytes, size_t size)
{
	/* A program that sets its title pads the rest with NULs. */
	while (size && !bytes[size - 1])
		size--;
	string_vec_free(&identity->command_line);
	for (size_t at = 0; at < size && identity->command_line.count < MAX_ARGUMENTS;) {
		size_t length = strnlen(bytes + at, size - at);

		*vec_push(&identity->command_line) = xstrndup(bytes + at, length);
		at += length + 1;
	}
}

/* Only a number is taken, so that no secret can ride along under one of these names. */
static void take_number(char **field, const char *const *names, const char *bytes, size_t size)
{
	for (; *names; names++) {
		size_t name_length = strlen(*names);

		for (size_t at = 0, length; at < size; at += length + 1) {
			length = strnlen(bytes + at, size - at);
			if (length <= name_length + 1 || length > name_length + MAX_NUMBER_LENGTH ||
			    memcmp(bytes + at, *names, name_length) != 0 ||
			    bytes[at + name_length] != '=')
				continue;

			CLEANUP(free)
			char *value =
				xstrndup(bytes + at + name_length + 1, length - name_length - 1);

			if (!value[strspn(value, DIGITS "_.")]) {
				set(field, TAKE(value));
				return;
			}
		}
	}
}

void identity_set_environment(struct identity *identity, const char *bytes, size_t size)
{
	take_number(&identity->slurm_job, job_variables, bytes, size);
	take_number(&identity->rank, rank_variables, bytes, size);
}

void identity_add_device(struct identity *identity, const char *path)
{
	vec_for_each(known, &identity->devices)
		if (strcmp(*known, path) == 0)
			return;
	for (size_t i = 0; i < ARRAY_SIZE(device_names) && identity->devices.count < MAX_DEVICES;
	     i++)
		if (fnmatch(device_names[i], text_base_name(path), 0) == 0)
			string_vec_add(&identity->devices, path);
}

static char *read_proc(uint32_t pid, const char *name, size_t *size)
{
	CLEANUP(free) char *path = xasprintf("/proc/%u/%s", pid, name);
	char *text = NULL;

	file_read(AT_FDCWD, path, MAX_PROC_BYTES, &text, size);
	return text;
}

/* What follows `prefix` on the first line that has it. Cuts the text off after that line. */
static char *line_after(char *text, const char *prefix)
{
	while (text) {
		char *line = strsep(&text, "\n");

		if (strncmp(line, prefix, strlen(prefix)) == 0)
			return line + strlen(prefix);
	}
	return NULL;
}

char *identity_read_cgroup(uint32_t pid)
{
	CLEANUP(free) char *text = read_proc(pid, "cgroup", NULL);

	return xstrdup(line_after(text, "0::"));
}

int identity_read_status(uint32_t pid, const char *key, uint32_t *value)
{
	CLEANUP(free) char *text = read_proc(pid, "status", NULL);
	CLEANUP(free) char *prefix = xasprintf("%s:", key);
	const char *line = line_after(text, prefix);
	const char *last = line ? strrchr(line, '\t') : NULL;

	if (!last)
		return -ESRCH;
	*value = strtoul(last, NULL, 10);
	return 0;
}

static char *read_link(int folder, const char *name)
{
	char target[PATH_MAX];
	ssize_t length = readlinkat(folder, name, target, sizeof(target));

	return length > 0 ? xstrndup(target, length) : NULL;
}

static char *exe_of_thread(uint32_t tid)
{
	CLEANUP(free) char *link = xasprintf("/proc/%u/exe", tid);

	return read_link(AT_FDCWD, link);
}

uint32_t identity_live_thread(uint32_t pid)
{
	CLEANUP(free) char *exe = exe_of_thread(pid);

	if (exe)
		return pid;

	CLEANUP(free) char *path = xasprintf("/proc/%u/task", pid);
	CLEANUP(closedir) DIR *threads = opendir(path);

	for (struct dirent *entry; threads && (entry = readdir(threads));) {
		uint32_t tid = strtoul(entry->d_name, NULL, 10);

		if (tid && (exe = exe_of_thread(tid)))
			return tid;
	}
	return pid;
}

char *identity_read_exe(uint32_t pid)
{
	char *path = exe_of_thread(identity_live_thread(pid));

	if (path && fnmatch("* (deleted)", path, 0) == 0)
		*strrchr(path, ' ') = '\0';
	return path;
}

static void read_devices(struct identity *identity, uint32_t tid)
{
	CLEANUP(free) char *path = xasprintf("/proc/%u/fd", tid);
	CLEANUP(closedir) DIR *folder = opendir(path);
	struct dirent *entry;

	for (int i = 0; folder && i < MAX_DESCRIPTORS && (entry = readdir(folder)); i++) {
		CLEANUP(free) char *target = read_link(dirfd(folder), entry->d_name);

		if (target && strncmp(target, "/dev/", 5) == 0)
			identity_add_device(identity, target);
	}
}

void identity_read_details(struct identity *identity)
{
	CLEANUP(free) char *comm = read_proc(identity->pid, "comm", NULL);

	if (comm && *comm)
		set(&identity->comm, xstrndup(comm, strlen(comm) - 1));
	else if (!identity->comm && identity->exe)
		identity->comm = xstrndup(text_base_name(identity->exe), COMM_LENGTH);
	if (identity_read_status(identity->pid, "NSpid", &identity->ns_pid) && !identity->ns_pid)
		identity->ns_pid = identity->pid;

	uint32_t tid = identity_live_thread(identity->pid);
	size_t size = 0;
	CLEANUP(free) char *arguments = read_proc(tid, "cmdline", &size);

	if (arguments && size)
		identity_set_arguments(identity, arguments, size < 8192 ? size : 8192);

	CLEANUP(free) char *environment = read_proc(tid, "environ", &size);

	if (environment)
		identity_set_environment(identity, environment, size);
	read_devices(identity, tid);
}

static void copy_strings(string_vec *to, const string_vec *from)
{
	vec_for_each(text, from)
		string_vec_add(to, *text);
}

void identity_copy(struct identity *to, const struct identity *from)
{
	*to = (struct identity){
		.pid = from->pid,
		.ns_pid = from->ns_pid,
		.uid = from->uid,
		.start_ns = from->start_ns,
		.comm = xstrdup(from->comm),
		.exe = xstrdup(from->exe),
		.cgroup = xstrdup(from->cgroup),
		.unit = xstrdup(from->unit),
		.container = xstrdup(from->container),
		.pod_uid = xstrdup(from->pod_uid),
		.slurm_job = xstrdup(from->slurm_job),
		.rank = xstrdup(from->rank),
	};
	copy_strings(&to->command_line, &from->command_line);
	copy_strings(&to->devices, &from->devices);
}

void identity_clear(struct identity *identity)
{
	char *strings[] = { identity->comm,	 identity->exe,	      identity->cgroup,
			    identity->unit,	 identity->container, identity->pod_uid,
			    identity->slurm_job, identity->rank };

	for (size_t i = 0; i < ARRAY_SIZE(strings); i++)
		free(strings[i]);
	string_vec_free(&identity->command_line);
	string_vec_free(&identity->devices);
	*identity = (struct identity){ 0 };
}
