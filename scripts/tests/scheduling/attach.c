// SPDX-License-Identifier: GPL-2.0
/* Loading and unloading the module under events that are open and counting. */
#include "pair.h"

static const char *const policies[] = { "policy=stock", "policy=fair" };

/* Loads and unloads the module, more than once, while both workers are in mid-job. */
static long reload_during_job(struct pair *pair, const char *proof)
{
	long rounds = 40 * ROUNDS;
	uint64_t start = now_ns();

	for (int i = 0; i < 2; i++)
		worker_post(&pair->workers[i], SLICE, rounds);
	run_realtime();
	for (int i = 0; i < 2 * ARRAY_SIZE(policies); i++) {
		module_load(policies[i % ARRAY_SIZE(policies)]);
		sleep_ns(30 * MS);
		module_prove(proof);
		module_unload();
		sleep_ns(5 * MS);
	}
	CHECK_LT(now_ns() - start, 2 * rounds * SLICE);
	for (int i = 0; i < 2; i++)
		worker_wait(&pair->workers[i]);
	return worker_cost(SLICE, rounds);
}

TEST(reloading_loses_no_count, .modes = MANUAL)
{
	struct pair pair = pair_start();
	int task = count_on(pair.task[0]), parent = count_unlike(pair.parent);
	int group = group_open(unlike(user_instructions()), pair.cgroup[0], 2);
	int fixed = event_open(pinned(user_instructions()), pair.cgroup[1], -1);
	long job = reload_during_job(&pair, "cgroup_cache_hits");

	CHECK_EQ(event_count(task), job);
	CHECK_EQ(event_count(group), job);
	CHECK_EQ(event_count(fixed), job);
	CHECK_EQ(event_count(parent), 2 * job);
	CHECK_EQ(share_of(event_read(parent)), 1);
}

TEST(reloading_loses_no_count_while_multiplexing, .modes = MANUAL)
{
	struct pair pair = pair_start();
	int task[12], cgroup[12];
	long job;

	events_open(task, 12, unlike(user_instructions()), pair.task[0]);
	events_open(cgroup, 12, unlike(user_instructions()), pair.cgroup[1]);
	job = reload_during_job(&pair, "rotations");
	CHECK_EQ(rotated_total(task, 12), general_counters() * job);
	CHECK_EQ(rotated_total(cgroup, 12), general_counters() * job);
}

/* What an earlier load left in contexts and cgroups points at events that are gone. */
TEST(events_change_between_loads, .modes = MANUAL)
{
	struct pair pair = pair_start();
	struct target targets[] = { pair.task[0], pair.cgroup[0] };
	int fds[2][2];

	for (int t = 0; t < 2; t++)
		events_open(fds[t], 2, unlike(user_instructions()), targets[t]);
	for (int round = 0; round < 8; round++) {
		bool load = round % 2 == 0;

		context("round %d", round);
		if (load)
			module_load(policies[round / 2 % ARRAY_SIZE(policies)]);
		/* Now and then the change comes before the module has seen the context. */
		if (round % 3)
			worker_spin(&pair.workers[1], 2);
		for (int t = 0; t < 2; t++) {
			close(fds[t][0]);
			fds[t][0] = fds[t][1];
			fds[t][1] = count_unlike(targets[t]);
		}
		pair_run(&pair);
		for (int t = 0; t < 2; t++) {
			CHECK_EQ(event_count(fds[t][0]), round ? 2 * JOB : JOB);
			CHECK_EQ(event_count(fds[t][1]), JOB);
		}
		if (load) {
			module_prove("cgroup_cache_hits");
			module_unload();
		}
	}
}

/* Too many events to index at first use: C goes on scheduling until they are. */
TEST(large_context_is_taken_over, .modes = MANUAL)
{
	struct pair pair = pair_start();
	static int idle[3000];
	int fds[12];

	events_open(idle, ARRAY_SIZE(idle), disabled(unlike(instructions())), pair.cgroup[1]);
	events_open(fds, 12, unlike(user_instructions()), pair.cgroup[0]);
	worker_post(&pair.workers[0], SLICE, 10 * ROUNDS);
	module_load("");
	events_close(idle, 100);
	worker_wait(&pair.workers[0]);
	worker_spin(&pair.workers[0], 20 * MS);
	module_prove("contexts_deferred");
	module_prove("contexts_adopted");
	module_prove("rotations");
	module_prove("cgroup_cache_hits");
	CHECK_EQ(rotated_total(fds, 12),
		 general_counters() * (worker_cost(SLICE, 10 * ROUNDS) + worker_cost(20 * MS, 1)));
}

TEST(unloading_removes_the_files, .modes = MANUAL)
{
	module_load("");
	CHECK_STR(module_get("state"), "attached");
	CHECK_ERRNO(module_try_load(""), EEXIST);
	CHECK_STR(module_get("state"), "attached");
	module_unload();
	CHECK_ERRNO(access(MODULE_SYSFS, F_OK), ENOENT);
}
