#include <signal.h>
#include <string.h>
#include <sys/resource.h>

#include "daemon/export/exporter.h"
#include "daemon/observer.h"
#include "daemon/options.h"
#include "daemon/worker/worker.h"
#include "lib/base/vec.h"

#define EXIT_ERROR 2

static int check(const struct options *options, struct error *error)
{
	struct config config;
	struct pack_set packs;
	int err = options_load(options, &config, &packs, error);

	if (err)
		return err;
	/* As at a start, a bad pack is named and does not stop the others. */
	vec_for_each(message, &packs.errors)
		log_line("%s", *message);
	err = exporter_check(&config.export, error);
	pack_set_free(&packs);
	config_free(&config);
	return err;
}

/* Each watched file takes a descriptor, and on older kernels so does each probe. */
static void raise_descriptor_limit(void)
{
	struct rlimit limit;

	if (getrlimit(RLIMIT_NOFILE, &limit) == 0) {
		limit.rlim_cur = limit.rlim_max;
		setrlimit(RLIMIT_NOFILE, &limit);
	}
}

int main(int argc, char **argv)
{
	struct options options = { .run_fd = -1 };
	struct error error;

	if (argc == 2 && strcmp(argv[1], WORKER_FLAG) == 0)
		return worker_main();
	signal(SIGPIPE, SIG_IGN);
	signal(SIGXFSZ, SIG_IGN);
	signal(SIGCHLD, SIG_DFL);
	raise_descriptor_limit();

	int result = options_parse(argc, argv, &options, &error);

	if (!result)
		result = options.check_only ? check(&options, &error)
					    : observer_run(&options, &error);
	options_free(&options);
	if (result >= 0)
		return 0;
	log_line("%s", error.message);
	return EXIT_ERROR;
}
