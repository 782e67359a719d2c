// SPDX-License-Identifier: GPL-2.0
/* Random event attributes, valid and not. */
#include "stress.h"

int tracepoint_id(const char *name)
{
	return atoi(file_read(format("/sys/kernel/tracing/events/%s/id", name)));
}

struct perf_event_attr tracepoint_event(int id)
{
	struct perf_event_attr attr = sw_event(id);

	attr.type = PERF_TYPE_TRACEPOINT;
	return attr;
}

/* These fire around and inside the core's own work: cross-calls, switches, timers and opens. */
void find_tracepoints(struct arena *arena)
{
	static const char *const names[] = {
		"csd/csd_function_entry", "csd/csd_function_exit", "csd/csd_queue_cpu",
		"sched/sched_switch", "sched/sched_waking",
		"timer/hrtimer_start", "timer/hrtimer_cancel", "kmem/kmalloc",
	};

	for (int i = 0; i < ARRAY_SIZE(names); i++) {
		arena->tracepoints[arena->nr_tracepoints++] = tracepoint_id(names[i]);
		/* The first open and the last close patch the kernel and wait for RCU. */
		event_open(disabled(tracepoint_event(arena->tracepoints[i])), on_cpu(0), -1);
	}
}

bool makes_clones(struct user *user, pid_t pid)
{
	for (int i = 0; i < USERS; i += 3)
		if (pid ? pid == load(user->arena->pids[i]) : user->index == i)
			return true;
	return false;
}

static struct perf_event_attr random_hardware(struct user *user)
{
	int choice = rng_below(&user->rng, 100);

	if (choice < 15)
		return hw_event(PERF_COUNT_HW_CPU_CYCLES);
	if (choice < 35 || !user->arena->emulated)
		return instructions();
	return of_kind(instructions(),
		       rng_below(&user->rng, choice < 55 ? COMMON_KINDS : EVENT_KINDS));
}

struct perf_event_attr common_attr(struct user *user)
{
	struct perf_event_attr attr = instructions();
	struct rng *rng = &user->rng;

	if (rng_percent(rng, 25))
		attr = hw_event(PERF_COUNT_HW_CPU_CYCLES);
	else if (user->arena->emulated && rng_percent(rng, 60))
		attr = of_kind(attr, rng_below(rng, COMMON_KINDS));
	attr.exclude_kernel = user->index == USERS - 1 || rng_percent(rng, 25);
	return attr;
}

static struct perf_event_attr random_software(struct user *user)
{
	static const int configs[] = {
		PERF_COUNT_SW_CPU_CLOCK, PERF_COUNT_SW_TASK_CLOCK, PERF_COUNT_SW_PAGE_FAULTS,
		PERF_COUNT_SW_CONTEXT_SWITCHES, PERF_COUNT_SW_CPU_MIGRATIONS, PERF_COUNT_SW_DUMMY,
	};
	/* The last two hardly ever overflow. */
	int choices = ARRAY_SIZE(configs) - (user->burst_left ? 2 : 0);

	return sw_event(configs[rng_below(&user->rng, choices)]);
}

static void choose_source(struct user *user, struct event *event)
{
	/* For each enum source, where its share of 100 ends. */
	static const int lasting[] = { 64, 86, 91, 94, 100 };
	static const int burst_leader[] = { 26, 40, 92, 100, 100 };
	static const int burst_sibling[] = { 35, 65, 90, 96, 100 };
	const int *ends = !user->burst_left ? lasting :
			  event->leader ? burst_sibling : burst_leader;
	struct arena *arena = user->arena;
	struct rng *rng = &user->rng;
	int choice = rng_below(rng, 100), rdt_type = load(arena->rdt_type);
	int tracepoint = load(arena->module_tracepoint);

	for (event->source = HARDWARE; choice >= ends[event->source]; event->source++)
		;
	/* Groups of one PMU take other paths than mixed ones. */
	if (event->leader && rng_percent(rng, 50))
		event->source = event->leader->source;
	if (event->source == RDT && !rdt_type)
		event->source = HARDWARE;
	if (event->source == MODULE_TRACEPOINT && !tracepoint)
		event->source = TRACEPOINT;

	switch (event->source) {
	case HARDWARE:
		event->attr = random_hardware(user);
		break;
	case SOFTWARE:
		event->attr = random_software(user);
		break;
	case TRACEPOINT:
		/* Every change to a running event begins with a cross-call. */
		choice = rng_percent(rng, 65) ? 0 : rng_below(rng, arena->nr_tracepoints);
		event->attr = tracepoint_event(arena->tracepoints[choice]);
		break;
	case MODULE_TRACEPOINT:
		event->attr = tracepoint_event(tracepoint);
		break;
	case RDT:
		event->attr = sw_event(1 + rng_below(rng, 3));
		event->attr.type = rdt_type;
	}
}

