/* CommonMark for a bug report: the verdict as prose, and the evidence as the text report has it. */
#include <ctype.h>
#include <sys/param.h>

#include "lib/render/field.h"
#include "lib/render/format.h"
#include "lib/render/sections.h"

/* Markup, and what a bug tracker would turn into a link, a mention, an emoji or a formula. */
static bool needs_backslash(const char *line, const char *at)
{
	bool after_word = at != line && isalnum((unsigned char)at[-1]);

	if (*at == '_')
		return !after_word || !isalnum((unsigned char)at[1]);
	if (*at == '.' || *at == ')')
		return strspn(line, "0123456789") == (size_t)(at - line) ||
		       (at - line >= 3 && strncasecmp(at - 3, "www", 3) == 0);
	if (*at == ':')
		return at[1] == '/';
	return strchr(at == line ? "\\`*[]!|~$#+-=" : "\\`*[]!|~$#", *at) != NULL;
}

static void write_prose(FILE *out, const char *line)
{
	line += strspn(line, " ");
	for (const char *at = line; *at; at++) {
		if (*at == '<' || *at == '>' || *at == '&')
			fputs(*at == '&' ? "&amp;" : *at == '<' ? "&lt;" : "&gt;", out);
		else if (*at == '@')
			fputs("@&#8288;", out); /* a word joiner, so that nobody is notified */
		else
			fprintf(out, "%s%c", needs_backslash(line, at) ? "\\" : "", *at);
	}
}

/* Each line becomes a paragraph, the first between `before` and `after`. */
static void write_paragraphs(FILE *out, void (*section)(struct pen *pen, const json_t *report),
			     const json_t *report, const char *before, const char *after)
{
	CLEANUP(free) char *text = section_as_text(section, report);
	char *rest = NULL;

	for (char *line = strtok_r(text, "\n", &rest); line; line = strtok_r(NULL, "\n", &rest)) {
		fputs(before, out);
		write_prose(out, line);
		fprintf(out, "%s\n\n", after);
		before = after = "";
	}
}

static void write_fenced(FILE *out, const char *text)
{
	size_t length = 3;

	for (const char *at = text; (at = strchr(at, '`')); at += strspn(at, "`"))
		length = MAX(length, strspn(at, "`") + 1);

	CLEANUP(free) char *fence = memset(xcalloc(length + 1, 1), '`', length);

	fprintf(out, "%stext\n%s%s\n\n", fence, text, fence);
}

static void write_report(struct export_file *file, json_t *report)
{
	CLEANUP(free) char *evidence = section_as_text(section_evidence, report);

	write_paragraphs(file->out, section_title, report, "## ", "");
	write_paragraphs(file->out, section_ending, report, "", "");
	write_paragraphs(file->out, section_verdict, report, "**", "**");
	write_fenced(file->out, evidence);
}

const struct format format_markdown = { .name = "markdown",
					.extension = ".md",
					.add = write_report };
