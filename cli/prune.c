#include <errno.h>
#include <inttypes.h>
#include <string.h>

#include "cli/usage.h"
#include "cli/verbs.h"
#include "lib/base/clock.h"
#include "lib/base/file.h"
#include "lib/store/spool.h"
#include "lib/store/store.h"

#define SERVICE_CONFIG "/etc/obsd/obsd.yaml"

static const char help[] =
	"Usage: obsctl prune [OPTION]...\n\n"
	"Removes incidents, violations and snapshots that are too old, then the oldest until\n"
	"the rest fit. Each signature's first and latest go last, and counts are kept. The\n"
	"daemon does the same by itself. Limits that are not given come from the service's\n"
	"configuration if neither --db nor --config is given, and otherwise are these defaults.\n\n"
	"  --db FILE                    the database (default " CONFIG_DEFAULT_DB ")\n"
	"  --config FILE                take the database and the limits from this file\n"
	"  --max-age DURATION           of incidents and violations (90d)\n"
	"  --max-size SIZE              of the database (512M)\n"
	"  --snapshot-max-age DURATION  of snapshots, which hold raw memory (7d)\n"
	"  --snapshot-max-size SIZE     of all snapshots (256M)\n\n"
	"Examples:\n"
	"  sudo obsctl prune --max-age 30d --max-size 100M\n"
	"  sudo obsctl prune --snapshot-max-age 1s     remove the raw memory of stored incidents\n";

enum setting {
	MAX_AGE,
	MAX_SIZE,
	SNAPSHOT_MAX_AGE,
	SNAPSHOT_MAX_SIZE,
	DB,
	CONFIG,
	SETTING_COUNT
};

static const struct option options[] = {
	{ "max-age", required_argument, NULL, MAX_AGE },
	{ "max-size", required_argument, NULL, MAX_SIZE },
	{ "snapshot-max-age", required_argument, NULL, SNAPSHOT_MAX_AGE },
	{ "snapshot-max-size", required_argument, NULL, SNAPSHOT_MAX_SIZE },
	{ "db", required_argument, NULL, DB },
	{ "config", required_argument, NULL, CONFIG },
	{ "help", no_argument, NULL, 'h' },
	{ 0 },
};

static int read_settings(const char *const *given, struct config *config, struct error *error)
{
	static const char *const keys[CONFIG] = {
		[MAX_AGE] = "retention.max_age",
		[MAX_SIZE] = "retention.max_size",
		[SNAPSHOT_MAX_AGE] = "retention.snapshot_max_age",
		[SNAPSHOT_MAX_SIZE] = "retention.snapshot_max_size",
		[DB] = "db",
	};
	const char *path = given[CONFIG];

	/* The defaults would remove what the operator has chosen to keep. */
	if (!path && (!given[DB] || strcmp(given[DB], CONFIG_DEFAULT_DB) == 0) &&
	    access(SERVICE_CONFIG, F_OK) == 0)
		path = SERVICE_CONFIG;

	int err = path ? config_load(path, config, error) : 0;

	for (size_t i = 0; !err && i < ARRAY_SIZE(keys); i++)
		if (given[i])
			err = config_set(config, keys[i], given[i], error);
	return err;
}

static int prune_snapshots(struct store *store, const struct config *config, int64_t now_us,
			   uint64_t *removed, struct error *error)
{
	CLEANUP(close) int spool_fd = spool_open(config->db, false, error);

	if (spool_fd < 0)
		return spool_fd == -ENOENT ? 0 : spool_fd;

	int err = store_prune_spool(store, spool_fd, &config->retention, now_us, removed);

	return err ? error_set(error, err, "cannot prune the snapshots of %s: %s", config->db,
			       strerror(-err))
		   : 0;
}

static int prune(const struct config *config, struct error *error)
{
	CLEANUP(store_close) struct store *store = NULL;
	int64_t now_us = (int64_t)(realtime_ns() / NS_PER_US);
	uint64_t reports = 0;
	uint64_t snapshots = 0;
	int err = store_open(config->db, STORE_UPDATE, &store, error);

	/* Snapshots first: on a full disk that makes the room which the database needs. */
	if (!err)
		err = prune_snapshots(store, config, now_us, &snapshots, error);
	if (!err)
		err = store_prune(store, &config->retention, now_us, &reports, error);
	if (!err)
		printf("Removed %" PRIu64 " report%s and %" PRIu64 " snapshot%s.\n", reports,
		       reports == 1 ? "" : "s", snapshots, snapshots == 1 ? "" : "s");
	return err;
}

int verb_prune(int argc, char **argv)
{
	const char *given[SETTING_COUNT] = { 0 };
	struct config config;
	struct error error;

	for (int option; (option = usage_next_option(argc, argv, "h", options)) != -1;) {
		if (option == OPTION_BAD)
			return EXIT_ERROR;
		if (option == 'h') {
			fputs(help, stdout);
			return EXIT_OK;
		}
		given[option] = optarg;
	}
	if (optind < argc)
		return usage_error(argv[0], "unexpected argument '%s'", argv[optind]);
	config_init(&config);

	int err = read_settings(given, &config, &error);

	if (!err)
		err = prune(&config, &error);
	config_free(&config);
	return err ? usage_fail(&error) : EXIT_OK;
}
