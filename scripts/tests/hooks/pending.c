// SPDX-License-Identifier: GPL-2.0
/*
 * An event whose refresh has run out has a disable pending, and turns off when
 * it next leaves the PMU. A tracepoint that fires with interrupts off makes
 * certain that the scheduler gets there before the irq_work does.
 */
#include "pair.h"

#define WORK	100000L

/* Entered for the cross-call of each open and each enable, even on the caller's CPU. */
#define CROSS_CALL	"csd/csd_function_entry"
/* Fires when a sampling cpu-clock is added. */
#define TIMER_START	"timer/hrtimer_start"

static struct perf_event_attr trigger(const char *tracepoint)
{
	char *id = file_read(format("/sys/kernel/tracing/events/%s/id", tracepoint));
	struct perf_event_attr attr = disabled(sw_event(atoi(id)));

	attr.type = PERF_TYPE_TRACEPOINT;
	attr.sample_period = 1;
	return attr;
}

static bool is_off(int fd)
{
	struct reading last = event_read(fd);

	spin(WORK);
	return !event_delta(fd, &last).enabled;
}

/* A group that is on the active list twice makes the next switch spin for good. */
static void check_counts_when_rearmed(int leader, int sibling)
{
	uint64_t before;

	SYS(ioctl(leader, PERF_EVENT_IOC_REFRESH, 1000000));
	sleep_ns(MS);
	before = event_count(sibling);
	spin(WORK);
	CHECK_RANGE(event_count(sibling) - before, WORK, WORK + 1000);
}

/* Calls @check for each place and priority that a group can have. The caller is in the cgroup. */
static void in_each_place(void (*check)(struct target target, bool is_pinned))
{
	char *home = cgroup_make("home");
	struct target targets[] = { SELF, on_task(0, 0), on_cpu(0), in_cgroup(home, 0) };

	cgroup_join(home, 0);
	for (int i = 0; i < 2 * ARRAY_SIZE(targets); i++) {
		context("target %d, %s", i / 2, i % 2 ? "pinned" : "flexible");
		check(targets[i / 2], i % 2);
	}
}

static void enable_sibling_of_spent_leader(struct target target, bool is_pinned)
{
	struct perf_event_attr attr = trigger(CROSS_CALL);
	int leader = event_open(is_pinned ? pinned(attr) : attr, target, -1);
	int sibling = event_open(disabled(user_instructions()), target, leader);

	SYS(ioctl(leader, PERF_EVENT_IOC_REFRESH, 1));
	event_enable(sibling);
	CHECK(is_off(leader));
	CHECK_EQ(event_count(leader), 1);
	CHECK_EQ(event_count(sibling), 0);
	check_counts_when_rearmed(leader, sibling);
	close(sibling);
	close(leader);
}

TEST(sibling_is_enabled_under_a_spent_leader, .params = "check=1")
{
	in_each_place(enable_sibling_of_spent_leader);
}

static void open_sibling_of_spent_leader(struct target target, bool is_pinned)
{
	struct perf_event_attr attr = trigger(CROSS_CALL);
	int leader = event_open(is_pinned ? pinned(attr) : attr, target, -1);
	int first = event_open(user_instructions(), target, leader), second;

	SYS(ioctl(leader, PERF_EVENT_IOC_REFRESH, 1));
	second = event_open(user_instructions(), target, leader);
	CHECK(is_off(leader));
	CHECK_EQ(event_count(second), 0);
	check_counts_when_rearmed(leader, second);
	events_close((int[]){ second, first, leader }, 3);
}

TEST(sibling_is_opened_under_a_spent_leader, .params = "check=1")
{
	in_each_place(open_sibling_of_spent_leader);
}

static void enable_beside_spent_sibling(struct target target, bool is_pinned)
{
	struct perf_event_attr attr = user_instructions();
	int leader = event_open(is_pinned ? pinned(attr) : attr, target, -1);
	int spent = event_open(trigger(CROSS_CALL), target, leader);
	int late = event_open(disabled(attr), target, leader);

	SYS(ioctl(spent, PERF_EVENT_IOC_REFRESH, 1));
	event_enable(late);
	CHECK(is_off(spent));
	CHECK(event_is_running(leader));
	CHECK(event_is_running(late));
	events_close((int[]){ late, spent, leader }, 3);
}

TEST(spent_sibling_goes_off_alone, .params = "check=1")
{
	in_each_place(enable_beside_spent_sibling);
}

TEST(counters_of_a_spent_leader_are_offered_at_once, .params = "check=1")
{
	int leader = event_open(trigger(CROSS_CALL), SELF, -1), late, waiting;

	set_mux_interval(1000);
	for (int i = 0; i < pmu_counters(); i++)
		event_open(user_instructions(), SELF, leader);
	late = event_open(disabled(sw_event(PERF_COUNT_SW_DUMMY)), SELF, leader);
	/* One for the cross-call of the open, and one for that of the enable. */
	SYS(ioctl(leader, PERF_EVENT_IOC_REFRESH, 2));
	waiting = count_on(SELF);
	event_enable(late);
	CHECK(is_off(leader));
	CHECK(event_is_running(waiting));
}

/* The leader runs out while its siblings are added, and then the last of them does not fit. */
static void roll_back_spent_leader(struct target target, bool is_pinned)
{
	struct perf_event_attr attr = trigger(TIMER_START);
	struct perf_event_attr clock = sw_event(PERF_COUNT_SW_CPU_CLOCK);
	int fds[2 + 32], count = 0, later;

	clock.sample_period = SECOND;
	fds[count++] = event_open(is_pinned ? pinned(attr) : attr, target, -1);
	fds[count++] = event_open(clock, target, fds[0]);
	for (int i = 0; i < pmu_counters(); i++)
		fds[count++] = event_open(user_instructions(), target, fds[0]);
	SYS(ioctl(fds[0], PERF_EVENT_IOC_REFRESH, 1));
	CHECK(!event_in_error(fds[0]));
	CHECK(is_off(fds[0]));
	CHECK_EQ(event_count(fds[0]), 1);

	/* Had the leader been turned off twice, the core would now miss its one cgroup event. */
	while (count)
		close(fds[--count]);
	later = count_on(target);
	spin(WORK);
	CHECK_GE(event_count(later), WORK);
	close(later);
}

TEST(spent_leader_that_does_not_fit_is_off_and_not_in_error, .params = "check=1")
{
	occupy_counters(1);
	in_each_place(roll_back_spent_leader);
}
