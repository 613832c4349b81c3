/* obsctl run: starts the command held back, starts obsd on it, and stands in for it to the caller.
 */
#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <stdbool.h>
#include <sys/prctl.h>
#include <sys/signalfd.h>
#include <sys/socket.h>
#include <sys/wait.h>

#include "cli/descendants.h"
#include "cli/usage.h"
#include "cli/verbs.h"
#include "lib/base/file.h"
#include "lib/base/vec.h"

#define EXIT_CANNOT_EXECUTE 126
#define EXIT_NOT_FOUND 127
#define EXIT_BY_SIGNAL 128
/* A dead daemon's programs linger for a moment in the kernel, and may stop one more child. */
#define RELEASE_ROUNDS 20
#define RELEASE_PERIOD_MS 100

static const char help[] =
	"Usage: obsctl run [OPTIONS] [--] COMMAND [ARGUMENT]...\n"
	"\n"
	"Runs a command and watches it and its descendants; it needs root, and no service. Reports go\n"
	"to standard error and into the database. The exit status is the command's, or 128 + signal.\n"
	"\n"
	"Options:\n"
	"      --db FILE            the database (default /var/lib/obsd/obsd.db)\n"
	"      --rules PATH         a rule pack or a folder of them, besides the shipped ones\n"
	"      --enable SWITCH      turn on PACK or PACK:FUNCTION\n"
	"      --disable SWITCH     turn off PACK or PACK:FUNCTION\n"
	"      --budget PERCENT     what probes may cost a process (default 0.5), or off\n"
	"      --history N          events kept for each object (default 32)\n"
	"      --hang-timeout TIME  report a thread that stays in its handler this long (default 10s)\n"
	"      --config FILE        read settings from this file; flags override it\n"
	"      --set KEY=VALUE      any setting of that file, such as history.memory=256M\n"
	"  -h, --help               show this text\n"
	"\n"
	"Examples:\n"
	"  obsctl run -- ./server --port 8000\n"
	"  obsctl run --db test.db --rules mylib.yaml --budget off -- make check\n"
	"  obsctl run --enable heap --budget off -- ./crasher\n";

#define FORWARDED(name)                                                                            \
	{                                                                                          \
		name, required_argument, NULL, 'f'                                                 \
	}

static const struct option options[] = {
	FORWARDED("db"),
	FORWARDED("rules"),
	FORWARDED("enable"),
	FORWARDED("disable"),
	FORWARDED("budget"),
	FORWARDED("history"),
	FORWARDED("hang-timeout"),
	FORWARDED("config"),
	FORWARDED("set"),
	{ "help", no_argument, NULL, 'h' },
	{ 0 },
};

struct run {
	pid_t command;
	pid_t daemon; /* 0 once it has ended */
	int gate;     /* the command waits for a byte here */
	int link;     /* to obsd: it writes a byte when ready, and stops when this closes */
	int signals;
	int status;
};

static void exec_command(char **command, int gate, const sigset_t *mask,
			 const struct sigaction *on_child)
{
	char go;

	sigaction(SIGCHLD, on_child, NULL);
	sigprocmask(SIG_SETMASK, mask, NULL);
	if (TEMP_FAILURE_RETRY(read(gate, &go, 1)) != 1)
		_exit(EXIT_ERROR);
	execvp(command[0], command);

	int err = errno;

	log_line("cannot run %s: %s", command[0], strerror(err));
	_exit(err == ENOENT ? EXIT_NOT_FOUND : EXIT_CANNOT_EXECUTE);
}

/* The command inherits the signal state that we were given, not the one that we need. */
static int start_command(struct run *run, char **command)
{
	static const int relayed[] = {
		SIGCHLD, SIGHUP, SIGINT, SIGQUIT, SIGTERM, SIGUSR1, SIGUSR2
	};
	struct sigaction by_default = { .sa_handler = SIG_DFL };
	struct sigaction on_child;
	sigset_t handled;
	sigset_t original;
	int gate[2];

	sigemptyset(&handled);
	for (size_t i = 0; i < ARRAY_SIZE(relayed); i++)
		sigaddset(&handled, relayed[i]);
	sigaction(SIGCHLD, &by_default, &on_child);
	sigprocmask(SIG_BLOCK, &handled, &original);
	run->signals = signalfd(-1, &handled, SFD_CLOEXEC);
	if (run->signals < 0 || pipe2(gate, O_CLOEXEC) < 0 || (run->command = fork()) < 0)
		return -errno;
	if (!run->command) {
		close(gate[1]);
		exec_command(command, gate[0], &original, &on_child);
	}
	close(gate[0]);
	run->gate = gate[1];
	return 0;
}

