/* A process's watched functions: their meters, their state, and the gaps that they owe the report.
 */
#pragma once

#include "daemon/capture/state.h"

struct watch *watches_get(struct process *process, uint32_t function);

/* Adds a site, unless it is there. False if there is no meter left. */
bool watches_bind(struct capture *capture, struct process *process, struct binding binding);

void watches_fail(struct capture *capture, struct process *process, struct watch *watch,
		  const char *trouble);
void watches_throttle(struct capture *capture, struct process *process, struct watch *watch,
		      uint64_t now_ns);

void watches_begin_gap(struct capture *capture, struct process *process, struct watch *watch,
		       enum gap_kind kind, uint64_t from_ns);

/* After links have changed: unmutes what is whole again, and ends its gaps. */
void watches_settle(struct capture *capture, struct process *process);

/*
 * Reports the functions that no file has. That waits until it matters, since the next library to
 * be mapped may have them.
 */
void watches_review(struct capture *capture, struct process *process);

/* Adds a meter's new counts to its watch, and reports its losses. */
void watches_read_meter(struct capture *capture, struct meter_owner *meter);
void watches_read_all_losses(struct capture *capture);

/* Drops those of packs that a reload has replaced. */
void watches_drop_retired(struct capture *capture, struct process *process);
void watches_keep_ambient(struct capture *capture, struct process *process);
void watches_drop_all(struct capture *capture, struct process *process);

/* NO_INDEX if all `limit` rows are in use. */
uint32_t rows_take(struct rows *rows, uint32_t limit);
void rows_return(struct rows *rows, uint32_t row);
