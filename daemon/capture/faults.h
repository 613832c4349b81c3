/* Records of the crash ring, put together into sightings. */
#pragma once

#include "daemon/capture/state.h"

void faults_deliver(struct capture *capture, const struct wire_header *record);

/* Drops the parts, older than `before_ns`, of dumps whose last record was lost. */
void faults_drop_orphans(struct capture *capture, uint64_t before_ns);

/* Fills in all but the sighting's memory, and what the record says of its process. */
void faults_read_record(struct sighting *sighting, struct identity *identity,
			const struct wire_fault *record);
