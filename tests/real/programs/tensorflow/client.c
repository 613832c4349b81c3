/* A client of the real libtensorflow. Its argument chooses the bug, or "correct". */
#include <malloc.h>
#include <pthread.h>

#include "graph.h"

#define NAMED __attribute__((noinline))

struct model {
	TF_Graph *graph;
	TF_Session *session;
	TF_Output x;
	TF_Output y;
	TF_Tensor *input;
};

static NAMED void model_load(struct model *model, TF_Status *status)
{
	model->graph = graph_build(status);
	model->session = session_open(model->graph, status);
	model->x = (TF_Output){ TF_GraphOperationByName(model->graph, "x"), 0 };
	model->y = (TF_Output){ TF_GraphOperationByName(model->graph, "y"), 0 };
	model->input = input_new();
}

static NAMED void *model_run(void *argument)
{
	struct model *model = argument;
	TF_Status *status = TF_NewStatus();

	for (int i = 0; i < 50; i++)
		if (session_infer(model->session, model->x, model->y, model->input, status) != 11)
			exit(1);
	TF_DeleteStatus(status);
	return NULL;
}

static NAMED void *model_free(void *argument)
{
	struct model *model = argument;
	TF_Status *status = TF_NewStatus();

	TF_DeleteSession(model->session, status);
	TF_DeleteStatus(status);
	return NULL;
}

static NAMED TF_Tensor *read_weights(const struct model *model, TF_Status *status)
{
	TF_Tensor *weights = NULL;

	TF_OperationGetAttrTensor(TF_GraphOperationByName(model->graph, "weights"), "value",
				  &weights, status);
	check(status);
	return weights;
}

static NAMED void drop_tensor(TF_Tensor *tensor)
{
	TF_DeleteTensor(tensor);
	puts("dropped");
}

static void on_threads(void *(*work)(void *), struct model *model, int count)
{
	pthread_t threads[4];

	for (int i = 0; i < count; i++)
		pthread_create(&threads[i], NULL, work, model);
	for (int i = 0; i < count; i++)
		pthread_join(threads[i], NULL);
}

/* Addresses come round again, and the graph is used after its delete while the session lives. */
static void behave(TF_Status *status)
{
	for (int round = 0; round < 5; round++) {
		struct model model;

		model_load(&model, status);
		TF_DeleteGraph(model.graph);
		on_threads(model_run, &model, 4);
		for (int i = 0; i < 5; i++)
			TF_DeleteTensor(read_weights(&model, status));
		TF_CloseSession(model.session, status);
		model_free(&model);
		TF_DeleteTensor(model.input);
	}
	TF_DeleteTensor(NULL);
}

int main(int argc, char **argv)
{
	const char *bug = argc > 1 ? argv[1] : "correct";
	TF_Status *status = TF_NewStatus();
	struct model model;

	if (strcmp(bug, "correct") == 0) {
		behave(status);
		return 0;
	}
	model_load(&model, status);
	model_run(&model);
	if (strcmp(bug, "tensor") == 0) {
		TF_Tensor *weights = read_weights(&model, status);

		drop_tensor(weights);
		return TF_TensorData(weights) == NULL;
	}
	if (strcmp(bug, "null-graph") == 0)
		return TF_GraphOperationByName(NULL, "x") == NULL;
	/* With freed memory left as it was, a stale call sometimes hangs on a lock instead. */
	mallopt(M_PERTURB, 0xa5);
	on_threads(model_free, &model, 1);
	(strcmp(bug, "delete-twice") == 0 ? model_free : model_run)(&model);
	return 0;
}
