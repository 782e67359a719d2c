// SPDX-License-Identifier: GPL-2.0
/* What the enabled time of a total means. */
#include "totals.h"

TEST(time_is_enabled_only_while_the_cgroup_runs, LISTED)
{
	struct tenant tenant = tenant_start("home", 0);
	int fd = event_open(user_instructions(), in_cgroup(tenant.path, 0), -1);
	struct reading last = {};

	sleep_ns(100 * MS);
	CHECK_EQ(total_delta(tenant.path, USER, &last).enabled, 0);
	tenant_run(&tenant);
	CHECK_NEAR(total_delta(tenant.path, USER, &last).enabled, event_read(fd).enabled, JOB / 100);
	sleep_ns(100 * MS);
	CHECK_EQ(total_delta(tenant.path, USER, &last).enabled, 0);
}

TEST(cgroup_that_runs_when_an_event_is_listed_counts_from_then, CHARGED)
{
	char *home = cgroup_make("home");
	uint64_t start;
	struct reading got;

	cgroup_join(home, 0);
	spin(10 * MS);
	start = now_ns();
	list_events(USER);
	spin(10 * MS);
	cgroup_join(CGROUP_ROOT, 0);
	got = total_of(home, USER);
	CHECK_RANGE(got.value, 10 * MS, 10 * MS + SLICE);
	CHECK_RANGE(got.enabled, got.value, now_ns() - start);
}

/* An idle CPU has no tick, and adds its part when it next runs. */
static uint64_t settle_each_cpu(void)
{
	for (int cpu = 1; cpu >= 0; cpu--) {
		pin_to_cpu(cpu);
		spin_for(2 * tick_ns());
	}
	return now_ns();
}

TEST(root_has_the_idle_time_of_each_cpu, LISTED, .tag = "smp")
{
	uint64_t start = settle_each_cpu(), end;
	struct reading last = total_of(CGROUP_ROOT, USER), gain;

	sleep_ns(SECOND);
	end = settle_each_cpu();
	gain = total_delta(CGROUP_ROOT, USER, &last);
	CHECK_NEAR(gain.enabled, 2 * (end - start), 4 * tick_ns());
	CHECK_EQ(gain.running, gain.enabled);
}
