/* Usage: tensorflow. A step makes an input, runs the graph and deletes both tensors. */
#include "tests/bench/programs/steady.h"
#include "tests/real/programs/tensorflow/graph.h"

struct model {
	TF_Status *status;
	TF_Session *session;
	TF_Output x;
	TF_Output y;
};

static void infer(void *context)
{
	const struct model *model = context;
	TF_Tensor *input = input_new();

	if (session_infer(model->session, model->x, model->y, input, model->status) != 11)
		exit(1);
	TF_DeleteTensor(input);
}

int main(void)
{
	TF_Status *status = TF_NewStatus();
	TF_Graph *graph = graph_build(status);
	struct model model = {
		status,
		session_open(graph, status),
		{ TF_GraphOperationByName(graph, "x"), 0 },
		{ TF_GraphOperationByName(graph, "y"), 0 },
	};

	return steady_run(infer, &model);
}
