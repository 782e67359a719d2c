// SPDX-License-Identifier: GPL-2.0
/* The other short cuts, and the remaining reasons for a full switch: each has its counter. */
#include "pair.h"

TEST(cgroup_switch_searches_no_tree, .modes = LOADED, .proof = "cgroup_cache_hits")
{
	struct pair pair = pair_start();
	int fds[2][10];
	uint64_t searches, hits;

	for (int i = 0; i < 2; i++)
		events_open(fds[i], 10 - i, of_kind(user_instructions(), 0), pair.cgroup[i]);
	count_unlike(pair.parent);
	count_unlike(on_cpu(0));
	pair_run(&pair);
	searches = module_stat("tree_searches");
	hits = module_stat("cgroup_cache_hits");
	pair_run(&pair);
	CHECK_EQ(module_stat("tree_searches"), searches);
	CHECK_GE(module_stat("cgroup_cache_hits") - hits, ROUNDS);
}

TEST(walk_stops_at_a_full_pmu, .modes = LOADED, .proof = "walks_stopped_early")
{
	struct pair pair = pair_start();
	int fds[CROWD];

	events_open(fds, CROWD, unlike(user_instructions()), pair.task[0]);
	pair_run(&pair);
	CHECK_EQ(events_total(fds, CROWD), general_counters() * JOB);
	CHECK_LE(module_stat("groups_failed"), 2 * module_stat("sched_ins"));
}

TEST(opening_and_enabling_leave_the_others_alone, .modes = FAIR, .proof = "quick_placements")
{
	int fds[200];

	set_mux_interval(1000);
	events_open(fds, ARRAY_SIZE(fds), unlike(instructions()), on_cpu(0));
	for (int i = 100; i < ARRAY_SIZE(fds); i++) {
		event_disable(fds[i]);
		event_enable(fds[i]);
	}
	/* All but the first open, which starts the context. */
	CHECK_GE(module_stat("quick_placements"), 299);
	CHECK_LE(module_stat("groups_placed"), 3 * general_counters());
	for (int i = 0; i < general_counters(); i++)
		CHECK_EQ(share_of(event_read(fds[i])), 1);
}

TEST(end_of_a_turn_takes_the_full_switch, .modes = FAIR, .proof = "cgroup_full_replan")
{
	struct pair pair = pair_start();
	int fds[12];

	set_mux_interval(4);
	events_open(fds, 12, unlike(user_instructions()), pair.cgroup[0]);
	pair_run(&pair);
	CHECK_EQ(rotated_total(fds, 12), general_counters() * JOB);
}

TEST(failed_add_takes_the_full_switch, .proof = "cgroup_full_add_failed")
{
	struct pair pair = pair_start();
	int parent = group_open(pinned(unlike(user_instructions())), pair.parent,
				general_counters() - 1);
	int late = group_open(pinned(unlike(user_instructions())), pair.cgroup[1], 2);
	int flexible = count_unlike(pair.cgroup[1]);

	pair_run(&pair);
	CHECK(event_in_error(late));
	CHECK_EQ(event_count(parent), 2 * JOB);
	CHECK_EQ(event_count(flexible), JOB);
}

TEST(many_arrivals_all_count, .proof = "cgroup_switches_fast")
{
	struct pair pair = pair_start();
	int fds[CROWD];

	events_open(fds, CROWD, sw_event(PERF_COUNT_SW_CONTEXT_SWITCHES), pair.cgroup[0]);
	pair_run(&pair);
	CHECK_GE(event_count(fds[0]), ROUNDS / 2);
	CHECK_EQ(events_total(fds, CROWD), CROWD * event_count(fds[0]));
}

/* The sample that uses up a refresh disables its event, at times in the middle of a switch. */
TEST(event_that_disables_itself_stays_off, .proof = "cgroup_switches")
{
	struct perf_event_attr attr = disabled(instructions());
	struct pair pair = pair_start();
	int steady[2];

	for (int i = 0; i < 2; i++)
		steady[i] = count_on(pair.cgroup[i]);
	for (int i = 0; i < 60; i++) {
		struct ring ring;
		int fd;

		attr.sample_period = 50000 + 211 * i;
		fd = event_open(attr, pair.cgroup[0], -1);
		ring = ring_map(fd, 1);
		SYS(ioctl(fd, PERF_EVENT_IOC_REFRESH, 1));
		workers_take_turns(pair.workers, 2, 100, 100);
		context("period %llu", attr.sample_period);
		CHECK_EQ(ring_count(&ring, PERF_RECORD_SAMPLE), 1);
		CHECK_RANGE(event_count(fd), attr.sample_period, attr.sample_period + 20000);
		ring_unmap(&ring);
		close(fd);
	}
	for (int i = 0; i < 2; i++)
		CHECK_EQ(event_count(steady[i]), 60 * worker_cost(100, 100));
}

/* The core lets a CPU-wide event join the group of a cgroup. */
TEST(group_with_a_cpu_wide_member_never_resumes, .proof = "cgroup_switches_fast")
{
	struct pair pair = pair_start();
	int leaders[2], members[2];

	for (int i = 0; i < 2; i++) {
		leaders[i] = count_on(pair.cgroup[i]);
		members[i] = event_open(user_instructions(), on_cpu(0), leaders[i]);
	}
	pair_run(&pair);
	for (int i = 0; i < 2; i++) {
		CHECK_EQ(event_count(leaders[i]), JOB);
		CHECK_EQ(event_count(members[i]), JOB);
	}
	if (test_mode & LOADED)
		CHECK_EQ(module_stat("groups_handed_over"), 0);
}
