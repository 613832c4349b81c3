/*
 * A server with a common bug. Its worker takes the current model under a lock, then goes on using
 * it after unlocking, while a reload frees it. A core dump would show only the worker, faulting in
 * arithmetic on an address that belongs to nothing.
 *
 * The semaphores stand for unlucky timing, so that the race is lost on every run.
 */
#ifndef _GNU_SOURCE
#define _GNU_SOURCE
#endif
#include <pthread.h>
#include <semaphore.h>
#include <stdio.h>

#include "model.h"

#define REQUESTS 200
#define UNLUCKY_REQUEST 120

struct server {
	pthread_mutex_t lock;
	struct model *current;
	sem_t reload_wanted;
	sem_t reload_done;
};

static void wait_for_input(struct server *server, unsigned int request)
{
	if (request == UNLUCKY_REQUEST) {
		sem_post(&server->reload_wanted);
		sem_wait(&server->reload_done);
	}
}

static __attribute__((noinline)) int handle_request(struct server *server, unsigned int request)
{
	pthread_mutex_lock(&server->lock);
	struct model *model = server->current;
	pthread_mutex_unlock(&server->lock);

	wait_for_input(server, request);
	return model_predict(model, request) > 0.5F;
}

static void *serve(void *server)
{
	int accepted = 0;

	pthread_setname_np(pthread_self(), "worker");
	for (unsigned int request = 0; request < REQUESTS; request++)
		accepted += handle_request(server, request);
	printf("accepted %d of %d requests\n", accepted, REQUESTS);
	return NULL;
}

static __attribute__((noinline)) void reload_model(struct server *server, const char *name)
{
	struct model *fresh = model_load(name);

	if (!fresh)
		return;
	pthread_mutex_lock(&server->lock);
	model_free(server->current);
	server->current = fresh;
	pthread_mutex_unlock(&server->lock);
}

static void *watch_for_updates(void *argument)
{
	struct server *server = argument;

	pthread_setname_np(pthread_self(), "reloader");
	sem_wait(&server->reload_wanted);
	reload_model(server, "ranker-v2");
	sem_post(&server->reload_done);
	return NULL;
}

int main(void)
{
	struct server server = { .lock = PTHREAD_MUTEX_INITIALIZER };
	pthread_t worker, reloader;

	sem_init(&server.reload_wanted, 0, 0);
	sem_init(&server.reload_done, 0, 0);
	server.current = model_load("ranker-v1");
	if (!server.current || pthread_create(&reloader, NULL, watch_for_updates, &server) ||
	    pthread_create(&worker, NULL, serve, &server))
		return 1;
	pthread_join(worker, NULL);
	pthread_join(reloader, NULL);
	model_free(server.current);
	return 0;
}
