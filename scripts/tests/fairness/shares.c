// SPDX-License-Identifier: GPL-2.0
/* Line-ups in which C starves a group, treats twins unlike, or leaves counters idle. */
#include <math.h>

#include "lineup.h"

TEST(cgroup_group_that_cannot_fit_blocks_nobody)
{
	struct lineup *lineup = lineup_start(4);
	int other, big, single;

	lineup_add(lineup, CPU_PINNED, 1, 1);
	other = lineup_add(lineup, CGROUP_A, 1, 1);
	big = lineup_add(lineup, CGROUP_B, 6, 1);
	single = lineup_add(lineup, CGROUP_B, 1, 1);
	lineup_run(lineup, 500);
	CHECK_EQ(lineup->shares[other], 1);
	CHECK_EQ(lineup->shares[big], 0);
	CHECK_NEAR(lineup->shares[single], test_mode == FAIR, 0.01);
}

TEST(cpu_group_that_cannot_fit_blocks_nobody)
{
	struct lineup *lineup = lineup_start(4);
	int big = lineup_add(lineup, CPU, 6, 1), singles = lineup_add(lineup, CPU, 1, 5);

	lineup_add(lineup, CPU_PINNED, 1, 1);
	lineup_run(lineup, 500);
	CHECK_EQ(lineup->shares[big], 0);
	if (test_mode == FAIR)
		CHECK_GE(lineup_spread(lineup, singles, 5).least, 0.99);
	else
		CHECK_LE(lineup_spread(lineup, singles, 5).least, 0.2);
}

TEST(task_group_that_cannot_fit_blocks_nobody)
{
	struct lineup *lineup = lineup_start(4);
	int others;

	lineup_add(lineup, CPU_PINNED, 1, 1);
	lineup_add(lineup, TASK_HERE, 6, 1);
	others = lineup_add(lineup, TASK, 1, 1);
	lineup_add(lineup, TASK_HERE, 1, 1);
	lineup_run(lineup, 500);
	CHECK_NEAR(lineup->shares[others], test_mode == FAIR, 0.01);
	CHECK_NEAR(lineup->shares[others + 1], test_mode == FAIR, 0.01);
}

TEST(blocked_group_runs_once_it_fits, .modes = FAIR, .proof = "groups_skipped")
{
	struct lineup *lineup = lineup_start(1);
	int blocker = event_open(pinned(unlike(instructions())), on_cpu(0), -1);
	int big = lineup_add(lineup, CPU, 6, 1), singles = lineup_add(lineup, CPU, 1, 2);

	lineup_run(lineup, 300);
	CHECK_EQ(lineup->shares[big], 0);
	close(blocker);
	lineup_run(lineup, 2 * lineup->count);
	CHECK_GT(lineup->shares[big], 0);
	/* The time in which it could not fit is no credit with which to starve the others. */
	lineup_run(lineup, 100);
	CHECK_NEAR(lineup->shares[big], 0.5, 0.1);
	CHECK_NEAR(lineup->shares[singles], 0.5, 0.1);
}

/* How unlike C treats them depends on how the switches fall, so several rhythms are tried. */
TEST(like_events_of_a_cgroup_get_like_shares, .proof = "rotations")
{
	struct lineup *lineup = lineup_start(4);
	double widest = 0;
	int first;

	lineup_add(lineup, PARENT, 2, 2);
	lineup_add(lineup, CGROUP_A, 3, 3);
	first = lineup_add(lineup, CGROUP_B, 1, 8);
	for (int i = 0; test_mode == FAIR ? i < 8 : i < 40 && widest < 0.15; i++) {
		struct spread singles;

		lineup->round = (312 + i * 656 % 4700) * US;
		lineup_run(lineup, 1000);
		singles = lineup_spread(lineup, first, 8);
		widest = fmax(widest, singles.most - singles.least);
		if (test_mode == FAIR) {
			/* In a second, cgroup b runs for only some sixty intervals. */
			CHECK_LE(widest, 0.1);
			/* No schedule gives all of them more than 0.43. */
			CHECK_GE(lineup_spread(lineup, 0, lineup->count).least, 0.37);
		}
	}
	if (test_mode != FAIR) {
		CHECK_GE(widest, 0.15);
		return;
	}
	for (int i = first + 1; i < first + 8; i++)
		CHECK_NEAR(share_of(event_read(lineup->fds[i])),
			   share_of(event_read(lineup->fds[first])), 0.025);
}

TEST(twin_groups_get_half_each_and_no_counter_idles, .proof = "rotations")
{
	struct lineup *lineup = lineup_start(4);
	struct spread twins;

	/* Nothing waits until the last is open, so no rotation can come between the twins. */
	lineup_add(lineup, CPU, 1, 2);
	lineup_add(lineup, CPU, 4, 2);
	lineup_run(lineup, 500);
	twins = lineup_spread(lineup, 2, 2);
	CHECK_NEAR(twins.least, test_mode == FAIR ? 0.5 : 0.25, 0.02);
	CHECK_NEAR(twins.most, test_mode == FAIR ? 0.5 : 0.75, 0.02);
	if (test_mode == FAIR)
		CHECK_GE(lineup->counters_busy, 5.9);
}

