/* A real TensorFlow graph, y = x * weights, for the programs that run one. */
#pragma once

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include <tensorflow/c/c_api.h>

static inline void check(const TF_Status *status)
{
	if (TF_GetCode(status) != TF_OK) {
		fprintf(stderr, "TensorFlow: %s\n", TF_Message(status));
		exit(1);
	}
}

static inline TF_Tensor *matrix(int64_t rows, int64_t columns, const float *values)
{
	const int64_t shape[] = { rows, columns };
	size_t size = rows * columns * sizeof(float);
	TF_Tensor *tensor = TF_AllocateTensor(TF_FLOAT, shape, 2, size);

	memcpy(TF_TensorData(tensor), values, size);
	return tensor;
}

static inline TF_Output finish(TF_OperationDescription *description, TF_Status *status)
{
	TF_Operation *operation = TF_FinishOperation(description, status);

	check(status);
	return (TF_Output){ operation, 0 };
}

static inline TF_Graph *graph_build(TF_Status *status)
{
	TF_Graph *graph = TF_NewGraph();
	TF_Tensor *weights = matrix(2, 1, (const float[]){ 3, 4 });
	TF_OperationDescription *input = TF_NewOperation(graph, "Placeholder", "x");
	TF_OperationDescription *constant = TF_NewOperation(graph, "Const", "weights");
	TF_OperationDescription *product = TF_NewOperation(graph, "MatMul", "y");

	TF_SetAttrType(input, "dtype", TF_FLOAT);
	TF_SetAttrType(constant, "dtype", TF_FLOAT);
	TF_SetAttrTensor(constant, "value", weights, status);
	TF_DeleteTensor(weights);
	TF_AddInput(product, finish(input, status));
	TF_AddInput(product, finish(constant, status));
	finish(product, status);
	return graph;
}

static inline TF_Session *session_open(TF_Graph *graph, TF_Status *status)
{
	TF_SessionOptions *options = TF_NewSessionOptions();
	TF_Session *session = TF_NewSession(graph, options, status);

	check(status);
	TF_DeleteSessionOptions(options);
	return session;
}

/* The graph turns this into 11. */
static inline TF_Tensor *input_new(void)
{
	return matrix(1, 2, (const float[]){ 1, 2 });
}

static inline float session_infer(TF_Session *session, TF_Output x, TF_Output y, TF_Tensor *input,
				  TF_Status *status)
{
	TF_Tensor *output = NULL;

	TF_SessionRun(session, NULL, &x, &input, 1, &y, &output, 1, NULL, 0, NULL, status);
	check(status);

	float result = *(const float *)TF_TensorData(output);

	TF_DeleteTensor(output);
	return result;
}
