// SPDX-License-Identifier: GPL-2.0
/* Events that come and go, groups that change, and what the others get afterwards. */
#include <signal.h>
#include <sys/wait.h>

#include "lineup.h"

/* As group_open(), and gives every member. */
static void members_open(int *fds, int size, struct perf_event_attr attr, struct target target)
{
	fds[0] = event_open(attr, target, -1);
	for (int i = 1; i < size; i++)
		fds[i] = event_open(unlike(instructions()), target, fds[0]);
}

/* The leader goes last, or the others would compete on their own. */
static void members_close(const int *fds, int size)
{
	while (size--)
		SYS(close(fds[size]));
}

/* None of the three groups fits beside the pinned one. */
static void check_pinned_group_passes(enum place place)
{
	struct lineup *lineup = lineup_start(1);
	const struct target targets[] = { on_cpu(0), lineup->pair.cgroup[0], lineup->pair.task[0] };

	lineup_add(lineup, place, 4, 3);
	for (int i = 0; i < 2 * ARRAY_SIZE(targets); i++) {
		struct spread after;
		int passer[3];

		members_open(passer, ARRAY_SIZE(passer), pinned(unlike(instructions())),
			     targets[i / 2]);
		lineup_run(lineup, i % 2 ? 30 : 1);
		CHECK_EQ(share_of(event_read(passer[0])), 1);
		members_close(passer, ARRAY_SIZE(passer));
		lineup_run(lineup, 120);
		after = lineup_spread(lineup, 0, 3);
		CHECK_NEAR(after.least, 1.0 / 3, 0.04);
		CHECK_NEAR(after.most, 1.0 / 3, 0.04);
	}
}

TEST(cpu_groups_share_again_after_a_pinned_group_has_passed, .proof = "rotations")
{
	check_pinned_group_passes(CPU);
}

TEST(task_groups_share_again_after_a_pinned_group_has_passed, .proof = "rotations")
{
	check_pinned_group_passes(TASK);
}

TEST(cgroup_groups_share_again_after_a_pinned_group_has_passed, .modes = FAIR, .proof = "rotations")
{
	check_pinned_group_passes(CGROUP_A);
}

struct regions {
	long length;
	long gap;
	bool by_prctl;
};

static void switch_groups(const int *fds, int count, bool by_prctl, bool on)
{
	if (by_prctl)
		(on ? events_enable_all : events_disable_all)();
	for (int i = 0; i < count && !by_prctl; i++)
		(on ? event_enable : event_disable)(fds[i]);
}

static void check_regions(struct target target, struct regions regions)
{
	const long work = 120 * MS;
	int fds[3];

	for (int i = 0; i < ARRAY_SIZE(fds); i++)
		fds[i] = group_open(disabled(unlike(user_instructions())), target, 4);
	for (long done = 0; done < work; done += regions.length) {
		switch_groups(fds, ARRAY_SIZE(fds), regions.by_prctl, true);
		spin(regions.length);
		switch_groups(fds, ARRAY_SIZE(fds), regions.by_prctl, false);
		if (regions.gap)
			sleep_ns(regions.gap);
	}
	context("pid %d, regions of %ld us, gaps of %ld us, by %s", target.pid, regions.length / US,
		regions.gap / US, regions.by_prctl ? "prctl" : "ioctl");
	for (int i = 0; i < ARRAY_SIZE(fds); i++)
		CHECK_NEAR((double)event_count(fds[i]) / work, 1.0 / 3, 0.08);
	closefrom(fds[0]);
}

TEST(groups_that_are_enabled_around_regions_share, .modes = FAIR, .proof = "rotations")
{
	static const struct regions rhythms[] = {
		{ 200 * US }, { 200 * US, .by_prctl = true }, { MS, 10 * MS, .by_prctl = true },
		{ 500 * US, 1500 * US }, { 3 * MS }, { 10 * MS },
	};

	set_mux_interval(4);
	for (int i = 0; i < ARRAY_SIZE(rhythms); i++) {
		check_regions(SELF, rhythms[i]);
		check_regions(on_cpu(0), rhythms[i]);
	}
}

