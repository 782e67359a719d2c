// SPDX-License-Identifier: GPL-2.0
/* Two kinds of core, each with a PMU of its own. */
#include "cores.h"
#include "totals.h"

TEST(generic_and_raw_events_count_on_each_core, CHARGED, .tag = "big-little")
{
	struct tenant tenant = tenant_start("home", 0);

	list_events(format("%s,%s", USER, kind_names(0, 2, ":u")));
	CHECK_EQ(listed_counters(""), 3 * CPUS);
	for (int step = 0; step < 2 * CPUS; step++) {
		context("CPU %d", tour_cpu(step));
		worker_move(&tenant.worker, tour_cpu(step));
		tenant_run(&tenant);
		CHECK_EXACT(tenant.path, (step + 1) * JOB);
	}
}

TEST(task_that_changes_cores_while_it_runs_loses_nothing, LISTED, .tag = "big-little")
{
	struct tenant tenant = tenant_start("home", 0);
	const long work = 40 * MS;
	int step;

	run_realtime();
	worker_post(&tenant.worker, work, 1);
	for (step = 1; total_of(tenant.path, USER).value < work; step++) {
		sleep_ns(MS);
		worker_move(&tenant.worker, tour_cpu(step));
	}
	worker_wait(&tenant.worker);
	CHECK_GT(step, CPUS);
	CHECK_EXACT(tenant.path, worker_cost(work, 1));
}

TEST(list_takes_turns_only_on_the_smaller_pmu, CHARGED, .tag = "big-little")
{
	const long job = worker_cost(SLICE, 10 * ROUNDS);

	set_mux_interval(1);
	list_events(kind_names(0, counters_of(BIG), ":u"));
	for_each_core(core) {
		struct tenant tenant = tenant_start(format("%d", core), first_cpu(core));
		struct totals totals;
		uint64_t sum = 0;

		workers_take_turns(&tenant.worker, 1, SLICE, 10 * ROUNDS);
		totals = totals_read(tenant.path);
		for (int i = 0; i < totals.count; i++) {
			CHECK_GT(totals.of[i].value, 0);
			CHECK_EQ(totals.of[i].running < totals.of[i].enabled, core == LITTLE);
			sum += totals.of[i].value;
		}
		CHECK_EQ(sum, counters_of(core) * job);
	}
}

TEST(cores_that_were_all_away_get_the_list, CHARGED, .tag = "big-little")
{
	struct tenant tenant = tenant_start("home", 0);

	for (int cpu = first_cpu(LITTLE); cpu < CPUS; cpu++)
		cpu_set_online(cpu, false);
	list_events(format("%s,%s", USER, kind_names(0, 1, ":u")));
	for (int cpu = first_cpu(LITTLE); cpu < CPUS; cpu++) {
		cpu_set_online(cpu, true);
		worker_move(&tenant.worker, cpu);
		tenant_run(&tenant);
	}
	CHECK_EXACT(tenant.path, CPUS / CORES * JOB);
}
