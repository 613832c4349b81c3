/* The command line, kept so that a reload can apply it again over the configuration file. */
#pragma once

#include "lib/config/config.h"
#include "lib/rules/pack_set.h"

struct setting {
	const char *flag;
	char *key;
	const char *value;
};

struct options {
	const char *config_path; /* may be NULL */
	VEC(struct setting) settings;
	bool check_only;
	/* Given by `obsctl run`: the tree to watch, and a socket that closes when it is done. */
	uint32_t tree_pid;
	int run_fd;
};

/* Returns 1 if it has printed the help or the version, and there is no more to do. */
int options_parse(int argc, char **argv, struct options *options, struct error *error);

/* The defaults, then the file, then the flags. The outputs must be freed only on success. */
int options_load(const struct options *options, struct config *config, struct pack_set *packs,
		 struct error *error);

void options_free(struct options *options);
