#include "cli/usage.h"

#include <ctype.h>
#include <stdbool.h>
#include <stdio.h>
#include <sys/param.h>

#include "cli/verbs.h"
#include "lib/base/vec.h"

#define MAX_WORD 40

int usage_error(const char *verb, const char *format, ...)
{
	va_list args;

	va_start(args, format);
	CLEANUP(free) char *message = xvasprintf(format, args);
	va_end(args);

	log_line("%s; see 'obsctl %s%s--help'", message, verb ? verb : "", verb ? " " : "");
	return EXIT_ERROR;
}

int usage_fail(const struct error *error)
{
	log_line("%s", error->message);
	return EXIT_ERROR;
}

/* Insertions, deletions, replacements and swaps of neighbours, ignoring letter case. */
static size_t count_edits(const char *word, const char *name)
{
	size_t rows = strnlen(word, MAX_WORD);
	size_t columns = strnlen(name, MAX_WORD);
	size_t cost[MAX_WORD + 1][MAX_WORD + 1] = { 0 };

	for (size_t i = 0; i <= MAX_WORD; i++)
		cost[i][0] = cost[0][i] = i;
	for (size_t i = 1; i <= rows; i++) {
		for (size_t j = 1; j <= columns; j++) {
			size_t differs = tolower((unsigned char)word[i - 1]) != name[j - 1];
			size_t best = MIN(cost[i - 1][j], cost[i][j - 1]) + 1;

			best = MIN(best, cost[i - 1][j - 1] + differs);
			if (i > 1 && j > 1 && word[i - 1] == name[j - 2] &&
			    word[i - 2] == name[j - 1])
				best = MIN(best, cost[i - 2][j - 2] + 1);
			cost[i][j] = best;
		}
	}
	return cost[rows][columns];
}

const char *usage_nearest(const char *word, const char *const *names)
{
	size_t length = strlen(word);
	size_t fewest = length / 3 + 1;
	const char *nearest = NULL;

	for (; *names; names++) {
		bool abbreviates = length > 2 && strncmp(word, *names, length) == 0;
		size_t edits = abbreviates ? 1 : count_edits(word, *names);

		if (edits < fewest) {
			fewest = edits;
			nearest = *names;
		}
	}
	return nearest;
}

int usage_unknown(const char *verb, const char *what, const char *word, const char *const *names)
{
	const char *nearest = usage_nearest(word, names);
	char all[512] = "";

	if (nearest) {
		log_line("unknown %s '%s'; did you mean '%s'?", what, word, nearest);
		return EXIT_ERROR;
	}
	for (size_t used = 0; *names && used < sizeof(all); names++)
		used += snprintf(all + used, sizeof(all) - used, "%s%s", used ? ", " : "", *names);
	return usage_error(verb, "unknown %s '%s' (there are: %s)", what, word, all);
}

static void report_long_option(const char *verb, const char *word, const struct option *options)
{
	CLEANUP(free) char *name = xstrndup(word + 2, strcspn(word + 2, "="));
	VEC(const char *) names = { 0 };

	for (; options->name; options++)
		*vec_push(&names) = options->name;
	*vec_push(&names) = NULL;

	const char *nearest = usage_nearest(name, names.items);

	if (!nearest)
		usage_error(verb, "unknown option '--%s'", name);
	else if (strcmp(nearest, name) == 0)
		usage_error(verb, "--%s takes no value", name);
	else
		log_line("unknown option '--%s'; did you mean '--%s'?", name, nearest);
	vec_free(&names);
}

int usage_next_option(int argc, char **argv, const char *letters, const struct option *options)
{
	bool in_order = letters[0] == '+';
	CLEANUP(free) char *quiet = xasprintf("%s:%s", in_order ? "+" : "", letters + in_order);
	int before = optind;
	int option = getopt_long(argc, argv, quiet, options, NULL);

	if (option != ':' && option != '?')
		return option;

	const char *word = argv[optind - 1];

	if (option == ':')
		usage_error(argv[0], "%s needs a value", word);
	else if (optind > before && strncmp(word, "--", 2) == 0)
		report_long_option(argv[0], word, options);
	else
		usage_error(argv[0], "unknown option '-%c'", optopt);
	return OPTION_BAD;
}
