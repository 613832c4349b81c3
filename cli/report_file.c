#include "cli/report_file.h"

#include <errno.h>
#include <fcntl.h>
#include <stdbool.h>
#include <string.h>

#include "lib/base/file.h"

#define UTF8_BOM "\xef\xbb\xbf"

struct reader {
	const char *name;
	const char *text;
	size_t size;
	size_t at;
};

static int line_at(const struct reader *reader)
{
	int line = 1;

	for (size_t i = 0; i < reader->at; i++)
		line += reader->text[i] == '\n';
	return line;
}

/* Files that were joined with cat have a byte order mark before each. */
static bool skip_to_value(struct reader *reader)
{
	for (;;) {
		reader->at += strspn(reader->text + reader->at, " \t\r\n");
		if (strncmp(reader->text + reader->at, UTF8_BOM, strlen(UTF8_BOM)) != 0)
			return reader->at < reader->size;
		reader->at += strlen(UTF8_BOM);
	}
}

static int add_report(const struct reader *reader, json_t *report, json_t *reports,
		      struct error *error)
{
	if (!json_is_array(json_object_get(report, "backtrace")) ||
	    !json_is_array(json_object_get(report, "modules")))
		return error_set(error, -EINVAL,
				 "%s:%d: not a whole report, since it lacks \"backtrace\" or "
				 "\"modules\"; write one with 'obsctl export --format jsonl'",
				 reader->name, line_at(reader));
	json_array_append(reports, report);
	return 0;
}

static int read_value(struct reader *reader, json_t *reports, struct error *error)
{
	json_error_t problem;
	json_auto_t *value = json_loadb(reader->text + reader->at, reader->size - reader->at,
					JSON_DISABLE_EOF_CHECK, &problem);

	if (!value)
		return error_set(error, -EINVAL, "%s:%d: not JSON or JSON Lines: %s", reader->name,
				 line_at(reader) + problem.line - 1, problem.text);

	int err = json_is_array(value) ? 0 : add_report(reader, value, reports, error);

	for (size_t i = 0; !err && i < json_array_size(value); i++)
		err = add_report(reader, json_array_get(value, i), reports, error);
	reader->at += problem.position;
	return err;
}

int report_file_read(const char *path, json_t *reports, struct error *error)
{
	bool is_stdin = strcmp(path, "-") == 0;
	struct reader reader = { .name = is_stdin ? "standard input" : path };
	CLEANUP(free) char *text = NULL;
	int err = is_stdin ? file_read_fd(STDIN_FILENO, REPORT_FILE_MAX_BYTES, &text, &reader.size)
			   : file_read(AT_FDCWD, path, REPORT_FILE_MAX_BYTES, &text, &reader.size);

	if (err == -EFBIG)
		return error_set(error, err, "%s is over %zu MiB; export fewer reports at a time",
				 reader.name, REPORT_FILE_MAX_BYTES >> 20);
	if (err)
		return error_set(error, err, "cannot read %s: %s", reader.name, strerror(-err));
	if (strncmp(text, "\xff\xfe", 2) == 0 || strncmp(text, "\xfe\xff", 2) == 0)
		return error_set(error, -EINVAL, "%s:1: this is UTF-16; save it as UTF-8",
				 reader.name);
	reader.text = text;
	while (!err && skip_to_value(&reader))
		err = read_value(&reader, reports, error);
	return err;
}
