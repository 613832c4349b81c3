#include "daemon/capture/plans.h"

#include <errno.h>

#include "daemon/capture/learned.h"
#include "lib/base/clock.h"
#include "lib/base/text.h"
#include "lib/base/vec.h"

#define PLAN_TIMEOUT_NS (30 * NS_PER_S)
#define MAX_PLANS_PER_FILE 1024

struct plan_job {
	struct job job;
	struct capture *capture;
	struct file *file;
	struct root *root;
	struct file_plan *plan;
	struct message reply;
	int err;
};

static struct file_plan *add(struct capture *capture, struct file *file, struct loaded_pack *pack,
			     struct plan_request request)
{
	struct file_plan *plan = xnew(struct file_plan);

	*plan = (struct file_plan){ .serial = ++capture->serial, .pack = pack, .request = request };
	*vec_push(&file->plans) = plan;
	return plan;
}

struct file_plan *plans_teach(struct capture *capture, struct file *file, struct loaded_pack *pack,
			      struct plan_request request, uint32_t uid)
{
	vec_for_each(known, &file->plans)
		if ((*known)->pack == pack && (*known)->uid == uid &&
		    memcmp(&(*known)->request, &request, sizeof(request)) == 0)
			return *known;
	if (file->plans.count >= MAX_PLANS_PER_FILE)
		return NULL;

	struct file_plan *plan = add(capture, file, pack, request);

	plan->uid = uid;
	return plan;
}

static bool has_pack_plan(const struct file *file, const struct loaded_pack *pack)
{
	vec_for_each(plan, &file->plans)
		if ((*plan)->pack == pack && (*plan)->request.kind == PLAN_PACK)
			return true;
	return false;
}

static void recall(struct capture *capture, struct file *file, const struct lesson *lesson)
{
	vec_for_each(pack, &capture->book.packs) {
		if (!(*pack)->current || (*pack)->digest != lesson->pack_digest ||
		    lesson->request.function >= (*pack)->pack->functions.count)
			continue;

		struct file_plan *plan =
			plans_teach(capture, file, *pack, lesson->request, lesson->uid);

		if (plan)
			plan->remembered = true;
	}
}

static bool lacks_a_function(const struct file_plan *plan)
{
	const struct pack *pack = plan->pack->pack;

	vec_for_each(placement, &plan->plan.placements)
		if (placement->status == NOT_FOUND && !pack->everywhere &&
		    !pack->functions.items[placement->function].optional)
			return true;
	return false;
}

void plans_list(struct capture *capture, struct file *file, uint64_t mapping_offset)
{
	lesson_vec lessons = { 0 };

	if (file->edition == capture->book.edition)
		return;
	file->edition = capture->book.edition;
	vec_for_each(plan, &file->plans)
		if ((*plan)->state == PLAN_READY && lacks_a_function(*plan))
			(*plan)->state = PLAN_UNASKED;
	vec_for_each(pack, &capture->book.packs)
		if ((*pack)->current && pack_covers((*pack)->pack, text_base_name(file->path)) &&
		    !has_pack_plan(file, *pack))
			add(capture, file, *pack,
			    (struct plan_request){ PLAN_PACK, 0, mapping_offset });
	learned_read(capture->learned_folder, file, &lessons);
	vec_for_each(lesson, &lessons)
		recall(capture, file, lesson);
	vec_free(&lessons);
}

/* The worker has read a tenant's file, so its answer is checked like one. */
static bool unpack(const struct message *reply, struct file_plan *plan)
{
	const struct plan_reply *head = (const void *)reply->body;

	if (reply->size < sizeof(*head) ||
	    reply->size != sizeof(*head) + head->placement_count * sizeof(struct placement) +
				   head->site_count * sizeof(struct site))
		return false;

	const struct placement *placements = (const void *)(head + 1);
	const struct site *sites = (const void *)(placements + head->placement_count);

	for (uint32_t i = 0; i < head->placement_count; i++)
		if (placements[i].function >= plan->pack->pack->functions.count ||
		    placements[i].status >= PLACEMENT_STATUS_COUNT ||
		    (uint64_t)placements[i].first_site + placements[i].site_count >
			    head->site_count)
			return false;
	vec_free(&plan->plan.placements);
	vec_free(&plan->plan.sites);
	for (uint32_t i = 0; i < head->placement_count; i++)
		*vec_push(&plan->plan.placements) = placements[i];
	for (uint32_t i = 0; i < head->site_count; i++)
		*vec_push(&plan->plan.sites) = sites[i];
	plan->abort_message = head->abort_message;
	return true;
}

static void run_job(struct job *base)
{
	struct plan_job *job = (struct plan_job *)base;
	const struct file_plan *plan = job->plan;
	const char *path = job->file->path;
	const char *source = plan->pack->pack->source;
	size_t size = sizeof(plan->request) + strlen(path) + 1 + strlen(source);
	CLEANUP(free) char *body = xcalloc(size + 1, 1);
	struct message request = { MESSAGE_PLAN, 0, size, body, job->file->fd };
	struct worker_access access = { .root_fd = root_fd(job->root) };

	stpcpy(stpcpy(mempcpy(body, &plan->request, sizeof(plan->request)), path) + 1, source);
	job->err = worker_call(&job->capture->planner, &request, &access, PLAN_TIMEOUT_NS,
			       &job->reply);
}

static void settle(struct capture *capture, struct file *file, struct file_plan *plan,
		   const struct message *reply, int err)
{
	plan->state = PLAN_READY;
	plan->revision++;
	plan->trouble = NULL;
	plan->interrupted = err == -ECHILD;
	if (plan->interrupted) {
		plan->trouble = "reading the file took too long or failed";
	} else if (err || !unpack(reply, plan)) {
		plan->trouble = "the file is not an ELF file for this processor";
	} else if (plan->request.kind != PLAN_PACK && !plan->remembered &&
		   plan->plan.placements.count && plan->plan.placements.items[0].site_count) {
		learned_add(capture->learned_folder, file,
			    &(struct lesson){ plan->pack->digest, plan->request, plan->uid });
		plan->remembered = true;
	}
}

static void finish_job(struct job *base)
{
	struct plan_job *job = (struct plan_job *)base;

	if (job->err == -ECHILD)
		file_shun(job->file);
	settle(job->capture, job->file, job->plan, &job->reply, job->err);
	hash_for_each(process, job->capture->processes)
		if (process->planning || (job->plan->revision > 1 && !job->err))
			process_touch(job->capture, process);
	message_clear(&job->reply);
	root_unref(job->root);
	file_unref(job->file);
	free(job);
}

void plans_ask(struct capture *capture, struct file *file, struct file_plan *plan,
	       struct root *root)
{
	if (plan->state == PLAN_READY && plan->interrupted && !file_is_shunned(file))
		plan->state = PLAN_UNASKED;
	if (plan->state != PLAN_UNASKED)
		return;
	if (file_is_shunned(file)) {
		settle(capture, file, plan, NULL, -ECHILD);
		return;
	}

	struct plan_job *job = xnew(struct plan_job);

	*job = (struct plan_job){
		.job = { .run = run_job, .done = finish_job },
		.capture = capture,
		.file = file_ref(file),
		.root = root_ref(root),
		.plan = plan,
		.reply = NO_MESSAGE,
	};
	plan->state = PLAN_ASKED;
	jobs_submit(capture->planning, &job->job);
}

void plans_forget(struct file *file)
{
	vec_for_each(plan, &file->plans) {
		plan_free(&(*plan)->plan);
		free(*plan);
	}
	vec_free(&file->plans);
}
