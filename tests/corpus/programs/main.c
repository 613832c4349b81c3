#include <dlfcn.h>
#include <pthread.h>
#include <stdio.h>
#include <string.h>
#include <sys/resource.h>

#include "corpus.h"

extern struct program __start_programs[], __stop_programs[];

volatile long sink;
long *volatile nowhere;
long *volatile wild = (long *)0x123456789000;
char **arguments;

APART struct session *new_session(void)
{
	struct session *session;

	if (session_open(ctx_new(), &session))
		exit(3);
	return session;
}

APART void retire_session(struct session *session)
{
	session_free(session);
	NO_TAIL_CALL();
}

APART void expire_session(struct session *session)
{
	session_free(session);
	NO_TAIL_CALL();
}

APART long serve(struct session *session)
{
	return session_run(session) + 1;
}

void on_thread(void *(*function)(void *), void *data)
{
	pthread_t thread;

	if (pthread_create(&thread, NULL, function, data))
		exit(3);
	pthread_join(thread, NULL);
}

void *open_plugin(void)
{
	void *plugin = dlopen("libplugin.so", RTLD_NOW);

	if (!plugin)
		exit(3);
	return plugin;
}

APART void close_plugin(void *plugin)
{
	dlclose(plugin);
	NO_TAIL_CALL();
}

int main(int argc, char **argv)
{
	setrlimit(RLIMIT_CORE, &(struct rlimit){ 0, 0 });
	arguments = argv;
	for (const struct program *one = __start_programs; argc > 1 && one < __stop_programs;
	     one++) {
		if (!strcmp(one->name, argv[1])) {
			one->run();
			return 0;
		}
	}
	for (const struct program *one = __start_programs; one < __stop_programs; one++)
		puts(one->name);
	return 2;
}
