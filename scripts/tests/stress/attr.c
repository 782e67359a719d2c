// SPDX-License-Identifier: GPL-2.0
/* Random event attributes, valid and not. */
#include "stress.h"

static struct perf_event_attr random_kind(struct user *user)
{
	static const int software[] = {
		PERF_COUNT_SW_CPU_CLOCK, PERF_COUNT_SW_TASK_CLOCK, PERF_COUNT_SW_PAGE_FAULTS,
		PERF_COUNT_SW_CONTEXT_SWITCHES, PERF_COUNT_SW_CPU_MIGRATIONS, PERF_COUNT_SW_DUMMY,
	};
	struct perf_event_attr attr;
	int kind = rng_below(&user->rng, 100);

	if (kind < 60)
		return instructions();
	if (kind < 72)
		return hw_event(PERF_COUNT_HW_CPU_CYCLES);
	if (kind < 98)
		return sw_event(software[rng_below(&user->rng, ARRAY_SIZE(software))]);
	attr = sw_event(user->arena->tracepoint);
	attr.type = PERF_TYPE_TRACEPOINT;
	return attr;
}

/* Slow rates: an emulated CPU must get its work done between the samples of many events. */
uint64_t random_period(struct user *user, bool freq)
{
	int slowdown = user->arena->slowdown;

	return freq ? (20 + rng_below(&user->rng, 30)) / slowdown + 1 :
		      (2 + rng_below(&user->rng, 20)) * MS * slowdown;
}

static void make_sampling(struct user *user, struct perf_event_attr *attr)
{
	struct rng *rng = &user->rng;

	attr->sample_type = PERF_SAMPLE_IP | PERF_SAMPLE_TID | PERF_SAMPLE_TIME;
	if (rng_percent(rng, 25))
		attr->sample_type |= PERF_SAMPLE_READ;
	attr->freq = rng_percent(rng, 20);
	attr->sample_period = random_period(user, attr->freq);
	attr->wakeup_events = rng_below(rng, 3);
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

struct perf_event_attr random_attr(struct user *user, const struct event *leader)
{
	struct perf_event_attr attr = random_kind(user);
	struct rng *rng = &user->rng;

	attr.exclude_kernel = user->index == USERS - 1 ? rng_percent(rng, 90) : rng_percent(rng, 25);
	attr.disabled = rng_percent(rng, 15);
	attr.enable_on_exec = rng_percent(rng, 10);
	attr.remove_on_exec = !attr.enable_on_exec && rng_percent(rng, 10);
	if (leader) {
		attr.inherit = leader->attr.inherit;
	} else {
		attr.pinned = rng_percent(rng, 6);
		attr.exclusive = rng_percent(rng, 4);
		/* Some users inherit everything, so that their children's contexts are clones. */
		attr.inherit = user->index % 3 == 0 || rng_percent(rng, 30);
	}
	attr.inherit_stat = attr.inherit && rng_percent(rng, 10);
	attr.inherit_thread = attr.inherit && rng_percent(rng, 5);
	if (rng_percent(rng, 15))
		make_sampling(user, &attr);
	if (rng_percent(rng, 15))
		ask_for_side_band(rng, &attr);
	return attr;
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
