#include "daemon/options.h"

#include <errno.h>
#include <getopt.h>
#include <stdio.h>

#include "lib/base/vec.h"

static const char help[] =
	"Usage: obsd [OPTIONS]\n"
	"\n"
	"Records the lifetimes of objects in running programs and, when one crashes, stores who\n"
	"destroyed the object that it crashed on. Read the reports with obsctl.\n"
	"\n"
	"Options:\n"
	"      --config FILE        read settings from this file; flags override it\n"
	"      --db FILE            the database (default " CONFIG_DEFAULT_DB ")\n"
	"      --rules PATH         a rule pack or a folder of them, besides the shipped ones\n"
	"      --cgroup DIR         watch only this cgroup v2 folder (default: the whole host)\n"
	"      --enable SWITCH      turn on PACK, PACK@PROGRAM or PACK:FUNCTION\n"
	"      --disable SWITCH     turn off PACK or PACK:FUNCTION\n"
	"      --budget PERCENT     what probes may cost a process (default 0.5), or off\n"
	"      --history N          events kept for each object (default 32)\n"
	"      --hang-timeout TIME  report a thread that stays in its handler this long (default 10s)\n"
	"      --set KEY=VALUE      any setting of the file, such as history.memory=256M\n"
	"      --check              check the settings and the packs, and exit\n"
	"  -h, --help               show this text\n"
	"      --version            show the version\n"
	"\n"
	"--rules, --cgroup, --enable, --disable and --set may be repeated. SIGHUP reloads.\n"
	"\n"
	"Examples:\n"
	"  obsd --cgroup /sys/fs/cgroup/system.slice/triton.service\n"
	"  obsd --rules ./mylib.yaml --enable heap@myserver\n";

/* Flags that are short for a setting. */
static const char *const keys[][2] = {
	{ "db", "db" },
	{ "rules", "rules" },
	{ "cgroup", "watch.cgroups" },
	{ "enable", "enable" },
	{ "disable", "disable" },
	{ "budget", "budget.share" },
	{ "history", "history.events" },
	{ "hang-timeout", "hang_timeout" },
};

enum {
	OPTION_CONFIG = 256,
	OPTION_SET,
	OPTION_CHECK,
	OPTION_VERSION,
	OPTION_RUN,
	OPTION_KEY,
};

static int add_assignment(struct options *options, const char *text, struct error *error)
{
	const char *equals = strchr(text, '=');

	if (!equals)
		return error_set(error, -EINVAL, "--set takes KEY=VALUE, not '%s'", text);
	*vec_push(&options->settings) =
		(struct setting){ "set", xstrndup(text, equals - text), equals + 1 };
	return 0;
}

static int read_run(struct options *options, const char *text, struct error *error)
{
	char *end;

	options->tree_pid = strtoul(text, &end, 10);
	options->run_fd = *end == ':' ? (int)strtol(end + 1, &end, 10) : -1;
	if (*end || !options->tree_pid || options->run_fd < 0)
		return error_set(error, -EINVAL, "--run is for 'obsctl run' alone");
	return 0;
}

static int take(struct options *options, int option, char **argv, struct error *error)
{
	switch (option) {
	case 'h':
		fputs(help, stdout);
		return 1;
	case OPTION_VERSION:
		puts("obsd " OBSD_VERSION);
		return 1;
	case OPTION_CONFIG:
		options->config_path = optarg;
		return 0;
	case OPTION_CHECK:
		options->check_only = true;
		return 0;
	case OPTION_SET:
		return add_assignment(options, optarg, error);
	case OPTION_RUN:
		return read_run(options, optarg, error);
	case ':':
		return error_set(error, -EINVAL, "%s needs a value; see 'obsd --help'",
				 argv[optind - 1]);
	case '?':
		return error_set(error, -EINVAL, "unknown option '%s'; see 'obsd --help'",
				 argv[optind - 1]);
	default:
		*vec_push(&options->settings) =
			(struct setting){ keys[option - OPTION_KEY][0],
					  xstrdup(keys[option - OPTION_KEY][1]), optarg };
		return 0;
	}
}

int options_parse(int argc, char **argv, struct options *options, struct error *error)
{
	struct option known[ARRAY_SIZE(keys) + 7] = {
		[ARRAY_SIZE(keys)] = { "config", required_argument, NULL, OPTION_CONFIG },
		{ "set", required_argument, NULL, OPTION_SET },
		{ "run", required_argument, NULL, OPTION_RUN },
		{ "check", no_argument, NULL, OPTION_CHECK },
		{ "version", no_argument, NULL, OPTION_VERSION },
		{ "help", no_argument, NULL, 'h' },
	};

	for (size_t i = 0; i < ARRAY_SIZE(keys); i++)
		known[i] =
			(struct option){ keys[i][0], required_argument, NULL, OPTION_KEY + (int)i };
	for (int option; (option = getopt_long(argc, argv, ":h", known, NULL)) != -1;) {
		int result = take(options, option, argv, error);

		if (result)
			return result;
	}
	if (optind < argc)
		return error_set(
			error, -EINVAL,
			"unexpected argument '%s'; to run a command under obsd, use 'obsctl run -- COMMAND'",
			argv[optind]);
	return 0;
}

static int apply(const struct options *options, struct config *config, struct error *error)
{
	struct error cause;
	int err = options->config_path ? config_load(options->config_path, config, error) : 0;

	vec_for_each(setting, &options->settings)
		if (!err && (err = config_set(config, setting->key, setting->value, &cause)))
			error_set(error, err, "--%s: %s", setting->flag, cause.message);
	return err;
}

int options_load(const struct options *options, struct config *config, struct pack_set *packs,
		 struct error *error)
{
	config_init(config);

	int err = apply(options, config, error);

	if (err) {
		config_free(config);
		return err;
	}
	*packs = (struct pack_set){ 0 };
	pack_set_load(packs, &config->rules);
	pack_set_switch(packs, &config->enable, &config->disable);
	return 0;
}

void options_free(struct options *options)
{
	vec_for_each(setting, &options->settings)
		free(setting->key);
	vec_free(&options->settings);
}
