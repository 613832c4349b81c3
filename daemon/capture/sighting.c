#include "daemon/capture/sighting.h"

#include "lib/base/vec.h"

void sighting_free(struct sighting *sighting)
{
	if (!sighting)
		return;
	free(sighting->thread.name);
	free(sighting->thread.stack.bytes);
	free(sighting->fault.sender_comm);
	free(sighting->fault.abort_message);
	free(sighting->fault.mapped_path);
	vec_for_each(peek, &sighting->peeks)
		free(peek->bytes);
	vec_free(&sighting->peeks);
	free(sighting);
}

void sighting_vec_free(sighting_vec *sightings)
{
	vec_for_each(sighting, sightings)
		sighting_free(*sighting);
	vec_free(sightings);
}
