/* Usage: fill REPORT DB COUNT. Stores that many copies of a report, with the pids 1 to COUNT. */
#include "lib/store/store.h"

#define SIGNATURES 500

int main(int argc, char **argv)
{
	CLEANUP(store_close) struct store *store = NULL;
	json_auto_t *report = argc == 4 ? json_load_file(argv[1], 0, NULL) : NULL;
	struct error error = { "usage: fill REPORT DB COUNT" };
	int err = report ? store_open(argv[2], STORE_WRITE, &store, &error) : -1;

	for (long pid = 1; !err && pid <= strtol(argv[3], NULL, 10); pid++) {
		json_object_set_new(report, "uuid",
				    json_sprintf("00000000-0000-4000-8000-%012lx", pid));
		json_object_set_new(report, "signature", json_sprintf("%016lx", pid % SIGNATURES));
		json_object_set_new(report, "pid", json_integer(pid));
		err = store_add(store, report, &error);
	}
	if (err)
		log_line("%s", error.message);
	return err != 0;
}
