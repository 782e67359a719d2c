// SPDX-License-Identifier: GPL-2.0
/* The steps of a play. */
#include <stdarg.h>

#include "play.h"

/* The first steps only open groups, so that the rest find the PMU crowded. */
#define OPENING_STEPS	10
/* A sleeping actor wakes this long before the rotation. */
#define LEAD_TIME	(100 * US)

struct slot {
	int fd;			/* 0: empty */
	struct target target;
	bool inherit;
	struct ring ring;
};

struct stage {
	const struct mix *mix;
	struct rng rng;
	struct slot slots[MAX_EVENTS];
	struct step *step;
	int number;
	uint64_t rotation;	/* when the current step's interval ends */
};

static void __printf(2, 3) describe(struct stage *stage, const char *fmt, ...)
{
	char *action = stage->step->action;
	size_t used = strlen(action);
	va_list args;

	va_start(args, fmt);
	vsnprintf(action + used, sizeof(stage->step->action) - used, fmt, args);
	va_end(args);
}

/* A random slot that is @used or not, or -1. */
static int pick_slot(struct stage *stage, bool used)
{
	int start = rng_below(&stage->rng, MAX_EVENTS);

	for (int i = 0; i < MAX_EVENTS; i++)
		if (!!stage->slots[(start + i) % MAX_EVENTS].fd == used)
			return (start + i) % MAX_EVENTS;
	return -1;
}

static struct target pick_target(struct stage *stage)
{
	static const int cpus[] = { -1, -1, 0, 0, 1, 2 };
	int kind = rng_below(&stage->rng, 100);

	if (kind < stage->mix->task) {
		int actor = rng_below(&stage->rng, 2);
		int cpu = cpus[rng_below(&stage->rng, ARRAY_SIZE(cpus))];

		describe(stage, " task %d cpu %d", actor, cpu);
		return on_task(cast.pids[actor], cpu);
	}
	if (kind < stage->mix->task + stage->mix->cgroup) {
		int cgroup = rng_below(&stage->rng, ARRAY_SIZE(cast.cgroups));

		describe(stage, " cgroup %d", cgroup);
		return cast.cgroups[cgroup];
	}
	describe(stage, " cpu");
	return on_cpu(0);
}

/* Cycles may take a counter of their own. The kinds are few, so that some groups are twins. */
static struct perf_event_attr pick_event(struct stage *stage, bool software)
{
	const struct perf_event_attr events[] = {
		sw_event(PERF_COUNT_SW_DUMMY), sw_event(PERF_COUNT_SW_CPU_CLOCK),
		hw_event(PERF_COUNT_HW_CPU_CYCLES), user_instructions(),
		instructions(), of_kind(instructions(), 0), of_kind(instructions(), 1),
		of_kind(instructions(), 2), of_kind(instructions(), 3),
	};
	int kind = rng_below(&stage->rng, software ? 2 : ARRAY_SIZE(events));

	describe(stage, " %c", "dkcuiwxyz"[kind]);
	return events[kind];
}

/* Returns the new slot, or -1 if there is none or the kernel refuses. */
static int open_member(struct stage *stage, struct perf_event_attr attr, struct slot like)
{
	int slot = pick_slot(stage, false), fd;

	if (slot < 0)
		return -1;
	attr.inherit = like.inherit;
	fd = event_try(attr, like.target, like.fd ?: -1);
	if (fd < 0) {
		describe(stage, "=%s", strerrorname_np(errno));
		return -1;
	}
	describe(stage, "%d", slot);
	stage->slots[slot] = (struct slot){ .fd = fd, .target = like.target, .inherit = like.inherit };
	return slot;
}

static void open_group(struct stage *stage)
{
	static const int sizes[] = { 1, 1, 1, 1, 1, 2, 2, 2, 3, 3, 4, 6 };
	int size = sizes[rng_below(&stage->rng, ARRAY_SIZE(sizes))], leader;
	bool software = rng_percent(&stage->rng, stage->mix->software);
	struct perf_event_attr attr;
	struct slot like = {};

	describe(stage, "open");
	like.target = pick_target(stage);
	like.inherit = rng_percent(&stage->rng, stage->mix->inherit);
	attr = pick_event(stage, software);
	attr.pinned = rng_percent(&stage->rng, stage->mix->pinned);
	attr.exclusive = rng_percent(&stage->rng, stage->mix->exclusive);
	attr.disabled = rng_percent(&stage->rng, 8);
	leader = open_member(stage, attr, like);
	while (leader >= 0 && --size)
		open_member(stage, pick_event(stage, software), stage->slots[leader]);
	describe(stage, "%s%s%s%s", attr.pinned ? " pinned" : "", attr.exclusive ? " exclusive" : "",
		 attr.disabled ? " disabled" : "", like.inherit ? " inherit" : "");
}

