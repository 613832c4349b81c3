/*
 * Builds a record out of the parts of a history that are chosen for it. Objects, stacks, probes and
 * types are copied once each and numbered afresh, so the record stands alone.
 */
#pragma once

#include "daemon/history/state.h"

/* These keep a snapshot near 100 KB compressed. */
#define RECORD_MAX_OBJECTS 768
#define RECORD_MAX_EVENTS 4096 /* in those objects */

struct record_writer;

struct record_writer *record_writer_new(const struct history *history, struct record *record);

/*
 * Chooses all generations at an address, and in turn their parents, queues and owners. It does
 * nothing once the record is full, so the most telling come first, and all before any event.
 */
void record_writer_keep(struct record_writer *writer, uint64_t address);

/* Chooses a copy of a generation, unless the generation itself has been chosen. */
void record_writer_keep_copy(struct record_writer *writer, uint64_t address,
			     struct generation *copy);

struct event record_writer_event(struct record_writer *writer, const struct entry *entry);
uint32_t record_writer_probe(struct record_writer *writer, uint32_t probe);
uint32_t record_writer_type(struct record_writer *writer, uint32_t type);

/* Writes the chosen objects and the catalog, and frees the writer. */
void record_writer_finish(struct record_writer *writer);
