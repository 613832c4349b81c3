/* A configuration is refused with a line number and changes nothing, or else it is usable. */
#include "lib/config/config.h"
#include "tests/fuzz/fuzz.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	CLEANUP(free) char *flag = xcalloc(size + 1, 1);
	char *equals = memchr(memcpy(flag, data, size), '=', size);
	struct config config;
	struct error error;

	config_init(&config);
	if (config_parse("input", (const char *)data, size, &config, &error)) {
		promise_located(&error);
		promise(config.history_events == 32 && !config.rules.count);
		promise(strcmp(config.db, CONFIG_DEFAULT_DB) == 0);
	}
	if (equals) {
		*equals = '\0';
		config_set(&config, flag, equals + 1, &error);
	}
	promise(config.db[0] && config.history_events && config.hang_ns);
	promise(config.ring_bytes && !(config.ring_bytes & (config.ring_bytes - 1)));
	promise(config.budget.share > 0 && config.budget.share <= 1);
	config_free(&config);
	return 0;
}
