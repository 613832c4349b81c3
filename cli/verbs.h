/* One function, in one file, for each verb. argv[0] is the verb. Each returns the exit status. */
#pragma once

enum exit_status {
	EXIT_OK = 0,
	EXIT_NO_MATCH = 1,
	EXIT_ERROR = 2,
};

int verb_doctor(int argc, char **argv);
int verb_export(int argc, char **argv);
int verb_list(int argc, char **argv);
int verb_prune(int argc, char **argv);
int verb_query(int argc, char **argv);
int verb_replay(int argc, char **argv);
int verb_rules(int argc, char **argv);
int verb_run(int argc, char **argv);
int verb_snapshot(int argc, char **argv);
int verb_status(int argc, char **argv);
int verb_symbolize(int argc, char **argv);
