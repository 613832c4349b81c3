/* The stand-in's redisai_tensorflow.so. The TensorFlow that it calls is real. */
#include "../tensorflow/graph.h"
#include "model.h"

void RAI_ModelCreateTF(RAI_Model *model)
{
	TF_Status *status = TF_NewStatus();

	model->model = graph_build(status);
	model->session = session_open(model->model, status);
	TF_DeleteStatus(status);
}

void RAI_ModelFreeTF(RAI_Model *model, RAI_Error *error)
{
	TF_Status *status = TF_NewStatus();
	TF_Session *session = model->session;

	TF_CloseSession(session, status);
	preemption_point("closed");
	TF_DeleteSession(session, status);
	model->session = NULL;
	TF_DeleteGraph(model->model);
	model->model = NULL;
	error->code = TF_GetCode(status);
	TF_DeleteStatus(status);
}

int RAI_ModelRunTF(RAI_ModelRunCtx *context, RAI_Error *error)
{
	TF_Status *status = TF_NewStatus();
	TF_Output x = { TF_GraphOperationByName(context->model->model, "x"), 0 };
	TF_Output y = { TF_GraphOperationByName(context->model->model, "y"), 0 };
	TF_Tensor *input = input_new();

	context->result = (long long)session_infer(context->model->session, x, y, input, status);
	TF_DeleteTensor(input);
	error->code = TF_GetCode(status);
	TF_DeleteStatus(status);
	return error->code;
}