/* Events that wait are disabled several at a time, as far as they are of one context. */
static void check_prctl_stops_all(int in_a_row, int size)
{
	const struct target targets[] = { SELF, on_cpu(0), in_cgroup(CGROUP_ROOT, 0) };
	struct reading stopped[120];
	int fds[ARRAY_SIZE(stopped)];

	context("%d groups of %d in a row", in_a_row, size);
	for (int i = 0; i < ARRAY_SIZE(fds); i += size)
		members_open(&fds[i], size, disabled(unlike(instructions())),
			     targets[i / size / in_a_row % ARRAY_SIZE(targets)]);
	events_enable_all();
	spin(5 * MS);
	events_disable_all();
	for (int i = 0; i < ARRAY_SIZE(fds); i++) {
		stopped[i] = event_read(fds[i]);
		CHECK_GE(stopped[i].enabled, 5 * MS);
		CHECK_EQ(stopped[i].running, stopped[i - i % size].running);
	}
	spin(5 * MS);
	for (int i = 0; i < ARRAY_SIZE(fds); i++) {
		struct reading gain = event_delta(fds[i], &stopped[i]);

		CHECK_EQ(gain.enabled, 0);
		CHECK_EQ(gain.value, 0);
	}
	events_enable_all();
	spin(MS);
	for (int i = 0; i < ARRAY_SIZE(fds); i++)
		CHECK_GE(event_delta(fds[i], &stopped[i]).enabled, MS);
	closefrom(fds[0]);
}

TEST(prctl_stops_every_waiting_event, .proof = "rotations")
{
	static const int rows[] = { 1, 7, 17, 120 };

	for (int i = 0; i < ARRAY_SIZE(rows); i++) {
		check_prctl_stops_all(rows[i], 1);
		check_prctl_stops_all(rows[i], 3);
	}
}

enum departure { EXITS, STOPS, IS_KILLED, EXECS, DEPARTURES };

static void pin_and_depart(void *how)
{
	struct perf_event_attr attr = pinned(unlike(instructions()));
	int fds[COUNTERS];

	attr.remove_on_exec = 1;
	events_open(fds, COUNTERS, attr, SELF);
	spin(MS);
	CHECK_EQ(share_of(event_read(fds[COUNTERS - 1])), 1);
	if (*(enum departure *)how == STOPS)
		raise(SIGSTOP);
	if (*(enum departure *)how == IS_KILLED)
		raise(SIGKILL);
	if (*(enum departure *)how == EXECS)
		SYS(execlp("sleep", "sleep", "0", NULL));
}

/* No rotation comes to the rescue. */
static void check_departures(void)
{
	const struct target targets[] = { on_cpu(0), in_cgroup(CGROUP_ROOT, 0) };

	/* A task that is preempted often counts as brief, and what it leaves waits for a turn. */
	run_realtime();
	for (int i = 0; i < ARRAY_SIZE(targets) * DEPARTURES; i++) {
		enum departure how = i % DEPARTURES;
		int fds[COUNTERS], status;

		context("target %d, departure %d", i / DEPARTURES, how);
		events_open(fds, COUNTERS, unlike(instructions()), targets[i / DEPARTURES]);
		SYS(waitpid(spawn(pin_and_depart, &how), &status, WUNTRACED));
		CHECK(!WIFEXITED(status) || !WEXITSTATUS(status));
		for (int e = 0; e < COUNTERS; e++) {
			struct reading reading = event_read(fds[e]);

			CHECK_GE(reading.enabled - reading.running, MS);
			CHECK_GT(event_delta(fds[e], &reading).value, 0);
		}
		/* A child that has stopped holds them open. */
		events_disable_all();
	}
}

TEST(departure_refills_with_no_rotation, .modes = LOADED, .params = "rotation=off", .proof = "refills")
{
	check_departures();
}

TEST(departure_refills_before_the_next_rotation, .modes = FAIR, .proof = "refills")
{
	set_mux_interval(1000);
	check_departures();
}

