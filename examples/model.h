/* A toy inference library, standing in for the real ones that the shipped packs describe. */
#pragma once

struct model;

/* Returns NULL if there is no memory for the weights. */
struct model *model_load(const char *name);
float model_predict(const struct model *model, unsigned int input);
void model_free(struct model *model);
