#include "model.h"

#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>

#define WEIGHTS 65536

struct model {
	char name[56];
	float *weights;
};

struct model *model_load(const char *name)
{
	struct model *model = malloc(sizeof(*model));

	if (!model)
		return NULL;
	snprintf(model->name, sizeof(model->name), "%s", name);
	model->weights = mmap(NULL, WEIGHTS * sizeof(float), PROT_READ | PROT_WRITE,
			      MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	if (model->weights == MAP_FAILED) {
		free(model);
		return NULL;
	}
	for (int i = 0; i < WEIGHTS; i++)
		model->weights[i] = 1.0F / (float)(i + 1);
	return model;
}

static __attribute__((noinline)) float dot_product(const float *weights, unsigned int input)
{
	float sum = 0;

	for (unsigned int i = 0; i < 64; i++)
		sum += weights[(input + i) % WEIGHTS] * (float)i;
	return sum;
}

float model_predict(const struct model *model, unsigned int input)
{
	float score = dot_product(model->weights, input);

	return score / (1 + score);
}

void model_free(struct model *model)
{
	munmap(model->weights, WEIGHTS * sizeof(float));
	free(model);
}
