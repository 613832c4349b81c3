/* Many reports as one document. Each is written as it comes, so memory does not grow with them. */
#pragma once

#include <jansson.h>
#include <stdbool.h>
#include <stdio.h>

struct export_file {
	FILE *out;
	json_t *memory; /* the format's own, from begin to end */
};

struct format {
	const char *name;
	const char *extension;
	void (*begin)(struct export_file *file); /* may be NULL */
	void (*add)(struct export_file *file, json_t *report);
	void (*end)(struct export_file *file); /* NULL if the document is whole after each report */
};

extern const struct format format_csv;
extern const struct format format_html;
extern const struct format format_jsonl;
extern const struct format format_markdown;
