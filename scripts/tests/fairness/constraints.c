// SPDX-License-Identifier: GPL-2.0
/* Counters that are not interchangeable, and groups of one priority beside those of another. */
#include "lineup.h"

#define RUN_MS		60
#define MAX_BLOCKED	70

/* It has a counter of its own, and can also take a general one. */
static struct perf_event_attr cycles(void)
{
	return hw_event(PERF_COUNT_HW_CPU_CYCLES);
}

static double share_in_run(struct lineup *lineup, int fd)
{
	struct reading last = event_read(fd);

	lineup_run(lineup, RUN_MS);
	return share_of(event_delta(fd, &last));
}

/* No counter is left for an event like @blocked, and that for cycles is free. */
static void check_blocked_front(struct lineup *lineup, struct perf_event_attr blocked,
				struct target target)
{
	static const int counts[] = { 1, 9, MAX_BLOCKED };

	for (int i = 0; i < ARRAY_SIZE(counts); i++) {
		int front[MAX_BLOCKED], fd;
		double share;

		events_open(front, counts[i], blocked, target);
		fd = event_open(cycles(), target, -1);
		share = share_in_run(lineup, fd);
		context("behind %d events on pid %d, CPU %d", counts[i], target.pid, target.cpu);
		if (test_mode == FAIR)
			CHECK_GE(share, 0.99);
		else
			CHECK_LE(share, 0.6);
		CHECK_EQ(events_total(front, counts[i]), 0);
		events_close(front, counts[i]);
		close(fd);
	}
}

TEST(free_counter_is_used_behind_a_task_event_that_cannot_fit)
{
	struct lineup *lineup = lineup_start(1);

	lineup_add(lineup, CPU, 1, COUNTERS);
	check_blocked_front(lineup, unlike(instructions()), lineup->pair.task[0]);
}

TEST(free_counter_is_used_behind_events_that_pinned_ones_keep_out)
{
	struct lineup *lineup = lineup_start(1);

	lineup_add(lineup, CPU_PINNED, 1, COUNTERS);
	check_blocked_front(lineup, unlike(instructions()), on_cpu(0));
	check_blocked_front(lineup, unlike(instructions()), lineup->pair.cgroup[0]);
	check_blocked_front(lineup, unlike(instructions()), lineup->pair.task[0]);
}

#ifdef __x86_64__
TEST(free_counters_are_used_behind_an_event_whose_only_counter_is_taken)
{
	struct perf_event_attr reference = hw_event(PERF_COUNT_HW_REF_CPU_CYCLES);
	struct perf_event_attr holder = reference;
	struct lineup *lineup = lineup_start(1);

	/* Or the others would share its counter. */
	holder.exclude_kernel = 1;
	event_open(holder, on_cpu(0), -1);
	check_blocked_front(lineup, reference, lineup->pair.task[0]);
}
#endif

/* Each worker has six pinned events at @targets. Only those of @roomy leave a general counter. */
static void check_same_count(struct pair *pair, const struct target *targets, int roomy)
{
	int held[2][COUNTERS], fd = count_unlike(on_cpu(0));
	struct reading before, gain;

	for (int w = 0; w < 2; w++) {
		struct perf_event_attr last = w == roomy ? cycles() : unlike(instructions());

		held[w][0] = event_open(pinned(last), targets[w], -1);
		events_open(held[w] + 1, COUNTERS - 1, pinned(unlike(instructions())), targets[w]);
	}
	before = event_read(fd);
	pair_run(pair);
	gain = event_delta(fd, &before);
	context("worker %d leaves room", roomy);
	CHECK_NEAR((double)gain.value / JOB, 1, 0.01);
	for (int w = 0; w < 2; w++) {
		for (int i = 0; i < COUNTERS; i++)
			CHECK_EQ(share_of(event_read(held[w][i])), 1);
		events_close(held[w], COUNTERS);
	}
	close(fd);
}

TEST(event_runs_beside_the_cgroup_whose_pinned_events_leave_room)
{
	struct pair pair = pair_start();

	for (int roomy = 0; roomy < 2; roomy++)
		check_same_count(&pair, pair.cgroup, roomy);
}

TEST(event_runs_beside_the_task_whose_pinned_events_leave_room)
{
	struct pair pair = pair_start();

	for (int roomy = 0; roomy < 2; roomy++)
		check_same_count(&pair, pair.task, roomy);
}

static void check_watchdog(struct target holder, struct target watched, bool by_enable)
{
	int flexible = event_open(cycles(), holder, -1), watchdog, group;
	struct reading last;

	watchdog = event_open(by_enable ? disabled(pinned(cycles())) : pinned(cycles()), watched, -1);
	if (by_enable)
		event_enable(watchdog);
	event_disable(flexible);
	group = group_open(disabled(unlike(instructions())), on_cpu(0), COUNTERS);
	event_enable(group);
	last = event_read(group);
	spin(5 * MS);
	CHECK_EQ(share_of(event_delta(group, &last)), 1);
	/* The core starts a cgroup's clock a moment before it has taken the task's events off. */
	CHECK_GE(share_of(event_read(watchdog)), 0.999);
	closefrom(flexible);
}

