/*
 * Says that it is ready, waits for its input to end, uses a widget three times, frees it and
 * crashes on the fourth. Arguments:
 *   abort        call abort() instead
 *   leaderless   let the main thread exit first
 *   /PATH        hold that file, without opening the device behind it
 */
#ifndef _GNU_SOURCE
#define _GNU_SOURCE
#endif
#include <fcntl.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>

struct widget *widget_new(void);
int widget_use(struct widget *widget);
void widget_free(struct widget *widget);

static pthread_t main_thread;
static int aborts;

__attribute__((noipa)) static int retire(struct widget *widget)
{
	widget_free(widget);
	return 0;
}

__attribute__((noipa)) static int serve(void)
{
	puts("ready");
	fflush(stdout);
	while (getchar() != EOF)
		;
	if (aborts)
		abort();

	struct widget *widget = widget_new();

	for (int i = 0; i < 3; i++)
		widget_use(widget);
	retire(widget);
	return widget_use(widget) + 1;
}

static void *outlive_main(void *unused)
{
	pthread_join(main_thread, NULL);
	serve();
	return unused;
}

int main(int argc, char **argv)
{
	pthread_t survivor;

	setrlimit(RLIMIT_CORE, &(struct rlimit){ 0, 0 });
	main_thread = pthread_self();
	for (int i = 1; i < argc; i++) {
		aborts |= strcmp(argv[i], "abort") == 0;
		if (argv[i][0] == '/' && open(argv[i], O_PATH) < 0)
			return 1;
		if (strcmp(argv[i], "leaderless") == 0) {
			pthread_create(&survivor, NULL, outlive_main, NULL);
			pthread_exit(NULL);
		}
	}
	return serve() + 1;
}
