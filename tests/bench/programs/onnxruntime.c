/* Usage: onnxruntime MODEL. A step makes an input, runs the model and releases both. */
#define main client_main
#include "tests/real/programs/onnxruntime/client.c" /* NOLINT(bugprone-suspicious-include) */
#undef main

#include "tests/bench/programs/steady.h"

static void infer(void *session)
{
	OrtValue *input = new_input();
	OrtValue *output = NULL;

	check(ort->Run(session, NULL, &input_name, (const OrtValue **)&input, 1, &output_name, 1,
		       &output));
	ort->ReleaseValue(input);
	check_and_release(output);
}

int main(int argc, char **argv)
{
	ort = OrtGetApiBase()->GetApi(ORT_API_VERSION);
	return argc == 2 ? steady_run(infer, model_load(env_get(), argv[1])) : 2;
}
