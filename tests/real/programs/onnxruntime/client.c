/* A client of the real ONNX Runtime: client MODEL BUG, where BUG may be "correct". */
#include <malloc.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include <onnxruntime_c_api.h>

#define NAMED __attribute__((noinline))

static const OrtApi *ort;
static const char *const input_name = "x";
static const char *const output_name = "y";

static void check(OrtStatus *status)
{
	if (status) {
		fprintf(stderr, "ONNX Runtime: %s\n", ort->GetErrorMessage(status));
		exit(1);
	}
}

static OrtEnv *env_get(void)
{
	OrtEnv *env = NULL;

	check(ort->CreateEnv(ORT_LOGGING_LEVEL_ERROR, "client", &env));
	return env;
}

static NAMED OrtSession *model_load(const OrtEnv *env, const char *path)
{
	OrtSessionOptions *options = NULL;
	OrtSession *session = NULL;

	check(ort->CreateSessionOptions(&options));
	check(ort->SetIntraOpNumThreads(options, 1));
	check(ort->CreateSession(env, path, options, &session));
	ort->ReleaseSessionOptions(options);
	return session;
}

static NAMED void *model_free(void *session)
{
	ort->ReleaseSession(session);
	return NULL;
}

static float *data_of(OrtValue *value)
{
	void *data = NULL;

	check(ort->GetTensorMutableData(value, &data));
	return data;
}

static OrtAllocator *allocator(void)
{
	OrtAllocator *shared = NULL;

	check(ort->GetAllocatorWithDefaultOptions(&shared));
	return shared;
}

/* The model turns (1, 2) into 11. */
static OrtValue *new_input(void)
{
	OrtValue *input = NULL;

	check(ort->CreateTensorAsOrtValue(allocator(), (const int64_t[]){ 1, 2 }, 2,
					  ONNX_TENSOR_ELEMENT_DATA_TYPE_FLOAT, &input));
	memcpy(data_of(input), (const float[]){ 1, 2 }, 2 * sizeof(float));
	return input;
}

static NAMED void check_and_release(OrtValue *output)
{
	if (*data_of(output) != 11)
		exit(1);
	ort->ReleaseValue(output);
}

static NAMED void *model_run(void *session)
{
	for (int i = 0; i < 50; i++) {
		OrtValue *input = new_input();
		OrtValue *output = NULL;

		/* The library makes the output for the first run, and reuses it for the second. */
		for (int run = 0; run < 2; run++)
			check(ort->Run(session, NULL, &input_name, (const OrtValue **)&input, 1,
				       &output_name, 1, &output));
		ort->ReleaseValue(input);
		check_and_release(output);
	}
	return NULL;
}

static void run_bound(OrtSession *session)
{
	const OrtMemoryInfo *memory = NULL;
	OrtIoBinding *binding = NULL;
	OrtValue *input = new_input();
	OrtValue **outputs = NULL;
	size_t count = 0;

	check(ort->AllocatorGetInfo(allocator(), &memory));
	check(ort->CreateIoBinding(session, &binding));
	check(ort->BindInput(binding, input_name, input));
	ort->ReleaseValue(input);
	check(ort->BindOutputToDevice(binding, output_name, memory));
	check(ort->RunWithBinding(session, NULL, binding));
	check(ort->GetBoundOutputValues(binding, allocator(), &outputs, &count));
	check_and_release(outputs[0]);
	check(ort->AllocatorFree(allocator(), outputs));
	ort->ReleaseIoBinding(binding);
}

static void on_threads(void *(*work)(void *), OrtSession *session, int count)
{
	pthread_t threads[4];

	for (int i = 0; i < count; i++)
		pthread_create(&threads[i], NULL, work, session);
	for (int i = 0; i < count; i++)
		pthread_join(threads[i], NULL);
}

static void behave(const char *path)
{
	for (int round = 0; round < 3; round++) {
		OrtEnv *env = env_get();

		ort->ReleaseEnv(env_get()); /* the same one, counted twice */

		OrtSession *session = model_load(env, path);

		on_threads(model_run, session, 4);
		for (int i = 0; i < 10; i++)
			run_bound(session);
		model_free(session);
		ort->ReleaseEnv(env);
	}
}

int main(int argc, char **argv)
{
	if (argc != 3)
		return 2;
	ort = OrtGetApiBase()->GetApi(ORT_API_VERSION);
	if (strcmp(argv[2], "correct") == 0) {
		behave(argv[1]);
		return 0;
	}

	OrtSession *session = model_load(env_get(), argv[1]);

	if (strcmp(argv[2], "late") == 0) {
		puts("loaded");
		fflush(stdout);
		getchar();
	}
	model_run(session);
	/* With freed memory left as it was, a stale run merely fails. */
	mallopt(M_PERTURB, 0xa5);
	on_threads(model_free, session, 1);
	(strcmp(argv[2], "release-twice") == 0 ? model_free : model_run)(session);
	return 0;
}
