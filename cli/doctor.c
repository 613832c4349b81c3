/* obsctl doctor: checks the kernel, privileges and packs, then crashes a program under obsd. */
#include <errno.h>
#include <fcntl.h>
#include <ftw.h>
#include <linux/capability.h>
#include <spawn.h>
#include <sys/syscall.h>
#include <sys/utsname.h>
#include <sys/wait.h>

#include "cli/doctor_victim.h"
#include "cli/observers.h"
#include "cli/usage.h"
#include "cli/verbs.h"
#include "lib/base/file.h"
#include "lib/base/text.h"
#include "lib/base/vec.h"
#include "lib/rules/pack_set.h"
#include "lib/store/store.h"

#define SERVICE_CONFIG "/etc/obsd/obsd.yaml"
#define SERVICE_RULES "/etc/obsd/rules.d"

static const char help[] =
	"Usage: obsctl doctor [OPTIONS]\n"
	"\n"
	"Checks the kernel, privileges, configuration and packs, then proves the whole path: it\n"
	"crashes a small program under obsd and reads the report, in a scratch database. The exit\n"
	"status is 2 if any check fails.\n"
	"\n"
	"Options:\n"
	"      --config FILE  the configuration (default " SERVICE_CONFIG ", if it exists)\n"
	"      --rules PATH   more packs to check (default " SERVICE_RULES ", if it exists)\n"
	"      --db FILE      the database (default: the configuration's)\n"
	"  -h, --help         show this text\n"
	"\n"
	"Example:\n"
	"  sudo obsctl doctor\n";

static const struct option options[] = {
	{ "config", required_argument, NULL, 'c' }, { "rules", required_argument, NULL, 'r' },
	{ "db", required_argument, NULL, 'd' },	    { VICTIM_FLAG + 2, no_argument, NULL, 'V' },
	{ "help", no_argument, NULL, 'h' },	    { 0 },
};

struct doctor {
	struct config config;
	int failures;
};

static PRINTF_LIKE(4, 5) bool report(struct doctor *doctor, bool passed, const char *subject,
				     const char *format, ...)
{
	va_list args;

	va_start(args, format);
	CLEANUP(free) char *message = xvasprintf(format, args);
	va_end(args);

	CLEANUP(free) char *line = text_printable(message);

	printf("%-4s  %-10s  %s\n", passed ? "ok" : "FAIL", subject, line);
	fflush(stdout);
	doctor->failures += !passed;
	return passed;
}

static void check_kernel(struct doctor *doctor)
{
	struct utsname system = { 0 };

	uname(&system);
	if (access("/sys/kernel/btf/vmlinux", F_OK) < 0)
		report(doctor, false, "kernel",
		       "%s has no BTF: boot one built with CONFIG_DEBUG_INFO_BTF=y",
		       system.release);
	else if (access("/sys/bus/event_source/devices/uprobe/type", F_OK) < 0)
		report(doctor, false, "kernel",
		       "%s has no uprobes: boot one built with CONFIG_UPROBE_EVENTS=y",
		       system.release);
	else
		report(doctor, true, "kernel", "%s on %s, with BTF and uprobes", system.release,
		       system.machine);
}

static void check_privileges(struct doctor *doctor)
{
	struct __user_cap_header_struct header = { .version = _LINUX_CAPABILITY_VERSION_3 };
	struct __user_cap_data_struct sets[2] = { 0 };
	/* It stands in for CAP_BPF and CAP_PERFMON, which are not enough without it. */
	bool capable = !syscall(SYS_capget, &header, sets) &&
		       (sets[0].effective & CAP_TO_MASK(CAP_SYS_ADMIN));

	report(doctor, capable, "privileges", "%s",
	       capable ? "enough to load and attach probes"
		       : "loading probes needs CAP_SYS_ADMIN: run 'sudo obsctl doctor'");
}

static void check_packs(struct doctor *doctor)
{
	struct pack_set set = { 0 };
	size_t enabled = 0;

	pack_set_load(&set, &doctor->config.rules);
	pack_set_switch(&set, &doctor->config.enable, &doctor->config.disable);
	vec_for_each(message, &set.errors)
		report(doctor, false, "packs", "%s", *message);
	vec_for_each(pack, &set.packs)
		enabled += (*pack)->enabled;
	report(doctor, enabled, "packs", "%zu loaded, %zu of them enabled", set.packs.count,
	       enabled);
	pack_set_free(&set);
}

static void check_database(struct doctor *doctor)
{
	const char *path = doctor->config.db;
	CLEANUP(store_close) struct store *store = NULL;
	json_auto_t *observers = json_array();
	struct error error;

	if (access(path, F_OK) < 0 && errno == ENOENT)
		report(doctor, true, "database", "%s will be made when obsd first starts", path);
	else if (store_open(path, STORE_READ, &store, &error) ||
		 observers_ask(path, "{}", NULL, observers, &error))
		report(doctor, false, "database", "%s", error.message);
	else
		report(doctor, true, "database", "%s; %s", path,
		       json_array_size(observers) ? "obsd is running on it"
						  : "obsd is NOT running on it");
}

