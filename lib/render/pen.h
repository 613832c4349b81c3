/*
 * Lines of text for a terminal. Whatever is written has its control characters spelled out, so
 * only the pen itself can end a line or change a colour. No line ends in spaces.
 */
#pragma once

#include <stdbool.h>
#include <stdio.h>

#include "lib/base/alloc.h"

enum ink {
	INK_PLAIN,
	INK_BOLD,
	INK_FAINT,
	INK_ALARM,
	INK_WARNING,
	INK_PLACE,
};

struct pen {
	FILE *out;
	bool colour;
	size_t column;	    /* counts `owed_spaces` */
	size_t owed_spaces; /* written only if something follows */
};

void pen_write(struct pen *pen, enum ink ink, const char *format, ...) PRINTF_LIKE(3, 4);
void pen_end_line(struct pen *pen);

/* pen_write(), then pen_end_line(). */
void pen_line(struct pen *pen, enum ink ink, const char *format, ...) PRINTF_LIKE(3, 4);

/* A blank line and a title. */
void pen_heading(struct pen *pen, const char *format, ...) PRINTF_LIKE(2, 3);

/* Moves to a column, but at least two spaces on from what is already on the line. */
void pen_tab(struct pen *pen, size_t column);

/* Writes `text` so that it ends at `column`. */
void pen_write_right(struct pen *pen, enum ink ink, size_t column, const char *text);

/* How many columns the pen takes for `text`. */
size_t pen_width(const char *text);
