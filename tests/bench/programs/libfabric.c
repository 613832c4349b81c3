/* Usage: libfabric exchange|poll. A step is one message, or 100 polls that find nothing. */
#define main scenario_main
#include "tests/real/programs/libfabric.c" /* NOLINT(bugprone-suspicious-include) */
#undef main

#include "tests/bench/programs/steady.h"

static void send_one(void *net)
{
	exchange(net);
}

static void poll_in_vain(void *net)
{
	for (int i = 0; i < 100; i++)
		progress(net);
}

int main(int argc, char **argv)
{
	struct network net = { 0 };

	if (argc != 2)
		return 2;
	open_network(&net, "tcp;ofi_rxm", "127.0.0.1");
	return steady_run(strcmp(argv[1], "poll") == 0 ? poll_in_vain : send_one, &net);
}
