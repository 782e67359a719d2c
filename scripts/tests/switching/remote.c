// SPDX-License-Identifier: GPL-2.0
/* CPU 0 reads, resets and closes the events between which CPU 1 is switching. */
#include "pair.h"
#include "resumed.h"

#define TURNS 20000

struct scene {
	struct worker workers[2];
	struct target cgroups[2];
	int steady[2];
	int parent;
};

static struct scene start_switching(long slice, long rounds)
{
	struct scene scene = { .parent = count_unlike(in_cgroup(cgroup_make("top"), 1)) };

	for (int i = 0; i < 2; i++) {
		char *path = cgroup_make("top/%d", i);

		scene.workers[i] = worker_start(path, 1);
		scene.cgroups[i] = in_cgroup(path, 1);
	}
	for (int i = 0; i < 2; i++)
		scene.steady[i] = count_on(scene.cgroups[i]);
	event_reset(scene.parent);
	for (int i = 0; i < 2; i++)
		worker_post(&scene.workers[i], slice, rounds);
	return scene;
}

static void check_reading(int fd, struct reading *last)
{
	struct reading now = event_read(fd);

	/*
	 * The kernel fetches the two times unlocked, and does not wait for a CPU that
	 * is between its two stores. Let that one go on. A real gap never closes.
	 */
	for (int tries = 0; tries < 10 && now.running != now.enabled; tries++) {
		sleep_ns(MS);
		now = event_read(fd);
	}
	/* A counter charged to the wrong event, or twice, would outrun the clock. */
	CHECK_RANGE(now.value, last->value, now.enabled + MS);
	CHECK_GE(now.enabled, last->enabled);
	CHECK_EQ(now.running, now.enabled);
	*last = now;
}

static void meddle(struct scene *scene, int turns)
{
	struct perf_event_attr attr = unlike(user_instructions());
	struct reading steady_last[2] = {}, last[2] = {};
	struct rng rng = { test_setting("SEED", 1) };
	int fds[2];

	for (int i = 0; i < 2; i++)
		fds[i] = event_open(attr, scene->cgroups[i], -1);
	for (int turn = 0; turn < turns; turn++) {
		int side = rng_below(&rng, 2), action = rng_below(&rng, 10);

		context("turn %d", turn);
		if (action == 0) {
			close(fds[side]);
			fds[side] = event_open(attr, scene->cgroups[side], -1);
			last[side] = (struct reading){};
		} else if (action == 1) {
			event_reset(fds[side]);
			last[side].value = 0;
		} else if (action == 2) {
			event_disable(fds[side]);
			event_enable(fds[side]);
		} else if (action == 3) {
			sleep_ns(rng_below(&rng, 100 * US));
		}
		check_reading(fds[side], &last[side]);
		check_reading(scene->steady[side], &steady_last[side]);
	}
}

TEST(meddling_leaves_the_other_events_exact, .tag = "smp", .proof = "cgroup_switches_fast")
{
	struct scene scene = start_switching(10000, TURNS);
	long job = worker_cost(10000, TURNS);

	meddle(&scene, 100);
	CHECK_RANGE(event_count(scene.parent), 1, 2 * job - 1);
	for (int i = 0; i < 2; i++)
		worker_wait(&scene.workers[i]);
	CHECK_EQ(event_count(scene.steady[0]), job);
	CHECK_EQ(event_count(scene.steady[1]), job);
	CHECK_EQ(event_count(scene.parent), 2 * job);
	check_resumed(TURNS);
}

TEST(meddling_sees_no_count_fall_or_jump, .tag = "races", .proof = "cgroup_switches_fast")
{
	struct scene scene = start_switching(10000, 1L << 40);

	meddle(&scene, 400);
	for (int i = 0; i < 2; i++)
		CHECK_GT(event_count(scene.steady[i]), 0);
	check_resumed(1);
}