static void close_slot(struct slot *slot)
{
	if (slot->ring.page)
		ring_unmap(&slot->ring);
	close(slot->fd);
	*slot = (struct slot){};
}

static void act(struct stage *stage)
{
	int choice = rng_below(&stage->rng, 100), index = pick_slot(stage, true);
	struct slot *slot;

	if (stage->number < OPENING_STEPS || index < 0 || choice < 15) {
		open_group(stage);
		return;
	}
	slot = &stage->slots[index];
	if (choice < 30) {
		describe(stage, "close %d", index);
		close_slot(slot);
	} else if (choice < 36) {
		describe(stage, "disable %d", index);
		event_disable(slot->fd);
	} else if (choice < 48) {
		describe(stage, "enable %d", index);
		event_enable(slot->fd);
	} else if (choice < 54) {
		describe(stage, "join %d:", index);
		open_member(stage, pick_event(stage, false), *slot);
	} else if (choice < 58 && !slot->ring.page && !slot->inherit) {
		describe(stage, "map %d", index);
		slot->ring = ring_map(slot->fd, 0);
	}
}

static void observe(struct stage *stage, char *letters)
{
	for (int i = 0; i < MAX_EVENTS; i++) {
		struct reading first, gain;
		int fd = stage->slots[i].fd;

		if (!fd) {
			letters[i] = '.';
		} else if (!SYS(read(fd, &first, sizeof(first)))) {
			letters[i] = 'E';
		} else {
			gain = event_delta(fd, &first);
			letters[i] = gain.running ? 'R' : gain.enabled ? 'w' : '-';
		}
	}
}

static void keep_time(uint64_t deadline)
{
	if (now_ns() >= deadline)
		FAIL("the step took longer than its interval");
}

static void see_rotation(void *arg)
{
	struct stage *stage = arg;
	int pause = rng_below(&stage->rng, 4);
	long left;

	observe(stage, stage->step->before);
	keep_time(stage->rotation - 2 * LEAD_TIME);
	left = stage->rotation - now_ns();
	describe(stage, ", %s", pause == 0 ? "sleep through" : pause == 1 ? "nap" : "stay");
	if (pause < 2)
		sleep_ns(pause ? left - LEAD_TIME : left + 20 * US);
	while (now_ns() < stage->rotation + 20 * US)
		spin(10 * US);
	observe(stage, stage->step->after);
}

static void perform(void *arg)
{
	struct stage *stage = arg;

	if (stage->mix->inherit && stage->number >= OPENING_STEPS && rng_percent(&stage->rng, 20)) {
		describe(stage, "fork");
		child_run(see_rotation, stage);
		/* Ending a child takes long, so it is given an interval of its own. */
		stage->rotation += MS;
		keep_time(stage->rotation - LEAD_TIME);
		sleep_ns(stage->rotation - now_ns());
	} else {
		act(stage);
		see_rotation(stage);
	}
}

void play(const struct mix *mix, uint64_t seed, struct step *steps)
{
	struct stage stage = { .mix = mix, .rng = { seed } };

	/* Long enough for the last play's timer to stop. */
	sleep_ns(3 * MS - now_ns() % MS);
	stage.rotation = now_ns() / MS * MS;
	for (; stage.number < STEPS; stage.number++) {
		/* The first two actors, which have the task events, get the most turns. */
		int actor = rng_below(&stage.rng, ACTORS + 2) % ACTORS;

		context("SEED=%lu, step %d", seed, stage.number);
		stage.step = &steps[stage.number];
		stage.rotation += MS;
		describe(&stage, "actor %d: ", actor);
		actor_run(actor, perform, &stage);
	}
	for (int i = 0; i < MAX_EVENTS; i++)
		if (stage.slots[i].fd)
			close_slot(&stage.slots[i]);
}