static int run_victim(const char *db, const char *pack, const char *log)
{
	CLEANUP(free) char *self = file_beside_executable("obsctl");
	const char *arguments[] = { self, "run", "--db",   db,		"--rules", pack,
				    "--", self,	 "doctor", VICTIM_FLAG, NULL };
	posix_spawn_file_actions_t actions;
	pid_t pid;

	posix_spawn_file_actions_init(&actions);
	posix_spawn_file_actions_addopen(&actions, STDERR_FILENO, log, O_WRONLY | O_CREAT, 0600);

	int err = posix_spawn(&pid, self, &actions, NULL, (char *const *)arguments, environ);

	posix_spawn_file_actions_destroy(&actions);
	if (!err)
		TEMP_FAILURE_RETRY(waitpid(pid, NULL, 0));
	return -err;
}

static int judge(void *context, json_t *incident)
{
	const char *kind = "unknown";
	const char *first = "";
	const char *culprit = "";
	json_t *events = NULL;
	json_t *event;
	size_t i;

	json_unpack(incident, "{s{ss} s[{so}]}", "verdict", "kind", &kind, "suspects", "events",
		    &events);
	json_unpack(events, "[{ss}]", "event", &first);
	json_array_foreach(events, i, event) {
		const char *name = "";
		const char *function = "";

		if (!json_unpack(event, "{ss s[{ss}]}", "event", &name, "stack", "function",
				 &function) &&
		    strcmp(name, "destroy") == 0)
			culprit = function;
	}
	if (strcmp(kind, "use-after-destroy") == 0 && strcmp(first, "create") == 0 &&
	    strcmp(culprit, VICTIM_CULPRIT) == 0)
		report(context, true, "test crash",
		       "caught, stored, and traced to the function that destroyed the object");
	else
		report(context, false, "test crash",
		       "caught, but its history is not whole (verdict %s); please report this",
		       kind);
	return 1;
}

static int remove_entry(const char *path, const struct stat *status, int kind, struct FTW *walk)
{
	(void)status;
	(void)kind;
	(void)walk;
	return remove(path);
}

static void check_crash(struct doctor *doctor)
{
	CLEANUP(free)
	char *folder =
		xasprintf("%s/obsd-doctor-XXXXXX", getenv("TMPDIR") ? getenv("TMPDIR") : "/tmp");

	if (!mkdtemp(folder)) {
		report(doctor, false, "test crash", "cannot make %s: %s", folder, strerror(errno));
		return;
	}

	CLEANUP(free) char *db = xasprintf("%s/obsd.db", folder);
	CLEANUP(free) char *pack = xasprintf("%s/doctor.yaml", folder);
	CLEANUP(free) char *log = xasprintf("%s/log", folder);
	CLEANUP(free) char *said = NULL;
	struct store *store = NULL;
	int err = file_replace(AT_FDCWD, pack, 0600, victim_pack, strlen(victim_pack));

	if (!err)
		err = run_victim(db, pack, log);
	if (err)
		report(doctor, false, "test crash", "cannot start it: %s", strerror(-err));
	else if (store_open(db, STORE_READ, &store, NULL) ||
		 store_each(store, &(struct store_filter){ 0 }, judge, doctor, NULL) != 1)
		report(doctor, false, "test crash", "not caught: %s",
		       file_read(AT_FDCWD, log, 1 << 20, &said, NULL) || !*said
			       ? "obsd said nothing"
			       : strtok(said, "\n"));
	if (store)
		store_close(store);
	nftw(folder, remove_entry, 8, FTW_DEPTH | FTW_PHYS);
}

static int examine(const char *config_path, const char *db_path, const string_vec *rules)
{
	struct doctor doctor = { 0 };
	struct error error;

	config_init(&doctor.config);
	check_kernel(&doctor);
	check_privileges(&doctor);

	bool can_probe = !doctor.failures;

	if (config_path && config_load(config_path, &doctor.config, &error))
		report(&doctor, false, "config", "%s", error.message);
	else
		report(&doctor, true, "config", "%s",
		       config_path ? config_path : "none, so the defaults apply");
	if (db_path && config_set(&doctor.config, "db", db_path, &error))
		report(&doctor, false, "database", "%s", error.message);
	vec_for_each(path, rules)
		string_vec_add(&doctor.config.rules, *path);
	check_packs(&doctor);
	check_database(&doctor);
	if (can_probe)
		check_crash(&doctor);
	else
		report(&doctor, false, "test crash", "not tried, for the reason above");
	config_free(&doctor.config);
	return doctor.failures ? EXIT_ERROR : EXIT_OK;
}

int verb_doctor(int argc, char **argv)
{
	const char *config_path = access(SERVICE_CONFIG, F_OK) == 0 ? SERVICE_CONFIG : NULL;
	const char *db_path = NULL;
	string_vec rules = { 0 };
	int status = -1;

	for (int option;
	     status < 0 && (option = usage_next_option(argc, argv, "h", options)) != -1;) {
		if (option == OPTION_BAD)
			status = EXIT_ERROR;
		else if (option == 'h')
			status = fputs(help, stdout) < 0 ? EXIT_ERROR : EXIT_OK;
		else if (option == 'V')
			victim_crash();
		else if (option == 'r')
			string_vec_add(&rules, optarg);
		else
			*(option == 'c' ? &config_path : &db_path) = optarg;
	}
	if (status < 0 && optind < argc)
		status = usage_error("doctor", "unexpected argument '%s'", argv[optind]);
	if (!rules.count && access(SERVICE_RULES, F_OK) == 0)
		string_vec_add(&rules, SERVICE_RULES);
	if (status < 0)
		status = examine(config_path, db_path, &rules);
	string_vec_free(&rules);
	return status;
}
