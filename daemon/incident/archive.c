#include "daemon/incident/archive.h"

#include <errno.h>
#include <grp.h>
#include <string.h>
#include <unistd.h>

#include "lib/base/clock.h"
#include "lib/store/spool.h"

#define RETRY_US 200000
#define PRUNE_PERIOD_NS (250 * NS_PER_MS)
/* Pruning reads the whole snapshot folder, so it gets one part in this many of our time. */
#define PRUNE_SHARE 10

static int open_store(struct archive *archive, struct error *error)
{
	struct error cause;
	int err =
		archive->store ? 0 : store_open(archive->path, STORE_WRITE, &archive->store, error);

	if (err)
		return err;
	if (store_set_aside_path(archive->store))
		log_line("%s was damaged; it is now %s, and a new database takes its place",
			 archive->path, store_set_aside_path(archive->store));
	if (archive->has_group && store_set_group(archive->store, archive->group, &cause))
		log_line("%s", cause.message);
	return 0;
}

int archive_open(struct archive *archive, const struct config *config, struct error *error)
{
	const struct group *group = config->group ? getgrnam(config->group) : NULL;

	archive->path = xstrdup(config->db);
	archive->spool_fd = -1;
	archive->has_group = group != NULL;
	archive->group = group ? group->gr_gid : 0;
	archive->retention = config->retention;
	archive->give_up_ns = UINT64_MAX;

	int err = open_store(archive, error);

	/* Neither lasts, and meanwhile there are crashes to catch. */
	if (err == -EBUSY || err == -ENOSPC) {
		log_line("%s", error->message);
		archive->trouble = err;
	} else if (err) {
		return err;
	}
	archive->spool_fd = spool_open(archive->path, true, error);
	return archive->spool_fd < 0 ? archive->spool_fd : 0;
}

void archive_close(struct archive *archive)
{
	if (archive->store)
		store_close(archive->store);
	if (archive->spool_fd >= 0)
		close(archive->spool_fd);
	free(archive->path);
}

void archive_prune(struct archive *archive)
{
	uint64_t start_ns = monotonic_ns();
	int64_t now_us = (int64_t)(realtime_ns() / NS_PER_US);
	uint64_t removed = 0;

	if (!archive->store || start_ns < archive->next_prune_ns)
		return;
	store_prune(archive->store, &archive->retention, now_us, &removed, NULL);
	store_prune_spool(archive->store, archive->spool_fd, &archive->retention, now_us, &removed);
	archive->next_prune_ns =
		start_ns + PRUNE_PERIOD_NS + PRUNE_SHARE * (monotonic_ns() - start_ns);
}

static int try_add(struct archive *archive, json_t *report, struct error *error)
{
	int err = archive->store ? 0 : open_store(archive, error);

	if (!err)
		err = store_add(archive->store, report, error);
	if (err == -EUCLEAN && archive->store) {
		store_close(TAKE(archive->store));
		err = open_store(archive, error);
		if (!err)
			err = store_add(archive->store, report, error);
	}
	return err;
}

int archive_add(struct archive *archive, json_t *report, struct error *error)
{
	int err;

	while ((err = try_add(archive, report, error)) && err != -EINVAL &&
	       monotonic_ns() < archive->give_up_ns) {
		if (err != archive->trouble)
			log_line("%s; reports wait until that passes", error->message);
		archive->trouble = err;
		archive_prune(archive);
		usleep(RETRY_US);
	}
	if (!err && archive->trouble)
		log_line("%s takes reports again", archive->path);
	if (!err)
		archive->trouble = 0;
	return err;
}

void archive_recount(struct archive *archive, const char *id, uint64_t count)
{
	if (archive->store)
		store_set_violation_count(archive->store, id, count, NULL);
}

static int is_final(void *context, json_t *report)
{
	const char *outcome = json_string_value(json_object_get(report, "outcome"));

	(void)context;
	return outcome && strcmp(outcome, "hung") != 0;
}

bool archive_has(struct archive *archive, const char *id)
{
	struct store_filter incident = { .uuid = id };
	struct store_filter violation = { .uuid = id, .violations = true };

	return archive->store &&
	       (store_each(archive->store, &incident, is_final, NULL, NULL) == 1 ||
		store_each(archive->store, &violation, is_final, NULL, NULL) == 1);
}
