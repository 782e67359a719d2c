// SPDX-License-Identifier: GPL-2.0
/* Groups of hardware and software events, in every order. */
#include "pair.h"

#define SIZE	4
#define PAGES	50

/* Bit N of @hardware makes member N a hardware event. */
static void check_order(struct target target, unsigned int hardware)
{
	int fds[SIZE];

	context("hardware members %#x", hardware);
	for (int i = 0; i < SIZE; i++) {
		struct perf_event_attr attr = hardware & 1 << i ?
			unlike(user_instructions()) : sw_event(PERF_COUNT_SW_PAGE_FAULTS);

		fds[i] = event_open(attr, target, i ? fds[0] : -1);
	}
	SYS(ioctl(fds[0], PERF_EVENT_IOC_RESET, PERF_IOC_FLAG_GROUP));
	touch_pages(PAGES);
	sleep_ns(10 * US);
	spin(MS);
	event_disable(fds[0]);

	for (int i = 0; i < SIZE; i++) {
		if (hardware & 1 << i)
			CHECK_RANGE(event_count(fds[i]), MS, MS + 10000);
		else
			CHECK_RANGE(event_count(fds[i]), PAGES, PAGES + 5);
	}
	events_close(fds, SIZE);
}

static void check_every_order(struct target target)
{
	/* Lets whatever carries the output finish, so that nothing else runs. */
	sleep_ns(100 * MS);
	for (unsigned int hardware = 0; hardware < 1 << SIZE; hardware++)
		check_order(target, hardware);
	if (test_mode & LOADED) {
		module_prove("mixed_groups_joined");
		module_prove("mixed_groups_moved");
	}
}

TEST(mixed_task_groups_count_in_every_order, .proof = "groups_placed")
{
	check_every_order(SELF);
}

TEST(mixed_cpu_groups_count_in_every_order, .proof = "groups_placed")
{
	check_every_order(on_cpu(0));
}

TEST(mixed_cgroup_groups_count_in_every_order, .proof = "groups_placed")
{
	char *home = cgroup_make("home");

	cgroup_join(home, 0);
	check_every_order(in_cgroup(home, 0));
}

TEST(moved_software_group_waits_with_its_hardware_member, .proof = "groups_placed")
{
	int leader = event_open(sw_event(PERF_COUNT_SW_TASK_CLOCK), SELF, -1);
	int sibling = event_open(sw_event(PERF_COUNT_SW_PAGE_FAULTS), SELF, leader);

	occupy_counters(general_counters());
	CHECK(event_is_running(leader));
	event_open(unlike(instructions()), SELF, leader);
	CHECK(!event_is_running(leader));
	CHECK(!event_is_running(sibling));
}

TEST(refused_member_leaves_the_group_whole, .proof = "groups_placed")
{
	int leader = event_open(sw_event(PERF_COUNT_SW_TASK_CLOCK), SELF, -1), last = -1;

	CHECK_ERRNO(event_try(unlike(instructions()), on_cpu(0), leader), EINVAL);
	CHECK_ERRNO(event_try(pinned(unlike(instructions())), SELF, leader), EINVAL);
	CHECK(event_is_running(leader));
	for (int i = 0; i < general_counters(); i++)
		last = event_open(unlike(instructions()), SELF, leader);
	CHECK_ERRNO(event_try(unlike(instructions()), SELF, leader), EINVAL);
	CHECK_ERRNO(event_try(unlike(instructions()), SELF, last), EINVAL);
	CHECK(event_is_running(last));
}

/* Each of the @members must count in the first interval, and all of the time. */
static void check_perf_stat(const char *groups, int members)
{
	char *output = run_shell(format("perf stat -x, -I 100 -e '%s' sleep 0.15", groups), NULL);
	/* The figures follow any warnings. */
	char *line = strstr(output, "0.1") ?: output;

	context("%s", groups);
	for (int i = 0; i < members; i++, line = strchrnul(line, '\n') + 1) {
		double count, percent;

		/* Time, count, an empty unit, event, time running, percent running. */
		if (sscanf(line, "%*f,%lf,,%*[^,],%*u,%lf", &count, &percent) != 2)
			FAIL("member %d did not count:\n%s", i, output);
		CHECK_GT(count, 0);
		CHECK_EQ(percent, 100);
	}
}

TEST(perf_stat_counts_mixed_groups, .proof = "groups_placed")
{
	check_perf_stat("{faults,cycles,faults}", 3);
	check_perf_stat("{cycles,faults,faults},{faults,faults,cycles},{cs,instructions,faults,cycles}",
			10);
}
