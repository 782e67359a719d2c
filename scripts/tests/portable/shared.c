// SPDX-License-Identifier: GPL-2.0
/*
 * These use only the generic events, and do not take an instruction for a nanosecond.
 * Real counters may add an instruction for each interrupt, so a count has a margin.
 */
#include "test.h"

#define SLICE		500000L
#define ROUNDS		40
#define MAX_COPIES	256
#define SHARED		.modes = FAIR, .proof = "groups_shared"

struct copies {
	int fds[MAX_COPIES];
	int count;
};

/* Without sharing, each would count for a third of the time at most. */
static struct copies crowd(struct perf_event_attr attr, struct target target)
{
	struct copies copies = { .count = 3 * pmu_counters() };

	CHECK_RANGE(copies.count, 1, MAX_COPIES);
	for (int i = 0; i < copies.count; i++)
		copies.fds[i] = event_open(attr, target, -1);
	return copies;
}

static void check_whole(int fd, uint64_t expected)
{
	struct reading reading = event_read(fd);

	CHECK_GT(reading.enabled, 0);
	CHECK_EQ(reading.running, reading.enabled);
	CHECK_NEAR(reading.value, expected, expected / 1000);
}

static void check_all_whole(const struct copies *copies, uint64_t expected)
{
	for (int i = 0; i < copies->count; i++) {
		context("copy %d of %d", i, copies->count);
		check_whole(copies->fds[i], expected);
	}
}

static void work(struct worker *worker)
{
	workers_take_turns(worker, 1, SLICE, ROUNDS);
}

TEST(copies_count_all_the_time, SHARED)
{
	struct worker worker = worker_start(NULL, 0);
	struct copies copies = crowd(user_instructions(), on_task(worker.pid, -1));

	work(&worker);
	check_all_whole(&copies, worker_cost(SLICE, ROUNDS));
}

/* Cycles have a counter of their own on most PMUs, unless the watchdog holds it. */
TEST(copies_of_cycles_agree, SHARED)
{
	struct perf_event_attr cycles = user_instructions();
	struct worker worker = worker_start(NULL, 0);
	struct copies copies;

	cycles.config = PERF_COUNT_HW_CPU_CYCLES;
	copies = crowd(cycles, on_task(worker.pid, -1));
	work(&worker);
	CHECK_GT(event_count(copies.fds[0]), SLICE);
	check_all_whole(&copies, event_count(copies.fds[0]));
}

/* The counter runs on through each switch, also for the cgroup that nobody watches. */
TEST(each_cgroup_gets_its_own_work, SHARED)
{
	char *homes[3] = { cgroup_make("pod/a"), cgroup_make("pod/b"), cgroup_make("unwatched") };
	struct worker workers[ARRAY_SIZE(homes)];
	struct copies a, b, pod;

	for (int i = 0; i < ARRAY_SIZE(homes); i++)
		workers[i] = worker_start(homes[i], 0);
	a = crowd(user_instructions(), in_cgroup(homes[0], 0));
	b = crowd(user_instructions(), in_cgroup(homes[1], 0));
	pod = crowd(user_instructions(), in_cgroup(cgroup_make("pod"), 0));
	for (int i = 0; i < ARRAY_SIZE(homes); i++)
		worker_post(&workers[i], (i + 1) * SLICE, ROUNDS);
	for (int i = 0; i < ARRAY_SIZE(homes); i++)
		worker_wait(&workers[i]);

	check_all_whole(&a, worker_cost(SLICE, ROUNDS));
	check_all_whole(&b, worker_cost(2 * SLICE, ROUNDS));
	check_all_whole(&pod, worker_cost(SLICE, ROUNDS) + worker_cost(2 * SLICE, ROUNDS));
}

TEST(a_sampler_is_not_crowded_out, SHARED)
{
	struct perf_event_attr attr = user_instructions();
	struct worker worker = worker_start(NULL, 0);
	struct copies copies = crowd(attr, on_task(worker.pid, -1));
	struct ring ring;
	int sampler;

	attr.sample_period = 4 * SLICE;
	sampler = event_open(attr, on_task(worker.pid, -1), -1);
	ring = ring_map(sampler, 1);
	work(&worker);
	check_whole(sampler, worker_cost(SLICE, ROUNDS));
	CHECK_NEAR(ring_count(&ring, PERF_RECORD_SAMPLE), ROUNDS / 4, 1);
	check_all_whole(&copies, worker_cost(SLICE, ROUNDS));
}

/* Two copies fit without sharing too, so they count all the time whoever schedules them. */
TEST(no_count_is_lost_when_sharing_ends, .modes = MANUAL)
{
	char *home = cgroup_make("home");
	struct worker worker = worker_start(home, 0);
	int of_task = event_open(user_instructions(), on_task(worker.pid, -1), -1);
	int of_cgroup = event_open(user_instructions(), in_cgroup(home, 0), -1);

	module_load("");
	work(&worker);
	module_prove("groups_shared");
	module_set("sharing", "off");
	work(&worker);
	module_set("sharing", "on");
	work(&worker);
	module_unload();
	work(&worker);
	check_whole(of_task, 4 * worker_cost(SLICE, ROUNDS));
	check_whole(of_cgroup, 4 * worker_cost(SLICE, ROUNDS));
}

/* Many counters have 32 bits, or are reloaded every 2^31. */
TEST(a_shared_counter_wraps, SHARED, .tag = "long")
{
	const long slice = (1L << 32) / ROUNDS / 2 * 2 + SLICE;
	struct worker worker = worker_start(NULL, 0);
	struct copies copies = crowd(user_instructions(), on_task(worker.pid, -1));

	workers_take_turns(&worker, 1, slice, ROUNDS);
	check_all_whole(&copies, worker_cost(slice, ROUNDS));
}
