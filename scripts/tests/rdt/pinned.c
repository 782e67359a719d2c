// SPDX-License-Identifier: GPL-2.0
/* A PMU keeps working after its last cgroup event has failed in the middle of a switch. */
#include "rdt.h"

/* Switches to a cgroup whose only event is pinned and cannot fit beside @holders. */
static int open_after_a_failure(struct perf_event_attr attr, const int *holders, int count)
{
	char *cgroup = cgroup_make("late");
	int fd = event_open(pinned(attr), in_cgroup(cgroup, 0), -1);

	cgroup_join(cgroup, 0);
	CHECK(event_in_error(fd));
	events_close(holders, count);
	return event_open(attr, on_cpu(0), -1);
}

TEST(cpu_pmu_outlives_a_pinned_failure, .tag = "no-rdt")
{
	int holders[general_counters()], fd;

	events_open(holders, ARRAY_SIZE(holders), pinned(unlike(instructions())), on_cpu(0));
	fd = open_after_a_failure(unlike(instructions()), holders, ARRAY_SIZE(holders));
	spin(10000);
	CHECK_GE(event_count(fd), 10000);
}

#ifdef __x86_64__
RDT_TEST(rdt_pmu_outlives_a_pinned_failure, "scarce")
{
	int holders[2], fd;

	for (int i = 0; i < ARRAY_SIZE(holders); i++)
		holders[i] = event_open(pinned(rdt_event(TOTAL)), on_cpu(i + 1), -1);
	fd = open_after_a_failure(rdt_event(TOTAL), holders, ARRAY_SIZE(holders));
	model_rdt_traffic(100, 0);
	CHECK_EXACT(event_read(fd), 100);
}
#endif
