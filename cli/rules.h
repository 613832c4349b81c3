/* The commands of `obsctl rules`. argv[0] is "rules COMMAND". Each returns the exit status. */
#pragma once

#include <jansson.h>

#include "cli/usage.h"
#include "cli/verbs.h"
#include "lib/config/config.h"
#include "lib/resolve/elf_file.h"
#include "lib/rules/pack_set.h"

int rules_coverage(int argc, char **argv);
int rules_suggest(int argc, char **argv);

/* Which packs a command looks at: those that obsd would load, given the same options. */
struct pack_choice {
	const char *config;
	string_vec rules;
	string_vec enable;
	string_vec disable;
	struct pack_set set;
};

/* clang-format off */
#define PACK_OPTIONS \
	{ "config", required_argument, NULL, 'c' }, { "rules", required_argument, NULL, 'r' }, \
	{ "enable", required_argument, NULL, 'e' }, { "disable", required_argument, NULL, 'd' }
/* clang-format on */

#define PACK_OPTIONS_HELP                                                                          \
	"  --rules PATH       a pack, or a folder of packs, besides the shipped ones\n"            \
	"  --config FILE      take packs and switches from obsd's configuration\n"                 \
	"  --enable SWITCH    turn on PACK, PACK@PROGRAM or PACK:FUNCTION\n"                       \
	"  --disable SWITCH   turn off PACK or PACK:FUNCTION\n"

/* False if the option is not one of PACK_OPTIONS. */
bool pack_choice_take(struct pack_choice *choice, int option, const char *value);

/* Fills `set` and logs each pack or switch that is bad, which makes the result EXIT_ERROR. */
int pack_choice_load(struct pack_choice *choice);
void pack_choice_clear_cleanup(struct pack_choice *choice);

/* Opens a file that the user named, logging why not. `*path` is the real one, to be freed. */
int rules_open_file(const char *name, char **path, struct elf_file **file);

/* Never NULL, whatever the bytes. A NULL text is JSON's null. */
json_t *rules_json_text(const char *text);
