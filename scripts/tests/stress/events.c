// SPDX-License-Identifier: GPL-2.0
/* Operations on events. */
#include <fcntl.h>
#include <sched.h>
#include <sys/mman.h>

#include "stress.h"

/* The slot whose event leads most of the others in a burst. */
static struct event *burst_leader(struct user *user)
{
	return &user->events[LASTING_EVENTS];
}

struct event *random_slot(struct user *user)
{
	/* The leader's slot comes up half as often as each of the others. */
	if (user->burst_left)
		return burst_leader(user) + (1 + rng_below(&user->rng, 2 * BURST_EVENTS - 1)) / 2;
	return &user->events[rng_below(&user->rng, LASTING_EVENTS)];
}

static struct event *random_leader(struct user *user, struct event *slot)
{
	struct event *leader = random_slot(user);

	if (user->burst_left && rng_percent(&user->rng, 90))
		leader = slot == burst_leader(user) ? NULL : burst_leader(user);
	else if (rng_percent(&user->rng, 65))
		leader = NULL;
	return leader && leader->fd ? leader : NULL;
}

static void choose_target(struct user *user, struct event *event)
{
	struct rng *rng = &user->rng;
	int kind = rng_below(rng, 100), cpu = rng_below(rng, user->arena->cpus);

	/* A burst watches what the process itself is about to do. */
	if (user->burst_left) {
		if (rng_percent(rng, 80))
			cpu = sched_getcpu();
		if (rng_percent(rng, user->index == USERS - 1 ? 90 : 50))
			kind = 0;
	}
	if (kind < 45) {
		pid_t pid = kind < 37 ? 0 : load(user->arena->pids[rng_below(rng, USERS)]);

		if (rng_percent(rng, user->burst_left ? 80 : 50))
			cpu = -1;
		event->target = on_task(pid, cpu);
	} else if (kind < 58) {
		event->target = on_cpu(cpu);
	} else {
		event->target = (struct target){ .cpu = cpu, .flags = PERF_FLAG_PID_CGROUP };
		event->cgroup = rng_below(rng, user->burst_left ? 2 : CGROUPS);
	}
}

static int open_on_target(struct event *event, int leader)
{
	struct target target = event->target;
	int fd;

	/* The cgroup may be gone, and then the kernel is given a bad descriptor. */
	if (target.flags)
		target.pid = open(cgroup_path(event->cgroup), O_RDONLY | O_CLOEXEC);
	fd = event_try(event->attr, target, leader);
	/* resctrl may have every RMID, which is ENOSPC. Its mount alone keeps nothing out. */
	if (fd < 0 && event->source == RDT)
		CHECK(errno != EBUSY);
	if (target.flags && target.pid >= 0)
		close(target.pid);
	return fd;
}

static void map(struct user *user, struct event *event)
{
	bool was_shared = event->source == HARDWARE && is_shared(event);
	struct ring *ring = &event->ring;

	ring->length = (1 + rng_below(&user->rng, 3)) * getpagesize();
	ring->page = mmap(NULL, ring->length, PROT_READ | PROT_WRITE, MAP_SHARED, event->fd, 0);
	if (ring->page == MAP_FAILED)
		*ring = (struct ring){};
	else if (was_shared)
		tally(user->arena, MAPPED_WHILE_SHARED);
}

/* Any of what a profiler does with a new event. */
static void start_sampling(struct user *user, struct event *event)
{
	struct event *leader = event->leader ?: event;

	for_each_event(member, user)
		member->may_stall |= member == leader || member->leader == leader;
	if (rng_percent(&user->rng, 70))
		ask_for_signals(event);
	if (user->burst_left && rng_percent(&user->rng, event->source == HARDWARE ? 70 : 15))
		map(user, event);
	if (rng_percent(&user->rng, user->burst_left ? 60 : 20))
		op_refresh(user, event);
}

/* A software event that has been in a group with one of rust_rdt stays in that PMU's context. */
static void note_rdt_context(struct user *user, struct event *event)
{
	struct event *leader = event->leader;

	event->in_rdt_context = event->source == RDT || (leader && leader->in_rdt_context);
	for_each_event(member, user)
		if (leader && (member == leader || member->leader == leader))
			member->in_rdt_context |= event->in_rdt_context;
}

