#include "daemon/capture/budget.h"

#include "daemon/capture/calibrate.h"
#include "daemon/capture/watches.h"
#include "lib/base/clock.h"
#include "lib/base/vec.h"

#define IDLE_TICK_NS NS_PER_S
#define CALM_TICK_NS (100 * NS_PER_MS)
#define ALERT_TICK_NS (10 * NS_PER_MS)
/* A retry that fails costs up to 50 ms, which is what the default share earns in this time. */
#define FIRST_PAUSE_NS (10 * NS_PER_S)
#define LONGEST_PAUSE_NS (320 * NS_PER_S)
#define HOT_ON_TRIAL 2 /* times the allowance */
#define TRIAL_NS (300 * NS_PER_MS)
/* Detaching a probe that takes less than this part of the allowance would gain nothing. */
#define NEGLIGIBLE_PART 20
#define COST_WORTH_MEASURING_NS (10 * NS_PER_MS)

static uint64_t cpu_time_ns(uint32_t pid)
{
	clockid_t clock;

	return clock_getcpuclockid((pid_t)pid, &clock) ? 0 : clock_ns(clock);
}

static void fill(int64_t *bucket_ns, uint64_t earned_ns, uint64_t spent_ns, uint64_t burst_ns)
{
	*bucket_ns += (int64_t)earned_ns;
	if (*bucket_ns > (int64_t)(burst_ns + spent_ns))
		*bucket_ns = (int64_t)(burst_ns + spent_ns);
	*bucket_ns -= (int64_t)spent_ns;
}

/* What the process has earned since the last look: its share of its CPU time or of one core. */
static uint64_t earn(struct capture *capture, struct process *process, uint64_t now_ns, bool spent)
{
	struct allowance *allowance = &process->allowance;
	uint64_t elapsed_ns = now_ns - allowance->checked_ns;
	uint64_t cpu_ns = spent ? cpu_time_ns(process->identity.pid) : 0;

	if (allowance->cpu_ns && cpu_ns > allowance->cpu_ns + elapsed_ns)
		elapsed_ns = cpu_ns - allowance->cpu_ns;
	allowance->cpu_ns = cpu_ns;
	allowance->checked_ns = now_ns;
	return (uint64_t)((double)elapsed_ns * capture->budget.share);
}

static void throttle(struct capture *capture, struct process *process, struct watch *watch,
		     uint64_t now_ns)
{
	/* One that stayed within bounds for a good while starts afresh. */
	if (now_ns > watch->retry_ns + LONGEST_PAUSE_NS || !watch->pause_ns)
		watch->pause_ns = FIRST_PAUSE_NS;
	else if (watch->pause_ns < LONGEST_PAUSE_NS)
		watch->pause_ns *= 2;
	watch->retry_ns = now_ns + watch->pause_ns;
	watches_throttle(capture, process, watch, now_ns);
}

static struct watch *hottest(struct capture *capture, const struct process *process,
			     enum shed_order order)
{
	struct watch *found = NULL;

	vec_for_each(watch, &process->watches)
		if (!(*watch)->throttled && function_of(capture, *watch)->order == order &&
		    (!found || (*watch)->recent_cost_ns > found->recent_cost_ns))
			found = *watch;
	return found;
}

/* Throttles the hottest of one order until what is left fits. Returns what is left. */
static uint64_t shed(struct capture *capture, struct process *process, enum shed_order order,
		     uint64_t spent_ns, uint64_t earned_ns, uint64_t now_ns)
{
	while (spent_ns > earned_ns) {
		struct watch *watch = hottest(capture, process, order);

		if (!watch || watch->recent_cost_ns <= earned_ns / NEGLIGIBLE_PART)
			break;
		spent_ns -= watch->recent_cost_ns;
		throttle(capture, process, watch, now_ns);
	}
	return spent_ns;
}

static uint64_t recent_cost(struct capture *capture, const struct process *process,
			    bool lifetimes_only)
{
	uint64_t cost_ns = 0;

	vec_for_each(watch, &process->watches)
		if (!(*watch)->throttled &&
		    (!lifetimes_only || function_of(capture, *watch)->order == SHED_LAST))
			cost_ns += (*watch)->recent_cost_ns;
	return cost_ns;
}

static uint64_t time_to_repay(struct capture *capture, const struct process *process)
{
	double wait_ns = (double)-process->allowance.all_ns / capture->budget.share;

	return wait_ns < (double)LONGEST_PAUSE_NS ? (uint64_t)wait_ns : LONGEST_PAUSE_NS;
}

