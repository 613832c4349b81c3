/* The files whose code a running process has mapped, opened as that process sees them. */
#pragma once

#include <sys/types.h>

#include "lib/base/error.h"
#include "lib/resolve/elf_file.h"

struct process_file {
	char *path;
	int fd; /* or a negative errno */
};

struct process_files {
	char *program; /* the executable's base name */
	int root_fd;
	VEC(struct process_file) files;
};

/* Since a tenant wrote the files, root becomes nobody once they are open. */
int process_files_open(pid_t pid, struct process_files **process, struct error *error);
void process_files_free(struct process_files *process);
DEFINE_CLEANUP(struct process_files *, process_files_free)

/* Debug files are looked for under the process's root, then the host's. */
int process_files_parse(struct process_files *process, const struct process_file *file,
			struct elf_file **elf);