static void exec_daemon(const struct run *run, char **flags, int flag_count, int link)
{
	CLEANUP(free) char *path = file_beside_executable("obsd");
	string_vec arguments = { 0 };
	int null = open("/dev/null", O_RDWR | O_CLOEXEC);
	sigset_t none;

	string_vec_add(&arguments, path);
	*vec_push(&arguments) = xasprintf("--run=%d:%d", run->command, dup(link));
	for (int i = 0; i < flag_count; i++)
		string_vec_add(&arguments, flags[i]);
	vec_push(&arguments);
	/* Out of the terminal's reach, so that after Ctrl-C or Ctrl-Z it still finishes its work.
	 */
	setsid();
	dup2(null, STDIN_FILENO);
	dup2(null, STDOUT_FILENO);
	sigemptyset(&none);
	sigprocmask(SIG_SETMASK, &none, NULL);
	execv(path, arguments.items);
	log_line("cannot run %s: %s; obsd must be in the same folder as obsctl", path,
		 strerror(errno));
	_exit(EXIT_ERROR);
}

/* -ECHILD: it has said why. */
static int start_daemon(struct run *run, char **flags, int flag_count)
{
	int link[2];
	char ready;

	if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, link) < 0 ||
	    (run->daemon = fork()) < 0)
		return -errno;
	if (!run->daemon)
		exec_daemon(run, flags, flag_count, link[1]);
	close(link[1]);
	run->link = link[0];
	return TEMP_FAILURE_RETRY(read(run->link, &ready, 1)) == 1 ? 0 : -ECHILD;
}

static void reap(struct run *run)
{
	int status;

	for (pid_t pid; (pid = waitpid(-1, &status, WNOHANG)) > 0;) {
		if (pid == run->command) {
			run->status = WIFSIGNALED(status) ? EXIT_BY_SIGNAL + WTERMSIG(status)
							  : WEXITSTATUS(status);
			run->command = 0;
		} else if (pid == run->daemon) {
			run->daemon = 0;
		}
	}
}

static void await_command(struct run *run)
{
	struct pollfd signals = { .fd = run->signals, .events = POLLIN };
	int releases = 0;

	while (run->command) {
		struct signalfd_siginfo signal;
		bool releasing = !run->daemon && releases < RELEASE_ROUNDS;

		if (releasing && !releases++)
			log_line("obsd has ended; the command goes on unwatched");
		if (releasing)
			descendants_continue();
		if (poll(&signals, 1, releasing ? RELEASE_PERIOD_MS : -1) <= 0 ||
		    read(run->signals, &signal, sizeof(signal)) != sizeof(signal))
			continue;
		/* What comes from the terminal reaches the command by itself. */
		if (signal.ssi_signo == SIGCHLD)
			reap(run);
		else if (signal.ssi_code != SI_KERNEL)
			kill(run->command, (int)signal.ssi_signo);
	}
}

static void await_daemon(struct run *run)
{
	int status = 1;

	close(run->link);
	if (run->daemon > 0)
		TEMP_FAILURE_RETRY(waitpid(run->daemon, &status, 0));
	if (status)
		descendants_continue();
}

int verb_run(int argc, char **argv)
{
	struct run run = { .gate = -1, .link = -1 };
	int flags_end = 1;

	for (int option; (option = usage_next_option(argc, argv, "+h", options)) != -1;
	     flags_end = optind) {
		if (option == OPTION_BAD)
			return EXIT_ERROR;
		if (option == 'h')
			return fputs(help, stdout) < 0 ? EXIT_ERROR : EXIT_OK;
	}
	if (optind == argc)
		return usage_error("run", "no command given");
	/* Orphans stay our descendants, so that we can find any that obsd leaves stopped. */
	prctl(PR_SET_CHILD_SUBREAPER, 1);

	int err = start_command(&run, argv + optind);

	if (!err)
		err = start_daemon(&run, argv + 1, flags_end - 1);
	if (!err)
		err = file_write_all(run.gate, "", 1);
	if (err && err != -ECHILD)
		log_line("cannot start the command: %s", strerror(-err));
	close(run.gate);
	if (!err)
		await_command(&run);
	await_daemon(&run);
	return err ? EXIT_ERROR : run.status;
}