/* On a general counter it would keep a full group off for good. */
TEST(pinned_cycles_take_the_cycle_counter_from_a_flexible_event)
{
	const struct target targets[] = { on_cpu(0), in_cgroup(CGROUP_ROOT, 0), SELF };

	run_realtime();
	for (int holder = 0; holder < ARRAY_SIZE(targets); holder++) {
		for (int watched = 0; watched < ARRAY_SIZE(targets); watched++) {
			context("flexible at target %d, pinned at %d", holder, watched);
			check_watchdog(targets[holder], targets[watched], false);
			check_watchdog(targets[holder], targets[watched], true);
		}
	}
}

/* In one turn of three, C's walk stops at the second group of four and leaves two counters. */
static void check_task_beside_cpu(int size, int groups)
{
	struct lineup *lineup = lineup_start(1);

	lineup_add(lineup, CPU, 4, 2);
	lineup_add(lineup, CPU, 2, 1);
	lineup_add(lineup, TASK, size, groups);
	lineup_run(lineup, 300);
	CHECK_GE(lineup_spread(lineup, 0, lineup->count).least, 0.3);
}

TEST(task_event_gets_what_the_cpu_groups_leave_under_c, .proof = "rotations")
{
	check_task_beside_cpu(1, 1);
}

TEST(task_group_gets_what_the_cpu_groups_leave_under_c, .proof = "rotations")
{
	check_task_beside_cpu(2, 1);
}

TEST(two_task_events_get_what_the_cpu_groups_leave_under_c, .proof = "rotations")
{
	check_task_beside_cpu(1, 2);
}

/* Under C one of the cgroup's two groups is always on. The second has the CPU's kinds. */
TEST(waking_task_displaces_the_least_owed_group, .modes = FAIR, .proof = "groups_shared")
{
	char *home = cgroup_make("home");
	int groups[2];

	cgroup_join(home, 0);
	set_mux_interval(1);
	event_open(of_kind(instructions(), 9), SELF, -1);
	groups[0] = group_open(of_kind(instructions(), 1), in_cgroup(home, 0), 4);
	groups[1] = group_open(of_kind(instructions(), 5), in_cgroup(home, 0), 3);
	group_open(of_kind(instructions(), 5), on_cpu(0), 2);
	for (int i = 0; i < 2000; i++) {
		spin(50 * US);
		sleep_ns(400 * US);
	}
	for (int i = 0; i < ARRAY_SIZE(groups); i++)
		CHECK_GT(share_of(event_read(groups[i])), 0.45);
}

/* Four groups compete for three places at any time, so the best least share is 0.75. */
TEST(shares_are_even_across_cgroup_levels, .modes = FAIR, .proof = "rotations")
{
	struct lineup *lineup = lineup_start(4);

	lineup_add(lineup, CPU, 2, 1);
	lineup_add(lineup, PARENT, 2, 1);
	lineup_add(lineup, CGROUP_A, 2, 2);
	lineup_add(lineup, CGROUP_B, 2, 2);
	lineup_run(lineup, 1000);
	CHECK_GE(lineup_spread(lineup, 0, lineup->count).least, 0.72);
}

/* The caller has a full group like @own, and enters a cgroup with as many events. */
static void enter_watched_cgroup(const char *path, int interval_ms, struct perf_event_attr own,
				 int *fds)
{
	set_mux_interval(interval_ms);
	run_realtime();
	events_open(fds, COUNTERS, unlike(instructions()), in_cgroup(path, 0));
	group_open(unlike(own), SELF, COUNTERS);
	cgroup_join(path, 0);
}

TEST(cgroup_that_arrives_under_a_task_takes_its_counters_at_the_next_turn)
{
	struct reading last[COUNTERS];
	int fds[COUNTERS];

	enter_watched_cgroup(cgroup_make("home"), 4, instructions(), fds);
	spin(5 * MS);
	for (int i = 0; i < COUNTERS; i++)
		last[i] = event_read(fds[i]);
	spin(10 * MS);
	for (int i = 0; i < COUNTERS; i++)
		CHECK_GE(share_of(event_delta(fds[i], &last[i])), 0.99);
}

TEST(cgroup_under_pinned_events_runs_when_their_task_leaves, .modes = FAIR, .proof = "refills")
{
	char *home = cgroup_make("home");
	struct worker neighbour;
	int fds[COUNTERS];

	/* A kernel thread between the two would make it a switch of cgroups. */
	run_realtime();
	neighbour = worker_start(home, 0);
	enter_watched_cgroup(home, 1000, pinned(instructions()), fds);
	CHECK_EQ(events_total(fds, COUNTERS), 0);
	worker_spin(&neighbour, MS);
	for (int i = 0; i < COUNTERS; i++)
		CHECK_GE(event_count(fds[i]), MS);
}
