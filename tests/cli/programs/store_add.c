/* Stores each line of standard input in the database argv[1], as the daemon would, and prints its
 * id. */
#include <stdio.h>

#include "lib/store/store.h"

int main(int argc, char **argv)
{
	CLEANUP(store_close) struct store *store = NULL;
	CLEANUP(free) char *line = NULL;
	struct error error = { "a database must be named" };
	size_t size = 0;
	int err = argc == 2 ? store_open(argv[1], STORE_WRITE, &store, &error) : -1;

	while (!err && getline(&line, &size, stdin) > 0) {
		json_auto_t *report = json_loads(line, JSON_ALLOW_NUL, NULL);

		err = store_add(store, report, &error);
		printf("%lld\n", json_integer_value(json_object_get(report, "id")));
		fflush(stdout);
	}
	if (err)
		log_line("%s", error.message);
	return err != 0;
}
