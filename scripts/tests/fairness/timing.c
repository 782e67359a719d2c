// SPDX-License-Identifier: GPL-2.0
/* Faults that depend on when things happen: freed counters, short lives and phases. */
#include <math.h>
#include <sys/resource.h>

#include "lineup.h"

static void close_event(int fd)
{
	SYS(close(fd));
}

static long sleeps(void)
{
	struct rusage usage;

	SYS(getrusage(RUSAGE_SELF, &usage));
	return usage.ru_nvcsw;
}

/* The interval is so long that only a refill can start the waiting event. */
static void check_refill(struct target holder, struct target waiter, void (*release)(int))
{
	int held[COUNTERS], waiting;
	long before;

	set_mux_interval(1000);
	run_realtime();
	events_open(held, COUNTERS, unlike(instructions()), holder);
	waiting = event_open(unlike(instructions()), waiter, -1);
	if (event_is_running(waiting)) {
		/* The newcomer got a counter, and so one of the others waits. */
		for (int i = 0; i < COUNTERS; i++) {
			if (!event_is_running(held[i])) {
				int running = waiting;

				waiting = held[i];
				held[i] = running;
				break;
			}
		}
	}
	CHECK(!event_is_running(waiting));
	before = sleeps();
	release(held[2]);
	/* Under PREEMPT_RT a close sleeps, and then C places a task's events anew as well. */
	CHECK_EQ(event_is_running(waiting), test_mode == FAIR || sleeps() > before);
	if (test_mode == FAIR)
		module_prove("refills");
}

TEST(closing_refills_the_counter)
{
	check_refill(SELF, SELF, close_event);
}

TEST(disabling_refills_the_counter)
{
	check_refill(on_cpu(0), on_cpu(0), event_disable);
}

TEST(counter_freed_by_a_cpu_event_goes_to_the_task)
{
	check_refill(on_cpu(0), SELF, close_event);
}

TEST(counter_freed_by_a_cgroup_event_is_refilled)
{
	struct target root = in_cgroup(CGROUP_ROOT, 0);

	check_refill(root, root, event_disable);
}

/* Under fair every one of the events has had at least @least; under C one has had nothing. */
static void check_all_served(const int *fds, int count, double least)
{
	double worst = 1;

	for (int i = 0; i < count; i++)
		worst = fmin(worst, share_of(event_read(fds[i])));
	if (test_mode == FAIR)
		CHECK_GE(worst, least);
	else
		CHECK_EQ(worst, 0);
}

TEST(short_lived_container_reaches_every_event)
{
	struct lineup *lineup = lineup_start(4);

	lineup_add(lineup, CGROUP_A, 1, 36);
	worker_spin(&lineup->pair.workers[0], 40 * MS);
	check_all_served(lineup->fds, 36, 0.07);
}

static void sleep_until(uint64_t time)
{
	uint64_t now = now_ns();

	if (time > now)
		sleep_ns(time - now);
}

/* The time of one rotation. With an interval of 1 ms, C's others are whole milliseconds away. */
static uint64_t time_of_a_rotation(void)
{
	int fds[COUNTERS + 1];
	uint64_t time;

	events_open(fds, ARRAY_SIZE(fds), unlike(instructions()), on_cpu(0));
	while (!event_is_running(fds[0]))
		spin(10 * US);
	while (event_is_running(fds[0]))
		spin(10 * US);
	time = now_ns();
	events_close(fds, ARRAY_SIZE(fds));
	return time;
}

/* The container never runs across one of C's rotations. */
TEST(container_that_runs_in_bursts_reaches_every_event)
{
	struct lineup *lineup = lineup_start(1);
	uint64_t start = time_of_a_rotation() + 10 * MS;

	lineup_add(lineup, CGROUP_A, 1, 12);
	for (int i = 0; i < 300; i++) {
		sleep_until(start + i * MS + 100 * US);
		worker_spin(&lineup->pair.workers[0], 300 * US);
	}
	check_all_served(lineup->fds, 12, 0.4);
}

static void compile(void *unused)
{
	spin(500 * US);
}

static void build(void *gate)
{
	char go;

	SYS(read(*(int *)gate, &go, 1));
	for (int i = 0; i < 80; i++)
		join(spawn(compile, NULL));
}

/* Each child lives for a small part of an interval. */
TEST(short_lived_children_reach_every_event, .proof = "contexts_inherited")
{
	int gate[2], fds[24];
	pid_t make;

	set_mux_interval(10);
	SYS(pipe(gate));
	make = spawn(build, &gate[0]);
	sleep_ns(MS);
	events_open(fds, ARRAY_SIZE(fds), inherited(unlike(instructions())), on_task(make, -1));
	SYS(write(gate[1], "", 1));
	join(make);
	check_all_served(fds, ARRAY_SIZE(fds), 0.1);
}

static double scaled(int fd)
{
	struct reading reading = event_read(fd);

	return reading.value / share_of(reading);
}

/* The workload is busy for one interval in every @groups: the length of C's whole cycle. */
static void check_phases(int groups)
{
	int truth, fds[4];
	double worst = 0;
	uint64_t start;

	set_mux_interval(1);
	start = time_of_a_rotation() + 10 * MS;
	truth = event_open(pinned(unlike(user_instructions())), on_cpu(0), -1);
	for (int i = 0; i < groups; i++)
		fds[i] = group_open(unlike(user_instructions()), on_cpu(0), COUNTERS - 1);
	for (int cycle = 0; cycle < 4000 / groups; cycle++) {
		sleep_until(start + cycle * groups * MS);
		spin(900 * US);
	}
	for (int i = 0; i < groups; i++)
		worst = fmax(worst, fabs(scaled(fds[i]) / event_count(truth) - 1));
	note("worst error of a scaled count: %.1f%%", 100 * worst);
	if (test_mode == FAIR)
		CHECK_LE(worst, 0.1);
	else
		CHECK_GE(worst, 0.5);
}

TEST(two_groups_do_not_lock_onto_phases, .proof = "rotations")
{
	check_phases(2);
}

TEST(three_groups_do_not_lock_onto_phases, .proof = "rotations")
{
	check_phases(3);
}

TEST(software_event_needs_no_counter_once_its_leader_is_closed, .proof = "rotations")
{
	struct lineup *lineup = lineup_start(1);
	int leader = event_open(unlike(instructions()), lineup->pair.task[0], -1);
	int orphan = event_open(sw_event(PERF_COUNT_SW_TASK_CLOCK), lineup->pair.task[0], leader);

	lineup_add(lineup, TASK, 1, 18);
	close(leader);
	lineup_run(lineup, 200);
	if (test_mode == FAIR)
		CHECK_EQ(share_of(event_read(orphan)), 1);
	else
		CHECK_LE(share_of(event_read(orphan)), 0.5);
}

TEST(scaled_counts_of_steady_work_are_within_one_percent, .proof = "rotations")
{
	struct pair pair = pair_start();
	int fds[2][10];

	set_mux_interval(4);
	for (int i = 0; i < 10; i++) {
		fds[0][i] = group_open(unlike(user_instructions()), pair.task[0], 1 + i % 4);
		fds[1][i] = group_open(unlike(user_instructions()), pair.cgroup[1], 1 + i % 4);
	}
	workers_take_turns(pair.workers, 2, 3 * MS, 200);
	for (int i = 0; i < 10; i++) {
		CHECK_NEAR(scaled(fds[0][i]) / worker_cost(3 * MS, 200), 1, 0.01);
		CHECK_NEAR(scaled(fds[1][i]) / worker_cost(3 * MS, 200), 1, 0.01);
	}
}
