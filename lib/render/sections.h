/* The parts of a text report. Each prints nothing if the report has nothing for it. */
#pragma once

#include <jansson.h>

#include "lib/render/pen.h"

/* text.c: a report is a title, an ending, a verdict and the evidence. */
void section_verdict(struct pen *pen, const json_t *report);
void section_evidence(struct pen *pen, const json_t *report);

/* A section without colour, for another format to quote. The caller frees it. */
char *section_as_text(void (*section)(struct pen *pen, const json_t *report), const json_t *report);

/* section_heading.c: who, when and how it ended. */
void section_title(struct pen *pen, const json_t *report);
void section_ending(struct pen *pen, const json_t *report);
void section_process(struct pen *pen, const json_t *report);

/* section_coverage.c: how far the evidence can be trusted, and how often this was seen. */
void section_coverage(struct pen *pen, const json_t *report);
void section_seen(struct pen *pen, const json_t *report);

/* section_threads.c */
void section_stack(struct pen *pen, const json_t *frames);
void section_backtrace(struct pen *pen, const json_t *report);
void section_open_calls(struct pen *pen, const json_t *report);
void section_threads(struct pen *pen, const json_t *report);

/* section_objects.c */
void section_found_by(struct pen *pen, const json_t *suspect);
bool section_story(struct pen *pen, const json_t *report); /* false: it left events out */
void section_blamed(struct pen *pen, const json_t *report, bool with_histories);
void section_other_suspects(struct pen *pen, const json_t *report);
void section_latest(struct pen *pen, const json_t *report);
void section_violations(struct pen *pen, const json_t *report);
void section_census(struct pen *pen, const json_t *report);
