// SPDX-License-Identifier: GPL-2.0
/* Pinned, exclusive and software groups. */
#include <poll.h>

#include "pair.h"

static void check_overcommit(struct pair *pair, struct target target)
{
	int fds[CROWD], fit = general_counters();
	int flexible = count_unlike(target), software;

	events_open(fds, fit + 2, pinned(unlike(user_instructions())), target);
	software = event_open(pinned(sw_event(PERF_COUNT_SW_CONTEXT_SWITCHES)), target, -1);
	pair_run(pair);
	CHECK_EQ(events_total(fds, fit), fit * JOB);
	CHECK(event_in_error(fds[fit]));
	CHECK(event_in_error(fds[fit + 1]));
	CHECK_EQ(event_read(flexible).running, 0);
	CHECK_GT(event_count(software), 0);

	/* An event in error stays so, even beside a free counter, until it is enabled. */
	events_close(fds, 2);
	event_enable(fds[fit]);
	pair_run(pair);
	CHECK_EQ(event_count(fds[fit]), JOB);
	CHECK(event_in_error(fds[fit + 1]));
	CHECK_EQ(event_count(flexible), JOB);
}

TEST(pinned_overcommit_of_a_task)
{
	struct pair pair = pair_start();

	check_overcommit(&pair, pair.task[0]);
}

TEST(pinned_overcommit_of_a_cgroup, .proof = "cgroup_cache_hits")
{
	struct pair pair = pair_start();

	check_overcommit(&pair, pair.cgroup[0]);
}

TEST(pinned_overcommit_of_a_cpu_wakes_the_owner)
{
	struct pollfd late = { .events = POLLIN };

	occupy_counters(general_counters() - 1);
	late.fd = group_open(pinned(disabled(unlike(instructions()))), on_cpu(0), 2);
	ring_map(late.fd, 1);
	CHECK_EQ(poll(&late, 1, 0), 0);
	event_enable(late.fd);
	CHECK_EQ(poll(&late, 1, 1000), 1);
	CHECK(event_in_error(late.fd));
}

/* The failure takes away the CPU's last cgroup event in the middle of the walk. */
TEST(only_cgroup_event_fails_to_pin)
{
	struct pair pair = pair_start();
	int blocker = group_open(pinned(unlike(instructions())), on_cpu(0), general_counters());
	int fd = event_open(pinned(unlike(user_instructions())), pair.cgroup[0], -1);

	pair_run(&pair);
	CHECK(event_in_error(fd));
	CHECK_GE(event_count(blocker), 2 * JOB);
	event_disable(blocker);
	fd = count_unlike(pair.parent);
	pair_run(&pair);
	CHECK_EQ(event_count(fd), 2 * JOB);
}

TEST(pinned_task_group_displaces_flexible_cpu_groups)
{
	struct pair pair = pair_start();
	int fds[CROWD], task;

	events_open(fds, general_counters(), unlike(instructions()), on_cpu(0));
	task = group_open(pinned(unlike(user_instructions())), pair.task[0], general_counters());
	pair_run(&pair);
	CHECK_EQ(event_count(task), JOB);
	sleep_ns(2 * MS);
	for (int i = 0; i < general_counters(); i++) {
		struct reading reading = event_read(fds[i]);

		CHECK_GE(reading.enabled - reading.running, JOB);
		CHECK(event_is_running(fds[i]));
	}
}

TEST(pinned_cpu_group_displaces_pinned_task_group)
{
	int task = group_open(pinned(unlike(instructions())), SELF, general_counters());
	int cpu;

	CHECK(event_is_running(task));
	cpu = event_open(pinned(unlike(instructions())), on_cpu(0), -1);
	CHECK(event_is_running(cpu));
	CHECK(event_in_error(task));
}

static void check_exclusive(struct pair *pair, struct target own, struct target others)
{
	int first = count_unlike(others);
	int alone = group_open(exclusive(unlike(user_instructions())), own, 2);
	int fds[] = { first, count_unlike(others) };

	for (int i = 0; i < 3; i++) {
		worker_post(&pair->workers[0], SLICE, ROUNDS);
		worker_wait(&pair->workers[0]);
	}
	CHECK_GT(event_count(alone), 3 * JOB / 5);
	for (int i = 0; i < ARRAY_SIZE(fds); i++) {
		CHECK_GT(event_count(fds[i]), 3 * JOB / 5);
		CHECK_LE(event_count(alone) + event_count(fds[i]), 3 * JOB);
	}
}

TEST(exclusive_task_group_runs_alone, .proof = "rotations")
{
	struct pair pair = pair_start();

	check_exclusive(&pair, pair.task[0], pair.task[0]);
}

TEST(exclusive_cgroup_group_runs_alone, .proof = "rotations")
{
	struct pair pair = pair_start();

	check_exclusive(&pair, pair.cgroup[0], pair.parent);
}

TEST(pinned_exclusive_group_shuts_out_only_hardware)
{
	struct pair pair = pair_start();
	int alone = event_open(pinned(exclusive(unlike(user_instructions()))), pair.cgroup[0], -1);
	int task = count_unlike(pair.task[0]), parent = count_unlike(pair.parent);
	int software = event_open(sw_event(PERF_COUNT_SW_TASK_CLOCK), pair.task[0], -1);

	pair_run(&pair);
	CHECK_EQ(event_count(alone), JOB);
	CHECK_EQ(event_count(task), 0);
	CHECK_EQ(event_count(parent), JOB);
	CHECK_EQ(share_of(event_read(software)), 1);
}

TEST(software_groups_run_beside_a_full_pmu, .proof = "rotations")
{
	struct perf_event_attr faults = sw_event(PERF_COUNT_SW_PAGE_FAULTS);
	int hardware[CROWD], leader, member;

	set_mux_interval(1);
	events_open(hardware, CROWD, unlike(instructions()), SELF);
	leader = event_open(faults, SELF, -1);
	member = event_open(faults, SELF, leader);
	for (int i = 0; i < 20; i++) {
		touch_pages(10);
		spin(MS);
		sleep_ns(10 * US);
	}
	CHECK_RANGE(event_count(leader), 200, 210);
	CHECK_RANGE(event_count(member), 200, 210);
	CHECK_EQ(share_of(event_read(leader)), 1);
	CHECK_GE(events_total(hardware, CROWD), general_counters() * 20 * MS);
}

TEST(pinned_event_keeps_its_place_while_disabled)
{
	int oldest = event_open(disabled(pinned(instructions())), on_cpu(0), -1);
	int others[pmu_counters()];

	events_open(others, ARRAY_SIZE(others), pinned(instructions()), on_cpu(0));
	event_enable(oldest);
	CHECK(event_is_running(oldest));
	CHECK(event_in_error(others[ARRAY_SIZE(others) - 1]));
}