/* A probe on trial that is as hot as before goes at once, and does not use up the burst again. */
static bool judge_trials(struct capture *capture, struct process *process, uint64_t earned_ns,
			 uint64_t now_ns)
{
	bool can_pay = process->allowance.all_ns >= 0;
	bool on_trial = false;

	vec_for_each(each, &process->watches) {
		struct watch *watch = *each;

		if (watch->throttled &&
		    (capture->budget.off || (can_pay && now_ns >= watch->retry_ns))) {
			watch->throttled = false;
			watch->trial_until_ns = now_ns + TRIAL_NS;
			process_touch(capture, process);
		} else if (watch->throttled && now_ns >= watch->retry_ns) {
			watch->retry_ns = now_ns + time_to_repay(capture, process);
		} else if (!watch->throttled && now_ns < watch->trial_until_ns &&
			   !capture->budget.off &&
			   watch->recent_cost_ns > HOT_ON_TRIAL * earned_ns) {
			throttle(capture, process, watch, now_ns);
		}
		on_trial |= !watch->throttled && now_ns < watch->trial_until_ns;
	}
	return on_trial;
}

/* Returns whether the process is spending fast enough to need a closer watch. */
static bool enforce(struct capture *capture, struct process *process, uint64_t now_ns)
{
	struct allowance *allowance = &process->allowance;
	uint64_t burst_ns = capture->budget.burst_ns;

	if (!allowance->checked_ns)
		*allowance = (struct allowance){ (int64_t)burst_ns, (int64_t)burst_ns,
						 process->watched_since_ns, 0 };

	uint64_t all_ns = recent_cost(capture, process, false);
	uint64_t lifetimes_ns = recent_cost(capture, process, true);
	uint64_t earned_ns = earn(capture, process, now_ns, all_ns != 0);

	fill(&allowance->all_ns, earned_ns, all_ns, burst_ns);
	fill(&allowance->lifetimes_ns, earned_ns, lifetimes_ns, burst_ns);
	if (!capture->budget.off && allowance->lifetimes_ns < 0) {
		shed(capture, process, SHED_LAST, lifetimes_ns, earned_ns, now_ns);
		allowance->lifetimes_ns = 0;
	}
	if (!capture->budget.off && allowance->all_ns < 0) {
		uint64_t left_ns = shed(capture, process, SHED_FIRST, all_ns, earned_ns, now_ns);

		shed(capture, process, SHED_SECOND, left_ns, earned_ns, now_ns);
	}

	if (allowance->all_ns < -(int64_t)burst_ns)
		allowance->all_ns = -(int64_t)burst_ns;

	bool on_trial = judge_trials(capture, process, earned_ns, now_ns);

	vec_for_each(watch, &process->watches)
		(*watch)->recent_cost_ns = 0;
	return !capture->budget.off && (on_trial || all_ns > NEGLIGIBLE_PART * earned_ns);
}

uint64_t budget_enforce(struct capture *capture, uint64_t now_ns)
{
	volatile __u32 *activity = &capture->kernel.state->activity;
	__u32 quiet = WIRE_QUIET;
	bool alert = false;

	/* An idle host is not worth a walk over every process, ten times a second. */
	if (now_ns + IDLE_TICK_NS < capture->next_retry_ns &&
	    (__atomic_compare_exchange_n(activity, &quiet, WIRE_DOZING, false, __ATOMIC_SEQ_CST,
					 __ATOMIC_SEQ_CST) ||
	     quiet == WIRE_DOZING))
		return IDLE_TICK_NS;
	*activity = WIRE_QUIET;
	capture->next_retry_ns = UINT64_MAX;
	vec_for_each(meter, &capture->meters)
		if (meter->watch)
			watches_read_meter(capture, meter);
	if (capture->health.probe_cost_ns > COST_WORTH_MEASURING_NS)
		calibrate(capture);
	hash_for_each(process, capture->processes) {
		if (!process->watches.count)
			continue;
		alert |= enforce(capture, process, now_ns);
		vec_for_each(watch, &process->watches)
			if ((*watch)->throttled && (*watch)->retry_ns < capture->next_retry_ns)
				capture->next_retry_ns = (*watch)->retry_ns;
	}
	if (alert)
		capture->next_retry_ns = 0;
	return alert ? ALERT_TICK_NS : CALM_TICK_NS;
}
