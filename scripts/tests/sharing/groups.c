// SPDX-License-Identifier: GPL-2.0
/* Groups that change while their cgroup does not run. */
#include "sharing.h"

/* The close of another cgroup's leader makes the next switch plan anew. */
TEST(software_leader_runs_without_its_hardware_sibling, .modes = UNLOADED | FAIR)
{
	struct tenant tenant = tenant_start("home", 0), other = tenant_start("other", 0);
	int closed = group_open(user_kind(0), other.cgroup, 2);
	int leader = event_open(sw_event(PERF_COUNT_SW_CPU_CLOCK), tenant.cgroup, -1);

	event_disable(event_open(user_kind(0), tenant.cgroup, leader));
	close(closed);
	worker_spin(&tenant.worker, WORK);
	CHECK_GT(event_count(leader), WORK);
	CHECK_EQ(share_of(event_read(leader)), 1);
	CHECK(test_mode == UNLOADED || module_stat("cgroup_switches"));
}