void op_open(struct user *user, struct event *slot)
{
	bool damaged = rng_percent(&user->rng, 4);
	struct arena *arena = user->arena;
	struct event *leader, event = {};

	if (user->burst_left && !burst_leader(user)->fd)
		slot = burst_leader(user);
	event.leader = leader = random_leader(user, slot);
	choose_target(user, &event);
	if (leader && rng_percent(&user->rng, 95)) {
		event.target = leader->target;
		event.cgroup = leader->cgroup;
	}
	choose_attr(user, &event);
	if (user->index || event.target.pid)
		event.attr.inherit_stat = 0;
	if (damaged)
		damage_attr(&user->rng, &event.attr);

	event.last_stay = load(arena->stay);
	event.fd = open_on_target(&event, leader ? leader->fd : -1);
	if (damaged) {
		CHECK_LT(event.fd, 0);
		tally(arena, DAMAGED_REFUSED);
	}
	if (event.fd < 0)
		return;
	tally(arena, OPENED);
	if (user->index == USERS - 1)
		tally(arena, OPENED_UNPRIVILEGED);

	event.may_stall = leader && leader->may_stall;
	note_rdt_context(user, &event);
	if (leader == slot)
		event.leader = NULL;
	if (slot->fd)
		op_close(user, slot);
	*slot = event;
	if (event.attr.sample_period)
		start_sampling(user, slot);
}

/* Events of one kind that watch this process: through its CPU, a cgroup or itself. */
void open_alike(struct user *user)
{
	struct perf_event_attr attr = common_attr(user);
	struct event *first = burst_leader(user);
	struct rng *rng = &user->rng;
	int cpu = sched_getcpu();
	const struct target targets[] = {
		SELF, on_cpu(cpu), { .cpu = cpu, .flags = PERF_FLAG_PID_CGROUP },
	};

	for (struct event *slot = first; slot < first + BURST_EVENTS; slot++) {
		struct event event = { .attr = attr, .last_stay = load(user->arena->stay) };

		if (first->fd && rng_percent(rng, 30)) {
			event.leader = first;
			event.target = first->target;
			event.cgroup = first->cgroup;
		} else {
			event.target = targets[rng_below(rng, ARRAY_SIZE(targets))];
			event.cgroup = rng_below(rng, 2);
			event.attr.pinned = rng_percent(rng, 40);
		}
		event.fd = open_on_target(&event, event.leader ? first->fd : -1);
		if (event.fd >= 0)
			*slot = event;
	}
}

void op_close(struct user *user, struct event *event)
{
	op_read(user, event);
	if (event->ring.page) {
		read_records(user, event);
		ring_unmap(&event->ring);
	}
	SYS(close(event->fd));
	*event = (struct event){};
	for_each_event(sibling, user)
		if (sibling->leader == event)
			sibling->leader = NULL;
}

/* Mostly of an event that it can work on. */
void op_refresh(struct user *user, struct event *event)
{
	if (event->leader && (!event->attr.sample_period || rng_percent(&user->rng, 50)))
		event = event->leader;
	if (!ioctl(event->fd, PERF_EVENT_IOC_REFRESH,
		   rng_percent(&user->rng, 85) ? 1 : 2 + rng_below(&user->rng, 3)))
		event->attr.disabled = false;
}

/* Enabling what is on and disabling what is off do nothing, so this goes by the last request. */
void op_toggle(struct user *user, struct event *event)
{
	event->attr.disabled = !event->attr.disabled;
	ioctl(event->fd, event->attr.disabled ? PERF_EVENT_IOC_DISABLE : PERF_EVENT_IOC_ENABLE, 0);
}

/* Events change groups when a leader goes, but never targets. */
static bool may_share_group(const struct event *a, const struct event *b)
{
	return a->target.cpu == b->target.cpu && a->attr.inherit == b->attr.inherit;
}

/* Any of these may be refused: what is checked is what they leave behind. */
void op_ioctl(struct user *user, struct event *event)
{
	int scope = rng_percent(&user->rng, 30) ? PERF_IOC_FLAG_GROUP : 0;
	uint64_t period = random_period(user, event);
	struct event *other = random_slot(user);

	switch (rng_below(&user->rng, 11)) {
	case 0 ... 4:
		ioctl(event->fd, PERF_EVENT_IOC_ENABLE, scope);
		break;
	case 5 ... 6:
		ioctl(event->fd, PERF_EVENT_IOC_DISABLE, scope);
		break;
	case 7:
		ioctl(event->fd, PERF_EVENT_IOC_RESET, scope);
		for_each_event(member, user)
			if (member == event || (scope && may_share_group(member, event)))
				member->was_reset = true;
		break;
	case 8:
		if (event->ring.page)
			read_records(user, event);
		if (!ioctl(event->fd, PERF_EVENT_IOC_PERIOD, &period))
			event->attr.sample_period = period;
		break;
	case 9:
		if (!ioctl(event->fd, PERF_EVENT_IOC_SET_OUTPUT, other->fd ?: -1) && other->fd)
			event->shares_ring = other->shares_ring = true;
		break;
	default:
		ioctl(event->fd, PERF_EVENT_IOC_PAUSE_OUTPUT, scope);
	}
}

void op_map(struct user *user, struct event *event)
{
	if (!event->ring.page)
		return map(user, event);
	read_records(user, event);
	if (rng_percent(&user->rng, 50))
		ring_unmap(&event->ring);
}

/* For what it checks. */
void op_fdinfo(struct user *user, struct event *event)
{
	is_shared(event);
}
