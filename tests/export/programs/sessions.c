/*
 * sessions stale NAME   takes that name, puts its input on the stack and in a session, closes the
 *                       session and crashes running it
 * sessions survive      after a line of input, runs a closed session and gets away with it
 * sessions hang         faults, and stays in its handler until its input ends
 * sessions many COUNT   that many children fault, one after another
 */
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#define OUT_OF_LINE __attribute__((noipa))

struct session {
	int *runs;
	char password[120];
};

static struct session only;
static int runs;

OUT_OF_LINE struct session *session_open(const char *password)
{
	only.runs = &runs;
	snprintf(only.password, sizeof(only.password), "%s", password);
	return &only;
}

OUT_OF_LINE int session_run(struct session *session, int times)
{
	return times ? *session->runs += times : 0;
}

OUT_OF_LINE void session_close(struct session *session)
{
	session->runs = NULL;
}

OUT_OF_LINE static int retire(struct session *session)
{
	session_close(session);
	return runs;
}

OUT_OF_LINE static int serve(int times_after_close)
{
	char password[120] = "";

	if (!fgets(password, sizeof(password), stdin))
		return 1;

	struct session *session = session_open(password);

	session_run(session, 1);
	retire(session);
	return session_run(session, times_after_close) + !password[0];
}

static void linger(int number)
{
	char byte;

	while (read(STDIN_FILENO, &byte, 1) > 0)
		;
	signal(number, SIG_DFL);
	raise(number);
}

static int crash_children(long count)
{
	while (count--) {
		if (fork() == 0)
			_exit(session_run(&only, 1));
		wait(NULL);
	}
	return 0;
}

int main(int argc, char **argv)
{
	const char *mode = argc > 1 ? argv[1] : "";

	prctl(PR_SET_DUMPABLE, 0); /* leave no core files */
	if (strcmp(mode, "many") == 0)
		return crash_children(strtol(argv[2], NULL, 10));
	if (strcmp(mode, "hang") == 0) {
		signal(SIGSEGV, linger);
		return session_run(&only, 1);
	}
	if (strcmp(mode, "stale") == 0)
		prctl(PR_SET_NAME, argv[2]);
	return serve(strcmp(mode, "stale") == 0);
}
