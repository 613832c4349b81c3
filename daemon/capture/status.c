#include "daemon/capture/status.h"

#include "daemon/capture/state.h"
#include "daemon/capture/watches.h"
#include "lib/base/clock.h"
#include "lib/base/text.h"
#include "lib/base/vec.h"

static const char *const state_names[] = {
	[WATCH_WAITING] = "waiting", [WATCH_ATTACHED] = "attached", [WATCH_THROTTLED] = "throttled",
	[WATCH_FAILED] = "failed",   [WATCH_MISSING] = "missing",
};

static json_t *text(const char *bytes)
{
	CLEANUP(free) char *valid = bytes ? text_valid(bytes) : NULL;

	return valid ? json_string(valid) : json_null();
}

static json_t *texts(const string_vec *strings)
{
	json_t *array = json_array();

	vec_for_each(string, strings)
		json_array_append_new(array, text(**string ? *string : "/"));
	return array;
}

static double seconds(uint64_t ns)
{
	return (double)ns / NS_PER_S;
}

static json_t *describe_watch(struct capture *capture, const struct watch *watch, uint64_t now_ns)
{
	const struct book_function *function = function_of(capture, watch);
	bool retrying = watch->throttled && watch->retry_ns > now_ns;
	bool troubled = watch->state == WATCH_FAILED || watch->state == WATCH_MISSING;

	return json_pack("{so so ss sI sf sf sI so so}", "function", text(function->function->name),
			 "pack", text(function->pack->pack->name), "state",
			 state_names[watch->state], "hits", (json_int_t)watch->calls,
			 "hits_per_second", rate_per_second(&watch->call_rate, now_ns),
			 "cost_seconds", seconds(watch->cost_ns), "lost", (json_int_t)watch->lost,
			 "retry_in_seconds",
			 retrying ? json_real(seconds(watch->retry_ns - now_ns)) : json_null(),
			 "reason", text(troubled ? watch->trouble : NULL));
}

static json_t *describe_process(struct capture *capture, struct process *process, uint64_t now_ns)
{
	json_t *probes = json_array();
	bool has_pack = false;
	double cost_per_second = 0;

	watches_review(capture, process);
	vec_for_each(watch, &process->watches) {
		if ((*watch)->state == WATCH_UNNEEDED)
			continue;
		json_array_append_new(probes, describe_watch(capture, *watch, now_ns));
		has_pack |= !pack_is_ambient(function_of(capture, *watch)->pack->pack);
		cost_per_second += rate_per_second(&(*watch)->cost_rate, now_ns) / NS_PER_S;
	}
	return json_pack("{sI so so so sb sf sf so}", "pid", (json_int_t)process->identity.pid,
			 "exe", text(process->identity.exe), "unit", text(process->identity.unit),
			 "container", text(process->identity.container), "tracks_objects", has_pack,
			 "watched_seconds", seconds(now_ns - process->watched_since_ns),
			 "cost_percent", 100 * cost_per_second, "probes", probes);
}

static json_t *describe_blocker(const struct blocker *blocker)
{
	if (!blocker->present)
		return json_null();
	return json_pack("{sI so}", "pid", (json_int_t)blocker->pid, "comm", text(blocker->comm));
}

void capture_status(struct capture *capture, json_t *status)
{
	json_t *processes = json_array();
	json_t *packs = json_array();
	uint64_t now_ns = monotonic_ns();
	const char *mode = capture->scope.cgroup_paths.count ? "cgroups" : "host";

	hash_for_each(process, capture->processes)
		if (process->selected)
			json_array_append_new(processes,
					      describe_process(capture, process, now_ns));
	vec_for_each(pack, &capture->book.packs)
		if ((*pack)->current)
			json_array_append_new(packs, text((*pack)->pack->name));
	json_object_update_new(
		status,
		json_pack(
			"{ss so so so so so so sb so so}", "scope",
			capture->tree_pid ? "run" : mode, "cgroups",
			texts(&capture->scope.cgroup_paths), "units", texts(&capture->scope.units),
			"executables", texts(&capture->scope.executables), "packs", packs,
			"pack_errors", texts(&capture->book.errors), "budget_percent",
			capture->budget.off ? json_null() : json_real(100 * capture->budget.share),
			"uprobe_multi", capture->kernel.has_uprobe_multi, "trap_ns",
			capture->costs.measured
				? json_pack("{sI sI}", "emulated",
					    (json_int_t)capture->costs.emulated_ns, "stepped",
					    (json_int_t)capture->costs.stepped_ns)
				: json_null(),
			"processes", processes));
	json_object_set_new(status, "blocked_by", describe_blocker(&capture->blocker));
}
