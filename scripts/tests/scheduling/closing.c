// SPDX-License-Identifier: GPL-2.0
/* Closing the events on which the group tree and the cgroup cache hang. */
#include "pair.h"

static void check_leader_closes(struct pair *pair, struct target target)
{
	int leader = count_on(target), fds[3];

	for (int i = 0; i < ARRAY_SIZE(fds); i++)
		fds[i] = event_open(unlike(user_instructions()), target, leader);
	pair_run(pair);
	close(leader);
	pair_run(pair);
	close(fds[0]);
	pair_run(pair);
	CHECK_EQ(event_count(fds[1]), 3 * JOB);
	CHECK_EQ(event_count(fds[2]), 3 * JOB);
}

TEST(siblings_outlive_a_task_leader)
{
	struct pair pair = pair_start();

	check_leader_closes(&pair, pair.task[0]);
}

TEST(siblings_outlive_a_cgroup_leader, .proof = "cgroup_cache_hits")
{
	struct pair pair = pair_start();

	check_leader_closes(&pair, pair.cgroup[0]);
}

/* Returns a sibling that is enabled, and has lost a leader that was not. */
static int orphan_of_a_disabled_leader(struct target target)
{
	int leader = event_open(disabled(user_instructions()), target, -1);
	int sibling = event_open(unlike(user_instructions()), target, leader);

	CHECK(!event_is_running(sibling));
	close(leader);
	return sibling;
}

/* A switch that leaves CPU-wide and ancestors' events alone must not overlook it. */
TEST(orphan_of_a_disabled_leader_starts_at_a_cgroup_switch, .proof = "cgroup_switches_fast")
{
	struct pair pair = pair_start();
	const struct target targets[] = { on_cpu(0), in_cgroup(CGROUP_ROOT, 0) };

	set_mux_interval(1000);
	count_on(pair.cgroup[0]);
	count_on(pair.cgroup[1]);
	/* The first switch from this process to a worker must find nothing else to do. */
	count_on(in_cgroup(cgroup_make("self"), 0));
	cgroup_join(cgroup_make("self"), 0);
	for (int i = 0; i < ARRAY_SIZE(targets); i++) {
		int fd = orphan_of_a_disabled_leader(targets[i]);

		worker_spin(&pair.workers[0], SLICE);
		CHECK_GE(event_count(fd), SLICE);
		close(fd);
	}
}

TEST(orphan_of_a_disabled_leader_needs_no_switch, .modes = FAIR)
{
	const struct target targets[] = { on_cpu(0), SELF };

	set_mux_interval(1);
	run_realtime();
	for (int i = 0; i < ARRAY_SIZE(targets); i++) {
		int fd = orphan_of_a_disabled_leader(targets[i]);

		spin_for(2 * MS);
		CHECK(event_is_running(fd));
		close(fd);
	}
}

TEST(siblings_of_an_active_leader_join_the_rotation, .proof = "rotations")
{
	int leader = event_open(unlike(instructions()), on_cpu(0), -1), fds[CROWD];
	int siblings = general_counters() - 1, count = 2 * general_counters();

	set_mux_interval(1);
	for (int i = 0; i < count; i++)
		fds[i] = event_open(unlike(instructions()), on_cpu(0), i < siblings ? leader : -1);
	while (!event_is_running(leader))
		spin(100 * US);
	close(leader);
	spin_for(100 * MS);
	for (int i = 0; i < count; i++)
		CHECK_NEAR(share_of(event_read(fds[i])), 0.5, 0.1);
}

/* Closes a cgroup's three events in each order, and then starts afresh. */
static void check_every_closing_order(struct perf_event_attr attr)
{
	static const int orders[][3] = {
		{ 0, 1, 2 }, { 0, 2, 1 }, { 1, 0, 2 }, { 1, 2, 0 }, { 2, 0, 1 }, { 2, 1, 0 },
	};
	struct pair pair = pair_start();
	int other = event_open(attr, pair.cgroup[1], -1), fds[3];
	long job = worker_cost(SLICE, 5);

	for (int i = 0; i < ARRAY_SIZE(orders); i++) {
		events_open(fds, 3, attr, pair.cgroup[0]);
		for (int closed = 0; closed < 3; closed++) {
			context("order %d, %d closed", i, closed);
			workers_take_turns(pair.workers, 2, SLICE, 5);
			for (int left = closed; left < 3; left++)
				CHECK_EQ(event_count(fds[orders[i][left]]), (closed + 1) * job);
			close(fds[orders[i][closed]]);
		}
		workers_take_turns(pair.workers, 2, SLICE, 5);
	}
	CHECK_EQ(event_count(other), ARRAY_SIZE(orders) * 4 * job);
}

TEST(cached_first_flexible_event_closes, .proof = "cgroup_cache_hits")
{
	check_every_closing_order(unlike(user_instructions()));
}

TEST(cached_first_pinned_event_closes, .proof = "cgroup_cache_hits")
{
	check_every_closing_order(pinned(unlike(user_instructions())));
}

TEST(cgroup_cache_keeps_pmus_apart, .proof = "cgroup_cache_hits")
{
	struct perf_event_attr attrs[] = {
		sw_event(PERF_COUNT_SW_CONTEXT_SWITCHES), user_instructions(),
		sw_event(PERF_COUNT_SW_CPU_CLOCK), pinned(sw_event(PERF_COUNT_SW_TASK_CLOCK)),
	};
	struct pair pair = pair_start();
	int fds[ARRAY_SIZE(attrs)];

	for (int i = 0; i < ARRAY_SIZE(attrs); i++)
		fds[i] = event_open(attrs[i], pair.cgroup[0], -1);

	/* Each PMU in turn loses its only event and gets another. */
	for (int gone = 0; gone < ARRAY_SIZE(attrs); gone++) {
		struct reading last[ARRAY_SIZE(attrs)];

		close(fds[gone]);
		for (int i = 0; i < ARRAY_SIZE(attrs); i++)
			if (i != gone)
				last[i] = event_read(fds[i]);
		pair_run(&pair);
		for (int i = 0; i < ARRAY_SIZE(attrs); i++)
			if (i != gone)
				CHECK_GE(event_delta(fds[i], &last[i]).running, JOB);
		fds[gone] = event_open(attrs[gone], pair.cgroup[0], -1);
	}
}

TEST(events_outlive_their_task)
{
	struct pair pair = pair_start();
	int fds[CROWD];

	events_open(fds, CROWD, unlike(user_instructions()), pair.task[0]);
	pair_run(&pair);
	worker_stop(&pair.workers[0]);
	CHECK_EQ(events_total(fds, CROWD), general_counters() * JOB);
	events_close(fds, CROWD);
}

/* The member is promoted into another queue, while its leader's still counts it. */
TEST(cpu_wide_member_outlives_leader, .modes = LOADED, .params = "check=1", .proof = "rotations")
{
	char *home = cgroup_make("home");
	int others[general_counters() + 1], leader, member;

	cgroup_join(home, 0);
	events_open(others, ARRAY_SIZE(others), unlike(instructions()), in_cgroup(home, 0));
	leader = event_open(instructions(), in_cgroup(home, 0), -1);
	member = event_open(instructions(), on_cpu(0), leader);
	spin_for(30 * MS);
	close(leader);
	CHECK_STR(module_get("state"), "attached");
	spin_for(30 * MS);
	CHECK_GT(event_count(member), 0);
}