static void close_event(int fd)
{
	SYS(close(fd));
}

/* It is the only flexible group, so its bound is two intervals. */
static void check_shrinking(struct target target, void (*remove)(int), long blocked_for)
{
	struct reading last, gain;
	int fds[COUNTERS];

	members_open(fds, COUNTERS, disabled(unlike(instructions())), target);
	event_enable(fds[0]);
	spin(blocked_for);
	last = event_read(fds[0]);
	CHECK_EQ(last.running, 0);
	remove(fds[COUNTERS - 1]);
	spin(5 * MS);
	gain = event_delta(fds[0], &last);
	CHECK_LE(gain.enabled - gain.running, 2 * MS);
	closefrom(fds[0]);
}

TEST(group_runs_once_it_has_shrunk_to_fit)
{
	const struct target targets[] = { on_cpu(0), in_cgroup(CGROUP_ROOT, 0), SELF };

	set_mux_interval(1);
	run_realtime();
	occupy_counters(1);
	for (int i = 0; i < ARRAY_SIZE(targets); i++) {
		for (long blocked_for = 100 * US; blocked_for < 30 * MS; blocked_for *= 6) {
			context("target %d, blocked for %ld us", i, blocked_for / US);
			check_shrinking(targets[i], event_disable, blocked_for);
			check_shrinking(targets[i], close_event, blocked_for);
		}
	}
}

static void exec_when_told(void *gate)
{
	char go;

	SYS(read(*(int *)gate, &go, 1));
	SYS(execlp("sleep", "sleep", "0", NULL));
}

/* Those that ioctl() enables, it enables in steps of @stride, while their task sleeps. */
static void check_pinned_order(int stride)
{
	struct perf_event_attr attr = disabled(pinned(unlike(instructions())));
	int gate[2], fds[COUNTERS + 2];
	pid_t child;

	SYS(pipe(gate));
	child = spawn(exec_when_told, &gate[0]);
	sleep_ns(MS);
	attr.enable_on_exec = !stride;
	events_open(fds, ARRAY_SIZE(fds), attr, on_task(child, -1));
	for (int i = 1; stride && i <= ARRAY_SIZE(fds); i++)
		event_enable(fds[i * stride % ARRAY_SIZE(fds)]);
	SYS(write(gate[1], "", 1));
	join(child);
	for (int i = 0; i < ARRAY_SIZE(fds); i++) {
		context("stride %d, event %d", stride, i);
		CHECK_EQ(!event_in_error(fds[i]) && event_count(fds[i]), i < COUNTERS);
	}
}

TEST(oldest_pinned_events_count_after_an_exec)
{
	check_pinned_order(0);
}

TEST(oldest_pinned_events_count_in_whatever_order_they_were_enabled)
{
	for (int stride = 1; stride < COUNTERS + 2; stride += 2)
		check_pinned_order(stride);
}

/* Nothing switches, and nothing else multiplexes. */
static void check_orphan(struct target target, struct perf_event_attr attr)
{
	int leader = event_open(disabled(unlike(instructions())), target, -1);
	int orphan = event_open(attr, target, leader);

	close(leader);
	spin(10 * MS);
	/* An interval of 4 ms, and its stagger. */
	CHECK_GE(event_read(orphan).running, 10 * MS - 4400 * US);
	close(orphan);
}

TEST(siblings_of_a_disabled_leader_start_when_it_is_closed, .modes = FAIR)
{
	const struct target targets[] = { on_cpu(0), in_cgroup(CGROUP_ROOT, 0), SELF };

	set_mux_interval(4);
	run_realtime();
	for (int i = 0; i < 2 * ARRAY_SIZE(targets); i++) {
		context("target %d, %s", i / 2, i % 2 ? "beside a software event" : "alone");
		if (i % 2)
			event_open(sw_event(PERF_COUNT_SW_PAGE_FAULTS), targets[i / 2], -1);
		check_orphan(targets[i / 2], unlike(instructions()));
		check_orphan(targets[i / 2], sw_event(PERF_COUNT_SW_PAGE_FAULTS));
	}
}
