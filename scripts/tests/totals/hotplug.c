// SPDX-License-Identifier: GPL-2.0
/* CPUs that go and come. */
#include "totals.h"

TEST(totals_outlive_their_cpu, LISTED, .tag = "smp")
{
	struct tenant tenant = tenant_start("home", 1);

	for (int jobs = 1; jobs <= 3; jobs++) {
		worker_move(&tenant.worker, 1);
		tenant_run(&tenant);
		cpu_set_online(1, false);
		CHECK_EXACT(tenant.path, jobs * JOB);
		cpu_set_online(1, true);
		CHECK_EXACT(tenant.path, jobs * JOB);
		CHECK_EQ(listed_counters(""), 2);
	}
}

TEST(task_that_an_unplug_drives_away_loses_nothing, LISTED, .tag = "smp")
{
	struct tenant tenant = tenant_start("home", 1);
	const long work = 200 * MS;

	worker_post(&tenant.worker, work, 1);
	sleep_ns(2 * tick_ns());
	run_realtime();
	cpu_set_online(1, false);
	cpu_set_online(1, true);
	worker_move(&tenant.worker, 1);
	CHECK_RANGE(total_of(tenant.path, USER).value, 1, work - MS);
	worker_wait(&tenant.worker);
	CHECK_EXACT(tenant.path, worker_cost(work, 1));
}

TEST(cpu_gets_the_list_that_was_set_in_its_absence, .modes = MANUAL, .tag = "smp")
{
	struct tenant tenant = tenant_start("home", 0);
	char *other = kind_names(0, 1, ":u");

	cpu_set_online(1, false);
	module_load("cgroup_events=cycles," USER);
	cpu_set_online(1, true);
	worker_move(&tenant.worker, 1);
	tenant_run(&tenant);

	cpu_set_online(1, false);
	list_events(format("%s,%s", USER, other));
	cpu_set_online(1, true);
	worker_move(&tenant.worker, 1);
	tenant_run(&tenant);
	CHECK_EQ(total_of(tenant.path, USER).value, 2 * JOB);
	CHECK_EQ(total_of(tenant.path, other).value, JOB);
	CHECK_EQ(listed_counters(""), 4);
	module_prove("cgroup_charges");
}

TEST(cgroup_removed_while_its_cpu_is_away_stays_counted, LISTED, .tag = "smp")
{
	struct tenant tenant = tenant_start("top/home", 1);

	tenant_run(&tenant);
	cpu_set_online(1, false);
	tenant_remove(&tenant);
	sleep_ns(SECOND);
	CHECK_EXACT(cgroup_make("top"), JOB);
	cpu_set_online(1, true);
	CHECK_EXACT(cgroup_make("top"), JOB);
}

TEST(absent_cpu_adds_no_time_to_the_root, LISTED, .tag = "smp")
{
	struct reading last;
	uint64_t start, away;

	cpu_set_online(1, false);
	start = now_ns();
	last = total_of(CGROUP_ROOT, USER);
	sleep_ns(SECOND);
	away = now_ns() - start;
	cpu_set_online(1, true);
	pin_to_cpu(1);
	spin_for(2 * tick_ns());
	CHECK_RANGE(total_delta(CGROUP_ROOT, USER, &last).enabled, away,
		    2 * (now_ns() - start + tick_ns()) - away);
}
