#include "cli/output.h"

#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "lib/base/alloc.h"
#include "lib/render/render.h"

static const char *choose_pager(void)
{
	const char *pager = getenv("OBSD_PAGER");

	if (!pager)
		pager = getenv("PAGER");
	if (!pager)
		return "less 2>/dev/null";
	return pager[0] && strcmp(pager, "cat") != 0 ? pager : NULL;
}

static FILE *start_pager(void)
{
	const char *term = getenv("TERM");
	const char *pager = choose_pager();

	if (!pager || !isatty(STDOUT_FILENO) || !term || strcmp(term, "dumb") == 0)
		return NULL;

	/* A pager that is not installed must not swallow the report. */
	CLEANUP(free)
	char *command = xasprintf("trap : INT; { %s\n}; [ $? != 127 ] || exec cat", pager);

	/* Pass colour through, and leave a report that fits the screen on it. */
	setenv("LESS", "FRX", 0);
	/* Being allowed `sudo obsctl` must not lead to a root shell. */
	if (getenv("SUDO_USER"))
		setenv("LESSSECURE", "1", 1);
	fflush(stdout);
	/* NOLINTNEXTLINE(cert-env33-c): by convention $PAGER is a shell command. */
	return popen(command, "we");
}

void output_open(struct output *output, bool may_page)
{
	FILE *pager = may_page ? start_pager() : NULL;

	*output = (struct output){
		.file = pager ? pager : stdout,
		.colour = render_wants_colour(stdout),
		.paged = pager != NULL,
	};
	/* The pager has the terminal, and we must outlive it however the reader leaves. */
	if (pager) {
		signal(SIGPIPE, SIG_IGN);
		signal(SIGINT, SIG_IGN);
	}
}

void output_close(struct output *output)
{
	if (output->paged)
		pclose(output->file);
	*output = (struct output){ 0 };
}

void output_report(const json_t *report, bool as_json, bool may_page)
{
	struct output output;

	output_open(&output, may_page);
	if (as_json) {
		render_json(output.file, report, true);
		fputc('\n', output.file);
	} else {
		render_text(output.file, report, output.colour);
	}
	output_close(&output);
}
