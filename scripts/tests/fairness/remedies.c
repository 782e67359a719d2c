// SPDX-License-Identifier: GPL-2.0
/* For each status: its cause, the remedy of troubleshooting.rst, and an event that then counts. */
#include "lineup.h"
#include "status.h"

#define MAX_SAMPLE_RATE	"/proc/sys/kernel/perf_event_max_sample_rate"

/* The event counts all the time while the caller runs. */
static void check_counts(int fd)
{
	struct reading last, gained;

	spin(10 * MS);
	last = event_read(fd);
	spin(10 * MS);
	gained = event_delta(fd, &last);
	CHECK_GE(gained.value, 10 * MS);
	CHECK_EQ(gained.running, gained.enabled);
	check_status(fd, "counting");
}

static void check_kept_out(int fd, const char *status)
{
	uint64_t before;

	spin(10 * MS);
	before = event_count(fd);
	spin(10 * MS);
	CHECK_EQ(event_count(fd), before);
	check_status(fd, status);
}

TEST(fewer_events_end_the_turns, .modes = LOADED)
{
	int fds[COUNTERS + 1], waiting = 0;

	set_mux_interval(1000);
	events_open(fds, ARRAY_SIZE(fds), unlike(instructions()), on_cpu(0));
	sleep_ns(10 * MS);
	while (event_is_running(fds[waiting]))
		waiting++;
	check_status(fds[waiting], "waiting-its-turn");
	SYS(close(fds[!waiting]));
	sleep_ns(SECOND);
	check_counts(fds[waiting]);
}

TEST(enabling_ends_disabled, .modes = LOADED)
{
	int fd = event_open(disabled(instructions()), SELF, -1);

	check_kept_out(fd, "disabled");
	event_enable(fd);
	check_counts(fd);
}

TEST(a_task_that_runs_is_counted, .modes = LOADED)
{
	struct pair pair = pair_start();
	int fd = count_on(pair.task[0]);

	check_kept_out(fd, "task-not-running");
	pair_run(&pair);
	CHECK_EQ(event_count(fd), JOB);
}

TEST(a_cgroup_that_runs_is_counted, .modes = LOADED)
{
	char *path = cgroup_make("empty");
	int fd = event_open(instructions(), in_cgroup(path, 0), -1);

	check_kept_out(fd, "cgroup-not-running");
	cgroup_join(path, 0);
	check_counts(fd);
}

/* Returns the leader of a group that a watchdog's one counter keeps out. */
static int open_beside_a_watchdog(int *watchdog, int *last)
{
	int leader;

	*watchdog = event_open(pinned(unlike(instructions())), on_cpu(0), -1);
	leader = event_open(unlike(instructions()), SELF, -1);
	for (int i = 1; i < COUNTERS; i++)
		*last = event_open(unlike(instructions()), SELF, leader);
	check_kept_out(leader, "behind-pinned-events");
	return leader;
}

TEST(closing_a_pinned_event_makes_room, .modes = LOADED)
{
	int watchdog, last, leader = open_beside_a_watchdog(&watchdog, &last);

	SYS(close(watchdog));
	check_counts(leader);
}

TEST(a_smaller_group_fits_beside_a_pinned_event, .modes = LOADED)
{
	int watchdog, last, leader = open_beside_a_watchdog(&watchdog, &last);

	SYS(close(last));
	check_counts(leader);
}

TEST(task_share_lets_a_task_pass_cpu_events, .modes = FAIR, .proof = "task_first_intervals")
{
	int fd;

	group_open(unlike(instructions()), on_cpu(0), COUNTERS);
	fd = count_unlike(SELF);
	check_kept_out(fd, "behind-cpu-events");
	module_set("task_share", "100");
	check_counts(fd);
}

/* perf_event_open() refuses a group that is too large, but overlooks members that are disabled. */
TEST(a_smaller_group_can_fit, .modes = LOADED)
{
	int leader = count_unlike(SELF), fds[COUNTERS];

	for (int i = 0; i < COUNTERS; i++)
		fds[i] = event_open(disabled(unlike(instructions())), SELF, leader);
	for (int i = 0; i < COUNTERS; i++)
		event_enable(fds[i]);
	check_kept_out(leader, "cannot-fit");
	SYS(close(fds[0]));
	check_counts(leader);
}

TEST(dropping_exclusive_ends_the_conflict, .modes = LOADED)
{
	struct perf_event_attr attr = pinned(unlike(instructions()));
	int other = event_open(exclusive(attr), on_cpu(0), -1), fd = count_unlike(on_cpu(0));

	check_kept_out(fd, "exclusive-conflict");
	SYS(close(other));
	event_open(attr, on_cpu(0), -1);
	check_counts(fd);
}

TEST(enabling_after_a_close_ends_the_error, .modes = LOADED)
{
	int fds[COUNTERS + 1];

	events_open(fds, ARRAY_SIZE(fds), pinned(unlike(instructions())), on_cpu(0));
	check_status(fds[COUNTERS], "in-error");
	SYS(close(fds[0]));
	check_status(fds[COUNTERS], "in-error");
	event_enable(fds[COUNTERS]);
	check_counts(fds[COUNTERS]);
}

static int times_throttled(int fd)
{
	int times = 0;

	for (int i = 0; i < 20; i++) {
		spin(1300 * US);
		times += !strcmp(text_field(fd_text(fd), "rust_perf.status"), "throttled");
	}
	return times;
}

TEST(a_longer_period_ends_throttling, .modes = LOADED)
{
	struct perf_event_attr attr = user_instructions();
	char *rate = file_read(MAX_SAMPLE_RATE);
	int leader, sibling, before[2], after;
	uint64_t period = 2 * MS;

	attr.sample_period = 20 * US;
	leader = event_open(attr, SELF, -1);
	sibling = event_open(user_instructions(), SELF, leader);
	file_write(MAX_SAMPLE_RATE, "5000");
	before[0] = times_throttled(leader);
	before[1] = times_throttled(sibling);
	SYS(ioctl(leader, PERF_EVENT_IOC_PERIOD, &period));
	after = times_throttled(leader);
	file_write(MAX_SAMPLE_RATE, rate);

	CHECK_GE(before[0], 10);
	CHECK_GE(before[1], 10);
	CHECK_EQ(after, 0);
	check_counts(sibling);
}

/* Root's table lists contexts, and such an event has left its own. */
static void check_unplugged(int fd)
{
	CHECK_STR(text_field(fd_text(fd), "rust_perf.status"), "cpu-unplugged");
}

TEST(opening_again_follows_an_unplug, .tag = "big-little", .modes = LOADED)
{
	int lost = count_on(on_cpu(1)), off = event_open(disabled(instructions()), on_cpu(1), -1);
	int task = count_on(on_task(0, 1));

	cpu_set_online(1, false);
	check_unplugged(lost);
	check_unplugged(off);
	check_status(task, "cpu-unplugged");

	cpu_set_online(1, true);
	pin_to_cpu(1);
	check_unplugged(lost);
	check_counts(task);
	check_counts(count_on(on_cpu(1)));
}