TEST(short_run_reaches_all_of_sixty_events, .proof = "rotations")
{
	struct lineup *lineup = lineup_start(4);

	lineup_add(lineup, TASK, 1, 60);
	lineup_run(lineup, 100);
	if (test_mode == FAIR)
		CHECK_GE(lineup_spread(lineup, 0, 60).least, 0.07);
	else
		CHECK_EQ(lineup_spread(lineup, 0, 60).least, 0);
}

static void check_task_share(struct lineup *lineup, double share)
{
	struct spread task;

	lineup_run(lineup, 400);
	task = lineup_spread(lineup, COUNTERS, 2);
	/* Only a hundred intervals, and staggered ones. */
	CHECK_NEAR(task.least, share, share ? 0.08 : 0);
	CHECK_NEAR(task.most, share, share ? 0.08 : 0);
	/* The agent loses no more than the two counters that the task takes. */
	CHECK_GE(lineup_spread(lineup, 0, COUNTERS).least, 1 - share * 2 / COUNTERS - 0.04);
}

static struct lineup *agent_and_task(void)
{
	struct lineup *lineup = lineup_start(4);

	lineup_add(lineup, CPU, 1, COUNTERS);
	lineup_add(lineup, TASK, 1, 2);
	return lineup;
}

TEST(agent_keeps_every_counter_by_default)
{
	check_task_share(agent_and_task(), 0);
}

TEST(task_share_is_given, .modes = FAIR, .params = "task_share=50", .proof = "task_first_intervals")
{
	struct lineup *lineup = agent_and_task();

	check_task_share(lineup, 0.5);
	for (int percent = 100; percent >= 0; percent -= 25) {
		module_set("task_share", format("%d", percent));
		lineup_run(lineup, 10);
		check_task_share(lineup, percent / 100.0);
	}
}

TEST(task_share_never_displaces_pinned_events, .modes = FAIR, .params = "task_share=100")
{
	struct lineup *lineup = lineup_start(4);

	lineup_add(lineup, CPU_PINNED, 1, COUNTERS);
	lineup_add(lineup, TASK, 1, 1);
	lineup_run(lineup, 100);
	CHECK_EQ(lineup_spread(lineup, 0, COUNTERS).least, 1);
	CHECK_EQ(lineup->shares[COUNTERS], 0);
}

TEST(newcomer_neither_starves_nor_is_starved, .modes = FAIR, .proof = "rotations")
{
	struct lineup *lineup = lineup_start(1);
	struct spread all;

	lineup_add(lineup, CPU, 3, 3);
	lineup_run(lineup, 500);
	lineup_add(lineup, CPU, 3, 1);
	lineup_run(lineup, 50);
	all = lineup_spread(lineup, 0, 4);
	CHECK_GE(all.least, 0.44);
	CHECK_LE(all.most, 0.56);
}

TEST(policy_changes_while_events_count, .modes = STOCK, .proof = "rotations")
{
	struct lineup *lineup = lineup_start(1);

	lineup_add(lineup, CPU, 4, 2);
	lineup_add(lineup, CPU, 1, 2);
	for (int i = 0; i < 4; i++) {
		bool fair = i % 2 == 0;

		module_set("policy", fair ? "fair" : "stock");
		lineup_run(lineup, 200);
		CHECK_NEAR(lineup->counters_busy, 6, fair ? 0.1 : 1.5);
		CHECK_NEAR(lineup_spread(lineup, 0, 2).least, 0.5, fair ? 0.02 : 0.26);
		if (!fair)
			CHECK_LE(lineup->counters_busy, 5.8);
	}
}

TEST(policy_changes_lose_no_count, .modes = STOCK, .proof = "rotations")
{
	struct pair pair = pair_start();
	uint64_t rotations[2] = {};
	int task[12], cgroup[12];

	events_open(task, 12, unlike(user_instructions()), pair.task[0]);
	events_open(cgroup, 12, unlike(user_instructions()), pair.cgroup[1]);
	for (int i = 0; i < 2; i++)
		worker_post(&pair.workers[i], SLICE, 5 * ROUNDS);
	run_realtime();
	for (int i = 0; i < 50; i++) {
		module_set("policy", i % 2 ? "stock" : "fair");
		rotations[i % 2] -= module_stat("rotations");
		sleep_ns(1700 * US);
		rotations[i % 2] += module_stat("rotations");
	}
	CHECK_GT(rotations[0], 0);
	CHECK_GT(rotations[1], 0);
	for (int i = 0; i < 2; i++)
		worker_wait(&pair.workers[i]);
	CHECK_EQ(rotated_total(task, 12), COUNTERS * worker_cost(SLICE, 5 * ROUNDS));
	CHECK_EQ(rotated_total(cgroup, 12), COUNTERS * worker_cost(SLICE, 5 * ROUNDS));
}
