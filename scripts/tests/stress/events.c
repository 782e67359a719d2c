// SPDX-License-Identifier: GPL-2.0
/* Operations on events, and what must be true of every reading. */
#include <fcntl.h>
#include <sys/mman.h>

#include "stress.h"

static struct event *random_event(struct user *user)
{
	struct event *event = &user->events[rng_below(&user->rng, MAX_EVENTS)];

	return event->fd ? event : NULL;
}

static void choose_target(struct user *user, struct event *event)
{
	struct rng *rng = &user->rng;
	int kind = rng_below(rng, 100), cpu = rng_below(rng, user->arena->cpus);

	if (kind < 45) {
		pid_t pid = kind < 37 ? 0 : user->arena->pids[rng_below(rng, USERS)];

		event->target = on_task(pid, rng_percent(rng, 50) ? -1 : cpu);
	} else if (kind < 58) {
		event->target = on_cpu(cpu);
	} else {
		event->target = (struct target){ .cpu = cpu, .flags = PERF_FLAG_PID_CGROUP };
		event->cgroup = rng_below(rng, CGROUPS);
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
	if (target.flags && target.pid >= 0)
		close(target.pid);
	return fd;
}

void op_open(struct user *user, struct event *slot)
{
	struct event *leader = rng_percent(&user->rng, 35) ? random_event(user) : NULL;
	struct event event = { .attr = random_attr(user, leader) };
	bool damaged = rng_percent(&user->rng, 4);
	struct arena *arena = user->arena;

	choose_target(user, &event);
	if (leader && rng_percent(&user->rng, 95)) {
		event.target = leader->target;
		event.cgroup = leader->cgroup;
	}
	if (user->index || event.target.pid)
		event.attr.inherit_stat = 0;
	if (damaged)
		damage_attr(&user->rng, &event.attr);

	event.fd = open_on_target(&event, leader ? leader->fd : -1);
	if (event.fd < 0)
		return;
	CHECK(!damaged);
	arena->opened[user->index]++;
	if (slot->fd)
		op_close(user, slot);
	*slot = event;
}

void op_close(struct user *user, struct event *event)
{
	op_read(user, event);
	if (event->ring.page)
		ring_unmap(&event->ring);
	SYS(close(event->fd));
	*event = (struct event){};
}

/*
 * inherit_stat swaps totals between parent and child, under the reader's feet.
 * Linux pairs the events by their places in two lists, so it can hit any other
 * inherited event of the task. Only the first user asks for it, on itself.
 */
static bool may_be_swapped(struct user *user, struct event *event)
{
	pid_t *pids = user->arena->pids, pid = event->target.pid ?: pids[user->index];

	return event->attr.inherit && !event->target.flags && pid == pids[0];
}

void op_read(struct user *user, struct event *event)
{
	struct reading now, last = event->last;
	bool falls;

	/* The kernel fetches the two times unlocked, so one reading may have them askew. */
	for (int tries = 0; tries < 3 && (!tries || now.running > now.enabled); tries++)
		if (!SYS(read(event->fd, &now, sizeof(now))))
			return;
	falls = now.value < last.value || now.enabled < last.enabled || now.running < last.running;
	if (now.running > now.enabled || (falls && !may_be_swapped(user, event)))
		FAIL("count, enabled, running went from %lu %lu %lu to %lu %lu %lu\n"
		     "type %u config %llu pid %d cpu %d flags %lu inherit %d period %llu",
		     last.value, last.enabled, last.running, now.value, now.enabled, now.running,
		     event->attr.type, event->attr.config, event->target.pid, event->target.cpu,
		     event->target.flags, event->attr.inherit, event->attr.sample_period);
	if (now.value > last.value)
		user->arena->counted[user->index]++;
	event->last = now;
}

/* Any of these may be refused: what is checked is what they leave behind. */
void op_ioctl(struct user *user, struct event *event)
{
	int scope = rng_percent(&user->rng, 30) ? PERF_IOC_FLAG_GROUP : 0;
	uint64_t period = random_period(user, event->attr.freq);
	struct event *other = random_event(user);

	switch (rng_below(&user->rng, 12)) {
	case 0 ... 4:
		ioctl(event->fd, PERF_EVENT_IOC_ENABLE, scope);
		break;
	case 5 ... 6:
		ioctl(event->fd, PERF_EVENT_IOC_DISABLE, scope);
		break;
	case 7:
		ioctl(event->fd, PERF_EVENT_IOC_RESET, scope);
		for (int i = 0; i < MAX_EVENTS; i++)
			if (scope || &user->events[i] == event)
				user->events[i].last.value = 0;
		break;
	case 8:
		ioctl(event->fd, PERF_EVENT_IOC_REFRESH, 1);
		break;
	case 9:
		ioctl(event->fd, PERF_EVENT_IOC_PERIOD, &period);
		break;
	case 10:
		ioctl(event->fd, PERF_EVENT_IOC_SET_OUTPUT, other ? other->fd : -1);
		break;
	default:
		ioctl(event->fd, PERF_EVENT_IOC_PAUSE_OUTPUT, scope);
	}
}

void op_map(struct user *user, struct event *event)
{
	struct ring *ring = &event->ring;

	if (!ring->page) {
		ring->length = (1 + rng_below(&user->rng, 3)) * getpagesize();
		ring->page = mmap(NULL, ring->length, PROT_READ | PROT_WRITE, MAP_SHARED, event->fd, 0);
		if (ring->page == MAP_FAILED)
			*ring = (struct ring){};
		return;
	}
	/* Reading the records checks their sizes. */
	ring_count(ring, PERF_RECORD_SAMPLE);
	if (rng_percent(&user->rng, 50))
		ring_unmap(ring);
}

void op_fdinfo(struct user *user, struct event *event)
{
	char *path = format("/proc/self/fdinfo/%d", event->fd), *text = file_read(path);

	CHECK_HAS(text, "flags:");
	free(text);
	free(path);
}
