/* What capture can say about a process, and about itself. */
#include "daemon/capture/identity.h"
#include "daemon/capture/placement.h"
#include "daemon/capture/processes.h"
#include "daemon/capture/unwinding.h"
#include "daemon/capture/watches.h"
#include "lib/base/vec.h"

static void add_module(struct snapshot *snapshot, struct module_files *files,
		       const struct mapping *mapping)
{
	*vec_push(&snapshot->modules) = (struct module){
		.path = xstrdup(mapping->region.path),
		.start = mapping->region.start,
		.end = mapping->region.end,
		.file_offset = mapping->region.file_offset,
		.mapped_ns = mapping->mapped_ns,
		.replaced_ns = mapping->replaced_ns,
		.file_size = mapping->file ? mapping->file->key.size : 0,
		.file_mtime_ns = mapping->file ? mapping->file->key.mtime_ns : 0,
	};
	*vec_push(&files->files) = file_ref(mapping->file);
}

static void add_pack(string_vec *names, const char *name)
{
	vec_for_each(known, names)
		if (strcmp(*known, name) == 0)
			return;
	string_vec_add(names, name);
}

static void count_probes(struct capture *capture, const struct process *process,
			 struct coverage *coverage)
{
	coverage->watched_since_ns = process->watched_since_ns;
	vec_for_each(watch, &process->watches) {
		coverage->functions_wanted += (*watch)->state != WATCH_UNNEEDED;
		coverage->functions_attached += (*watch)->state == WATCH_ATTACHED;
		add_pack(&coverage->packs, function_of(capture, *watch)->pack->pack->name);
	}
}

static void read_details(void *identity)
{
	identity_read_details(identity);
}

static void release_details(void *identity)
{
	identity_clear(identity);
}

void capture_read_details(struct capture *capture, struct process *process)
{
	static const struct errand_kind reading = { sizeof(struct identity), read_details,
						    release_details };
	struct identity identity;

	identity_copy(&identity, &process->identity);
	if (!errands_run(capture->errands, identity.pid, &reading, &identity)) {
		process->stalled = true;
		return;
	}
	identity_clear(&process->identity);
	process->identity = identity;
}

void capture_describe(struct capture *capture, struct process *process, struct snapshot *snapshot,
		      struct module_files *files)
{
	/* A process can die within the pass that first hears of it; its gaps must be known. */
	if (process->dirty && !process->borrows_memory)
		placement_update(capture, process);
	watches_review(capture, process);
	watches_read_all_losses(capture);
	if (process->layout.incomplete) {
		struct gap gap = { .kind = GAP_CAPTURE,
				   .probe = NO_INDEX,
				   .from_ns = process->watched_since_ns };

		capture->sink.gap_began(capture->sink.context, process, gap);
	}
	if (!process->identity.command_line.count)
		capture_read_details(capture, process);
	identity_copy(&snapshot->process, &process->identity);
	vec_for_each(mapping, &process->layout.replaced)
		add_module(snapshot, files, mapping);
	vec_for_each(mapping, &process->layout.live)
		add_module(snapshot, files, mapping);
	files->root = root_ref(process->root);
	count_probes(capture, process, &snapshot->coverage);
}

void module_files_copy(struct module_files *to, const struct module_files *from)
{
	vec_for_each(file, &from->files)
		*vec_push(&to->files) = file_ref(*file);
	to->root = root_ref(from->root);
}

void module_files_release(struct module_files *files)
{
	vec_for_each(file, &files->files)
		file_unref(*file);
	vec_free(&files->files);
	root_unref(TAKE(files->root));
}

size_t capture_unwind(struct capture *capture, struct process *process, const struct thread *thread,
		      struct frame *frames, bool *complete)
{
	return unwinding_run(capture->unwinding, process, &thread->regs, &thread->stack, frames,
			     complete);
}

const struct catalog *capture_catalog(const struct capture *capture)
{
	return &capture->book.catalog;
}

struct process *capture_find(struct capture *capture, uint32_t pid)
{
	struct process *process = processes_find(capture, pid);

	return process && process->selected ? process : NULL;
}

void capture_health(struct capture *capture, struct health *health)
{
	vec_for_each(meter, &capture->meters)
		if (meter->watch)
			watches_read_meter(capture, meter);
	*health = capture->health;
	health->crashes_lost = capture->kernel.state->crashes_lost;
	health->probes_blocked = capture->blocker.present;
	health->packs_failed = capture->book.errors.count;
	vec_for_each(pack, &capture->book.packs)
		health->packs_loaded += (*pack)->current;
	hash_for_each(process, capture->processes) {
		bool probed = false;

		vec_for_each(watch, &process->watches) {
			health->probes_attached += (*watch)->state == WATCH_ATTACHED;
			health->probes_throttled += (*watch)->state == WATCH_THROTTLED;
			probed |= (*watch)->meter != NO_INDEX &&
				  !pack_is_ambient(function_of(capture, *watch)->pack->pack);
		}
		health->processes_watched += process->selected;
		health->processes_probed += probed;
	}
}
