#include "cli/filters.h"

#include <errno.h>
#include <string.h>

#include "cli/verbs.h"
#include "lib/base/clock.h"
#include "lib/base/timestamp.h"

#define UUID_LENGTH 32
#define US_PER_S 1000000
#define DIGITS "0123456789"

const char filters_help[] =
	"Filters (a report must match all that are given):\n"
	"  --db FILE          the database (default " CONFIG_DEFAULT_DB ")\n"
	"  --id ID            the number that 'obsctl list' shows, or the uuid\n"
	"  --pid PID          on the host or inside its container\n"
	"  --comm NAME        the process's name\n"
	"  --exe NAME|PATH    its executable, by base name or by path\n"
	"  --container ID     a container id, or the start of one\n"
	"  --unit NAME        a systemd unit; '.service' may be left out\n"
	"  --signature HEX    one bug's signature, or the start of it\n"
	"  --verdict KIND     such as use-after-destroy or null-dereference\n"
	"  -S, --since TIME   such as '11min ago', -2h, today, '2026-04-14 03:12', @1776136329\n"
	"  -U, --until TIME   local time, unless it ends in UTC or an offset\n"
	"  --violations       uses after destroy that did not crash, instead of incidents\n"
	"  -1, -n COUNT       only the latest one, or the latest COUNT\n"
	"  -r, --reverse      oldest first\n";

static const char *const verdicts[] = {
	"signal-sent",
	"stack-overflow",
	"mapped-file",
	"unloaded-code",
	"double-destroy",
	"destroy-during-call",
	"use-after-transfer",
	"parent-destroyed",
	"exit-order",
	"use-after-destroy",
	"failed-completion",
	"null-handle",
	"null-dereference",
	"abort",
	"unknown",
	NULL,
};

static bool is_all(const char *text, const char *characters)
{
	return text[0] && !text[strspn(text, characters)];
}

static int take_number(const char *verb, const char *flag, const char *value, int64_t *number)
{
	errno = 0;

	int64_t parsed = strtoll(value, NULL, 10);

	if (!is_all(value, DIGITS) || errno || parsed < 1)
		return usage_error(verb, "%s needs a number from 1 up, not '%s'", flag, value);
	*number = parsed;
	return EXIT_OK;
}

static int take_limit(const char *verb, const char *value, uint64_t *limit)
{
	int64_t count = 0;
	int status = take_number(verb, "-n", value, &count);

	*limit = count;
	return status;
}

static int take_id(const char *verb, const char *value, struct store_filter *match)
{
	if (strlen(value) != UUID_LENGTH || !is_all(value, DIGITS "abcdefABCDEF"))
		return take_number(verb, "--id", value, &match->id);
	match->uuid = value;
	return EXIT_OK;
}

/* An empty value is most often an unset shell variable, and must not match everything. */
static int take_text(const char *verb, const char *flag, const char *value, const char **text)
{
	if (!value[0])
		return usage_error(verb, "%s needs a value that is not empty", flag);
	if (*text && strcmp(*text, value) != 0)
		return usage_error(verb, "%s can be given only once", flag);
	*text = value;
	return EXIT_OK;
}

static int take_verdict(const char *verb, const char *value, const char **verdict)
{
	for (const char *const *kind = verdicts; *kind; kind++)
		if (strcasecmp(value, *kind) == 0)
			return take_text(verb, "--verdict", *kind, verdict);
	return usage_unknown(verb, "verdict", value, verdicts);
}

static int take_time(const char *flag, const char *value, bool *has_time, int64_t *time_us)
{
	if (timestamp_parse_typed(value, (int64_t)(realtime_ns() / NS_PER_US), time_us) < 0) {
		log_line("%s: '%s' is not a time; write it like '11min ago', -2h, today, "
			 "'2026-04-14 03:12:09' or @1776136329",
			 flag, value);
		return EXIT_ERROR;
	}
	*has_time = true;
	return EXIT_OK;
}

/* A time copied from `obsctl list` must match its own line, whose fraction is not shown. */
static int take_until(const char *value, struct store_filter *match)
{
	int status = take_time("--until", value, &match->has_until, &match->until_us);

	if (match->until_us % US_PER_S == 0)
		match->until_us += US_PER_S - 1;
	return status;
}

static int take_narrowing(struct store_filter *match, const char *verb, int option,
			  const char *value)
{
	switch (option) {
	case FILTER_PID:
		if (match->pid)
			return usage_error(verb, "--pid can be given only once");
		return take_number(verb, "--pid", value, &match->pid);
	case FILTER_ID:
		if (match->id || match->uuid)
			return usage_error(verb, "--id can be given only once");
		return take_id(verb, value, match);
	case FILTER_COMM:
		return take_text(verb, "--comm", value, &match->comm);
	case FILTER_EXE:
		return take_text(verb, "--exe", value, &match->exe);
	case FILTER_CONTAINER:
		return take_text(verb, "--container", value, &match->container);
	case FILTER_UNIT:
		return take_text(verb, "--unit", value, &match->unit);
	case FILTER_SIGNATURE:
		return take_text(verb, "--signature", value, &match->signature);
	case FILTER_VERDICT:
		return take_verdict(verb, value, &match->verdict);
	case 'S':
		return take_time("--since", value, &match->has_since, &match->since_us);
	case 'U':
		return take_until(value, match);
	default:
		return EXIT_ERROR;
	}
}

int filters_take(struct filters *filters, const char *verb, int option, const char *value)
{
	switch (option) {
	case FILTER_DB:
		filters->db = NULL;
		return take_text(verb, "--db", value, &filters->db);
	case FILTER_VIOLATIONS:
		filters->match.violations = true;
		return EXIT_OK;
	case 'r':
		filters->match.oldest_first = true;
		return EXIT_OK;
	case '1':
		filters->match.limit = 1;
		return EXIT_OK;
	case 'n':
		return take_limit(verb, value, &filters->match.limit);
	default:
		filters->narrowed = true;
		return take_narrowing(&filters->match, verb, option, value);
	}
}

int filters_finish(const struct filters *filters, int argc, char **argv)
{
	const struct store_filter *match = &filters->match;

	if (optind < argc)
		return usage_error(argv[0], "'%s' needs a flag before it, such as %s", argv[optind],
				   is_all(argv[optind], DIGITS) ? "--id or --pid"
								: "--comm or --exe");
	if (match->has_since && match->has_until && match->since_us > match->until_us)
		return usage_error(argv[0], "--since is later than --until");
	return EXIT_OK;
}

const char *filters_db(const struct filters *filters)
{
	return filters->db ? filters->db : CONFIG_DEFAULT_DB;
}

int filters_no_match(const struct filters *filters)
{
	log_line("no %s%s in %s", filters->narrowed ? "matching " : "",
		 filters->match.violations ? "violations" : "incidents", filters_db(filters));
	return EXIT_NO_MATCH;
}