/* Slow outside bursts: an emulated CPU must get work done between the samples of many events. */
uint64_t random_period(struct user *user, const struct event *event)
{
	bool is_clock = event->source == SOFTWARE && event->attr.config <= PERF_COUNT_SW_TASK_CLOCK;
	int slowdown = user->arena->slowdown;
	struct rng *rng = &user->rng;

	if (event->attr.freq)
		return (20 + rng_below(rng, 30)) / (user->burst_left ? 1 : slowdown) + 1;
	if (event->source != HARDWARE && !is_clock)
		return !user->burst_left ? 10 + rng_below(rng, 200) :
		       rng_percent(rng, 85) ? 1 : 2 + rng_below(rng, 3);
	if (!user->burst_left)
		return (2 + rng_below(rng, 20)) * MS * slowdown;
	if (is_clock)
		return (50 + rng_below(rng, 500)) * US;
	return 100 + rng_below(rng, rng_percent(rng, 75) ? SHORT_PERIOD - 100 : 200000);
}

static void make_sampling(struct user *user, struct event *event, bool cloned)
{
	struct perf_event_attr *attr = &event->attr;
	struct rng *rng = &user->rng;

	attr->sample_type = PERF_SAMPLE_IP | PERF_SAMPLE_TID | PERF_SAMPLE_TIME;
	/* One inherited event with this keeps the core from swapping contexts. */
	if (rng_percent(rng, 25) && !cloned)
		attr->sample_type |= PERF_SAMPLE_READ;
	attr->freq = rng_percent(rng, user->burst_left ? 5 : 20);
	attr->sample_period = random_period(user, event);
	attr->wakeup_events = rng_below(rng, 3);
	if (rng_percent(rng, 20) && !event->target.pid && !event->target.flags) {
		attr->sigtrap = 1;
		attr->remove_on_exec = 1;
		attr->enable_on_exec = 0;
	}
}

static void ask_for_side_band(struct rng *rng, struct perf_event_attr *attr)
{
	attr->mmap = rng_percent(rng, 50);
	attr->mmap2 = rng_percent(rng, 30);
	attr->mmap_data = rng_percent(rng, 20);
	attr->comm = rng_percent(rng, 50);
	attr->task = rng_percent(rng, 50);
	attr->context_switch = rng_percent(rng, 30);
	attr->namespaces = rng_percent(rng, 10);
	attr->cgroup = rng_percent(rng, 20);
	attr->sample_id_all = rng_percent(rng, 50);
}

void choose_attr(struct user *user, struct event *event)
{
	bool burst = user->burst_left, unprivileged = user->index == USERS - 1;
	bool cloned = !burst && !event->target.flags && makes_clones(user, event->target.pid);
	struct perf_event_attr *attr = &event->attr;
	struct event *leader = event->leader;
	struct rng *rng = &user->rng;

	choose_source(user, event);
	/* With this, a tracepoint counts nothing and rust_rdt is refused. */
	attr->exclude_kernel = rng_percent(rng, unprivileged ? 90 :
					   event->source > SOFTWARE ? 3 : 25);
	attr->disabled = rng_percent(rng, burst ? 40 : 15);
	attr->enable_on_exec = rng_percent(rng, 10);
	attr->remove_on_exec = !attr->enable_on_exec && rng_percent(rng, 10);
	if (leader) {
		attr->inherit = leader->attr.inherit;
	} else {
		/* A burst is over before the turn of a group that has to wait. */
		attr->pinned = rng_percent(rng, burst ? 40 : 6);
		attr->exclusive = rng_percent(rng, 4);
		attr->inherit = cloned || rng_percent(rng, burst ? 10 : 30);
	}
	attr->inherit_stat = attr->inherit && rng_percent(rng, 10);
	attr->inherit_thread = attr->inherit && rng_percent(rng, 5);
	if (event->source != RDT && rng_percent(rng, !burst ? 15 : leader ? 30 : 90))
		make_sampling(user, event, cloned);
	if (rng_percent(rng, 15))
		ask_for_side_band(rng, attr);
}

/* Each of these must be refused. */
void damage_attr(struct rng *rng, struct perf_event_attr *attr)
{
	switch (rng_below(rng, 6)) {
	case 0:
		attr->type = 0x7fff0000 + rng_below(rng, 100);
		break;
	case 1:
		*attr = sw_event(1000 + rng_below(rng, 1000));
		break;
	case 2:
		attr->size = 1 + rng_below(rng, PERF_ATTR_SIZE_VER0 - 1);
		break;
	case 3:
		attr->read_format |= 1ULL << (32 + rng_below(rng, 32));
		break;
	case 4:
		attr->sample_type |= 1ULL << (48 + rng_below(rng, 16));
		break;
	default:
		attr->sample_period = rng_next(rng) | 1ULL << 63;
	}
}
