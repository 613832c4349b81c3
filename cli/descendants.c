#include "cli/descendants.h"

#include <dirent.h>
#include <fcntl.h>
#include <signal.h>
#include <stdbool.h>
#include <string.h>

#include "lib/base/file.h"

#define MAX_ANCESTORS 1024

/* The name before these fields may hold anything, parentheses too. */
static bool read_state(pid_t pid, char *state, pid_t *parent)
{
	CLEANUP(free) char *path = xasprintf("/proc/%d/stat", pid);
	CLEANUP(free) char *text = NULL;
	const char *fields =
		file_read(AT_FDCWD, path, 4096, &text, NULL) ? NULL : strrchr(text, ')');

	if (!fields || strlen(fields) < sizeof(") S 1"))
		return false;
	*state = fields[2];
	*parent = (pid_t)strtol(fields + 3, NULL, 10);
	return true;
}

static bool is_stopped_descendant(pid_t pid)
{
	char state;

	if (!read_state(pid, &state, &pid) || state != 'T')
		return false;
	for (int i = 0; i < MAX_ANCESTORS && pid != getpid(); i++)
		if (!read_state(pid, &state, &pid))
			return false;
	return pid == getpid();
}

void descendants_continue(void)
{
	CLEANUP(closedir) DIR *proc = opendir("/proc");

	if (!proc)
		return;
	for (struct dirent *entry; (entry = readdir(proc));) {
		pid_t pid = (pid_t)strtol(entry->d_name, NULL, 10);

		if (pid > 0 && is_stopped_descendant(pid))
			kill(pid, SIGCONT);
	}
}
