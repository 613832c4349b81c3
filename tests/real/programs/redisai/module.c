/*
 * The stand-in's redisai.so, for a real redis-server. A model's count is changed by the main thread
 * and, for each batch, by the worker. Unless built with -DATOMIC_COUNT it can lose an update.
 */
#include <pthread.h>
#include <semaphore.h>
#include <stdatomic.h>
#include <string.h>
#include <unistd.h>

#include "model.h"
#include "redis_api.h"

struct run {
	void *client;
	RAI_ModelRunCtx *context;
};

static RAI_Model *stored_model;
static int queue[2];
static pthread_t worker;

static _Atomic(const char *) hold_at;
static sem_t held;
static sem_t resumed;

void preemption_point(const char *name)
{
	const char *wanted = hold_at;

	if (!wanted || strcmp(wanted, name) != 0 || !pthread_equal(pthread_self(), worker))
		return;
	hold_at = NULL;
	sem_post(&held);
	while (sem_wait(&resumed))
		;
}

RAI_Model *RAI_ModelCreate(void)
{
	RAI_Model *model = redis.Calloc(1, sizeof(*model));

	model->refCount = 1;
	RAI_ModelCreateTF(model);
	return model;
}

static long long add_to_count(RAI_Model *model, int change)
{
#ifdef ATOMIC_COUNT
	return __atomic_add_fetch(&model->refCount, change, __ATOMIC_ACQ_REL);
#else
	long long count = model->refCount + change;

	preemption_point(change > 0 ? "increment" : "decrement");
	return model->refCount = count;
#endif
}

RAI_Model *RAI_ModelGetShallowCopy(RAI_Model *model)
{
	add_to_count(model, 1);
	return model;
}

void RAI_ModelFree(RAI_Model *model, RAI_Error *error)
{
	if (add_to_count(model, -1) > 0)
		return;
	RAI_ModelFreeTF(model, error);
	redis.Free(model);
}

RAI_ModelRunCtx *RAI_ModelRunCtxCreate(RAI_Model *model)
{
	RAI_ModelRunCtx *context = redis.Calloc(1, sizeof(*context));

	context->model = RAI_ModelGetShallowCopy(model);
	return context;
}

void RAI_ModelRunCtxFree(RAI_ModelRunCtx *context)
{
	RAI_Error error = { 0 };

	RAI_ModelFree(context->model, &error);
	redis.Free(context);
}

int RAI_ModelRun(RAI_ModelRunCtx *context, RAI_Error *error)
{
	return RAI_ModelRunTF(context, error) != 0;
}

static __attribute__((noinline)) void run_batch(struct run *run)
{
	RAI_ModelRunCtx *batch = RAI_ModelRunCtxCreate(run->context->model);
	RAI_Error error = { 0 };

	RAI_ModelRun(batch, &error);
	run->context->result = batch->result;
	redis.UnblockClient(run->client, run);
	preemption_point("unblocked");
	RAI_ModelRunCtxFree(batch);
	preemption_point("idle");
}

static void *work(void *unused)
{
	void *run;

	while (read(queue[0], &run, sizeof(run)) == sizeof(run))
		run_batch(run);
	return unused;
}

static int reply_to_run(void *context, void **argv, int argc)
{
	struct run *run = redis.GetBlockedClientPrivateData(context);

	redis.ReplyWithLongLong(context, run->context->result);
	RAI_ModelRunCtxFree(run->context);
	redis.Free(run);
	return 0;
}

static int model_run(void *context, void **argv, int argc)
{
	struct run *run = redis.Calloc(1, sizeof(*run));

	run->context = RAI_ModelRunCtxCreate(stored_model);
	run->client = redis.BlockClient(context, reply_to_run, NULL, NULL, 0);
	return write(queue[1], &run, sizeof(run)) != sizeof(run);
}

static int model_set(void *context, void **argv, int argc)
{
	RAI_Error error = { 0 };

	if (stored_model)
		RAI_ModelFree(stored_model, &error);
	stored_model = RAI_ModelCreate();
	return redis.ReplyWithLongLong(context, error.code);
}

static int model_count(void *context, void **argv, int argc)
{
	return redis.ReplyWithLongLong(context, stored_model->refCount);
}

/* TEST.HOLD POINT lets a held worker go on, and holds it when it next reaches POINT. */
static int test_hold(void *context, void **argv, int argc)
{
	static int holding;

	hold_at = strdup(redis.StringPtrLen(argv[1], NULL));
	if (holding++)
		sem_post(&resumed);
	return redis.ReplyWithLongLong(context, 0);
}

static int test_held(void *context, void **argv, int argc)
{
	return redis.ReplyWithLongLong(context, sem_trywait(&held) == 0);
}

int RedisModule_OnLoad(void *context, void **argv, int argc)
{
	if (redis_api_load(context))
		return 1;
	redis.SetModuleAttribs(context, "ai", 1, 1);
	return redis.CreateCommand(context, "ai.modelset", model_set, "", 0, 0, 0) ||
	       redis.CreateCommand(context, "ai.modelrun", model_run, "", 0, 0, 0) ||
	       redis.CreateCommand(context, "test.count", model_count, "", 0, 0, 0) ||
	       redis.CreateCommand(context, "test.hold", test_hold, "", 0, 0, 0) ||
	       redis.CreateCommand(context, "test.held", test_held, "", 0, 0, 0) || pipe(queue) ||
	       sem_init(&held, 0, 0) || sem_init(&resumed, 0, 0) ||
	       pthread_create(&worker, NULL, work, NULL);
}
